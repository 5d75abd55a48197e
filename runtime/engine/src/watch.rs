//! What the host of a run sees of it, and how it can step in.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use flow_effects::Progress;
use flow_machine::{Command, Decision, Event, EventKind, Machine, Observer, Start};

use crate::flight::{Inbox, Message};
use crate::{Approval, Verdict};

#[derive(Clone, Default)]
pub struct Options {
    pub watcher: Option<Rc<dyn Fn(Update)>>,
    /// The watcher gets all the machine's events, which cost time to make, and not only its warnings.
    pub events: bool,
    /// When only people are waited for, the run waits here in place of ending with [`crate::Ending::Waiting`].
    pub stay: bool,
}

/// Nothing is told before the outcomes that led to it are on disk.
pub enum Update {
    Event(Event),
    /// The start of a node that was running when the run last stopped.
    Resumed(Event),
    Progress(Arc<Command>, Progress),
    Asking(Approval),
    /// The request with this id waits no more.
    Answered(String),
}

/// Reaches a run from any thread. It does nothing once the run has ended.
#[derive(Clone)]
pub struct Handle(pub(crate) Inbox);

impl Handle {
    /// A request that has a verdict already keeps it.
    pub fn decide(&self, request: String, decision: Decision) {
        drop(self.0.send(Message::Verdict(request, Verdict::Decided(decision))));
    }

    /// Undoes [`Options::stay`]. A run with no journal has nowhere to wait, and stops.
    pub fn leave(&self) {
        drop(self.0.send(Message::Leave));
    }

    /// Records what has finished, cancels the rest, and leaves the run to be resumed.
    pub fn stop(&self) {
        drop(self.0.send(Message::Stop));
    }
}

/// Holds a machine's events until they may be told.
pub(crate) struct Events {
    held: RefCell<Vec<Event>>,
    all: bool,
}

impl Observer for Events {
    fn event(&self, event: Event) {
        self.held.borrow_mut().push(event);
    }

    fn wants_all(&self) -> bool {
        self.all
    }
}

impl Events {
    /// Starts a machine whose events, or else only its warnings, are held here.
    pub fn watch(start: Start, all: bool) -> (Machine, Rc<Events>) {
        let events = Rc::new(Events { held: RefCell::default(), all });
        (Machine::start(Start { observer: Some(events.clone()), ..start }), events)
    }

    pub fn take(&self) -> Vec<Event> {
        self.held.take()
    }

    /// Keeps, of the events so far, only the starts of the nodes that have not ended.
    pub fn fold_into(&self, running: &mut BTreeMap<Arc<str>, Event>) {
        for event in self.take() {
            match event.kind {
                EventKind::Started { .. } => drop(running.insert(event.node.clone(), event)),
                EventKind::Other { .. } => {}
                _ => drop(running.remove(&event.node)),
            }
        }
    }
}
