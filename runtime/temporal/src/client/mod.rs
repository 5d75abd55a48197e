//! A cluster as its clients see it: starting, resuming and cancelling runs.

mod facts;
mod follower;
mod listing;
mod reader;
mod requests;
mod schedules;
mod service;
mod watch;

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use flow_driver::{Downstream, Reusable};
use flow_effects::FileStore;
use flow_engine::{NewRun, Service, Status, files_in};
use flow_ir::{Program, Record, Value};
use flow_machine::{MACHINE_VERSION, Res};
use flow_protocol::FlowError;
use futures::future::LocalBoxFuture;
use temporalio_common::protos::temporal::api::enums::v1::WorkflowIdReusePolicy;
use tokio_util::task::LocalPoolHandle;

use self::reader::RunReader;
use crate::Settings;
use crate::admission::admit_flow;
use crate::files::Files;
use crate::settings::Link;
use crate::store::Store;
use crate::wire::{self, Head, Input, Overview};

/// The reason of the termination that stands for `flow cancel`. Unlike Temporal's cancelling, it needs no worker.
const CANCELLED: &str = "flow cancel";

/// A connection to one namespace and task queue. A clone is the same one.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    link: Link,
    files: Files,
    /// Threads for machines, which cannot move between threads as a server's tasks do.
    pool: OnceLock<LocalPoolHandle>,
    /// The beginnings of the schedule ids of every file that this process has served, each with its project.
    served: Mutex<HashSet<(String, String)>>,
}

impl Cluster {
    /// Local copies of files go under `home`.
    pub fn connect<'a>(settings: &'a Settings, home: &'a Path) -> LocalBoxFuture<'a, Res<Cluster>> {
        Box::pin(async move {
            let files = Files { local: FileStore::new(home), store: Store::open(settings.store())? };
            let link = settings.connect().await?;
            link.require_namespace().await?;
            Ok(Cluster(Arc::new(Shared { link, files, pool: OnceLock::new(), served: Mutex::default() })))
        })
    }

    /// Its address, namespace and task queue, for people to read.
    pub fn name(&self) -> String {
        let Link { address, namespace, queue, .. } = self.link();
        format!("Temporal at {address}, namespace {namespace}, task queue {queue}")
    }

    pub(crate) fn link(&self) -> &Link {
        &self.0.link
    }

    pub(crate) fn files(&self) -> &Files {
        &self.0.files
    }

    fn store(&self) -> &Store {
        &self.0.files.store
    }

    /// Makes local copies of the files in a value.
    async fn fetch_files(&self, value: &Value) -> Res<()> {
        for file in files_in([value]) {
            self.files().fetch(file).await?;
        }
        Ok(())
    }

    async fn start_run(&self, new: NewRun) -> Res<String> {
        let NewRun { program, flow, arguments, id, source, reuse, traceparent } = new;
        let id = flow_engine::run_id(id)?;
        let mut reusable = Vec::new();
        if let Some(reuse) = reuse {
            let again = reuse.from.map(|node| Downstream::of(&program, &flow, &node)).transpose()?;
            reusable = RunReader::open(self, &reuse.run).await?.into_reusable();
            reusable.retain(|it| !again.as_ref().is_some_and(|again| again.holds(&it.node)));
            reusable.iter_mut().for_each(|it| it.first_unix_ms = None);
        }
        let overview = Overview { flow, source, created_unix_ms: Some(flow_engine::unix_ms()), ..Overview::default() };
        let input = self.input(Head { traceparent, ..new_head(overview) }, &program, &arguments, &reusable).await?;
        match self.launch(&self.link().queue, &id, input, WorkflowIdReusePolicy::RejectDuplicate).await? {
            true => Ok(id),
            false => Err(flow_engine::existing_run(&id)),
        }
    }

    /// Gives a new log to a run that failed, was terminated or is for an older version of the machine. Says whether it
    /// did: any other run that has not ended is going on anyway.
    async fn revive(&self, id: &str) -> Res<bool> {
        let mut reader = RunReader::open(self, id).await?;
        let run = reader.summary();
        match run.status {
            Status::Succeeded | Status::Cancelled => return Err(run.not_resumable()),
            _ if reader.head.machine > MACHINE_VERSION => return Err(wire::newer_run(id)),
            Status::Running | Status::Waiting if reader.head.machine == MACHINE_VERSION => return Ok(false),
            Status::Running | Status::Waiting => {
                self.link().terminate(id, "flow resume, with another version of Flow").await?;
                reader.catch_up().await?;
            }
            Status::Failed | Status::Interrupted => {}
        }
        let (program, arguments, queue) = (reader.program.clone(), reader.arguments.clone(), reader.queue.clone());
        let head = Head {
            earlier: reader.setup.clone().or(reader.head.earlier.clone()),
            past: reader.past(),
            failed_calls: reader.failed_calls(),
            traceparent: reader.head.traceparent.clone(),
            ..new_head(Overview { asking: false, waiting: false, ..reader.overview.clone() })
        };
        let input = self.input(head, &program, &arguments, &reader.into_reusable()).await?;
        match self.launch(&queue, id, input, WorkflowIdReusePolicy::AllowDuplicateFailedOnly).await? {
            true => Ok(true),
            false => Err(FlowError::conflict(format!("another process has just resumed run {id}"))),
        }
    }

    async fn cancel_run(&self, id: &str) -> Res<()> {
        loop {
            let run = self.summary(id).await?;
            if run.status == Status::Interrupted {
                return Err(FlowError::conflict(format!("run {id} was terminated on Temporal already")));
            }
            if run.status.has_ended() {
                return Err(run.has_ended_already());
            }
            if self.link().terminate(id, CANCELLED).await? {
                break;
            }
        }
        // No worker will see the run again.
        if flow_telemetry::is_on()
            && let Ok(reader) = RunReader::open(self, id).await
        {
            reader.end_trace();
        }
        Ok(())
    }

    /// Checks that the flow can run here, and shares the files in its arguments.
    async fn input(&self, head: Head, program: &Program, arguments: &Record, reusable: &[Reusable]) -> Res<Input> {
        admit_flow(program, &head.overview.flow)?;
        for file in files_in(arguments.values()) {
            self.files().share(file).await?;
        }
        let program = wire::json_payload(program.to_json().into_bytes());
        Ok(Input {
            head,
            program,
            arguments: wire::encode(arguments),
            reusable: wire::encode(&reusable),
            log: Vec::new(),
        })
    }

    /// Gives `false` if the id is taken.
    async fn launch(&self, queue: &str, id: &str, input: Input, reuse: WorkflowIdReusePolicy) -> Res<bool> {
        self.link().start(requests::workflow(self.store(), queue, id, input).await?, reuse).await
    }
}

fn new_head(overview: Overview) -> Head {
    Head { machine: MACHINE_VERSION, takes_turns: true, overview, ..Head::default() }
}
