//! The bodies of requests and replies: which media type to use, and what it is in a flow.

use std::collections::{BTreeMap, HashSet};

use flow_ir::{ApiBody, ApiEncoding, ApiFormat, ApiResult, ApiStyle};
use serde_json::{Map, Value as Json, json};

use crate::files::Node;
use crate::parameters::{collection_format, style};
use crate::schemas::is_binary;
use crate::{Reader, text};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// A media type that a document offers, and what holds its `schema`.
type Offer<'a> = (&'a str, Node<'a>);

struct Content<'a> {
    media_type: String,
    format: ApiFormat,
    holder: Node<'a>,
}

/// A media type without its parameters.
fn essence(media_type: &str) -> String {
    media_type.split([';', ',']).next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(crate) fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence == "json"
        || ["/json", "+json", "/x-json"].iter().any(|end| essence.ends_with(end))
        || essence.contains("-json-1.")
}

fn is_text(essence: &str) -> bool {
    let ends = ["/xml", "+xml", "yaml", "ndjson", "/jsonl", "/graphql", "/javascript", "/sql", "/jwt"];
    essence.starts_with("text/") || ends.iter().any(|end| essence.ends_with(end))
}

/// Whether it is one media type that a header can hold.
fn is_exact(media_type: &str) -> bool {
    media_type.bytes().all(|byte| (b' '..=b'~').contains(&byte) && !b"*,".contains(&byte))
        && essence(media_type).split_once('/').is_some_and(|(kind, sub)| text::is_token(kind) && text::is_token(sub))
}

impl<'a> Reader<'a> {
    pub(crate) fn body(&mut self, operation: Node<'a>) -> Option<ApiBody> {
        let Some(body) = self.follow(operation.get("requestBody")) else {
            // Its reference is broken, but the operation does take a body.
            return Some(bare_body(JSON.into(), ApiFormat::Json, json!({})));
        };
        let offers = self.entries(body.get("content"));
        self.chosen_body(body, &offers)
    }

    pub(crate) fn swagger_body(&mut self, operation: Node<'a>, declared: &[Node<'a>]) -> Option<ApiBody> {
        let consumes = self.media_types(operation, "consumes");
        if let Some(body) = declared.iter().rfind(|parameter| parameter.json["in"] == "body") {
            return self.chosen_body(*body, &consumes.into_iter().map(|it| (it, *body)).collect::<Vec<_>>());
        }
        let (mut properties, mut required, mut encoding) = (Map::new(), Vec::new(), BTreeMap::new());
        let mut has_file = false;
        for field in declared.iter().filter(|parameter| parameter.json["in"] == "formData") {
            let name = text::scalar(&field.json["name"]).unwrap_or_default();
            has_file |= is_binary(*field) || is_binary(field.get("items"));
            if field.flag("required") {
                required.push(name.clone());
            }
            let (style, explode) = collection_format(*field, ApiStyle::Form);
            if !explode && !is_binary(field.get("items")) {
                encoding.insert(name.clone(), ApiEncoding { style, explode, media_type: None });
            }
            properties.insert(name, self.schema(*field));
        }
        if properties.is_empty() {
            return None;
        }
        let takes = |wanted: &str| consumes.iter().any(|media_type| essence(media_type) == wanted);
        let (media_type, format) = match has_file || takes(MULTIPART) && !takes(FORM) {
            true => (MULTIPART, ApiFormat::Multipart),
            false => (FORM, ApiFormat::Form),
        };
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        Some(ApiBody { required: !required.is_empty(), encoding, ..bare_body(media_type.into(), format, schema) })
    }

    fn chosen_body(&mut self, body: Node<'a>, offers: &[Offer<'a>]) -> Option<ApiBody> {
        let Content { media_type, format, holder } = self.choose(offers, true)?;
        let (description, schema) = self.described(body, holder.get("schema"));
        // Stripe gives each `GET` a form that can have no fields.
        if format == ApiFormat::Form && schema == json!({ "type": "object", "additionalProperties": false }) {
            return None;
        }
        let mut encoding = BTreeMap::new();
        if matches!(format, ApiFormat::Form | ApiFormat::Multipart) {
            for (name, field) in self.entries(holder.get("encoding")) {
                let media_type = field.text("contentType").filter(|it| self.spend(it.len()) && is_exact(it));
                let (style, explode) = match media_type {
                    Some(media_type) if is_json(media_type) && !field.has("style") => (ApiStyle::Json, false),
                    _ => style(field, ApiStyle::Form),
                };
                let media_type = media_type.filter(|_| format == ApiFormat::Multipart).map(str::to_owned);
                if style != ApiStyle::Form || !explode || media_type.is_some() {
                    encoding.insert(name.to_owned(), ApiEncoding { style, explode, media_type });
                }
            }
        }
        let schema = plain_schema(format).unwrap_or(schema);
        Some(ApiBody { media_type, format, required: body.flag("required"), description, schema, encoding })
    }

    /// What the successes give. The first that has content decides the format.
    pub(crate) fn result(&mut self, operation: Node<'a>) -> Option<ApiResult> {
        let mut responses = self.entries(operation.get("responses"));
        let has_success = responses.iter().any(|(status, _)| status.starts_with(['2', '3']));
        responses.retain(|(status, _)| if has_success { status.starts_with('2') } else { *status == "default" });
        responses.sort_by_key(|(status, _)| *status);
        let mut first: Option<(String, ApiFormat)> = None;
        let mut optional = false;
        let (mut schemas, mut seen) = (Vec::new(), HashSet::new());
        for (status, response) in responses {
            let offers = match self.follow(response) {
                Some(response) if !matches!(status, "204" | "205") => self.offers(operation, response),
                _ => Vec::new(),
            };
            match self.choose(&offers, false) {
                Some(Content { media_type, format, holder })
                    if first.as_ref().is_none_or(|(_, chosen)| *chosen == format) =>
                {
                    first.get_or_insert((media_type, format));
                    let schema = plain_schema(format).unwrap_or_else(|| self.schema(holder.get("schema")));
                    if seen.insert(schema.to_string()) {
                        schemas.push(schema);
                    }
                }
                _ => optional = true,
            }
        }
        let (media_type, format) = first?;
        // A success that says nothing of its content, such as a 202, does not take the type from one that does.
        if schemas.iter().any(|schema| !is_vague(schema)) {
            optional |= schemas.iter().any(is_vague);
            schemas.retain(|schema| !is_vague(schema));
        }
        let schema = if schemas.len() == 1 { schemas.pop()? } else { json!({ "anyOf": schemas }) };
        Some(ApiResult { media_type, format, optional, schema })
    }

    fn offers(&mut self, operation: Node<'a>, response: Node<'a>) -> Vec<Offer<'a>> {
        if !self.is_swagger {
            return self.entries(response.get("content"));
        }
        let produces = self.media_types(operation, "produces");
        // A download is often described by its media type alone.
        let has_content = response.has("schema") || operation.has("produces") && !produces.iter().any(|it| is_json(it));
        produces.into_iter().filter(|_| has_content).map(|media_type| (media_type, response)).collect()
    }

    /// Swagger's `consumes` or `produces`.
    fn media_types(&mut self, operation: Node<'a>, key: &str) -> Vec<&'a str> {
        let listed = self.items(if operation.has(key) { operation } else { self.root }.get(key));
        let listed: Vec<&str> = listed.iter().filter_map(|media_type| media_type.json.as_str()).collect();
        if listed.is_empty() { vec!["*/*"] } else { listed }
    }

    /// The offer that a flow can do most with.
    fn choose(&mut self, offers: &[Offer<'a>], is_request: bool) -> Option<Content<'a>> {
        let ranked = offers.iter().map(|offer| self.rank(*offer, is_request));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, content)| content)
    }

    fn rank(&mut self, (written, holder): Offer<'a>, is_request: bool) -> (u8, Content<'a>) {
        let essence = essence(written);
        let schema = self.follow(holder.get("schema")).unwrap_or(holder.get("schema"));
        let is_any = matches!(essence.as_str(), "*/*" | "application/*") || !essence.contains('/');
        let is_string = schema.json["type"] == "string";
        let (rank, format, usual) = match essence.as_str() {
            MULTIPART if is_request => (if self.has_file(schema, 2) { 0 } else { 5 }, ApiFormat::Multipart, MULTIPART),
            FORM if is_request && !is_string => (4, ApiFormat::Form, FORM),
            _ if is_binary(schema) => (7, ApiFormat::Bytes, "*/*"),
            JSON => (if schema.json.is_null() { 3 } else { 1 }, ApiFormat::Json, JSON),
            _ if is_json(written) => (if schema.json.is_null() { 3 } else { 2 }, ApiFormat::Json, JSON),
            _ if is_any && is_string && !is_request => (6, ApiFormat::Text, "*/*"),
            _ if is_any && !schema.json.is_null() => (3, ApiFormat::Json, JSON),
            _ if essence == FORM || is_text(&essence) => (6, ApiFormat::Text, "text/plain"),
            _ => (8, ApiFormat::Bytes, "*/*"),
        };
        let is_kept = match format {
            ApiFormat::Form | ApiFormat::Multipart => false,
            // Swagger lists media types for a whole operation, so JSON beside a file is that of its errors.
            ApiFormat::Bytes if !is_request && is_json(written) => false,
            _ => is_exact(written),
        };
        (rank, Content { media_type: if is_kept { written.trim() } else { usual }.to_owned(), format, holder })
    }

    fn has_file(&mut self, form: Node<'a>, depth: usize) -> bool {
        let Some(form) = self.follow(form) else { return false };
        let (fields, parts) = (self.entries(form.get("properties")), self.items(form.get("allOf")));
        let mut fields = fields.into_iter().filter_map(|(_, field)| self.follow(field));
        fields.any(|field| is_binary(field) || is_binary(field.get("items")))
            || depth > 0 && parts.into_iter().any(|part| self.has_file(part, depth - 1))
    }
}

fn bare_body(media_type: String, format: ApiFormat, schema: Json) -> ApiBody {
    ApiBody { media_type, format, required: false, description: String::new(), schema, encoding: BTreeMap::new() }
}

/// Text and bytes are sent as they are, whatever structure their document gives them.
fn plain_schema(format: ApiFormat) -> Option<Json> {
    match format {
        ApiFormat::Text => Some(json!({ "type": "string" })),
        ApiFormat::Bytes => Some(json!({ "type": "string", "format": "binary" })),
        ApiFormat::Json | ApiFormat::Form | ApiFormat::Multipart => None,
    }
}

fn is_vague(schema: &Json) -> bool {
    let says_nothing = |(key, value): (&String, &Json)| key == "description" || key == "type" && value == "object";
    schema.as_object().is_some_and(|fields| fields.iter().all(says_nothing))
}
