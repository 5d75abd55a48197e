//! Lets expressions read a run's graphs.

use std::cell::OnceCell;

use flow_eval::{Caller, Evaluator, Reading};
use flow_ir::{Expr, Name, Record, Type, Value};

use super::{Frame, State};
use crate::Cx;

impl Caller for Cx {
    fn evaluator(&self) -> &Evaluator {
        Cx::evaluator(self)
    }

    fn call_id(&self) -> String {
        Cx::call_id(self)
    }
}

impl flow_eval::Frame for Frame<'_> {
    fn parent(&self) -> Option<&dyn flow_eval::Frame> {
        Some(self.parent?)
    }

    fn params(&self) -> &Record {
        self.params
    }

    fn type_argument(&self) -> Option<&Type> {
        self.type_argument
    }

    fn item(&self) -> &Value {
        &self.item
    }

    fn let_at(&self, index: usize) -> Option<(&OnceCell<Value>, &Expr)> {
        self.lets.get(index).zip(self.graph.lets.get(index))
    }

    fn let_names(&self) -> &[Name] {
        &self.graph.let_names
    }

    fn read(&self, node: usize, reading: Reading) -> Option<Value> {
        let settled = self.nodes.get(node)?.get()?;
        Some(match (reading, &settled.state) {
            (Reading::Result, State::Succeeded(success)) => success.result.clone(),
            (Reading::Error, State::Failed(error)) => error.clone(),
            (Reading::Result | Reading::Error, _) => Value::Null,
            (Reading::Usage, _) => settled.spend.to_value(),
        })
    }
}
