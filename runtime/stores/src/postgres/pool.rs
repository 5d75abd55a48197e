//! Connections to PostgreSQL, with TLS, and its errors as Flow's.

use std::sync::Mutex;

use flow_os::{locked, root_cause};
use flow_protocol::FlowError;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use super::tls;
use crate::{CONNECT_LIMIT, Res, transient, within};

const CONNECTIONS: usize = 8;

pub(crate) struct Pool {
    config: Config,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<Client>>,
    places: Semaphore,
}

/// Goes back to its pool when dropped. A dropped transaction has queued its rollback by then.
pub(crate) struct Pooled<'a> {
    client: Option<Client>,
    pool: &'a Pool,
    _place: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(url: &str) -> Res<Pool> {
        let malformed =
            || FlowError::configuration("Its `url` is not like postgres://user:password@host:5432/database.");
        // The driver lacks libpq's settings for verification, so they are taken out and applied by us.
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let is_about_tls = |pair: &&str| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=");
        let (own, rest): (Vec<&str>, Vec<&str>) = query.split('&').partition(is_about_tls);
        let own = own.join("&");
        let setting = |wanted| url::form_urlencoded::parse(own.as_bytes()).find(|(name, _)| name == wanted);
        let (mode, roots) = (setting("sslmode"), setting("sslrootcert"));
        Url::parse(base).ok().filter(|url| url.scheme().starts_with("postgres")).ok_or_else(malformed)?;
        let mut config: Config = format!("{base}?{}", rest.join("&")).parse().map_err(|_| malformed())?;

        let (mode, roots) = (mode.as_ref().map(|(_, mode)| &**mode), roots.as_ref().map(|(_, path)| &**path));
        let (mode, tls) = tls::settings(mode, roots, config.get_hosts().iter().all(is_local))?;
        config.ssl_mode(mode).application_name("flow");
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
        self.client.as_mut().expect("it is taken only when dropped or abandoned")
    }

    /// Has the server stop what it runs, and closes the connection. `until_told` is dropped after that.
    pub fn abandon(&mut self, until_told: watch::Receiver<()>) {
        let (Some(client), Ok(runtime)) = (self.client.take(), Handle::try_current()) else { return };
        let tls = self.pool.tls.clone();
        runtime.spawn(async move {
            let token = client.cancel_token();
            drop(tokio::time::timeout(CONNECT_LIMIT, token.cancel_query(tls)).await);
            drop((client, until_told));
        });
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

pub(crate) fn error(error: tokio_postgres::Error) -> FlowError {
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
