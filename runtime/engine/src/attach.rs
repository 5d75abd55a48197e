//! Following one run in the foreground, as a command does, whether this process or a cluster carries it out.

use std::rc::Rc;

use flow_machine::{Decision, Res};
use futures::future::LocalBoxFuture;

use crate::tasks::Message;
use crate::{Ending, NewRun, Run};

/// What [`crate::Service::attach`] does to a run before it is followed.
pub enum Action {
    Start(Box<NewRun>),
    Resume(String),
    /// As [`crate::Engine::decide`].
    Decide {
        run: String,
        request: Option<String>,
        decision: Decision,
    },
}

pub enum Followed {
    Run(Box<dyn Attached>),
    /// The run with this id has ended, or waits at a server, so there is nothing to follow.
    Ended(String, Ending),
}

/// A run that is under way. It stays on its thread.
pub trait Attached {
    fn id(&self) -> &str;

    /// Whether the run goes on without this process.
    fn is_remote(&self) -> bool;

    fn controller(&self) -> Controller;

    /// Waits for one batch of updates, and tells the watcher.
    fn next_step(&mut self) -> LocalBoxFuture<'_, Res<Option<Ending>>>;

    /// Ends when the run ends, waits for a person or is stopped. `after_step` is called after each batch of updates.
    fn follow<'a>(&'a mut self, after_step: &'a dyn Fn()) -> LocalBoxFuture<'a, Res<Ending>> {
        Box::pin(async move {
            loop {
                let ending = self.next_step().await.transpose();
                after_step();
                if let Some(ending) = ending {
                    return ending;
                }
            }
        })
    }
}

/// Reaches a run while it is followed.
pub type Controller = Rc<dyn Fn(Control)>;

pub enum Control {
    /// A request that has a verdict already keeps it.
    Decide(String, Decision),
    /// Undoes [`crate::Options::stay`]. A run with no journal has nowhere to wait, and stops.
    Leave,
    /// Records what has finished, cancels the rest, and leaves the run to be resumed. A remote run goes on, and is no
    /// longer followed.
    Stop,
}

impl From<Run> for Followed {
    fn from(run: Run) -> Followed {
        Followed::Run(Box::new(run))
    }
}

impl Attached for Run {
    fn id(&self) -> &str {
        Run::id(self)
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn controller(&self) -> Controller {
        let inbox = self.inbox();
        Rc::new(move |control| drop(inbox.send(Message::Control(control))))
    }

    fn next_step(&mut self) -> LocalBoxFuture<'_, Res<Option<Ending>>> {
        Box::pin(self.step())
    }
}
