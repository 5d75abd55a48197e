//! The types of an MCP server's tools. Each schema stands alone, and is read by its first keyword that gives a type.

use std::sync::Arc;

use flow_ir::{Field, LockedTool, Type};
use serde_json::Value as Json;

use super::{is_open, literal, scalar, union};

/// The fields of a call of `tool`, and whether it takes others too.
pub(crate) fn tool_parameters(tool: &LockedTool) -> (Arc<[Field]>, bool) {
    match Schemas::new(&tool.input_schema).read(&tool.input_schema) {
        Type::Record(fields) => (fields, is_open(&tool.input_schema)),
        _ => (Arc::new([]), tool.input_schema.get("properties").is_none()),
    }
}

/// `text`, beside the fields of the tool's structured result. With none of those, its content blocks.
pub(crate) fn tool_result(tool: &LockedTool) -> Type {
    let own = match tool.output_schema.as_ref().map(|schema| Schemas::new(schema).read(schema)) {
        Some(Type::Record(fields)) => fields.to_vec(),
        Some(other) => vec![Field::new("value", other)],
        None => vec![Field::new("content", Type::list(Type::Json))],
    };
    let text = crate::types::field(&own, "text").is_none().then(|| Field::new("text", Type::String));
    Type::record(text.into_iter().chain(own))
}

/// What a Flow type cannot say becomes `json`. The machine validates against the schema itself.
struct Schemas<'a> {
    root: &'a Json,
    /// The references being followed, so that a recursive schema ends.
    open: Vec<&'a str>,
    parts_left: usize,
}

impl<'a> Schemas<'a> {
    fn new(root: &'a Json) -> Schemas<'a> {
        Schemas { root, open: Vec::new(), parts_left: crate::types::MAX_PARTS / 2 }
    }

    fn read(&mut self, schema: &'a Json) -> Type {
        self.parts_left = self.parts_left.saturating_sub(1);
        if self.parts_left == 0 {
            return Type::Json;
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            let Some(target) = target.filter(|_| self.open.len() < 8 && !self.open.contains(&reference)) else {
                return Type::Json;
            };
            self.open.push(reference);
            let ty = self.read(target);
            self.open.pop();
            return ty;
        }
        let constant = schema.get("const").map(std::slice::from_ref);
        if let Some(values) = constant.or(schema["enum"].as_array().map(Vec::as_slice)) {
            return union(values.iter().map(literal).collect());
        }
        if let Some(cases) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            return union(cases.iter().map(|case| self.read(case)).collect());
        }
        match &schema["type"] {
            Json::Array(names) => union(names.iter().map(|name| self.named(name, schema)).collect()),
            name => self.named(name, schema),
        }
    }

    fn named(&mut self, name: &Json, schema: &'a Json) -> Type {
        match name.as_str() {
            Some("array") => Type::list(flow_ir::with_stack(|| self.read(&schema["items"]))),
            Some("object") => flow_ir::with_stack(|| self.object(schema)),
            Some(name) => scalar(name, schema["minimum"].as_f64(), schema["maximum"].as_f64()),
            None => Type::Json,
        }
    }

    fn object(&mut self, schema: &'a Json) -> Type {
        let is_root = std::ptr::eq(schema, self.root);
        let Some(properties) = schema["properties"].as_object() else {
            return Type::Map(Arc::new(self.read(&schema["additionalProperties"])));
        };
        if !is_root && (is_open(schema) || properties.is_empty()) {
            return Type::Map(Arc::new(Type::Json));
        }
        let is_required = |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|n| n == name));
        Type::record(properties.iter().map(|(name, property)| {
            let ty = self.read(property);
            let doc = property["description"].as_str().map(Into::into);
            Field { name: name.as_str().into(), ty: if is_required(name) { ty } else { ty.optional() }, doc }
        }))
    }
}
