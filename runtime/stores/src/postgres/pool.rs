//! Connections to PostgreSQL, with TLS, and its errors as Flow's.

use std::sync::Mutex;

use flow_protocol::FlowError;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use crate::{CONNECT_LIMIT, Res, locked, root_cause, transient, within};

const CONNECTIONS: usize = 8;

pub(super) struct Pool {
    config: Config,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<Client>>,
    places: Semaphore,
}

/// Goes back to its pool when dropped. A dropped transaction has queued its rollback by then.
pub(super) struct Pooled<'a> {
    client: Option<Client>,
    pool: &'a Pool,
    _place: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(url: &str) -> Res<Pool> {
        let malformed =
            || FlowError::configuration("Its `url` is not like postgres://user:password@host:5432/database.");
        // The driver lacks libpq's settings for verification, so they are taken out and applied here.
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let is_about_tls = |pair: &&str| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=");
        let (own, rest): (Vec<&str>, Vec<&str>) = query.split('&').partition(is_about_tls);
        let own = own.join("&");
        let setting = |wanted| url::form_urlencoded::parse(own.as_bytes()).find(|(name, _)| name == wanted);
        let (mode, roots) = (setting("sslmode"), setting("sslrootcert"));
        Url::parse(base).ok().filter(|url| url.scheme().starts_with("postgres")).ok_or_else(malformed)?;
        let mut config: Config = format!("{base}?{}", rest.join("&")).parse().map_err(|_| malformed())?;

        let mode = match mode.as_ref().map(|(_, mode)| &**mode) {
            None if roots.is_none() && config.get_hosts().iter().all(is_local) => SslMode::Disable,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some("prefer" | "allow") => SslMode::Prefer,
            Some("disable") => SslMode::Disable,
            Some(other) => return Err(FlowError::configuration(format!("{other:?} is not an `sslmode`."))),
        };
        config.ssl_mode(mode).application_name("flow");
        let roots = roots.as_ref().map(|(_, path)| &**path).filter(|path| *path != "system");
        let tls = tls(mode, roots).map_err(|error| FlowError::configuration(format!("Cannot set up TLS: {error}.")))?;
        Ok(Pool {
            config,
            tls: MakeRustlsConnect::new(tls),
            idle: Mutex::default(),
            places: Semaphore::new(CONNECTIONS),
        })
    }

    pub async fn get(&self) -> Res<Pooled<'_>> {
        let place = self.places.acquire().await.map_err(|error| FlowError::internal(error.to_string()))?;
        let idle = std::iter::from_fn(|| locked(&self.idle).pop()).find(|client| !client.is_closed());
        let client = match idle {
            Some(client) => client,
            None => {
                let connecting = async { self.config.connect(self.tls.clone()).await.map_err(error) };
                let (client, connection) = within(CONNECT_LIMIT, connecting).await?;
                tokio::spawn(connection);
                client
            }
        };
        Ok(Pooled { client: Some(client), pool: self, _place: place })
    }
}

impl Pooled<'_> {
    pub fn client(&mut self) -> &mut Client {
        self.client.as_mut().expect("it is taken only when dropped")
    }
}

impl Drop for Pooled<'_> {
    fn drop(&mut self) {
        locked(&self.pool.idle).extend(self.client.take());
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

fn tls(mode: SslMode, roots: Option<&str>) -> Result<ClientConfig, Box<dyn std::error::Error>> {
    let builder =
        ClientConfig::builder_with_provider(crate::crypto_provider()).with_safe_default_protocol_versions()?;
    let mut trusted = RootCertStore::empty();
    match roots {
        _ if mode == SslMode::Disable => {}
        None => return Ok(builder.with_platform_verifier()?.with_no_client_auth()),
        Some(path) => {
            for certificate in CertificateDer::pem_file_iter(path).map_err(|error| format!("{path}: {error}"))? {
                trusted.add(certificate?)?;
            }
        }
    }
    Ok(builder.with_root_certificates(trusted).with_no_client_auth())
}

pub(super) fn error(error: tokio_postgres::Error) -> FlowError {
    let Some(refusal) = error.as_db_error() else {
        let cause = root_cause(&error);
        return match error.to_string() {
            what if what.contains("TLS") => FlowError::configuration(format!(
                "TLS failed: {cause}. Add `sslrootcert=FILE` to its `url`, or `sslmode=disable` on a network you trust."
            )),
            what if what.contains("configuration") => FlowError::configuration(format!("Check its `url`: {cause}.")),
            _ => transient(format!("Cannot reach it: {cause}.")),
        };
    };
    let message = format!("{}.", refusal.message());
    // The classes of SQLSTATE for connections, conflicts, resources, and shutdowns.
    match refusal.code().code().get(..2) {
        Some("08" | "40" | "53" | "57" | "58") => transient(message),
        _ => FlowError::configuration(message),
    }
}
