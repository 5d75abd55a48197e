//! The calls and timers of one run that are under way, each a task that reports to the run's inbox.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use flow_effects::{Context, Progress};
use flow_machine::{Command, Outcome, Request, Work};
use flow_protocol::FlowError;
use futures::FutureExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use crate::cores::{self, Core};
use crate::{Control, Options, Verdict, World, unix_ms};

/// A long wait looks at the wall clock this often, since tokio's stands still while the computer sleeps.
const CLOCK_CHECK_MS: u64 = 5000;

/// Reaches a run from any thread. A message to a run that has ended is lost.
pub(crate) type Inbox = UnboundedSender<Message>;

pub(crate) enum Message {
    Done(Arc<Command>, Outcome),
    /// The machine may go on with its pure work.
    Turn(Arc<Command>, Core),
    Progress(Arc<Command>, Progress),
    /// For the request with this id, unless it has one already.
    Verdict(String, Verdict),
    /// The journal has news for the run.
    Nudge,
    Control(Control),
    /// Stops the run as soon as it has nothing to do before this time but wait.
    Drain(i64),
}

/// Dropping it cancels all that is under way.
pub(crate) struct Tasks {
    world: Arc<dyn World>,
    pub inbox: Inbox,
    pub messages: UnboundedReceiver<Message>,
    /// Each with the earliest time at which it gives the run something to do.
    running: HashMap<u64, (AbortHandle, i64)>,
    reports_progress: bool,
}

impl Tasks {
    pub fn new(world: Arc<dyn World>, options: &Options) -> Tasks {
        let (inbox, messages) = unbounded_channel();
        Tasks { world, inbox, messages, running: HashMap::new(), reports_progress: options.watcher.is_some() }
    }

    /// Starts any command but an approval.
    pub fn start(&mut self, command: Arc<Command>, running_ms: u64) {
        let id = command.id;
        match command.request {
            Request::Call { ref call_id, ref call } => {
                // A hold never answers.
                let wakes = if call.is_hold() { i64::MAX } else { i64::MIN };
                let mut context = Context::new(call_id);
                if self.reports_progress {
                    let (inbox, command) = (self.inbox.clone(), command.clone());
                    context =
                        context.with_progress(move |news| drop(inbox.send(Message::Progress(command.clone(), news))));
                }
                self.spawn(id, wakes, perform(self.world.clone(), command, context));
            }
            Request::Now => drop(self.inbox.send(Message::Done(command, Outcome::Time(unix_ms())))),
            Request::Sleep { until_unix_ms, .. } => {
                let elapsed = sleep_until(until_unix_ms).map(|()| Message::Done(command, Outcome::Elapsed));
                self.spawn(id, until_unix_ms, elapsed);
            }
            Request::Timer { until_running_ms } => {
                let wait = Duration::from_millis(until_running_ms.saturating_sub(running_ms));
                self.spawn(id, i64::MAX, sleep(wait).map(|()| Message::Done(command, Outcome::Elapsed)));
            }
            Request::Approval(_) => {}
        }
    }

    pub fn start_work(&mut self, command: Arc<Command>, work: Work) {
        let id = command.id;
        self.spawn(id, i64::MAX, cores::prepare(work).map(|core| Message::Turn(command, core)));
    }

    pub fn expire(&mut self, id: u64, request: String, deadline_unix_ms: i64) {
        self.spawn(id, i64::MAX, sleep_until(deadline_unix_ms).map(|()| Message::Verdict(request, Verdict::Expired)));
    }

    /// Whether no call is under way, and no `sleep` ends before this time.
    pub fn is_idle_until(&self, unix_ms: i64) -> bool {
        self.running.values().all(|(_, wakes)| *wakes > unix_ms)
    }

    pub fn has_calls(&self) -> bool {
        !self.is_idle_until(i64::MIN)
    }

    pub fn end(&mut self, id: u64) {
        if let Some((task, _)) = self.running.remove(&id) {
            task.abort();
        }
    }

    fn spawn(&mut self, id: u64, wakes_unix_ms: i64, work: impl Future<Output = Message> + Send + 'static) {
        let inbox = self.inbox.clone();
        let task = tokio::spawn(async move { drop(inbox.send(work.await)) });
        self.running.insert(id, (task.abort_handle(), wakes_unix_ms));
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        self.running.values().for_each(|(task, _)| task.abort());
    }
}

async fn perform(world: Arc<dyn World>, command: Arc<Command>, context: Context) -> Message {
    let answer = match &command.request {
        Request::Call { call, .. } => {
            AssertUnwindSafe(world.perform(&command.key, call, &context)).catch_unwind().await.ok()
        }
        _ => None,
    };
    let answer = answer.unwrap_or_else(|| Err(FlowError::internal("the call ended in a panic")));
    Message::Done(command, answer.map_or_else(Outcome::Failed, Outcome::Answer))
}

async fn sleep_until(deadline_unix_ms: i64) {
    while let Ok(left @ 1..) = u64::try_from(deadline_unix_ms.saturating_sub(unix_ms())) {
        sleep(Duration::from_millis(left.min(CLOCK_CHECK_MS))).await;
    }
}
