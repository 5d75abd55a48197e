//! Connecting to a Temporal cluster, and working for one.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use flow_effects::Effects;
use flow_engine::Service;
use flow_machine::Res;
use flow_temporal::{Cluster, Settings, Worker};

use super::Args;
use crate::exit::{Done, Stop, note};
use crate::running::foreground::Signals;
use crate::running::{home, runtime, words};

pub async fn service(args: &Args) -> Result<Arc<dyn Service>, Stop> {
    Ok(Arc::new(connect(args).await?))
}

async fn connect(args: &Args) -> Res<Cluster> {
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
    Cluster::connect(&settings, &home::path()).await
}

/// Only a cluster has workers, so this takes `TEMPORAL_ADDRESS` too.
pub fn work(args: &Args, max_calls: usize, grace: Duration, heartbeat: Duration) -> Done {
    // Dropping either would wait for a name lookup or a call that hangs.
    let (workflows, calls) = (ManuallyDrop::new(runtime::pool()?), ManuallyDrop::new(runtime::pool()?));
    let effects = Effects::from_env(home::path());
    workflows.block_on(async {
        let cluster = connect(args).await?;
        let (mut first, mut second) = (Signals::listen()?, Signals::listen()?);
        let worker =
            Worker::new(&cluster, effects.clone(), calls.handle().clone(), max_calls, grace, heartbeat).await?;
        note(format!("Working for {}.", cluster.name()));
        let stop = async {
            first.next().await;
            note(format!("Stopping. Calls in flight have {} to finish.", words::elapsed(grace.as_millis() as u64)));
        };
        let ended = tokio::select! {
            ended = worker.run(Box::pin(stop)) => ended.map_err(Stop::Error),
            signal = async { second.next().await; second.next().await } => Err(Stop::Signal(signal)),
        };
        effects.shutdown().await;
        ended
    })
}
