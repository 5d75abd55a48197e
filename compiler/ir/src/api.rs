//! A web service's operations, as `flow lock` reads them from its API document.
//!
//! Every schema here is JSON Schema 2020-12, whatever the document's version was. A reference is always
//! `{ "$ref": "#/$defs/NAME" }`, for a schema in [`Api::schemas`], and bytes are `{ "type": "string", "format": "binary" }`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// Schemas that several others refer to. A name has only letters, digits, `_`, `-` and `.`.
pub type SharedSchemas = BTreeMap<String, Arc<Json>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Api {
    /// The URL that paths are added to, with no `/` at its end. One such as `/api/v1`, or an empty one, is relative to
    /// the document's own URL.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    /// By `operationId`, or else as `GET /pets/{id}`.
    pub operations: BTreeMap<String, Arc<ApiOperation>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub schemas: SharedSchemas,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApiOperation {
    /// In capitals.
    pub method: String,
    /// Starts with `/`. Each `{name}` in it has a parameter in [`ApiPlace::Path`]. It may end in a fixed `?query`.
    pub path: String,
    /// In place of [`Api::server`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The summary, and then the description.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<ApiParameter>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<ApiBody>,
    /// `None` if the document describes no content for a success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<ApiResult>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApiParameter {
    /// As it is sent.
    pub name: String,
    /// Its name in a flow, where `name` is taken. Read it with [`ApiParameter::field`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    #[serde(rename = "in")]
    pub place: ApiPlace,
    pub style: ApiStyle,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub explode: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub schema: Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApiPlace {
    Path,
    Query,
    Header,
    Cookie,
}

/// How a value is written: OpenAPI's styles, Swagger's `tsv`, and JSON text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApiStyle {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    TabDelimited,
    DeepObject,
    Json,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiBody {
    /// Has a `*` only for [`ApiFormat::Bytes`], where the file's own type is sent.
    pub media_type: String,
    pub format: ApiFormat,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub schema: Json,
    /// For those fields of a form that are not written in the default way, [`ApiStyle::Form`] and exploded.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub encoding: BTreeMap<String, ApiEncoding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiEncoding {
    pub style: ApiStyle,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub explode: bool,
    /// Of a part of a multipart form. It is one type, with no `*`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiResult {
    /// What to ask for in `Accept`.
    pub media_type: String,
    /// [`ApiFormat::Json`], [`ApiFormat::Text`] or [`ApiFormat::Bytes`].
    pub format: ApiFormat,
    /// Some success, such as a 204, has no content.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    pub schema: Json,
}

/// What a body is in a flow, and how it travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApiFormat {
    Json,
    /// A record, as `application/x-www-form-urlencoded`.
    Form,
    /// A record that may hold files, as `multipart/form-data`.
    Multipart,
    /// A `string`, as it is.
    Text,
    /// A `file`.
    Bytes,
}

impl ApiParameter {
    /// Its name in a flow, which no other field of the operation has.
    pub fn field(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.name)
    }
}

impl ApiOperation {
    /// Such as `GET /pets/{id}`.
    pub fn route(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// The schemas of its parameters and its body.
    pub fn request_schemas(&self) -> impl Iterator<Item = &Json> {
        self.parameters.iter().map(|parameter| &parameter.schema).chain(self.body.iter().map(|body| &body.schema))
    }

    pub fn schemas(&self) -> impl Iterator<Item = &Json> {
        self.request_schemas().chain(self.result.iter().map(|result| &result.schema))
    }
}

impl Api {
    /// With only the operations that pass `keep`, and the schemas that those need.
    pub fn only(&self, keep: &dyn Fn(&str) -> bool) -> Api {
        let kept = self.operations.iter().filter(|(name, _)| keep(name));
        let operations: BTreeMap<_, _> = kept.map(|(name, operation)| (name.clone(), operation.clone())).collect();
        let roots = operations.values().flat_map(|operation| operation.schemas()).collect();
        let schemas = reachable_schemas(roots, &|name| self.schemas.get(name));
        Api { server: self.server.clone(), operations, schemas }
    }
}

/// The name of the shared schema that `schema` refers to.
pub fn schema_reference(schema: &Json) -> Option<&str> {
    schema.get("$ref")?.as_str()?.strip_prefix("#/$defs/")
}

/// The shared schemas that `roots` refer to, directly or through others.
pub fn reachable_schemas<'a>(roots: Vec<&'a Json>, find: &dyn Fn(&str) -> Option<&'a Arc<Json>>) -> SharedSchemas {
    let (mut pending, mut reached) = (roots, SharedSchemas::new());
    while let Some(part) = pending.pop() {
        if let Some(name) = schema_reference(part).filter(|name| !reached.contains_key(*name))
            && let Some(schema) = find(name)
        {
            reached.insert(name.to_owned(), schema.clone());
            pending.push(schema);
        }
        match part {
            Json::Object(fields) => pending.extend(fields.values()),
            Json::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    reached
}
