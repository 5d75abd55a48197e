//! From an operation's arguments to its HTTP call.

use flow_ir::{ApiFormat, ApiParameter, ApiPlace};
use flow_protocol::HttpCall;

use super::styles::{self, Pair};
use super::text::Text;
use super::{Operation, address, body, nulls};
use crate::declared::*;

pub(super) fn build(operation: &Operation, arguments: &Record) -> Res<HttpCall> {
    let (service, locked) = (args::Openapi::read(&operation.service.fields)?, &operation.locked.operation);
    let mut url = address::server(operation, &service)?;
    let (path, fixed_query) = address::path(operation, arguments)?;
    url.push(path);

    let mut parts = Parts { query: Vec::from_iter(fixed_query), ..Parts::default() };
    parts.headers.extend(locked.result.iter().map(|result| ("accept".to_owned(), (&*result.media_type).into())));
    for (name, value) in service.headers.unwrap_or_default().iter() {
        parts.headers.insert(name.to_ascii_lowercase(), value.into());
    }
    for (name, value) in service.query.unwrap_or_default().iter() {
        parts.late_query.insert(name.to_string(), vec![Text::from(value).into_value()]);
    }
    for parameter in &locked.parameters {
        if let Some(value) = arguments.get(parameter.field()).filter(|value| !value.is_null()) {
            let value = nulls::as_sent(value, &parameter.schema, &operation.api.schemas);
            parts.add(operation, parameter, &value).map_err(|error| operation.blame(parameter.field(), error))?;
        }
    }
    let Parts { query, late_query, mut headers } = parts;
    if !query.is_empty() {
        url.push_str("?");
        url.push(Text::join(query, "&"));
    }

    let body = body::build(operation, arguments).map_err(|error| operation.blame("body", error))?;
    if let Some((_, media_type)) = &body {
        headers.shift_remove("content-type");
        headers.extend(media_type.map(|named| ("content-type".to_owned(), named.into())));
    }
    let call = HttpCall {
        method: locked.method.clone(),
        headers: Value::record(headers.into_iter().map(|(name, text)| (name, text.into_value()))),
        query: Value::record(late_query.into_iter().map(|(name, values)| (name, Value::list(values)))),
        body: body.map(|(body, _)| body),
        timeout_ms: service.request_timeout,
        keeps_file: locked.result.as_ref().is_some_and(|result| result.format == ApiFormat::Bytes),
        is_destructive: operation.is_destructive(),
        auth: crate::oauth::read_auth(service.auth)?,
        ..HttpCall::default()
    };
    Ok(call.at(&url.into_secret()))
}

#[derive(Default)]
struct Parts {
    /// Each is a `name=value`, encoded.
    query: Vec<Text>,
    /// What may hold a secret, and so is encoded only when the call is made.
    late_query: IndexMap<String, Vec<Value>>,
    /// By their names in lower case.
    headers: IndexMap<String, Text>,
}

impl Parts {
    /// A parameter replaces what the resource gives under its name.
    fn add(&mut self, operation: &Operation, parameter: &ApiParameter, value: &Value) -> Res<()> {
        let ApiParameter { name, style, explode, .. } = parameter;
        match parameter.place {
            ApiPlace::Path => {}
            ApiPlace::Header => {
                self.headers.insert(name.to_ascii_lowercase(), styles::in_header(value, *style, *explode)?);
            }
            ApiPlace::Cookie => {
                for pair in self.pairs(operation, parameter, value)? {
                    let earlier = self.headers.shift_remove("cookie");
                    self.headers
                        .insert("cookie".into(), Text::join(earlier.into_iter().chain([pair.encoded()?]), "; "));
                }
            }
            ApiPlace::Query => {
                self.late_query.shift_remove(name);
                for pair in self.pairs(operation, parameter, value)? {
                    match pair.holds_secret() {
                        true => self.late_query.entry(pair.name.clone()).or_default().push(pair.value()?.into_value()),
                        false => self.query.push(pair.encoded()?),
                    }
                }
            }
        }
        Ok(())
    }

    /// The keys of an exploded map are names in the query, so none may pass for another parameter.
    fn pairs(&self, operation: &Operation, parameter: &ApiParameter, value: &Value) -> Res<Vec<Pair>> {
        let pairs = styles::pairs(&parameter.name, value, parameter.style, parameter.explode)?;
        let is_taken = |name: &str| {
            let mut others = operation.locked.operation.parameters.iter();
            self.late_query.contains_key(name)
                || others.any(|other| other.place == parameter.place && other.name == name)
        };
        match pairs.iter().find(|pair| pair.name != parameter.name && is_taken(&pair.name)) {
            Some(pair) => {
                Err(FlowError::validation(format!("its key {:?} is the name of another parameter", pair.name)))
            }
            None => Ok(pairs),
        }
    }
}
