//! What the host of a run sees of it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use flow_driver::Replay;
use flow_effects::Progress;
use flow_machine::{Command, Event, EventKind, Observer, Start};
use flow_telemetry::Trace;

use crate::{Approval, Position};

#[derive(Clone, Default)]
pub struct Options {
    pub watcher: Option<Rc<dyn Fn(Update)>>,
    /// The watcher gets all the machine's events, which cost time to make, and not only its warnings.
    pub events: bool,
    /// When only people are waited for, the run waits here in place of ending with [`crate::Ending::Waiting`].
    pub stay: bool,
    /// Nothing else needs the run's thread, so with no call under way it waits for the disk there.
    pub alone: bool,
}

impl Options {
    pub fn tell(&self, update: Update) {
        if let Some(watcher) = &self.watcher {
            watcher(update);
        }
    }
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

/// Holds a machine's events until they may be told.
pub struct Events {
    held: RefCell<Vec<Event>>,
    all: bool,
    /// Of the last event that was taken.
    position: Cell<Position>,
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
    /// Starts a machine whose events are all held here.
    pub fn watch(start: Start) -> (Replay, Rc<Events>) {
        let (start, events) = Events::observe(start, true);
        (Replay::new(start), events)
    }

    /// Starts a machine that goes on with the run `id`. Unless `all` events are wanted, only its warnings are held.
    pub(crate) fn trace(id: &str, start: Start, all: bool) -> (Replay, Rc<Events>, Trace) {
        let (mut start, events) = Events::observe(start, all);
        let trace = Trace::watch(id, &mut start);
        (Replay::new(start), events, trace)
    }

    fn observe(start: Start, all: bool) -> (Start, Rc<Events>) {
        let position = Cell::new(Position { log: start.clock.unix_ms, index: 0 });
        let events = Rc::new(Events { held: RefCell::default(), all, position });
        (Start { observer: Some(events.clone()), ..start }, events)
    }

    pub fn take(&self) -> Vec<Event> {
        let (events, last) = (self.held.take(), self.position());
        self.position.set(Position { index: last.index + events.len() as u64, ..last });
        events
    }

    pub fn take_numbered(&self) -> Vec<(Position, Event)> {
        let mut position = self.position();
        self.take().into_iter().map(|event| (position.advance(), event)).collect()
    }

    pub fn position(&self) -> Position {
        self.position.get()
    }
}

/// Keeps, of the events so far, only the starts of the nodes that have not ended.
pub fn track_running(running: &mut BTreeMap<Arc<str>, Event>, events: Vec<Event>) {
    for event in events {
        match event.kind {
            EventKind::Started { .. } => drop(running.insert(event.node.clone(), event)),
            _ if event.kind.ends_node() => drop(running.remove(&event.node)),
            _ => {}
        }
    }
}
