//! What is real in a test: a throw-away file store always, and the network and the logins while recording.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use flow_effects::{Context, Effects, FileStore, Progress};
use flow_machine::Res;
use flow_protocol::{Answer, Call};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

pub struct World {
    effects: Effects,
    runtime: Runtime,
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
    home: TempDir,
}

impl World {
    pub fn new(logins_home: PathBuf, progress: Arc<dyn Fn(Progress) + Send + Sync>) -> io::Result<World> {
        let home = tempfile::Builder::new().prefix("flow-test-").rand_bytes(12).tempdir()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(World { effects: Effects::with_logins_of(home.path().to_owned(), logins_home), runtime, progress, home })
    }

    pub fn files(&self) -> &FileStore {
        self.effects.files()
    }

    pub fn wait_for<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Keeps a call that never answers in flight, until `held` is dropped. By itself it starts nothing.
    pub fn hold(&self, call: &Call, held: &mut JoinSet<()>) {
        let (effects, call) = (self.effects.clone(), call.clone());
        held.spawn_on(async move { drop(effects.perform(&call, &Context::new("")).await) }, self.runtime.handle());
    }

    pub fn perform(&self, call: &Call, call_id: &str) -> Res<Answer> {
        // A test's call ids never change, and a server must not take a new recording for a repeat of the last.
        let unique = self.home.path().file_name().unwrap_or_default().display();
        let progress = self.progress.clone();
        let context = Context::new(format!("{unique}-{call_id}")).with_progress(move |news| progress(news));
        self.runtime.block_on(self.effects.perform(call, &context))
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.runtime.block_on(self.effects.shutdown());
    }
}
