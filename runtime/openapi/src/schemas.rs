//! The schemas of every version as JSON Schema 2020-12, with only what bears on a type.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use flow_ir::SharedSchemas;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value as Json, json};

use crate::files::Node;
use crate::{Reader, text};

/// A level may take six of JSON's, and a lock is read to 128 of those.
const MAX_DEPTH: usize = 18;

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

type Fields = Map<String, Json>;

/// The schemas that references have named.
#[derive(Default)]
pub(crate) struct Shared<'a> {
    names: HashMap<*const Json, String>,
    uses: HashMap<String, usize>,
    unread: VecDeque<(String, Node<'a>)>,
}

impl<'a> Reader<'a> {
    pub(crate) fn schema(&mut self, node: Node<'a>) -> Json {
        self.nested(node, 0).into()
    }

    /// Reads all that was referred to. They are read one after another, so no cycle or chain of them recurses.
    pub(crate) fn shared_schemas(&mut self) -> SharedSchemas {
        let mut schemas = SharedSchemas::new();
        while let Some((name, node)) = self.shared.unread.pop_front() {
            schemas.insert(name, Arc::new(self.schema(node)));
        }
        schemas
    }

    fn nested(&mut self, node: Node<'a>, depth: usize) -> Fields {
        let mut schema = Fields::new();
        let description = text::description(node.text("description"));
        if depth > MAX_DEPTH || !self.spend(description.len()) || !node.json.is_object() {
            return schema;
        }
        if let Some(reference) = node.text("$ref").and_then(|reference| self.reference(node, reference)) {
            schema.insert("$ref".into(), reference.into());
        }
        self.values(node, &mut schema);
        self.parts(node, depth + 1, &mut schema);
        self.combinations(node, depth + 1, &mut schema);
        if node.flag("nullable") || node.flag("x-nullable") {
            schema = nullable(schema);
        }
        for mark in ["readOnly", "writeOnly"].into_iter().filter(|mark| node.flag(mark)) {
            schema.insert(mark.into(), true.into());
        }
        if !description.is_empty() {
            schema.insert("description".into(), description.into());
        }
        schema
    }

    fn reference(&mut self, from: Node<'a>, reference: &str) -> Option<String> {
        let target = self.target(from, reference)?;
        let is_in_root = std::ptr::eq(target.file, self.root.file);
        let Shared { names, uses, unread } = &mut self.shared;
        let name = names.entry(std::ptr::from_ref(target.json)).or_insert_with(|| {
            let wanted = name_of(target, reference, is_in_root);
            let mut name = wanted.clone();
            while uses.contains_key(&name) {
                let count = uses.entry(wanted.clone()).or_default();
                *count += 1;
                name = format!("{wanted}-{count}");
            }
            uses.insert(name.clone(), 1);
            unread.push_back((name.clone(), target));
            name
        });
        Some(format!("#/$defs/{name}"))
    }

    /// `type`, and what narrows a string or a number.
    fn values(&mut self, node: Node<'a>, schema: &mut Fields) {
        let written = if node.json["type"].is_array() { self.items(node.get("type")) } else { vec![node.get("type")] };
        let is_written = |name: &&str| {
            written.iter().any(|it| match it.json {
                Json::String(text) => text.eq_ignore_ascii_case(name),
                // YAML's `[string, null]`.
                other => other.is_null() && *name == "null" && node.has("type"),
            })
        };
        let mut types: Vec<&str> = TYPES.into_iter().filter(is_written).collect();
        if types.is_empty() {
            let is_object = node.has("properties") || node.json["additionalProperties"].is_object();
            let implied = [(is_binary(node), "string"), (is_object, "object"), (node.has("items"), "array")];
            types.extend(implied.into_iter().find(|(holds, _)| *holds).map(|(_, name)| name));
        }
        match types.as_slice() {
            [] => None,
            [one] => schema.insert("type".into(), (*one).into()),
            several => schema.insert("type".into(), several.into()),
        };
        if is_binary(node) {
            schema.insert("format".into(), "binary".into());
        }
        let values = match node.json.get("const") {
            Some(constant) if self.spend(constant.as_str().map_or(0, str::len)) => vec![node.at(constant)],
            _ => self.items(node.get("enum")),
        };
        if !values.is_empty() && !values.iter().any(|value| value.json.is_array() || value.json.is_object()) {
            schema.insert("enum".into(), values.iter().map(|value| value.json.clone()).collect());
        }
        for bound in ["minimum", "maximum"].into_iter().filter(|bound| node.json[*bound].is_number()) {
            schema.insert(bound.into(), node.json[bound].clone());
        }
    }

    /// What is inside a list or an object.
    fn parts(&mut self, node: Node<'a>, depth: usize, schema: &mut Fields) {
        if node.json["items"].is_object() && !node.has("prefixItems") {
            schema.insert("items".into(), self.nested(node.get("items"), depth).into());
        }
        let listed = self.items(node.get("required"));
        let mut required: Vec<String> = listed.iter().filter_map(|name| text::scalar(name.json)).collect();
        let mut properties = Fields::new();
        for (name, property) in self.entries(node.get("properties")) {
            // As JSON Schema's third draft had it.
            if property.flag("required") {
                required.push(name.into());
            }
            properties.insert(name.into(), self.nested(property, depth).into());
        }
        if !properties.is_empty() {
            schema.insert("properties".into(), properties.into());
        }
        required.sort();
        required.dedup();
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }
        let others = match &node.json["additionalProperties"] {
            _ if node.has("patternProperties") => true.into(),
            Json::Object(_) => self.nested(node.get("additionalProperties"), depth).into(),
            Json::Bool(true) => true.into(),
            Json::Bool(false) if !schema.contains_key("properties") => false.into(),
            _ => return,
        };
        schema.insert("additionalProperties".into(), others);
    }

    /// `allOf`, and `oneOf` as `anyOf`: a type cannot say that only one case fits.
    fn combinations(&mut self, node: Node<'a>, depth: usize, schema: &mut Fields) {
        let parts = self.items(node.get("allOf"));
        let mut all: Vec<Json> = parts.into_iter().map(|part| self.nested(part, depth).into()).collect();
        let tag = node.text("discriminator").or(node.get("discriminator").text("propertyName"));
        for keyword in ["oneOf", "anyOf"] {
            let cases = self.cases(node, keyword, tag, depth);
            if cases.is_empty() {
                continue;
            }
            if schema.contains_key("anyOf") {
                all.push(json!({ "anyOf": cases }));
            } else {
                schema.insert("anyOf".into(), cases.into());
            }
        }
        if !all.is_empty() {
            schema.insert("allOf".into(), all.into());
        }
        // With no cases, it says that other schemas extend this one.
        if let Some(tag) = tag.filter(|tag| !schema.contains_key("anyOf") && self.spend(tag.len())) {
            schema.insert("discriminator".into(), json!({ "propertyName": tag }));
        }
    }

    /// Each case that is a reference also gets the values that a discriminator gives its `tag`.
    fn cases(&mut self, node: Node<'a>, keyword: &str, tag: Option<&str>, depth: usize) -> Vec<Json> {
        let written = self.items(node.get(keyword));
        let mut mapped: HashMap<&str, Vec<&str>> = HashMap::new();
        if !written.is_empty() {
            for (value, target) in self.entries(node.get("discriminator").get("mapping")) {
                mapped.entry(last_name(target.json.as_str().unwrap_or_default())).or_default().push(value);
            }
        }
        let mut cases = Vec::new();
        for case in written {
            let mut schema = self.nested(case, depth);
            if let (Some(tag), Some(name)) = (tag, case.text("$ref").map(last_name))
                && schema.contains_key("$ref")
                && !schema.contains_key("properties")
                && self.spend(2 * tag.len())
            {
                let values = mapped.remove(name).unwrap_or_else(|| vec![name]);
                schema.insert("properties".into(), json!({ tag: { "enum": values } }));
                schema.insert("required".into(), json!([tag]));
            }
            cases.push(schema.into());
        }
        cases
    }
}

/// Whether it says, in any version's way, that it is bytes.
pub(crate) fn is_binary(schema: Node<'_>) -> bool {
    schema.json["type"] == "file"
        || matches!(schema.text("format"), Some("binary" | "file"))
        || schema.has("contentMediaType") && !schema.has("contentEncoding") && !schema.has("contentSchema")
}

fn nullable(mut schema: Fields) -> Fields {
    if ["$ref", "allOf", "anyOf"].iter().any(|keyword| schema.contains_key(*keyword)) {
        return Fields::from_iter([("anyOf".to_owned(), json!([schema, { "type": "null" }]))]);
    }
    for (keyword, added) in [("type", json!("null")), ("enum", Json::Null)] {
        match schema.get_mut(keyword) {
            Some(Json::Array(all)) if !all.contains(&added) => all.push(added),
            Some(one) if one.is_string() && *one != added => *one = Json::Array(vec![one.take(), added]),
            _ => {}
        }
    }
    schema
}

fn last_name(reference: &str) -> &str {
    reference.rsplit('/').next().unwrap_or_default()
}

/// A name that depends only on where the schema is, so that a lock changes little when its document does.
fn name_of(target: Node<'_>, reference: &str, is_in_root: bool) -> String {
    const MAX_NAME: usize = 200;
    let pointer = reference.split_once('#').map_or("", |(_, pointer)| pointer);
    let own = ["/components/schemas/", "/definitions/", "/$defs/", "/"].iter().find_map(|it| pointer.strip_prefix(it));
    let file = last_name(target.file.url.path());
    let stem = (!is_in_root).then(|| file.rsplit_once('.').map_or(file, |(stem, _)| stem));
    let path = stem.into_iter().chain(own).collect::<Vec<_>>().join(".");
    let letter = |c: char| match c {
        '/' => '.',
        _ if c.is_ascii_alphanumeric() || matches!(c, '-' | '.') => c,
        _ => '_',
    };
    let name: String = percent_decode_str(&path).decode_utf8_lossy().chars().take(MAX_NAME).map(letter).collect();
    if name.is_empty() { "schema".into() } else { name }
}
