//! A server's life: opening, reloading and draining, and what both protocols do with a run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flow_engine::{NewRun, RunState, Service, Summary};
use flow_machine::Res;
use flow_protocol::{ErrorType, FlowError};
use futures::future::LocalBoxFuture;
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::catalog::{Catalog, Served};
use crate::input::RawArguments;
use crate::metrics::Metrics;
use crate::{note, schedules};

pub struct Server {
    pub(crate) service: Arc<dyn Service>,
    /// How long runs may go on once the server is told to stop.
    grace: Duration,
    pub(crate) metrics: Arc<Metrics>,
    catalog: watch::Sender<Arc<Catalog>>,
    /// No new run is taken.
    draining: CancellationToken,
    /// No run goes on, so nobody should wait for one.
    pub(crate) drained: CancellationToken,
}

/// What a request says beside the arguments.
#[derive(Default)]
pub(crate) struct StartOptions {
    pub idempotency_key: Option<Vec<u8>>,
    pub traceparent: Option<String>,
}

pub(crate) struct Started {
    pub id: String,
    /// An earlier request with the same key started it.
    pub replayed: bool,
}

impl Server {
    /// Resumes the runs that are unfinished, and starts the schedules.
    pub fn open(
        service: Arc<dyn Service>,
        catalog: Catalog,
        home: PathBuf,
        grace: Duration,
    ) -> LocalBoxFuture<'static, Res<Arc<Server>>> {
        Box::pin(async move {
            let (catalog, metrics) = (watch::Sender::new(Arc::new(catalog)), Arc::new(Metrics::new()));
            let (draining, drained) = (CancellationToken::new(), CancellationToken::new());
            let server = Arc::new(Server { service, grace, metrics, catalog, draining, drained });
            let (metrics, catalog) = (server.metrics.clone(), server.catalog.subscribe());
            let on_end = move |run: &Summary| metrics.ended(catalog.borrow().name_of(&run.flow), run);
            server.service.open(Arc::new(on_end)).await?;
            if !server.service.set_schedules(&server.catalog().files, |text| note(text)).await? {
                let (service, catalog) = (server.service.clone(), server.catalog.subscribe());
                tokio::spawn(schedules::run(service, catalog, home, server.draining.clone()));
            }
            Ok(server)
        })
    }

    /// Runs under way keep the program that they started with.
    pub async fn reload(&self, catalog: Catalog) -> Res<()> {
        self.service.set_schedules(&catalog.files, |text| note(text)).await?;
        self.catalog.send_replace(Arc::new(catalog));
        Ok(())
    }

    pub(crate) async fn drain(&self) {
        self.draining.cancel();
        self.service.drain(self.grace).await;
        self.drained.cancel();
    }

    pub(crate) fn refuse_if_draining(&self) -> Res<()> {
        if self.draining.is_cancelled() { Err(FlowError::internal("the server is stopping")) } else { Ok(()) }
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    pub(crate) async fn start(&self, served: &Served, given: RawArguments, options: StartOptions) -> Res<Started> {
        let arguments = given.read(served, &*self.service).await?;
        // The id is the only record of the key, so it holds wherever and for as long as the run does.
        let keyed = options.idempotency_key.map(|key| {
            let hash = Sha256::new_with_prefix(&served.long_name).chain_update([0]).chain_update(key).finalize();
            const_hex::encode(&hash[..12])
        });
        let new = NewRun {
            id: keyed.clone(),
            source: served.source.clone(),
            traceparent: options.traceparent,
            ..NewRun::new(served.program.clone(), served.key.clone(), arguments.clone())
        };
        match (self.service.start(new).await, keyed) {
            (Err(error), Some(id)) if error.error_type == ErrorType::Conflict && error.retry_after_ms.is_none() => {
                if self.service.state(&id).await?.arguments == arguments {
                    return Ok(Started { id, replayed: true });
                }
                let message = format!("this Idempotency-Key was used with another input, for run {id}");
                Err(FlowError::new(ErrorType::Conflict, message).with_details(serde_json::json!({ "run": id })))
            }
            (started, _) => Ok(Started { id: started?, replayed: false }),
        }
    }

    /// The run, once it has ended or waits for a person, or after `patience`, or when the server stops.
    pub(crate) async fn state_within(&self, id: &str, patience: Duration) -> Res<RunState> {
        self.settle_within(id, patience).await?;
        self.service.state(id).await
    }

    pub(crate) async fn settle_within(&self, id: &str, patience: Duration) -> Res<()> {
        if !patience.is_zero() {
            let settled = tokio::time::timeout(patience, self.service.settled(id));
            if let Some(Ok(settled)) = self.drained.run_until_cancelled(settled).await {
                settled?;
            }
        }
        Ok(())
    }
}
