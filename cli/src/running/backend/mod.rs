//! The one place that chooses where a command's runs are: in the journal, or on a Temporal cluster.

mod args;
#[cfg(feature = "temporal")]
mod temporal;

use std::sync::Arc;

use flow_effects::Effects;
use flow_engine::{Embedded, Engine, Service};

pub use self::args::Args;
pub use self::temporal::work;
use crate::exit::{Stop, note, quoted};
use crate::running::{home, runtime};

const DEFAULT_MAX_RUNS: u32 = 1000;

/// What a command wants a backend for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// No journal is made where there is none.
    ExistingRuns,
    NewRun {
        journalled: bool,
    },
    Server {
        max_runs: Option<u32>,
    },
}

#[cfg(not(feature = "temporal"))]
mod temporal {
    use std::time::Duration;

    use super::*;
    use crate::exit::Done;

    fn absent() -> Stop {
        Stop::Usage("this build of Flow lacks Temporal; build it with `--features temporal`".into())
    }

    pub async fn service(_: &Args) -> Result<Arc<dyn Service>, Stop> {
        Err(absent())
    }

    pub fn work(_: &Args, _: usize, _: Duration, _: Duration) -> Done {
        Err(absent())
    }
}

impl Args {
    pub async fn open(&self, purpose: Purpose, effects: Effects) -> Result<Arc<dyn Service>, Stop> {
        if self.is_cluster()? {
            let cluster = temporal::service(self).await?;
            let refusal = match purpose {
                Purpose::NewRun { journalled: false } => {
                    "a run on Temporal always has a history, so leave out --no-journal"
                }
                Purpose::Server { max_runs: Some(_) } => "a cluster queues its runs, so --max-runs does not apply",
                _ => return Ok(cluster),
            };
            return Err(Stop::Usage(refusal.to_owned()));
        }
        let home = home::path();
        let engine = match purpose {
            Purpose::ExistingRuns => Engine::open_existing(&home, effects.clone())?,
            Purpose::NewRun { journalled: true } => Engine::open(&home, effects.clone())?,
            Purpose::NewRun { journalled: false } => Engine::without_journal(effects.clone()),
            Purpose::Server { max_runs } => {
                let max_runs = max_runs.unwrap_or(DEFAULT_MAX_RUNS) as usize;
                return Ok(Arc::new(Embedded::new(&home, effects, max_runs, |text| flow_server::note(text))?));
            }
        };
        Ok(Arc::new(Embedded::for_command(engine, &home, effects, |text| note(text))))
    }

    /// Opens the backend, and does a command's work with it on this thread.
    pub fn with_service<T>(
        &self,
        purpose: Purpose,
        work: impl AsyncFnOnce(&dyn Service, Effects) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let effects = Effects::from_env(home::path());
        let work = async { work(&*self.open(purpose, effects.clone()).await?, effects).await };
        // A cluster's connection must stay alive while this thread replays a run.
        if self.is_cluster()? { runtime::block_on_pool(work) } else { runtime::block_on(work) }
    }

    /// What a command that is printed for pasting needs to reach the same cluster. It never holds the API key.
    pub fn flags(&self) -> String {
        let path = |path: &Option<std::path::PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let values = [
            ("", self.temporal.clone()),
            ("-namespace", self.temporal_namespace.clone()),
            ("-store", self.temporal_store.clone()),
            ("-tls-ca", path(&self.temporal_tls_ca)),
            ("-tls-cert", path(&self.temporal_tls_cert)),
            ("-tls-key", path(&self.temporal_tls_key)),
            ("-tls-name", self.temporal_tls_name.clone()),
        ];
        let flags =
            values.into_iter().filter_map(|(name, value)| Some(format!(" --temporal{name} {}", quoted(&value?))));
        flags.chain(self.temporal_tls.then(|| " --temporal-tls".to_owned())).collect()
    }

    fn address(&self) -> Option<String> {
        self.temporal.clone().or_else(|| std::env::var("FLOW_TEMPORAL").ok().filter(|address| !address.is_empty()))
    }

    fn is_cluster(&self) -> Result<bool, Stop> {
        match self.address() {
            None if *self != Args::default() => Err(Stop::Usage("give the cluster too: --temporal HOST:PORT".into())),
            address => Ok(address.is_some()),
        }
    }
}
