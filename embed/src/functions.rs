//! The embedding program's functions, which answer `hostCall` nodes.

use std::collections::HashMap;
use std::sync::Arc;

use flow_effects::{Context, Effects};
use flow_engine::World;
use flow_ir::{Action, Expr, Name, Program};
use flow_machine::Res;
use flow_protocol::{Answer, Call, ErrorType, FlowError, McpReply, McpServer};
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Any error of a function. It fails the node with `UPSTREAM_TOOL_ERROR`, which `retry` tries again.
pub type FunctionError = Box<dyn std::error::Error + Send + Sync>;

type Function = dyn Fn(Value) -> BoxFuture<'static, Res<Value>> + Send + Sync;

#[derive(Default)]
pub(crate) struct Functions(HashMap<String, Box<Function>>);

impl Functions {
    pub fn add<I: DeserializeOwned, O: Serialize, Work>(
        &mut self,
        name: &str,
        function: impl Fn(I) -> Work + Send + Sync + 'static,
    ) where
        Work: Future<Output = Result<O, FunctionError>> + Send + 'static,
    {
        let label: Arc<str> = format!("the function `{name}`").into();
        let with_json = move |input| -> BoxFuture<'static, Res<Value>> {
            let (work, label) = (serde_json::from_value(input).map(&function), label.clone());
            Box::pin(async move {
                let work = work.map_err(|error| FlowError::validation(format!("wrong input for {label}: {error}")))?;
                let failed = |error| FlowError::new(ErrorType::UpstreamToolError, format!("{label} failed: {error}"));
                serde_json::to_value(work.await.map_err(failed)?)
                    .map_err(|error| FlowError::validation(format!("the result of {label} is not JSON: {error}")))
            })
        };
        self.0.insert(name.to_owned(), Box::new(with_json));
    }

    fn find(&self, name: &str) -> Res<&Function> {
        let missing = || FlowError::configuration(format!("a `hostCall` names `{name}`, which the runtime lacks"));
        self.0.get(name).map(|function| &**function).ok_or_else(missing)
    }

    pub fn require(&self, names: &[Name]) -> Res<()> {
        names.iter().try_for_each(|name| self.find(name).map(drop))
    }
}

pub(crate) fn named_in(program: &Program) -> Arc<[Name]> {
    let mut names = Vec::new();
    for flow in program.flows.values() {
        flow.graph.walk_nodes(&mut |node| {
            if let Action::Builtin { kind, arguments, .. } = &node.action
                && &**kind == "hostCall"
                && let Some((_, Expr::Literal(name))) = arguments.iter().find(|(field, _)| &**field == "name")
            {
                names.extend(name.as_str().map(Name::from));
            }
        });
    }
    names.into()
}

pub(crate) struct Host {
    pub effects: Effects,
    pub functions: Arc<Functions>,
}

impl World for Host {
    fn perform<'a>(&'a self, key: &'a str, call: &'a Call, context: &'a Context) -> BoxFuture<'a, Res<Answer>> {
        match call {
            Call::CallTool(call) if call.server == McpServer::Host => Box::pin(async {
                let structured = Some(self.functions.find(&call.tool)?(call.arguments.to_json()).await?);
                Ok(Answer::Tool(McpReply { structured, ..McpReply::default() }))
            }),
            _ => World::perform(&self.effects, key, call, context),
        }
    }

    fn has_secret(&self, name: &str) -> bool {
        self.effects.has_secret(name)
    }
}
