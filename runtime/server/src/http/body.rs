//! Receiving a request's body, and reading it as JSON or as a form.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Multipart, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use flow_ir::{Name, Program, Record, Type, Value};
use flow_machine::{check_json_size, parse_json};
use flow_protocol::FlowError;
use futures::StreamExt;
use tokio::time::timeout;

use super::problem::{Answer, Problem};
use crate::catalog::Served;
use crate::input::{Files, RawArguments, at};

const SILENCE: Duration = Duration::from_secs(30);
/// A client that is still sending would lose the refusal if the connection closed at once.
const LINGER: Duration = Duration::from_secs(5);

pub(super) struct Part {
    pub field: Name,
    pub file_name: Option<String>,
    pub bytes: Bytes,
}

/// Takes in the whole body, so that no handler meets a limit or a slow client.
pub(super) async fn receive(State(max_bytes): State<usize>, request: Request, next: Next) -> Answer {
    let (head, body) = request.into_parts();
    let declared = head.headers.get(header::CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while declared.unwrap_or(bytes.len() as u64) <= max_bytes as u64 && bytes.len() <= max_bytes {
        let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving");
        let Some(chunk) = timeout(SILENCE, chunks.next()).await.map_err(stalled)? else {
            return Ok(next.run(Request::from_parts(head, Body::from(bytes))).await);
        };
        bytes.extend_from_slice(&chunk.map_err(|error| Problem::unreadable(format!("the body is broken: {error}")))?);
    }
    if !bytes.is_empty() || !head.headers.contains_key(header::EXPECT) {
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = chunks.next().await {} }));
    }
    let message = format!("the body is larger than this server's limit of {} MiB", max_bytes >> 20);
    Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message))
}

/// For a body that a library parses. A short text can stand for a very large value.
pub(super) async fn limit_json(request: Request, next: Next) -> Answer {
    let (head, body) = request.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(|error| Problem::unreadable(error.to_string()))?;
    check_json_size(text(&bytes)?).map_err(|error| Problem::unreadable(error.message))?;
    Ok(next.run(Request::from_parts(head, Body::from(bytes))).await)
}

fn has_type(request: &Request, wanted: &str) -> bool {
    let given = request.headers().get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok()?.split(';').next());
    given.is_some_and(|given| given.trim().eq_ignore_ascii_case(wanted))
}

fn text(bytes: &[u8]) -> Result<&str, Problem> {
    str::from_utf8(bytes).map_err(|_| Problem::unreadable("the text is not UTF-8"))
}

/// An empty body stands for `{}`.
pub(super) async fn json(request: Request) -> Result<Value, Problem> {
    let is_json = has_type(&request, "application/json");
    let bytes = Bytes::from_request(request, &()).await.map_err(|error| Problem::unreadable(error.body_text()))?;
    if bytes.is_empty() {
        return Ok(Value::Record(Arc::default()));
    }
    if !is_json {
        let message = "send the body as JSON, with the header `Content-Type: application/json`";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    crate::blocking(move || {
        Ok(text(&bytes).and_then(|text| parse_json(text).map_err(|it| Problem::unreadable(it.message))))
    })
    .await?
}

pub(super) async fn form(request: Request) -> Result<Vec<Part>, Problem> {
    if !has_type(&request, "multipart/form-data") {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the body as multipart/form-data"));
    }
    let broken = |text: String| Problem::unreadable(format!("the form cannot be read: {text}"));
    let mut form = Multipart::from_request(request, &()).await.map_err(|error| broken(error.body_text()))?;
    let mut parts = Vec::new();
    while let Some(part) = form.next_field().await.map_err(|error| broken(error.body_text()))? {
        let (field, file_name) = (part.name().unwrap_or_default().into(), part.file_name().map(str::to_owned));
        let bytes = part.bytes().await.map_err(|error| broken(error.body_text()))?;
        // What a browser sends when no file was chosen.
        if file_name.as_deref() != Some("") || !bytes.is_empty() {
            parts.push(Part { field, file_name, bytes });
        }
    }
    Ok(parts)
}

pub(super) async fn arguments(served: &Served, request: Request) -> Result<RawArguments, Problem> {
    if !has_type(&request, "multipart/form-data") {
        return json(request).await.map(RawArguments::json);
    }
    let (mut fields, mut files) = (Record::new(), Files::default());
    for Part { field, file_name, bytes } in form(request).await? {
        let refuse = |message: String| Problem::from(at(&field, FlowError::validation(message)));
        let param = served.params.iter().find(|param| param.name == field);
        let ty = param.map_or(&Type::String, |it| served.program.resolve(served.program.resolve(&it.ty).required()));
        let value = match &file_name {
            Some(name) => files.upload(name, bytes).map_err(refuse)?,
            None if takes_text(&served.program, ty) => Value::string(text(&bytes)?),
            None => text(&bytes).map(|text| parse_json(text).unwrap_or_else(|_| Value::string(text)))?,
        };
        let is_item = file_name.is_some() && matches!(ty, Type::List(_));
        match fields.get_mut(&field) {
            Some(Value::List(items)) if is_item => Arc::make_mut(items).push(value),
            Some(_) => return Err(refuse("given more than once".to_owned())),
            None => drop(fields.insert(field, if is_item { Value::list([value]) } else { value })),
        }
    }
    Ok(RawArguments { value: Value::Record(Arc::new(fields)), files })
}

/// Whether a form's field is taken as it is, so that `007` stays text.
fn takes_text(program: &Program, ty: &Type) -> bool {
    match program.resolve(ty) {
        Type::String | Type::StringLiteral(_) => true,
        Type::Optional(inner) => takes_text(program, inner),
        Type::Union(cases) => cases.iter().all(|case| takes_text(program, case)),
        _ => false,
    }
}
