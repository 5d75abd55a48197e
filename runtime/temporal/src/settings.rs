//! Where the cluster is, and connecting to it.

use std::path::PathBuf;
use std::time::Duration;

use flow_machine::Res;
use flow_protocol::FlowError;
use temporalio_client::errors::ClientConnectError;
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{Connection, ConnectionOptions};
use temporalio_common::envconfig::{ClientConfigProfile, DataSource, load_client_config_profile};

use crate::explain;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
const MAX_QUEUE_BYTES: usize = 200;

/// What is left out comes from Temporal's variables, and then from its `temporal.toml`.
#[derive(Clone, Default)]
pub struct Settings {
    pub address: Option<String>,
    pub namespace: Option<String>,
    pub queue: Option<String>,
    /// A folder, or `s3://BUCKET/PREFIX`.
    pub store: Option<String>,
    pub api_key: Option<String>,
    pub tls: bool,
    pub tls_ca: Option<PathBuf>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub tls_name: Option<String>,
}

pub(crate) struct Link {
    pub connection: Connection,
    pub address: String,
    pub namespace: String,
    pub queue: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Settings {
    pub(crate) fn store(&self) -> Option<String> {
        self.store.clone().or_else(|| variable("FLOW_TEMPORAL_STORE"))
    }

    pub(crate) async fn connect(&self) -> Res<Link> {
        let (profile, queue) = (self.profile()?, self.queue()?);
        let no_address = || FlowError::configuration("give the address of the cluster: --temporal HOST:PORT");
        let address = profile.address.clone().ok_or_else(no_address)?;
        let namespace = profile.namespace.clone().filter(|name| !name.is_empty()).unwrap_or("default".to_owned());
        let mut options = ConnectionOptions::try_from(profile).map_err(unusable)?;
        // A balanced channel connects in the background, and so does not say why it cannot.
        options.dns_load_balancing = None;
        options.identity = format!("flow-{}", std::process::id());
        flow_os::crypto_provider();
        let connection = match tokio::time::timeout(CONNECT_LIMIT, Connection::connect(options)).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(ClientConnectError::SystemInfoCallError(status))) => return Err(refusal(&address, &status)),
            Ok(Err(ClientConnectError::TonicTransportError(error))) => return Err(cut_off(&address, &explain(&error))),
            Ok(Err(error)) => return Err(cut_off(&address, &explain(&error))),
            Err(_) => return Err(cut_off(&address, &format!("no answer in {} seconds", CONNECT_LIMIT.as_secs()))),
        };
        Ok(Link { connection, address, namespace, queue })
    }

    /// It goes into queries and ids, so it is plain.
    fn queue(&self) -> Res<String> {
        let queue = self.queue.clone().or_else(|| variable("TEMPORAL_TASK_QUEUE")).unwrap_or("flow".to_owned());
        let plain = queue.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if plain && (1..=MAX_QUEUE_BYTES).contains(&queue.len()) {
            return Ok(queue);
        }
        Err(unusable(format!("a task queue's name has 1 to {MAX_QUEUE_BYTES} letters, digits and `-_.`")))
    }

    fn profile(&self) -> Res<ClientConfigProfile> {
        let mut profile = load_client_config_profile(Default::default(), None).map_err(unusable)?;
        profile.address = self.address.clone().or(profile.address);
        profile.namespace = self.namespace.clone().or(profile.namespace);
        let api_key = self.api_key.clone().or(profile.api_key);
        profile.api_key = api_key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let has_file = [&self.tls_ca, &self.tls_cert, &self.tls_key].iter().any(|path| path.is_some());
        let is_https = profile.address.as_ref().is_some_and(|address| address.starts_with("https://"));
        if self.tls || has_file || is_https || self.tls_name.is_some() {
            let tls = profile.tls.get_or_insert_default();
            tls.disabled = None;
            tls.server_name = self.tls_name.clone().or(tls.server_name.take());
        }
        let Some(tls) = &mut profile.tls else { return Ok(profile) };
        let sources = [&mut tls.server_ca_cert, &mut tls.client_cert, &mut tls.client_key];
        for (source, flag) in sources.into_iter().zip([&self.tls_ca, &self.tls_cert, &self.tls_key]) {
            // Read here, since the SDK's error would not name the file.
            let path = match (flag, &*source) {
                (Some(path), _) => path.clone(),
                (None, Some(DataSource::Path(path))) => path.into(),
                _ => continue,
            };
            let unreadable = |error| unusable(format!("cannot read {}: {error}", path.display()));
            *source = Some(DataSource::Data(std::fs::read(&path).map_err(unreadable)?));
        }
        Ok(profile)
    }
}

fn unusable(reason: impl std::fmt::Display) -> FlowError {
    FlowError::configuration(format!("Temporal's settings cannot be used: {reason}"))
}

fn cut_off(address: &str, reason: &str) -> FlowError {
    FlowError::configuration(format!("cannot reach Temporal at {address}: {reason}"))
}

/// A request that failed for a reason which is not the run's.
pub(crate) fn refusal(address: &str, status: &Status) -> FlowError {
    let cause = std::error::Error::source(status).map(explain);
    let reason = cause.as_deref().unwrap_or(status.message());
    match status.code() {
        Code::Unauthenticated | Code::PermissionDenied => FlowError::configuration(format!(
            "Temporal at {address} denied access: {reason}; check TEMPORAL_API_KEY, the certificate and the namespace"
        )),
        Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled | Code::Unknown => cut_off(address, reason),
        _ => FlowError::configuration(format!("Temporal at {address} refused: {reason}")),
    }
}
