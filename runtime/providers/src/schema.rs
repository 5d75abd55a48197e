//! Walks JSON Schemas and replaces their references.

use serde_json::{Map, Value as Json, json};

pub(crate) type Keywords = Map<String, Json>;

pub(crate) const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// References can make a small schema huge, so past this many parts or this depth they stay references.
const INLINED_PARTS: usize = 5000;
const INLINED_DEPTH: usize = 48;

/// The schemas directly inside one. A property may be named like a keyword, so only these are schemas.
fn children(schema: &mut Keywords) -> Vec<&mut Json> {
    let mut found = Vec::new();
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Json::Object(named)) => {
                found.extend(named.values_mut());
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Json::Array(listed)) => found.extend(listed),
            ("items" | "additionalProperties" | "not" | "if" | "then" | "else", single @ Json::Object(_)) => {
                found.push(single);
            }
            _ => {}
        }
    }
    found
}

/// Visits `schema` and then each schema inside it. The schema `true` becomes `{}`, which more servers read.
pub(crate) fn visit(schema: &mut Json, change: &mut dyn FnMut(&mut Keywords)) {
    if *schema == true {
        *schema = json!({});
    }
    if let Json::Object(keywords) = schema {
        change(keywords);
        children(keywords).into_iter().for_each(|child| visit(child, change));
    }
}

pub(crate) fn target<'a>(root: &'a Json, reference: &Json) -> Option<&'a Json> {
    let pointer = percent_encoding::percent_decode_str(reference.as_str()?.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8().ok()?)
}

/// Replaces a `$ref` at the top of `schema` by its target. The keywords beside it win.
pub(crate) fn resolve(schema: &mut Keywords, root: &Json) -> Option<()> {
    for _ in 0..INLINED_DEPTH {
        let Some(reference) = schema.shift_remove("$ref") else { return Some(()) };
        for (keyword, value) in target(root, &reference)?.as_object().into_iter().flatten() {
            schema.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    None
}

/// `root` without references, unless it is recursive, too large that way, or has one that leads nowhere.
pub(crate) fn inlined(root: &Json) -> Option<Json> {
    fn inline(schema: &mut Json, root: &Json, depth: usize, parts: &mut usize) -> Option<()> {
        let Json::Object(keywords) = schema else { return Some(()) };
        *parts = parts.checked_sub(1).filter(|_| depth < INLINED_DEPTH)?;
        resolve(keywords, root)?;
        keywords.retain(|keyword, _| !DEFINITIONS.contains(&keyword.as_str()));
        children(keywords).into_iter().try_for_each(|child| inline(child, root, depth + 1, parts))
    }
    let mut schema = root.clone();
    inline(&mut schema, root, 0, &mut { INLINED_PARTS }).map(|()| schema)
}

/// Takes out the keywords that a provider refuses, and tells the model of them in the description.
pub(crate) fn describe_instead(schema: &mut Keywords, is_refused: impl Fn(&str, &Json) -> bool) {
    let mut notes = Vec::new();
    schema.retain(|keyword, value| {
        let refused = is_refused(keyword, value);
        notes.extend(refused.then(|| format!("{keyword}: {value}")));
        !refused
    });
    if !notes.is_empty() {
        let description = schema.get("description").and_then(Json::as_str).unwrap_or_default();
        let description = format!("{description} ({})", notes.join(", "));
        schema.insert("description".into(), description.trim_start().into());
    }
}

/// Keeps to the keywords that Gemini takes.
pub(crate) fn for_gemini(schema: &mut Keywords) {
    const TAKEN: &str = "type format title description enum items prefixItems minItems maxItems minimum maximum anyOf \
        oneOf properties additionalProperties required $defs definitions $ref";
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if let Some(Json::Array(parts)) = schema.get("allOf")
        && let [Json::Object(only)] = parts.clone().as_slice()
    {
        schema.shift_remove("allOf");
        schema.extend(only.clone());
    }
    describe_instead(schema, |keyword, _| !TAKEN.split(' ').any(|taken| taken == keyword));
    if schema.contains_key("$ref") {
        schema.retain(|keyword, _| keyword == "$ref");
    }
}
