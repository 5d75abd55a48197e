//! A connection to one MCP server, on either transport and in either style of the protocol.

use std::time::Duration;

use flow_protocol::{ErrorType, FlowError, McpServer};
use reqwest::redirect;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig};
use rmcp::{RoleClient, ServiceError};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use super::http::Client;
use super::process::Process;
use super::repair;
use crate::secrets::Secrets;
use crate::{SIZE_LIMIT, net};

/// Long enough for a launcher to download its server.
pub(super) const START_LIMIT: Duration = Duration::from_secs(60);
/// How long a server at a URL has to end its session.
const CLOSE_LIMIT: Duration = Duration::from_secs(1);

type Service = RunningService<RoleClient, ClientConfig>;

/// A server's settings, with their secrets revealed.
pub(super) struct Address<'a> {
    /// Names the server in messages, with no secret's value.
    pub label: String,
    target: Target<'a>,
}

enum Target<'a> {
    Command { command: &'a [String], env: Vec<(&'a str, String)> },
    Url { url: url::Url, headers: Vec<(&'a str, String)> },
}

pub(super) struct Connection {
    pub service: Service,
    process: Option<Mutex<Process>>,
}

/// A failed start, and whether the older handshake might fare better.
struct StartFailure {
    error: FlowError,
    try_handshake: bool,
}

impl From<FlowError> for StartFailure {
    fn from(error: FlowError) -> StartFailure {
        StartFailure { error, try_handshake: false }
    }
}

impl<'a> Address<'a> {
    pub fn new(server: &'a McpServer, secrets: &Secrets) -> Result<Address<'a>, FlowError> {
        let reveal = |pairs: &'a [(String, flow_ir::Secret)]| -> Result<Vec<_>, FlowError> {
            pairs.iter().map(|(name, value)| Ok((name.as_str(), secrets.reveal(value)?))).collect()
        };
        Ok(match server {
            McpServer::Stdio { command, env } => Address {
                label: format!("The MCP server `{}`", net::quoted(&command.join(" "))),
                target: Target::Command { command, env: reveal(env)? },
            },
            McpServer::Http { url, headers } => {
                let label = format!("The MCP server at {url}");
                let url = net::parse_url(&secrets.reveal(url)?)
                    .map_err(|problem| FlowError::configuration(format!("An MCP server's `url`, {url}, {problem}.")))?;
                Address { label, target: Target::Url { url, headers: reveal(headers)? } }
            }
            McpServer::Host => {
                return Err(FlowError::configuration(
                    "A `hostCall` needs the Rust program that has its function. In a test, mock the node.",
                ));
            }
        })
    }

    pub async fn connect(&self, secrets: &Secrets<'_>) -> Result<Connection, FlowError> {
        let deadline = Instant::now() + START_LIMIT;
        let discover = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let connected = match self.start(discover, deadline, secrets).await {
            // Some older servers exit, or answer with no JSON-RPC error, on a request that they do not know.
            Err(StartFailure { try_handshake: true, .. }) => {
                self.start(ClientLifecycleMode::Initialize, deadline, secrets).await
            }
            other => other,
        };
        connected.map_err(|refused| refused.error)
    }

    async fn start(
        &self,
        mode: ClientLifecycleMode,
        deadline: Instant,
        secrets: &Secrets<'_>,
    ) -> Result<Connection, StartFailure> {
        let mut client =
            ClientConfig::new(ClientCapabilities::default(), Implementation::new("flow", env!("CARGO_PKG_VERSION")));
        client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let (started, process) = match &self.target {
            Target::Command { command, env } => {
                let (process, stdout, stdin) = Process::start(command, env)?;
                let transport = AsyncRwTransport::new(repair::lines(stdout), stdin).with_max_line_length(SIZE_LIMIT);
                (timeout_at(deadline, serve_client_with_lifecycle(client, transport, mode)).await, Some(process))
            }
            Target::Url { url, headers } => {
                let transport = http_transport(url, headers)?;
                (timeout_at(deadline, serve_client_with_lifecycle(client, transport, mode)).await, None)
            }
        };
        let error = match started {
            Ok(Ok(service)) => return Ok(Connection { service, process: process.map(Mutex::new) }),
            Ok(Err(error)) => Some(error),
            Err(_) => None,
        };
        let cause = error.as_ref().map_or(format!("no answer in {}s", START_LIMIT.as_secs()), start_failure);
        let (label, cause) = (&self.label, secrets.quote(cause));
        let is_rejected =
            error.as_ref().is_some_and(ClientInitializeError::is_authorization_required) || names_rejection(&cause);
        let failure = match process {
            Some(mut process) => {
                let last_words = process.exit_report(secrets).await;
                FlowError::configuration(format!("{label} did not start: {cause}.{last_words}"))
            }
            None if is_rejected => rejected(label, &cause),
            None if cause.contains("HTTP 4") && !cause.contains("HTTP 429") || cause.contains("content type") => {
                FlowError::configuration(format!("{label} does not speak MCP: {cause}. Check its `url`."))
            }
            None => FlowError::new(ErrorType::UpstreamToolError, format!("{label} cannot be reached: {cause}.")),
        };
        let tried_handshake = matches!(error, Some(ClientInitializeError::LegacyFallbackFailed { .. }));
        Err(StartFailure { error: failure, try_handshake: error.is_some() && !tried_handshake && !is_rejected })
    }
}

fn http_transport(
    url: &url::Url,
    headers: &[(&str, String)],
) -> Result<StreamableHttpClientTransport<Client>, FlowError> {
    // Its headers are all secrets, so a redirect is followed only on the same server.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |attempt| {
        let is_near = attempt.url().origin() == origin && attempt.previous().len() <= net::REDIRECT_LIMIT;
        if is_near { attempt.follow() } else { attempt.stop() }
    });
    let headers = headers.iter().map(|(name, value)| net::header(name, value, true)).collect::<Result<_, _>>()?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers)
        .max_concurrent_requests(1024);
    Ok(StreamableHttpClientTransport::with_client(Client(net::client_for(url, redirects)?), config))
}

/// rmcp gives most statuses only as text.
fn names_rejection(cause: &str) -> bool {
    ["HTTP 401", "HTTP 403"].iter().any(|status| cause.contains(status))
}

fn rejected(label: &str, cause: &str) -> FlowError {
    FlowError::configuration(format!("{label} refused access: {cause}. Check its `headers`."))
}

fn start_failure(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => start_failure(fallback),
        ClientInitializeError::TransportError { error, .. } => transport_failure(&*error.error),
        ClientInitializeError::ConnectionClosed(_) => "it closed the connection".into(),
        other => other.to_string(),
    }
}

/// The cause without the URL, which may be a secret in a form that scrubbing would not know.
fn transport_failure(error: &(dyn std::error::Error + 'static)) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => flow_os::root_cause(error),
        _ => error.to_string(),
    }
}

impl Connection {
    pub fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    /// Whether calls must carry headers that only the tools' schemas tell of.
    pub fn needs_schemas(&self) -> bool {
        self.process.is_none() && self.service.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
    }

    /// The error of a call whose connection broke. A process is ended, so that the next call starts a new one.
    pub async fn broken(&self, label: &str, error: &ServiceError, secrets: &Secrets<'_>) -> FlowError {
        let what_happened = match (&self.process, error) {
            (Some(process), _) => {
                self.service.cancellation_token().cancel();
                format!("stopped during the call.{}", process.lock().await.exit_report(secrets).await)
            }
            (None, ServiceError::TransportSend(sending)) => {
                let cause = secrets.quote(transport_failure(&*sending.error));
                if error.is_authorization_required() || names_rejection(&cause) {
                    return rejected(label, &cause);
                }
                format!("failed: {cause}.")
            }
            (None, _) => "closed the connection during the call.".into(),
        };
        FlowError::new(ErrorType::UpstreamToolError, format!("{label} {what_happened}"))
    }

    /// A process has `grace` to end by itself.
    pub async fn close(self: std::sync::Arc<Self>, grace: Duration) {
        self.service.cancellation_token().cancel();
        if let Some(process) = &self.process {
            process.lock().await.stop(grace).await;
        } else if let Some(mut connection) = std::sync::Arc::into_inner(self) {
            _ = timeout(CLOSE_LIMIT, connection.service.close()).await;
        }
    }
}
