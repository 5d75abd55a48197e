//! The `http` node's call.

use flow_ir::{FileRef, Secret, SecretPart, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// `headers`, `query` and the body are JSON that may hold secrets, and are `null` when not given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HttpCall {
    pub method: String,
    /// Safe to show: it has its secrets by name.
    pub url: String,
    /// Where the request goes, if `url` has a secret in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_url: Option<Secret>,
    pub headers: Value,
    pub query: Value,
    pub body: Option<HttpBody>,
    /// Its access token is sent as `Authorization: Bearer`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth: Option<std::sync::Arc<crate::Login>>,
    pub timeout_ms: u64,
    /// The reply's bytes go to the file store.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_file: bool,
    /// It is an operation that is marked as destructive, which a test never makes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_destructive: bool,
}

impl HttpCall {
    /// The same call to a URL that may hold secrets.
    pub fn at(self, url: &Secret) -> HttpCall {
        let is_secret = url.0.iter().any(|part| matches!(part, SecretPart::Variable(_)));
        HttpCall { url: url.to_string(), secret_url: is_secret.then(|| url.clone()), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HttpBody {
    /// A string is sent as it is if the headers give a type that is not JSON.
    Json(Value),
    Form(Value),
    Upload(FileRef),
    Multipart(Vec<FormPart>),
}

/// One part of a `multipart/form-data` body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FormPart {
    pub name: String,
    /// A file is streamed, a record or a list is sent as JSON, and anything else as text.
    pub value: Value,
    /// In place of the one that follows from the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
}

impl FormPart {
    /// The parts for one field: a list repeats its name, and `null` leaves it out.
    pub fn of(name: &str, value: &Value) -> Vec<FormPart> {
        let items = if let Value::List(items) = value { items.as_slice() } else { std::slice::from_ref(value) };
        let part = |item: &Value| FormPart { name: name.to_owned(), value: item.clone(), media_type: None };
        items.iter().filter(|item| !item.is_null()).map(part).collect()
    }

    pub fn file(&self) -> Option<&FileRef> {
        if let Value::File(file) = &self.value { Some(&**file) } else { None }
    }
}

/// A reply with a status under 400. Any other is an error with `status` and `body` in its details.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpReply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: IndexMap<String, String>,
    pub text: String,
    /// What the reply is, if it cannot be read as text. `text` is then empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<FileRef>,
    /// The URL that a `Link` header's relative targets start from, if a redirect changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_base: Option<String>,
}
