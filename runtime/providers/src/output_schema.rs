//! Asks for a typed reply in the way that each provider can keep to. The reply is validated later in any case.

use flow_protocol::Api;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::dialect::Provider;
use crate::json::items_of;
use crate::schema::{self, DEFINITIONS, Keywords};

/// The one field of the object around a reply that is not itself an object.
const WRAPPER_FIELD: &str = "value";
const ANTHROPIC_OPTIONAL_LIMIT: usize = 24;
const ANTHROPIC_UNION_LIMIT: usize = 16;

#[derive(Default)]
pub struct Output {
    /// For the provider's structured output.
    pub(crate) format: Option<Format>,
    /// For the system prompt.
    pub instruction: Option<String>,
    pub is_wrapped: bool,
}

pub(crate) enum Format {
    Schema { schema: Json, strict: bool },
    AnyObject,
}

impl Output {
    /// With `in_prompt_only`, the provider's structured output is not used. With `needs_object`, any other root is
    /// wrapped in an object.
    pub fn new(original: &Json, api: Api, provider: Provider, in_prompt_only: bool, needs_object: bool) -> Output {
        let prompted = || Output { instruction: Some(instruction(original)), ..Output::default() };
        let inlined = schema::inlined(original);
        let is_recursive = inlined.is_none();
        let Json::Object(mut top) = inlined.unwrap_or_else(|| original.clone()) else { return prompted() };
        if in_prompt_only || schema::resolve(&mut top, original).is_none() || admits_anything(&top) {
            return prompted();
        }
        let is_object = top.get("type").is_some_and(|name| name == "object");
        if provider == Provider::DeepSeek {
            return Output { format: is_object.then_some(Format::AnyObject), ..prompted() };
        }
        let is_wrapped = needs_object && !is_object;
        let plain = if is_wrapped { wrap(top) } else { Json::Object(top) };
        let (schema, strict) = match api {
            Api::Messages => match for_anthropic(&plain).filter(|_| !is_recursive) {
                Some(schema) => (schema, true),
                None => return prompted(),
            },
            _ if provider == Provider::Gemini => {
                let mut schema = plain.clone();
                schema::visit(&mut schema, &mut schema::for_gemini);
                (schema, false)
            }
            _ => for_openai(&plain).map_or_else(|| (plain.clone(), false), |schema| (schema, true)),
        };
        // Other servers only constrain decoding, so their model would never read the names and descriptions.
        let instruction = (!strict || !provider.owns_protocol()).then(|| instruction(&plain));
        Output { format: Some(Format::Schema { schema, strict }), instruction, is_wrapped }
    }

    /// The reply without its wrapper. Any other text is left for the reader of replies.
    pub fn unwrap(&self, text: String) -> String {
        let fields = self.is_wrapped.then(|| serde_json::from_str::<indexmap::IndexMap<String, &RawValue>>(&text));
        match fields {
            Some(Ok(fields)) if fields.len() == 1 && fields.contains_key(WRAPPER_FIELD) => fields[0].get().to_owned(),
            _ => text,
        }
    }
}

fn instruction(schema: &Json) -> String {
    match schema.as_object() {
        Some(keywords) if keywords.is_empty() => "Give your answer as JSON, with no other text.".into(),
        _ => format!("Give your answer as JSON that fits this JSON Schema, with no other text:\n{schema}"),
    }
}

fn wrap(mut inner: Keywords) -> Json {
    let mut wrapper = json!({ "type": "object", "required": [WRAPPER_FIELD], "additionalProperties": false });
    for keyword in DEFINITIONS {
        if let Some(definitions) = inner.shift_remove(keyword) {
            wrapper[keyword] = definitions;
        }
    }
    wrapper["properties"] = json!({ WRAPPER_FIELD: inner });
    wrapper
}

fn admits_anything(schema: &Keywords) -> bool {
    !["type", "anyOf", "enum", "const", "$ref"].iter().any(|keyword| schema.contains_key(*keyword))
}

/// Whether a strict mode can say this: it has no maps, no `json` and no logic but `anyOf`.
fn is_closed(schema: &Keywords) -> bool {
    let is_object = schema.get("type").is_some_and(|name| name == "object");
    let is_open = is_object && schema.get("additionalProperties").is_none_or(|others| others != false);
    let has_logic = ["allOf", "oneOf", "not", "if"].iter().any(|keyword| schema.contains_key(*keyword));
    !admits_anything(schema) && !is_open && !has_logic
}

/// The schema with `change` made to each part, if all of them are closed.
fn strict(plain: &Json, change: &mut dyn FnMut(&mut Keywords)) -> Option<Json> {
    let (mut schema, mut closed) = (plain.clone(), true);
    schema::visit(&mut schema, &mut |keywords| {
        closed &= is_closed(keywords);
        change(keywords);
    });
    closed.then_some(schema)
}

/// Every field is required. An optional one of Flow's admits `null` already.
fn for_openai(plain: &Json) -> Option<Json> {
    strict(plain, &mut |keywords| {
        if let Some(Json::Object(properties)) = keywords.get("properties") {
            let names = properties.keys().map(String::as_str).collect();
            keywords.insert("required".into(), names);
        }
        if keywords.contains_key("$ref") {
            keywords.retain(|keyword, _| keyword == "$ref");
        }
    })
}

fn for_anthropic(plain: &Json) -> Option<Json> {
    let (mut optional, mut unions) = (0, 0);
    let schema = strict(plain, &mut |keywords| {
        if let Some(Json::Object(properties)) = keywords.get("properties") {
            optional +=
                properties.len().saturating_sub(keywords.get("required").map_or(0, |names| items_of(names).len()));
        }
        if keywords.contains_key("anyOf") {
            unions += 1;
            keywords.shift_remove("type");
        }
        schema::describe_instead(keywords, |keyword, value| match keyword {
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => true,
            "minLength" | "maxLength" | "maxItems" => true,
            "minItems" => value.as_u64() > Some(1),
            _ => false,
        });
    });
    schema.filter(|_| optional <= ANTHROPIC_OPTIONAL_LIMIT && unions <= ANTHROPIC_UNION_LIMIT)
}
