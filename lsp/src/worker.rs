//! The thread that owns the workspace. It runs jobs in order, and between them sends diagnostics and looks at the disk.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use tower_lsp_server::Client;

use crate::Disk;
use crate::diagnostics::Publisher;
use crate::workspace::{self, Workspace};

/// Deep syntax is walked by recursion. Only the pages that are used cost anything.
const STACK_BYTES: usize = 256 * 1024 * 1024;
/// How often the files in use are looked at. A client's watcher is faster, but sees only its own folders.
const POLL: Duration = Duration::from_secs(1);
/// Without a watcher, the folders are listed again after this many times as long as the last listing took.
const LISTING_REST: u32 = 50;

pub type Job = Box<dyn FnOnce(&mut Worker) + Send>;

pub struct Worker {
    pub workspace: Workspace,
    /// The client says when files come and go.
    pub is_watched: bool,
    publisher: Publisher,
    jobs: Sender<Job>,
    /// When the folders are next listed, if ever.
    next_listing: Option<Instant>,
    is_listing: bool,
}

pub fn start(client: Client, disk: Disk, jobs: Sender<Job>, queue: Receiver<Job>) -> io::Result<()> {
    let run = move || {
        let (workspace, publisher) = (Workspace::new(disk), Publisher::new(client));
        Worker { workspace, is_watched: false, publisher, jobs, next_listing: None, is_listing: false }.run(&queue)
    };
    std::thread::Builder::new().name("compiler".to_owned()).stack_size(STACK_BYTES).spawn(run).map(drop)
}

impl Worker {
    fn run(mut self, queue: &Receiver<Job>) {
        let mut next_poll = Instant::now() + POLL;
        loop {
            let due = self.publisher.due(&self.workspace);
            let wait = due.unwrap_or(next_poll).saturating_duration_since(Instant::now());
            let job: Job = match queue.recv_timeout(wait) {
                Ok(job) => job,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) if due.is_some() => {
                    Box::new(|own| own.publisher.step(&mut own.workspace))
                }
                Err(RecvTimeoutError::Timeout) => {
                    next_poll = Instant::now() + POLL;
                    Box::new(Worker::poll)
                }
            };
            // A bug in one query fails that request, and leaves the editor its other features.
            drop(catch_unwind(AssertUnwindSafe(|| job(&mut self))));
        }
    }

    /// Looks at the files in use and at the folders, now.
    pub fn refresh(&mut self) {
        self.next_listing = Some(Instant::now());
        self.poll();
    }

    fn poll(&mut self) {
        self.workspace.follow_disk();
        self.list_if_due();
    }

    /// On another thread, since a root can be a whole home folder.
    fn list_if_due(&mut self) {
        if self.is_listing || self.next_listing.take_if(|due| *due <= Instant::now()).is_none() {
            return;
        }
        self.is_listing = true;
        let (disk, roots, jobs) = (self.workspace.disk, self.workspace.roots.clone(), self.jobs.clone());
        std::thread::spawn(move || {
            let start = Instant::now();
            let files = workspace::list(disk, &roots);
            let again = Instant::now() + POLL + start.elapsed() * LISTING_REST;
            jobs.send(Box::new(move |worker| {
                worker.is_listing = false;
                worker.workspace.set_listed(files);
                worker.next_listing = worker.next_listing.or((!worker.is_watched).then_some(again));
                worker.list_if_due();
            }))
            .ok()
        });
    }
}
