//! The commands' way to a Temporal cluster, in a build that has the feature `temporal`.

mod args;
#[cfg(feature = "temporal")]
mod temporal;

use std::sync::Arc;
use std::time::Duration;

use flow_engine::{Approval, Filter, History, NewRun, RunState, Service, Summary};
use flow_machine::{Decision, Res};

pub use self::args::Args;
use crate::drive::{Driver, Ended};
use crate::exit::{Done, Stop, quoted};

/// Each method blocks.
pub trait Cluster {
    fn name(&self) -> String;

    fn list(&self, filter: Filter) -> Res<Vec<Summary>>;

    fn state(&self, id: &str) -> Res<RunState>;

    /// With what keeps the run from going on, if anything does.
    fn history(&self, id: &str) -> Res<(History, Option<String>)>;

    fn cancel(&self, id: &str) -> Res<()>;

    fn start(&self, new: NewRun, driver: &Driver) -> Result<Ended, Stop>;

    fn resume(&self, id: &str, driver: &Driver) -> Result<Ended, Stop>;

    fn decide(
        &self,
        id: &str,
        request: Option<&str>,
        decision: Decision,
        driver: &Driver,
    ) -> Result<(Approval, Ended), Stop>;

    fn work(&self, max_calls: usize, grace: Duration, heartbeat: Duration) -> Done;
}

#[cfg(not(feature = "temporal"))]
mod temporal {
    use super::*;

    fn absent() -> Stop {
        Stop::Usage("this build of Flow lacks Temporal; build it with `--features temporal`, which is a default".into())
    }

    pub fn connect(_: &Args) -> Result<Box<dyn Cluster>, Stop> {
        Err(absent())
    }

    pub async fn service(_: &Args) -> Result<Arc<dyn Service>, Stop> {
        Err(absent())
    }
}

impl Args {
    /// `None` if the command is for the journal.
    pub fn connect(&self) -> Result<Option<Box<dyn Cluster>>, Stop> {
        self.is_chosen()?.then(|| temporal::connect(self)).transpose()
    }

    /// For a command that only a cluster can serve, and that so takes `TEMPORAL_ADDRESS` too.
    pub fn require(&self) -> Result<Box<dyn Cluster>, Stop> {
        temporal::connect(self)
    }

    pub async fn service(&self) -> Result<Option<Arc<dyn Service>>, Stop> {
        if self.is_chosen()? { temporal::service(self).await.map(Some) } else { Ok(None) }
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

    fn is_chosen(&self) -> Result<bool, Stop> {
        match self.address() {
            None if *self != Args::default() => Err(Stop::Usage("give the cluster too: --temporal HOST:PORT".into())),
            address => Ok(address.is_some()),
        }
    }
}
