//! A connection to one MCP server, on either transport and in either style of the protocol.

use std::sync::Arc;
use std::time::Duration;

use flow_os::{SIZE_LIMIT, root_cause};
use flow_protocol::{ErrorType, FlowError};
use futures::future::BoxFuture;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig};
use rmcp::{RoleClient, ServiceError};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::http::Client;
use crate::process::Process;
use crate::{Scrub, Server, Transport, repair};

/// Long enough for a launcher to download its server.
pub(super) const START_LIMIT: Duration = Duration::from_secs(60);

pub(super) struct Connection {
    pub label: String,
    pub service: RunningService<RoleClient, ClientConfig>,
    pub process: Option<Mutex<Process>>,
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

/// Starts a server or reaches it. `label` names it in messages.
#[inline(never)]
pub fn connect<'a>(
    label: &'a str,
    transport: &'a Transport<'a>,
    secrets: &'a dyn Scrub,
) -> BoxFuture<'a, Result<Arc<dyn Server>, FlowError>> {
    Box::pin(async move {
        let deadline = Instant::now() + START_LIMIT;
        let discover = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let connected = match start(label, transport, discover, deadline, secrets).await {
            // Some older servers exit, or answer with no JSON-RPC error, on a request that they do not know.
            Err(StartFailure { try_handshake: true, .. }) => {
                start(label, transport, ClientLifecycleMode::Initialize, deadline, secrets).await
            }
            other => other,
        };
        let connection = connected.map_err(|refused| refused.error)?;
        if connection.needs_schemas() {
            connection.tools(secrets).await?;
        }
        Ok(Arc::new(connection) as Arc<dyn Server>)
    })
}

async fn start(
    label: &str,
    transport: &Transport<'_>,
    mode: ClientLifecycleMode,
    deadline: Instant,
    secrets: &dyn Scrub,
) -> Result<Connection, StartFailure> {
    let mut client =
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("flow", env!("CARGO_PKG_VERSION")));
    client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    let (started, process) = match transport {
        Transport::Command { command, env } => {
            let (process, stdout, stdin) = Process::start("MCP server", command, env)?;
            let transport = AsyncRwTransport::new(repair::lines(stdout), stdin).with_max_line_length(SIZE_LIMIT);
            (timeout_at(deadline, serve_client_with_lifecycle(client, transport, mode)).await, Some(process))
        }
        Transport::Url { url, headers, client: http, authorization } => {
            let config = StreamableHttpClientTransportConfig::with_uri(*url)
                .custom_headers(headers.clone())
                .max_concurrent_requests(1024);
            let transport =
                StreamableHttpClientTransport::with_client(Client(http.clone(), authorization.clone()), config);
            (timeout_at(deadline, serve_client_with_lifecycle(client, transport, mode)).await, None)
        }
    };
    let error = match started {
        Ok(Ok(service)) => {
            return Ok(Connection { label: label.to_owned(), service, process: process.map(Mutex::new) });
        }
        Ok(Err(error)) => Some(error),
        Err(_) => None,
    };
    let cause = error.as_ref().map_or(format!("no answer in {}s", START_LIMIT.as_secs()), start_failure);
    let cause = secrets.quote(cause);
    let rejection = error
        .as_ref()
        .and_then(|error| rejection(label, &cause, error.is_authorization_required(), error.auth_challenge()));
    let is_rejected = rejection.is_some();
    let failure = match process {
        Some(mut process) => {
            let last_words = process.exit_report(secrets).await;
            FlowError::configuration(format!("{label} did not start: {cause}.{last_words}"))
        }
        None if let Some(rejection) = rejection => rejection,
        None if cause.contains("HTTP 4") && !cause.contains("HTTP 429") || cause.contains("content type") => {
            FlowError::configuration(format!("{label} does not speak MCP: {cause}. Check its `url`."))
        }
        None => FlowError::new(ErrorType::UpstreamToolError, format!("{label} cannot be reached: {cause}.")),
    };
    let tried_handshake = matches!(error, Some(ClientInitializeError::LegacyFallbackFailed { .. }));
    Err(StartFailure { error: failure, try_handshake: error.is_some() && !tried_handshake && !is_rejected })
}

/// The error for a 401 or a 403, if the failure is one.
fn rejection(label: &str, cause: &str, is_unauthorized: bool, challenge: Option<&str>) -> Option<FlowError> {
    // rmcp gives most statuses only as text.
    let named = cause.split_once("HTTP ").and_then(|(_, rest)| rest.get(..3)?.parse::<u16>().ok());
    let status = if is_unauthorized { Some(401) } else { challenge.map(|_| 403).or(named) };
    let status = status.filter(|status| matches!(status, 401 | 403))?;
    let error = FlowError::configuration(format!("{label} refused access: {cause}."));
    Some(error.with_details(json!({ "status": status, "challenge": challenge })))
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
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => error.to_string(),
    }
}

impl Connection {
    /// Whether calls must carry headers that only the tools' schemas tell of.
    fn needs_schemas(&self) -> bool {
        self.process.is_none() && self.service.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
    }

    /// The error of a call whose connection broke. A process is ended, so that the next call starts a new one.
    pub async fn broken(&self, error: &ServiceError, secrets: &dyn Scrub) -> FlowError {
        let label = &self.label;
        let what_happened = match (&self.process, error) {
            (Some(process), _) => {
                self.service.cancellation_token().cancel();
                format!("stopped during the call.{}", process.lock().await.exit_report(secrets).await)
            }
            (None, ServiceError::TransportSend(sending)) => {
                let cause = secrets.quote(transport_failure(&*sending.error));
                if let Some(rejection) =
                    rejection(label, &cause, error.is_authorization_required(), error.auth_challenge())
                {
                    return rejection;
                }
                format!("failed: {cause}.")
            }
            (None, _) => "closed the connection during the call.".into(),
        };
        FlowError::new(ErrorType::UpstreamToolError, format!("{label} {what_happened}"))
    }
}
