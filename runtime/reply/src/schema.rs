//! The JSON Schema of a type, as a model is shown it.

use flow_ir::{Field, Key, Program, Type, key_name, with_stack};
use indexmap::IndexMap;
use serde_json::{Map, Value as Json, json};

/// Past this many parts, named types are referred to and not written out, so that the size stays linear.
const MAX_INLINED: usize = 2000;

/// Named types are written in place, as small models read that best. Those that refer to themselves go in `$defs`.
pub fn schema(ty: &Type, program: &Program) -> Json {
    let mut writer = Writer { program, open: Vec::new(), defined: IndexMap::new(), parts: 0 };
    let mut root = writer.write(ty);
    let mut definitions = Map::new();
    while let Some((key, name)) = writer.defined.get_index(definitions.len()) {
        let (key, name) = (*key, name.clone());
        definitions.insert(name, writer.write_definition(key));
    }
    if !definitions.is_empty() {
        root["$defs"] = Json::Object(definitions);
    }
    root
}

struct Writer<'a> {
    program: &'a Program,
    /// The named types being written.
    open: Vec<&'a Key>,
    /// The types that go in `$defs`, with their names there.
    defined: IndexMap<&'a Key, String>,
    parts: usize,
}

impl<'a> Writer<'a> {
    fn write(&mut self, ty: &'a Type) -> Json {
        self.parts += 1;
        with_stack(|| match ty {
            Type::Null => json!({ "type": "null" }),
            Type::Bool => json!({ "type": "boolean" }),
            Type::Int(range) => bounded(json!({ "type": "integer" }), *range, (i64::MIN, i64::MAX)),
            Type::Float(range) => bounded(json!({ "type": "number" }), *range, (f64::MIN, f64::MAX)),
            Type::String => json!({ "type": "string" }),
            Type::Duration => json!({
                "type": "string",
                "pattern": "^[0-9]+(ms|s|m|h|d)$",
                "description": "A duration, such as 30s, 5m or 2h.",
            }),
            Type::Time => json!({
                "type": "string",
                "format": "date-time",
                "description": "A date and time in RFC 3339, as YYYY-MM-DDThh:mm:ss and then Z or an offset such as +01:00.",
            }),
            Type::File => json!({ "type": "string", "description": "The name of a file in this conversation." }),
            Type::Json | Type::SecretJson | Type::Any | Type::Param => json!({}),
            Type::StringLiteral(text) => json!({ "type": "string", "enum": [text] }),
            Type::IntLiteral(number) => json!({ "type": "integer", "enum": [number] }),
            Type::BoolLiteral(truth) => json!({ "type": "boolean", "enum": [truth] }),
            Type::List(item) => json!({ "type": "array", "items": self.write(item) }),
            Type::Map(item) => json!({ "type": "object", "additionalProperties": self.write(item) }),
            Type::Record(fields) => self.write_record(fields),
            Type::Optional(inner) => any_of([self.write(inner), json!({ "type": "null" })]),
            Type::Union(cases) => any_of(cases.iter().map(|case| self.write(case))),
            Type::Named(key) if self.open.contains(&key) || self.parts > MAX_INLINED => self.refer_to(key),
            Type::Named(key) => self.write_definition(key),
            // A model can give none of these, so all that it can do is leave them out.
            Type::Secret | Type::Resource(_) | Type::Never => json!({ "type": "null" }),
        })
    }

    fn write_record(&mut self, fields: &'a [Field]) -> Json {
        let mut properties = Map::new();
        for field in fields {
            let mut property = self.write(&field.ty);
            if let Some(doc) = &field.doc {
                let own = property["description"].as_str().map(|own| format!("{doc} {own}"));
                property["description"] = own.map_or_else(|| json!(doc), Json::String);
            }
            properties.insert(field.name.to_string(), property);
        }
        let required = fields.iter().filter(|field| !matches!(self.program.resolve(&field.ty), Type::Optional(_)));
        let required: Vec<_> = required.map(|field| &field.name).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }

    fn write_definition(&mut self, key: &'a Key) -> Json {
        self.open.push(key);
        let written = self.write(self.program.types.get(key).unwrap_or(&Type::Never));
        self.open.pop();
        written
    }

    fn refer_to(&mut self, key: &'a Key) -> Json {
        let mut name = key_name(key).to_owned();
        if !self.defined.contains_key(key) && self.defined.values().any(|taken| *taken == name) {
            name = format!("{name}-{}", self.defined.len());
        }
        json!({ "$ref": format!("#/$defs/{}", self.defined.entry(key).or_insert(name)) })
    }
}

/// Adds to a number's schema the ends of `range` that are not those of `widest`.
pub fn bounded<N: PartialEq + Into<Json>>(mut schema: Json, range: Option<(N, N)>, widest: (N, N)) -> Json {
    if let Some((low, high)) = range {
        for (keyword, bound, unbounded) in [("minimum", low, widest.0), ("maximum", high, widest.1)] {
            if bound != unbounded {
                schema[keyword] = bound.into();
            }
        }
    }
    schema
}

/// Joins literals of one type into one `enum`, and leaves no bare `anyOf` directly inside another.
pub fn any_of(cases: impl IntoIterator<Item = Json>) -> Json {
    let never = json!({ "not": {} });
    let mut joined: Vec<Json> = Vec::new();
    for case in cases.into_iter().filter(|case| *case != never) {
        let says_no_more = case.as_object().is_some_and(|keywords| keywords.len() == 1);
        for case in case["anyOf"].as_array().filter(|_| says_no_more).cloned().unwrap_or_else(|| vec![case]) {
            let alike = joined.iter_mut().filter(|other| other["type"] == case["type"]);
            match (alike.filter_map(|other| other.get_mut("enum")?.as_array_mut()).next(), case["enum"].as_array()) {
                (Some(values), Some(more)) => values.extend(more.iter().cloned()),
                _ => joined.push(case),
            }
        }
    }
    if joined.len() > 1 { json!({ "anyOf": joined }) } else { joined.pop().unwrap_or(never) }
}
