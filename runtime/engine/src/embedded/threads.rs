//! The threads that runs live on. A run cannot move, so it is put where no other is computing.

use std::sync::Mutex;
use std::thread;

use flow_machine::Res;
use flow_protocol::FlowError;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::{LocalSet, spawn_local};

use super::host::Job;
use crate::cores::Load;
use crate::locked;

/// As much as a program's main thread has, where `flow run` keeps its run.
const STACK_BYTES: usize = 8 << 20;
/// At the start there is one for each core, within these bounds.
const FIRST_THREADS: (usize, usize) = (2, 8);
const MOST_THREADS: usize = 64;

pub(super) struct Threads {
    runtime: Handle,
    /// With the index of the one that got the last run.
    all: Mutex<(Vec<Thread>, usize)>,
}

struct Thread {
    queue: UnboundedSender<Job>,
    load: Load,
}

impl Threads {
    /// Calls are made on the current runtime, and only the machines stay on these threads.
    pub fn start() -> Res<Threads> {
        let count = thread::available_parallelism().map_or(1, usize::from).clamp(FIRST_THREADS.0, FIRST_THREADS.1);
        let runtime = Handle::current();
        let all = (0..count).map(|_| Thread::start(runtime.clone())).collect::<Result<Vec<_>, _>>();
        let all = all.map_err(|error| FlowError::internal(format!("cannot start a thread: {error}")))?;
        Ok(Threads { runtime, all: Mutex::new((all, 0)) })
    }

    pub fn none() -> Threads {
        Threads { runtime: Handle::current(), all: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        locked(&self.all).0.is_empty()
    }

    pub fn send(&self, job: Job) {
        let (all, last) = &mut *locked(&self.all);
        let count = all.len();
        let light = (1..=count).map(|ahead| (*last + ahead) % count).find(|index| all[*index].load.is_light());
        if light.is_none() && count < MOST_THREADS {
            all.extend(Thread::start(self.runtime.clone()));
        }
        *last = light.unwrap_or(if all.len() > count { count } else { (*last + 1) % count });
        drop(all[*last].queue.send(job));
    }
}

impl Thread {
    fn start(runtime: Handle) -> std::io::Result<Thread> {
        let ((queue, mut jobs), load) = (unbounded_channel::<Job>(), Load::default());
        let attach = load.attach();
        let work = async move {
            attach();
            while let Some(job) = jobs.recv().await {
                spawn_local(job.run());
            }
        };
        let thread = thread::Builder::new().name("runs".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(move || runtime.block_on(LocalSet::new().run_until(work)))?;
        Ok(Thread { queue, load })
    }
}
