//! rmcp's HTTP client, with the answers about tools repaired. rmcp parses a body as it reads it, so those requests are
//! sent from here.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use flow_os::{SIZE_LIMIT, locked};
use futures::{Stream, StreamExt, TryStreamExt};
use mime_guess::Mime;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE};
use rmcp::transport::streamable_http_client::{
    InsufficientScopeError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Posted,
};
use sse_stream::SseStream;

use crate::repair;

type Headers = HashMap<HeaderName, HeaderValue>;
type Failure = StreamableHttpError<reqwest::Error>;

/// The header that carries a connection's token, which is renewed while the connection lasts.
#[derive(Default)]
pub struct Authorization(Mutex<Option<(u64, HeaderValue)>>);

impl Authorization {
    /// A token does not replace one with a higher `serial`.
    pub fn set(&self, serial: u64, header: HeaderValue) {
        let mut held = locked(&self.0);
        if held.as_ref().is_none_or(|(last, _)| *last <= serial) {
            *held = Some((serial, header));
        }
    }

    pub fn clear(&self) {
        *locked(&self.0) = None;
    }

    fn added_to(&self, mut headers: Headers) -> Headers {
        headers.extend(locked(&self.0).clone().map(|(_, header)| (AUTHORIZATION, header)));
        headers
    }
}

#[derive(Clone)]
pub(super) struct Client(pub reqwest::Client, pub Arc<Authorization>);

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Failure> {
        let headers = self.1.added_to(headers);
        let is_about_tools = matches!(&message, JsonRpcMessage::Request(sent)
            if matches!(sent.request, ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_)));
        if !is_about_tools {
            return self.0.post_message(uri, message, session, token, headers).await;
        }
        let mut request = self.0.post(&*uri).headers(HeaderMap::from_iter(headers));
        request = request.header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}")).json(&message);
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let response = request.send().await.map_err(Failure::Client)?;
        match response.status() {
            StatusCode::ACCEPTED | StatusCode::NO_CONTENT => Ok(Posted::Accepted),
            StatusCode::NOT_FOUND if session.is_some() => Err(Failure::SessionExpired),
            _ => read(response).await,
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.0.delete_session(uri, session, token, self.1.added_to(headers)).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Failure> {
        let headers = self.1.added_to(headers);
        let events = self.0.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, SIZE_LIMIT);
        events.await.map(repaired)
    }
}

async fn read(response: Response) -> Result<Posted, Failure> {
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let (status, session) = (response.status(), header(HEADER_SESSION_ID).map(str::to_owned));
    if let Some(challenge) = header(WWW_AUTHENTICATE.as_str())
        && status == StatusCode::FORBIDDEN
        && challenge.contains("insufficient_scope")
    {
        return Err(Failure::InsufficientScope(InsufficientScopeError::new(challenge.to_owned(), None)));
    }
    let media_type = header(CONTENT_TYPE.as_str()).and_then(|named| named.parse::<Mime>().ok());
    if status.is_success() && media_type.is_some_and(|own| own.essence_str() == EVENT_STREAM_MIME_TYPE) {
        return Ok(Posted::Sse(repaired(SseStream::from_bytes_stream(pieces(response)).boxed()), session));
    }
    let body = pieces(response).map_ok(Vec::from).try_concat();
    let text = String::from_utf8_lossy(&body.await?).into_owned();
    let text = repair::message(text);
    // These statuses say more than the error in their body does.
    let is_refusal = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS);
    match serde_json::from_str::<ServerJsonRpcMessage>(&text) {
        Ok(answer) if status.is_success() || matches!(answer, JsonRpcMessage::Error(_)) && !is_refusal => {
            Ok(Posted::Json(answer, session))
        }
        _ => Err(Failure::UnexpectedServerResponse(format!("HTTP {status}: {text}").into())),
    }
}

fn repaired(events: BoxedSseResponse) -> BoxedSseResponse {
    let repair = |mut event: sse_stream::Sse| {
        event.data = event.data.map(repair::message);
        event
    };
    events.map_ok(repair).boxed()
}

/// A body, up to the limit. An error leaves out reqwest's message, since that has the URL, which may be a secret.
fn pieces(response: Response) -> impl Stream<Item = io::Result<Bytes>> + Send + 'static {
    futures::stream::try_unfold((response, 0), |(mut response, before): (Response, usize)| async move {
        let piece = response.chunk().await.map_err(|_| io::Error::other("its answer broke off"))?;
        let received = before + piece.as_ref().map_or(0, Bytes::len);
        if received > SIZE_LIMIT {
            return Err(io::Error::other(format!("its answer is over the limit of {} MiB", SIZE_LIMIT >> 20)));
        }
        Ok(piece.map(|piece| (piece, (response, received))))
    })
}
