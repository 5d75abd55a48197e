//! Sharing the processor among the runs that compute.
//!
//! Pure work gets all cores but one, a slice at a time and in the order of asking. The last is kept for requests,
//! calls and commits, so that these stay quick however many runs compute.

use std::cell::{OnceCell, RefCell};
use std::sync::{Arc, LazyLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use flow_machine::{Computation, Work};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(thread::available_parallelism().map_or(1, usize::from).max(2) - 1));

thread_local! {
    static LOAD: OnceCell<Weak<()>> = const { OnceCell::new() };
}

/// The right to compute for one slice.
pub(crate) type Core = Option<SemaphorePermit<'static>>;

/// Ends when the machine should get the outcome of its command for `work`. Dropping it gives up the work.
pub(crate) async fn prepare(work: Work) -> Core {
    let core = CORES.acquire().await.ok();
    let Work::Expression(computation) = work else { return core };
    let (done, ended) = oneshot::channel::<()>();
    let compute = move || {
        let done = Arc::new(done);
        let watched = done.clone();
        compute(&computation, core, move || !watched.is_closed());
    };
    // Without a thread, the machine computes it.
    drop(thread::Builder::new().name("expression".to_owned()).spawn(compute));
    _ = ended.await;
    None
}

fn compute(computation: &Computation, core: Core, is_wanted: impl Fn() -> bool + 'static) {
    let core = RefCell::new(core);
    computation.run(move || {
        drop(core.take());
        core.replace(wait_for_core());
        is_wanted()
    });
}

fn wait_for_core() -> Core {
    futures::executor::block_on(tokio::task::coop::unconstrained(CORES.acquire())).ok()
}

/// Whether any run on one thread is computing.
#[derive(Default)]
pub(crate) struct Load(Arc<()>);

impl Load {
    /// Gives what the thread must call first.
    pub fn attach(&self) -> impl FnOnce() + Send + use<> {
        let load = Arc::downgrade(&self.0);
        move || LOAD.with(|own| drop(own.set(load)))
    }

    pub fn is_light(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

/// A stretch of pure work. While it lasts, it counts for its thread's [`Load`].
pub(crate) struct Computing {
    since: Instant,
    _load: Option<Arc<()>>,
}

impl Computing {
    pub fn begin() -> Computing {
        Computing { since: Instant::now(), _load: LOAD.with(|own| own.get().and_then(Weak::upgrade)) }
    }

    pub fn elapsed(&self) -> Duration {
        self.since.elapsed()
    }
}
