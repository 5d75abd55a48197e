//! What the driver needs of a run, whether this process has it or a cluster does.

use std::rc::Rc;

use flow_engine::{Ending, Followed, Handle, Run};
use flow_machine::{Decision, Res};

use super::Ended;

/// As [`Run`].
pub trait Attended {
    /// It does not need this process.
    const GOES_ON_ALONE: bool;

    fn id(&self) -> &str;

    fn steering(&self) -> Rc<dyn Steering>;

    async fn step(&mut self) -> Res<Option<Ending>>;
}

/// As [`Handle`].
pub trait Steering {
    fn decide(&self, request: String, decision: Decision);

    fn leave(&self);

    fn stop(&self);
}

pub enum Opened<R> {
    Run(R),
    Ended(Ended),
}

impl From<Followed> for Opened<Run> {
    fn from(followed: Followed) -> Opened<Run> {
        match followed {
            Followed::Run(run) => Opened::Run(*run),
            Followed::Ended(result) => Opened::Ended(Ended(String::new(), Ending::Finished(result))),
            Followed::Waiting(id, approvals) => Opened::Ended(Ended(id, Ending::Waiting(approvals))),
        }
    }
}

impl Attended for Run {
    const GOES_ON_ALONE: bool = false;

    fn id(&self) -> &str {
        Run::id(self)
    }

    fn steering(&self) -> Rc<dyn Steering> {
        Rc::new(self.handle())
    }

    async fn step(&mut self) -> Res<Option<Ending>> {
        Run::step(self).await
    }
}

impl Steering for Handle {
    fn decide(&self, request: String, decision: Decision) {
        Handle::decide(self, request, decision);
    }

    fn leave(&self) {
        Handle::leave(self);
    }

    fn stop(&self) {
        Handle::stop(self);
    }
}
