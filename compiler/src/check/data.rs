//! What `data` is in a node.

use super::value_ids::ValueId;
use super::{Checker, Typed};
use crate::diagnostic::suggest::listed;
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::types;
use flow_grammar::Span;
use flow_ir::{Expr, Name, Type};

/// What `data` means in a node.
#[derive(Clone)]
pub(super) enum Data {
    Value {
        ty: Type,
        value_id: ValueId,
        from: Option<(Name, Span)>,
    },
    /// An edge has an error.
    Unknown,
    /// Why it has no meaning, and the sources that can be read by name instead.
    Ambiguous(&'static str, Vec<(Name, Span)>),
}

impl Data {
    pub fn value_id(&self) -> Option<ValueId> {
        if let Data::Value { value_id, .. } = self { Some(*value_id) } else { None }
    }

    pub fn source(&self) -> Option<(&Name, Span)> {
        if let Data::Value { from: Some((name, span)), .. } = self { Some((name, *span)) } else { None }
    }
}

impl<'a> Checker<'a> {
    /// Each payload comes with the condition that its source fires.
    pub(super) fn merge(&mut self, payloads: Vec<(Data, Condition)>) -> Data {
        if let Some((other, _)) = payloads.iter().find(|(payload, _)| payload.value_id().is_none()) {
            return other.clone();
        }
        let shared =
            payloads.iter().map(|(payload, _)| payload.value_id()).reduce(|a, b| a.filter(|_| a == b)).flatten();
        // One value is narrowed where it is read. Several are narrowed here, since their merger has been tested by none.
        let type_of = |(payload, fires): (Data, Condition)| match payload {
            Data::Value { ty, value_id, .. } if shared.is_none() => Some(self.narrowed_type(value_id, &ty, fires)),
            Data::Value { ty, .. } => Some(ty),
            _ => None,
        };
        let each: Vec<Type> = payloads.into_iter().filter_map(type_of).collect();
        Data::Value {
            ty: types::join(self.db, each),
            value_id: shared.unwrap_or_else(|| self.value_ids.fresh()),
            from: None,
        }
    }

    pub(super) fn read_data(&mut self, span: Span) -> Typed {
        let problem = |reason: &str| Code::AmbiguousData.at(span, format!("`data` has no meaning here: {reason}"));
        match self.site.data.clone() {
            Some(Data::Value { ty, .. }) => self.declared(Expr::Data, &ty, Condition::ALWAYS),
            Some(Data::Unknown) => Typed::error(),
            Some(Data::Ambiguous(reason, sources)) => {
                let help = match sources.is_empty() {
                    true => "Add an edge, as in `a -> b`, or read a node or a parameter by its name.".to_owned(),
                    false => format!("Read {} by name.", listed(sources.iter().map(|(name, _)| name), "or")),
                };
                let noted =
                    |problem: Diagnostic, (name, span): (Name, Span)| problem.near(span, format!("from `{name}`"));
                self.report(sources.into_iter().take(8).fold(problem(reason), noted).help(help))
            }
            None => {
                let body = self.frames.last().and_then(|frame| frame.body);
                let nodes: Vec<&Name> =
                    body.into_iter().flat_map(|body| &body.nodes).map(|node| &node.name.text).take(17).collect();
                let help = if nodes.is_empty() {
                    "Read a parameter by its name.".to_owned()
                } else {
                    format!("Read {} by name.", listed(nodes, "or"))
                };
                self.report(problem("it is what an edge brings to a node's own fields").help(help))
            }
        }
    }
}
