//! The JSON Schemas of what a flow takes and gives over the network.

use flow_ir::{Field, Key, Name, Program, Type, key_name, with_stack};
use flow_machine::Evaluator;
use flow_reply::{any_of, bounded};
use serde_json::{Map, Value as Json, json};

use crate::catalog::Served;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Input,
    Output,
}

/// Writes one flow's input or output, and then the named types that those refer to.
pub(crate) struct Writer<'a> {
    served: &'a Served,
    side: Side,
    /// What a `$ref` has before a type's name.
    prefix: String,
    named: Vec<(&'a Key, String)>,
}

/// A schema that needs no other document.
pub(crate) fn standalone(served: &Served, side: Side) -> Json {
    let mut writer = Writer::new(served, side, "#/$defs/".to_owned());
    let root = writer.root();
    writer.with_definitions(root)
}

/// A name as OpenAPI allows it for a component.
pub(crate) fn plain_name(name: &str) -> String {
    let plain =
        |c: char| if c.is_ascii_alphanumeric() || "-_".contains(c) { c.into() } else { format!("u{:x}", c as u32) };
    name.chars().map(plain).collect()
}

impl<'a> Writer<'a> {
    pub fn new(served: &'a Served, side: Side, prefix: String) -> Writer<'a> {
        Writer { served, side, prefix, named: Vec::new() }
    }

    fn program(&self) -> &'a Program {
        &self.served.program
    }

    pub fn root(&mut self) -> Json {
        let served = self.served;
        if self.side == Side::Output {
            return self.write(self.program().resolve(&served.flow.signature.result));
        }
        // With no variables, so that a default which reads one gives nothing away.
        let evaluator = Evaluator::new(served.program.clone(), Default::default());
        let mut properties = Map::new();
        for param in served.params.iter() {
            let mut property = self.described(&param.ty, &param.doc);
            let default = param.default.as_ref().filter(|expr| is_plain(served, expr));
            if let Some(value) = default.and_then(|expr| evaluator.evaluate(expr, &[]).ok()).filter(|it| !it.is_null())
            {
                property["default"] = value.to_json();
            }
            properties.insert(param.name.to_string(), property);
        }
        let required: Vec<_> =
            served.params.iter().filter(|it| it.default.is_none()).map(|param| &param.name).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }

    pub fn definitions(mut self) -> Map<String, Json> {
        let mut definitions = Map::new();
        while let Some((key, name)) = self.named.get(definitions.len()).cloned() {
            definitions.insert(name, self.write(self.program().types.get(key).unwrap_or(&Type::Never)));
        }
        definitions
    }

    pub fn with_definitions(self, mut root: Json) -> Json {
        let definitions = self.definitions();
        if !definitions.is_empty() {
            root["$defs"] = Json::Object(definitions);
        }
        root
    }

    fn described(&mut self, ty: &'a Type, doc: &Option<Name>) -> Json {
        let mut schema = self.write(ty);
        if let Some(doc) = doc {
            schema["description"] = json!(doc);
        }
        schema
    }

    fn write(&mut self, ty: &'a Type) -> Json {
        with_stack(|| match (ty, self.side) {
            (Type::Null, _) => json!({ "type": "null" }),
            (Type::Bool, _) => json!({ "type": "boolean" }),
            (Type::Int(range), _) => {
                bounded(json!({ "type": "integer", "format": "int64" }), *range, (i64::MIN, i64::MAX))
            }
            (Type::Float(range), _) => bounded(json!({ "type": "number" }), *range, (f64::MIN, f64::MAX)),
            (Type::String, _) | (Type::Secret | Type::Resource(_), Side::Output) => json!({ "type": "string" }),
            (Type::Duration, Side::Input) => json!({
                "type": "string",
                "pattern": r"^[0-9]{1,9}(\.[0-9]+)?(ms|s|m|h|d)$",
                "examples": ["30s"],
                "x-flow-type": "duration",
            }),
            (Type::Duration, Side::Output) => json!({ "type": "string", "x-flow-type": "duration" }),
            (Type::Time, _) => {
                json!({ "type": "string", "format": "date-time", "examples": [flow_ir::Time::EXAMPLE], "x-flow-type": "time" })
            }
            (Type::File, Side::Input) => file_input(),
            (Type::File, Side::Output) => file_output(),
            (Type::Json | Type::SecretJson | Type::Any | Type::Param, _) => json!({}),
            (Type::StringLiteral(text), _) => json!({ "type": "string", "enum": [text] }),
            (Type::IntLiteral(number), _) => json!({ "type": "integer", "enum": [number] }),
            (Type::BoolLiteral(truth), _) => json!({ "type": "boolean", "enum": [truth] }),
            (Type::List(item), _) => json!({ "type": "array", "items": self.write(item) }),
            (Type::Map(item), _) => json!({ "type": "object", "additionalProperties": self.write(item) }),
            (Type::Record(fields), _) => self.record(fields),
            (Type::Optional(inner), _) => any_of([self.write(inner), json!({ "type": "null" })]),
            (Type::Union(cases), _) => any_of(cases.iter().map(|case| self.write(case))),
            (Type::Named(key), _) => self.refer_to(key),
            (Type::Secret | Type::Resource(_) | Type::Never, _) => json!({ "not": {} }),
        })
    }

    fn record(&mut self, fields: &'a [Field]) -> Json {
        // With no type argument, a result's field of type `T` is left out.
        let is_input = self.side == Side::Input;
        let fields = || fields.iter().filter(move |field| is_input || *field.ty.required() != Type::Param);
        let properties: Map<_, _> = fields().map(|it| (it.name.to_string(), self.described(&it.ty, &it.doc))).collect();
        let may_be_missing = |field: &Field| {
            self.side == Side::Input
                && matches!(self.program().resolve(&field.ty), Type::Optional(_) | Type::Null | Type::Json)
        };
        let required: Vec<_> = fields().filter(|field| !may_be_missing(field)).map(|field| &field.name).collect();
        json!({ "type": "object", "properties": properties, "required": required })
    }

    fn refer_to(&mut self, key: &'a Key) -> Json {
        let index = self.named.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
            let name = plain_name(key_name(key));
            let is_taken = self.named.iter().any(|(_, other)| *other == name);
            self.named.push((key, if is_taken { format!("{name}-{}", self.named.len()) } else { name }));
            self.named.len() - 1
        });
        json!({ "$ref": format!("{}{}", self.prefix, self.named[index].1) })
    }
}

/// Whether a default is the same on every server: it reads no variable and no secret, and calls nothing that might.
fn is_plain(served: &Served, expr: &flow_ir::Expr) -> bool {
    use flow_ir::{Expr, Value};
    let mut plain = true;
    expr.walk(&mut |part| {
        plain &= match part {
            Expr::Constant(key) => {
                served.program.constants.get(key).is_some_and(|it| with_stack(|| is_plain(served, it)))
            }
            Expr::Env(_) | Expr::RunId | Expr::Apply(..) | Expr::Literal(Value::Secret(_)) => false,
            _ => true,
        }
    });
    plain
}

fn file_input() -> Json {
    let way = |field: &str, schema: Json| {
        let properties = json!({ "name": { "type": "string" }, field: schema });
        json!({ "type": "object", "properties": properties, "required": ["name", field] })
    };
    let base64 = "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$";
    json!({
        "x-flow-type": "file",
        "anyOf": [
            way("id", json!({ "type": "string", "description": "Of a file that was uploaded, or that a run gave." })),
            way("text", json!({ "type": "string", "description": "The content of a text file." })),
            way("base64", json!({ "type": "string", "pattern": base64, "description": "The content of any file." })),
        ],
    })
}

pub(crate) fn file_output() -> Json {
    let text = json!({ "type": "string" });
    json!({
        "x-flow-type": "file",
        "type": "object",
        "properties": { "id": text, "name": text, "mediaType": text, "size": { "type": "integer" }, "url": text },
        "required": ["id", "name", "mediaType", "size", "url"],
    })
}
