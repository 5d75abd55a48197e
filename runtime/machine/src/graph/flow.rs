//! Calling a flow.

use std::sync::Arc;

use flow_ir::{Flow, Key, Record, Target, Type, Value};
use flow_protocol::FlowError;

use super::{Frame, run_graph};
use crate::{Cx, Res};
use flow_eval::{convert, damaged};

/// The most nodes that may be inside one another, through flows, bodies and tools.
pub const MAX_NESTING: u32 = 500;

impl Cx {
    pub fn flow(&self, key: &Key) -> Res<&Arc<Flow>> {
        self.program().flows.get(key).ok_or_else(|| damaged(&format!("a call of the unknown flow `{key}`")))
    }

    /// Runs a flow on the arguments that were given, each of its parameter's type already.
    pub async fn run_flow(&self, key: &Key, given: Record, type_argument: Option<&Type>) -> Res<Value> {
        let arguments = self.run.evaluator.bind(&self.flow(key)?.signature, given, type_argument)?;
        self.run_bound(key, &arguments, type_argument).await
    }

    pub(super) async fn run_bound(&self, key: &Key, arguments: &Record, type_argument: Option<&Type>) -> Res<Value> {
        if self.scope.depth > MAX_NESTING {
            return Err(FlowError::validation(format!("flows call one another more than {MAX_NESTING} deep")));
        }
        if let Some(result) = self.mocked(|| Target::Item(key.clone()), arguments) {
            return result;
        }
        let flow = self.flow(key)?;
        let inside = type_argument.or(flow.needs_type.then_some(&Type::Json));
        let output = run_graph(self, &Frame::new(&flow.graph, arguments, inside)).await?;
        // A caller that gave no type gets no field of that type.
        match type_argument.is_none() && flow.needs_type {
            true => convert(self.program(), &output, &flow.signature.result, None),
            false => Ok(output),
        }
    }
}
