//! Binding arguments to a signature, and making resources.

use std::sync::Arc;

use flow_ir::{Key, Name, Record, Resource, ResourceExpr, Signature, Type, Value};
use flow_protocol::FlowError;

use super::{EvalContext, Evaluator, Locals, Params, damaged, unexpected};
use crate::Res;
use crate::mismatch::Step;

impl Evaluator {
    pub fn kind(&self, name: &str) -> Res<&Signature> {
        let signature = self.program.kinds.get(name).map(|signature| &**signature);
        signature.ok_or_else(|| damaged(&format!("the unknown kind `{name}`")))
    }

    /// Gives a value for every parameter, in their order, once the signature's rules hold.
    pub fn bind(&self, signature: &Signature, given: Record, type_argument: Option<&Type>) -> Res<Record> {
        let params = &signature.params;
        let bound = if given.keys().eq(params.iter().map(|param| &param.name)) {
            given
        } else {
            let context = EvalContext { type_argument, ..self.context(Params::Listed(&[])) };
            let mut bound = self.shapes.begin(signature, params.len());
            for param in params {
                let value = match (given.get(&param.name), &param.default) {
                    (Some(value), _) => value.clone(),
                    (None, Some(default)) => context.evaluate(default)?,
                    (None, None) => return Err(damaged(&format!("a call without `{}`", param.name))),
                };
                bound.set(&param.name, value);
            }
            // An operation's resource is no parameter of its kind.
            if let Some(resource) = given.get("self") {
                bound.set_str("self", resource.clone());
            }
            self.shapes.end(signature, &bound);
            bound
        };
        for rule in &signature.rules {
            if !(EvalContext { type_argument, ..self.context(Params::Named(&bound)) })
                .truth(&signature.name, &rule.condition)?
            {
                return Err(FlowError::validation(format!("`{}`: {}", signature.name, rule.message)));
            }
        }
        Ok(bound)
    }

    pub(super) fn flow_tool(&self, key: &Key) -> Res<Value> {
        let signature = &self.program.flows.get(key).ok_or_else(|| damaged("an unknown flow"))?.signature;
        Ok(Value::Resource(Arc::new(Resource {
            kind: Resource::FLOW.into(),
            key: key.clone(),
            name: signature.name.clone(),
            doc: signature.doc.clone(),
            fields: Record::new(),
            type_argument: None,
        })))
    }

    pub(super) fn mcp_tool(&self, server: Value, name: &Name) -> Res<Value> {
        let Value::Resource(resource) = &server else { return Err(unexpected(&server, "an MCP server")) };
        let locked =
            self.program.locks.get(&resource.key).and_then(|tools| tools.iter().find(|tool| *tool.name == **name));
        let operation = self.program.apis.get(&resource.key).and_then(|api| api.operations.get(name));
        let doc = locked.map(|tool| &tool.description).or(operation.map(|used| &used.operation.description));
        Ok(Value::Resource(Arc::new(Resource {
            kind: Resource::MCP_TOOL.into(),
            key: resource.key.clone(),
            name: name.clone(),
            doc: doc.map(|doc| doc.as_str().into()),
            fields: Record::from_iter([("server".into(), server.clone())]),
            type_argument: None,
        })))
    }
}

impl EvalContext<'_> {
    pub(super) fn resource(&self, resource: &ResourceExpr, locals: &Locals) -> Res<Value> {
        let ResourceExpr { kind, key, name, doc, type_argument, arguments } = resource;
        let given = arguments
            .iter()
            .map(|(name, expr)| Ok((name.clone(), self.part(|| Step::Key(name.clone()), expr, locals)?)));
        let given = given
            .collect::<Res<Record>>()
            .map_err(|error| self.evaluator.error_path.under(Step::Key(name.clone()), error))?;
        let type_argument = pass_type_argument(type_argument.as_ref(), self.type_argument);
        let fields = self.evaluator.bind(self.evaluator.kind(kind)?, given, type_argument.as_ref())?;
        let (kind, key, name, doc) = (kind.clone(), key.clone(), name.clone(), doc.clone());
        Ok(Value::Resource(Arc::new(Resource { kind, key, name, doc, fields, type_argument })))
    }
}

/// The type argument that was `written` inside a flow whose own is `enclosing`.
pub fn pass_type_argument(written: Option<&Type>, enclosing: Option<&Type>) -> Option<Type> {
    match written? {
        Type::Param => enclosing.cloned(),
        other => Some(other.instantiate(enclosing)),
    }
}
