//! The commands on a real cluster.

use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use flow_effects::Effects;
use flow_engine::{Approval, Ending, Filter, History, NewRun, RunState, Service, Summary};
use flow_machine::{Decision, Res};
use flow_protocol::FlowError;
use flow_temporal::{Order, Settings, Watch, Worker};
use tokio::runtime::Runtime;
use tokio::sync::mpsc::UnboundedSender;

use super::{Args, Cluster};
use crate::drive::{Attended, Driver, Ended, Opened, Signals, Steering};
use crate::exit::{Done, Stop, note};
use crate::{home, words};

struct Connected {
    cluster: flow_temporal::Cluster,
    runtime: ManuallyDrop<Runtime>,
}

/// Dropping it would wait for a name lookup or a call that hangs.
fn new_runtime() -> Res<ManuallyDrop<Runtime>> {
    let runtime = Runtime::new().map_err(|error| FlowError::internal(format!("cannot start the runtime: {error}")));
    runtime.map(ManuallyDrop::new)
}

pub fn connect(args: &Args) -> Result<Box<dyn Cluster>, Stop> {
    let runtime = new_runtime()?;
    Ok(Box::new(Connected { cluster: runtime.block_on(open(args))?, runtime }))
}

pub async fn service(args: &Args) -> Result<Arc<dyn Service>, Stop> {
    Ok(Arc::new(open(args).await?))
}

async fn open(args: &Args) -> Res<flow_temporal::Cluster> {
    let (address, args) = (args.address(), args.clone());
    let settings = Settings {
        address,
        namespace: args.temporal_namespace,
        queue: args.temporal_queue,
        store: args.temporal_store,
        api_key: args.temporal_api_key,
        tls: args.temporal_tls,
        tls_ca: args.temporal_tls_ca,
        tls_cert: args.temporal_tls_cert,
        tls_key: args.temporal_tls_key,
        tls_name: args.temporal_tls_name,
    };
    flow_temporal::Cluster::connect(&settings, &home::path()).await
}

impl Cluster for Connected {
    fn name(&self) -> String {
        self.cluster.name()
    }

    fn list(&self, filter: Filter) -> Res<Vec<Summary>> {
        self.runtime.block_on(self.cluster.list(filter))
    }

    fn state(&self, id: &str) -> Res<RunState> {
        self.runtime.block_on(self.cluster.state(id))
    }

    fn history(&self, id: &str) -> Res<(History, Option<String>)> {
        self.runtime.block_on(async {
            let (history, hindrance) = self.cluster.inspect(id).await?;
            if let Some(Ok(output)) = &history.result
                && let Err(error) = self.cluster.fetch_files(output).await
            {
                note(format!("warning: {error}"));
            }
            Ok((history, hindrance))
        })
    }

    fn cancel(&self, id: &str) -> Res<()> {
        self.runtime.block_on(self.cluster.cancel(id))
    }

    fn start(&self, new: NewRun, driver: &Driver) -> Result<Ended, Stop> {
        self.runtime.block_on(driver.attend_to(async |options| {
            let id = self.cluster.start(new).await?;
            self.cluster.watch(&id, options, true).await.map(Opened::Run)
        }))
    }

    fn resume(&self, id: &str, driver: &Driver) -> Result<Ended, Stop> {
        self.runtime.block_on(driver.attend_to(async |options| {
            let is_new = self.cluster.revive(id).await?;
            self.cluster.watch(id, options, is_new).await.map(Opened::Run)
        }))
    }

    fn decide(
        &self,
        id: &str,
        request: Option<&str>,
        decision: Decision,
        driver: &Driver,
    ) -> Result<(Approval, Ended), Stop> {
        let mut approval = None;
        let ended = self.runtime.block_on(driver.attend_to(async |options| {
            let mut watch = self.cluster.watch(id, options, false).await?;
            approval = Some(watch.decide(request, decision).await?);
            Ok(Opened::Run(watch))
        }))?;
        Ok((approval.expect("a run is attended to only after its decision"), ended))
    }

    fn work(&self, max_calls: usize, grace: Duration, heartbeat: Duration) -> Done {
        let (effects, calls) = (Effects::from_env(home::path()), new_runtime()?);
        self.runtime.block_on(async {
            let (mut first, mut second) = (Signals::listen()?, Signals::listen()?);
            let worker =
                Worker::new(&self.cluster, effects.clone(), calls.handle().clone(), max_calls, grace, heartbeat)
                    .await?;
            note(format!("Working for {}.", self.name()));
            let stop = async {
                first.next().await;
                note(format!("Stopping. Calls in flight have {} to finish.", words::elapsed(grace.as_millis() as u64)));
            };
            let ended = tokio::select! {
                ended = worker.run(stop) => ended.map_err(Stop::Error),
                signal = async { second.next().await; second.next().await } => Err(Stop::Signal(signal)),
            };
            effects.shutdown().await;
            ended
        })
    }
}

impl Attended for Watch {
    const GOES_ON_ALONE: bool = true;

    fn id(&self) -> &str {
        Watch::id(self)
    }

    fn steering(&self) -> Rc<dyn Steering> {
        Rc::new(self.inbox())
    }

    async fn step(&mut self) -> Res<Option<Ending>> {
        Watch::step(self).await
    }
}

impl Steering for UnboundedSender<Order> {
    fn decide(&self, request: String, decision: Decision) {
        drop(self.send(Order::Decide(request, decision)));
    }

    fn leave(&self) {
        drop(self.send(Order::Leave));
    }

    fn stop(&self) {
        drop(self.send(Order::Stop));
    }
}
