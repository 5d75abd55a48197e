//! HTTP as every call uses it: pooled connections, careful redirects and replies of bounded size.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use flow_os::{SIZE_LIMIT, root_cause, too_large};
pub(crate) use flow_protocol::quoted;
use flow_protocol::{ErrorType, FlowError};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, redirect};
use tokio_util::io::ReaderStream;
use url::Url;

pub(crate) const REDIRECT_LIMIT: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const UPLOAD_PIECE_BYTES: usize = 256 * 1024;
/// The only headers that follow a redirect to another host. Any other may be a credential, whatever its name.
const PUBLIC_HEADERS: [&str; 15] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "content-encoding",
    "content-length",
    "content-type",
    "idempotency-key",
    "if-match",
    "if-modified-since",
    "if-none-match",
    "if-range",
    "if-unmodified-since",
    "range",
    "user-agent",
];

/// The process's connection pools. Trusted roots are slow to load, so plain HTTP has a client without them.
#[derive(Default)]
pub(crate) struct Net {
    plain: OnceLock<Result<Client, FlowError>>,
    secure: OnceLock<Result<Client, FlowError>>,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    /// Only [`PUBLIC_HEADERS`] go on to another host, and not those marked sensitive.
    pub headers: HeaderMap,
    pub body: Option<Body>,
    pub body_is_secret: bool,
}

#[derive(Clone)]
pub(crate) enum Body {
    Bytes(Bytes),
    File(PathBuf),
    /// One after the other.
    Chain(Vec<Body>),
}

impl Body {
    /// Each file is opened when its turn comes, and read as it is sent.
    fn stream(self) -> BoxStream<'static, std::io::Result<Bytes>> {
        match self {
            Body::Bytes(bytes) => stream::iter([Ok(bytes)]).boxed(),
            Body::File(path) => stream::once(tokio::fs::File::open(path))
                .map_ok(|file| ReaderStream::with_capacity(file, UPLOAD_PIECE_BYTES))
                .try_flatten()
                .boxed(),
            Body::Chain(bodies) => stream::iter(bodies).flat_map(Body::stream).boxed(),
        }
    }
}

impl Net {
    /// A failure to reach the server has the type `transient`.
    pub async fn send(&self, request: Request, transient: ErrorType) -> Result<Response, FlowError> {
        self.send_following(request, transient, &|_| false).await
    }

    /// A URL that `holds_secret` is not followed to another host. A redirected reply has its [`Request`] as an extension.
    async fn send_following(
        &self,
        mut request: Request,
        transient: ErrorType,
        holds_secret: &(dyn Fn(&Url) -> bool + Sync),
    ) -> Result<Response, FlowError> {
        for redirects in 0..=REDIRECT_LIMIT {
            let pool = if request.url.scheme() == "https" { &self.secure } else { &self.plain };
            let client = pool.get_or_init(|| client_for(&request.url, redirect::Policy::none())).as_ref();
            let mut outgoing = reqwest::Request::new(request.method.clone(), request.url.clone());
            *outgoing.headers_mut() = request.headers.clone();
            *outgoing.body_mut() = match &request.body {
                None => None,
                Some(Body::Bytes(bytes)) => Some(bytes.clone().into()),
                Some(streamed) => Some(reqwest::Body::wrap_stream(streamed.clone().stream())),
            };
            let mut response = client.map_err(Clone::clone)?.execute(outgoing).await.map_err(|error| {
                let cause = root_cause(&error.without_url());
                FlowError::new(transient, format!("Cannot reach {}: {cause}.", shown(&request.url)))
            })?;
            match redirect_target(&response) {
                Some(target) if !is_same_server(&request.url, &target) && holds_secret(&target) => {
                    return Err(withheld(&request.url, &target, "the new URL"));
                }
                Some(target) => request.follow(response.status(), target)?,
                None => {
                    if redirects > 0 {
                        response.extensions_mut().insert(request);
                    }
                    return Ok(response);
                }
            }
        }
        Err(FlowError::validation(format!("{} redirects more than {REDIRECT_LIMIT} times.", shown(&request.url))))
    }
}

impl crate::CallCx<'_> {
    /// As [`Net::send`], but refuses a redirect that repeats a secret in another host's URL.
    pub async fn send(&self, request: Request, transient: ErrorType) -> Result<Response, FlowError> {
        let holds_secret =
            |url: &Url| self.secrets.are_in_url(&url[url::Position::BeforePath..url::Position::AfterQuery]);
        self.shared.net.send_following(request, transient, &holds_secret).await
    }
}

impl Request {
    fn follow(&mut self, status: StatusCode, target: Url) -> Result<(), FlowError> {
        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_LENGTH);
        }
        if !is_same_server(&self.url, &target) {
            if self.body.is_some() && self.body_is_secret {
                return Err(withheld(&self.url, &target, "the body"));
            }
            let public = self
                .headers
                .iter()
                .filter(|(name, value)| !value.is_sensitive() && PUBLIC_HEADERS.contains(&name.as_str()));
            self.headers = public.map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        self.url = target;
        Ok(())
    }
}

fn withheld(from: &Url, to: &Url, part: &str) -> FlowError {
    let (from, to) = (shown(from), shown(to));
    FlowError::configuration(format!(
        "{from} redirects to {to}, and {part} holds a secret. If you trust that host, use its URL."
    ))
}

fn redirect_target(response: &Response) -> Option<Url> {
    let location = response.headers().get(header::LOCATION);
    let location = location.filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308))?;
    response.url().join(&String::from_utf8_lossy(location.as_bytes())).ok().filter(is_web)
}

/// The same origin, or its upgrade to HTTPS.
pub(crate) fn is_same_server(from: &Url, to: &Url) -> bool {
    let upgrade = to.scheme() == "https" && from.host() == to.host() && from.port().or(to.port()).is_none();
    upgrade || from.origin() == to.origin()
}

pub(crate) fn client_for(url: &Url, redirects: redirect::Policy) -> Result<Client, FlowError> {
    flow_os::crypto_provider();
    let builder = Client::builder()
        .user_agent(concat!("flow/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .connect_timeout(CONNECT_TIMEOUT);
    let builder = if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
    builder.build().map_err(|error| FlowError::configuration(format!("Cannot set up HTTP: {}.", root_cause(&error))))
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub(crate) fn parse_url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text).ok().filter(is_web).ok_or("is not a URL that starts with http:// or https://")
}

/// A URL for messages, without the parts that often hold credentials.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(crate) fn header(name: &str, value: &str, sensitive: bool) -> Result<(HeaderName, HeaderValue), FlowError> {
    let parsed = HeaderName::try_from(name)
        .map_err(|_| FlowError::validation(format!("{name:?} is not a valid name for a header.")))?;
    let mut value = HeaderValue::from_bytes(value.trim().as_bytes())
        .map_err(|_| FlowError::validation(format!("The header {name} holds a line break or a control character.")))?;
    value.set_sensitive(sensitive);
    Ok((parsed, value))
}

/// A reply's body, a piece at a time and no longer than the limit.
pub(crate) struct Download {
    pub response: Response,
    transient: ErrorType,
    received: usize,
}

impl Download {
    pub fn new(response: Response, transient: ErrorType) -> Download {
        Download { response, transient, received: 0 }
    }

    /// For a reader that has a limit of its own.
    pub async fn next_of_any_size(&mut self) -> Result<Option<Bytes>, FlowError> {
        self.response.chunk().await.map_err(|error| {
            let (url, cause) = (shown(self.response.url()), root_cause(&error.without_url()));
            FlowError::new(self.transient, format!("The reply from {url} broke off: {cause}."))
        })
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, FlowError> {
        let piece = self.next_of_any_size().await?;
        self.received += piece.as_ref().map_or(0, Bytes::len);
        if self.received > SIZE_LIMIT {
            return Err(too_large(&format!("The reply from {}", shown(self.response.url()))));
        }
        Ok(piece)
    }

    pub async fn bytes(&mut self) -> Result<Vec<u8>, FlowError> {
        let mut bytes = Vec::new();
        while let Some(piece) = self.next().await? {
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    }

    pub async fn text(&mut self) -> Result<String, FlowError> {
        let bytes = self.bytes().await?;
        let charset = self.media_type().and_then(|media_type| {
            encoding_rs::Encoding::for_label(media_type.get_param("charset")?.as_str().as_bytes())
        });
        Ok(charset.unwrap_or(encoding_rs::UTF_8).decode(&bytes).0.into_owned())
    }

    pub fn media_type(&self) -> Option<mime_guess::Mime> {
        self.response.headers().get(header::CONTENT_TYPE)?.to_str().ok()?.parse().ok()
    }
}

/// The wait that a reply asks for, in milliseconds.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<u64> {
    let text = |name| headers.get(name)?.to_str().ok();
    let number = |name| text(name)?.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    let until_date = || {
        let date = httpdate::parse_http_date(text("retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default().as_secs_f64())
    };
    let millis = number("retry-after-ms").or_else(|| Some(number("retry-after").or_else(until_date)? * 1000.0));
    millis.map(|millis| millis.ceil() as u64)
}

pub(crate) fn duration_text(millis: u64) -> String {
    flow_ir::format_duration(i64::try_from(millis).unwrap_or(i64::MAX))
}
