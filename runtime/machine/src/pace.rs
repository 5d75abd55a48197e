//! How much a run does before its host gets a say, and how many items it has under way.
//!
//! Work is counted in the evaluator's steps, never in time. Once a turn's steps are spent, each task stops at its next
//! node, item or expression and joins a queue, and the machine gives a command for another turn. That command is
//! logged like any other, so a replay stops at the same places and meets a timeout between the same two turns.
//!
//! Items of `for` share a number of slots. A `for` with no item under way starts one without a slot, so nested bodies
//! cannot wait for each other.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::run::{Pending, Run};
use crate::scope::{Activity, Scope};
use crate::{Computation, Cx, Request};
use flow_eval::SLICE_STEPS;

/// The most items of `for` that one run has under way, beside one for each `for`.
pub const MAX_ITEMS_AT_ONCE: usize = 20_000;
/// What starting a node, an item or a pass counts for.
const STEPS_A_START: u64 = 64;
/// A run that takes no turns sets a timer after this many starts with no outcome.
const STARTS_BETWEEN_TIMERS: u32 = 20_000;

/// Pure work that a [`Request::Timer`] stands for. The timer is due at once, and a host may treat it as any other.
#[derive(Clone)]
pub enum Work {
    /// The machine has more to compute, and does the next slice of it when it gets the outcome.
    Turn,
    /// A long expression. The machine computes it when it gets the outcome, unless the host has done so.
    Expression(Arc<Computation>),
}

impl Work {
    /// Whether the command with this key stood for pure work.
    pub fn is_key(key: &str) -> bool {
        key.rsplit_once('#').is_some_and(|(_, name)| name.starts_with("work"))
    }
}

#[derive(Default)]
pub(crate) struct Pace {
    pub takes_turns: bool,
    /// The steps that the evaluator does not count.
    charged: Cell<u64>,
    turn_began: Cell<u64>,
    /// Since the last outcome.
    pub starts: Cell<u32>,
    items: Cell<usize>,
    for_turn: Queue,
    for_slot: Queue,
}

impl Pace {
    pub fn new(takes_turns: bool) -> Pace {
        Pace { takes_turns, ..Pace::default() }
    }

    pub fn charge(&self, steps: u64) {
        self.charged.set(self.charged.get().saturating_add(steps));
    }

    pub fn wants_turn(&self) -> bool {
        !self.for_turn.waiting.borrow().is_empty()
    }

    fn has_slot(&self) -> bool {
        !self.takes_turns || self.items.get() < MAX_ITEMS_AT_ONCE
    }
}

impl Run {
    fn steps(&self) -> u64 {
        self.pace.charged.get().saturating_add(self.evaluator.spent())
    }

    pub fn has_steps_left(&self) -> bool {
        !self.pace.takes_turns || self.steps() - self.pace.turn_began.get() < SLICE_STEPS
    }

    pub fn begin_turn(&self) {
        self.pace.turn_began.set(self.steps());
    }

    /// Takes the first task that can go on out of its queue.
    pub fn next_waiting(&self) -> Option<Waker> {
        let for_turn = self.has_steps_left().then(|| self.pace.for_turn.pop()).flatten();
        for_turn.or_else(|| self.pace.has_slot().then(|| self.pace.for_slot.pop()).flatten())
    }
}

impl Cx {
    pub(crate) fn count_start(&self) {
        let pace = &self.run.pace;
        pace.charge(STEPS_A_START);
        pace.starts.set(pace.starts.get().saturating_add(1));
    }

    /// Call it as an item or a pass begins.
    pub(crate) async fn begin_iteration(&self) {
        self.count_start();
        if !self.run.pace.takes_turns && self.run.pace.starts.get() > STARTS_BETWEEN_TIMERS {
            self.timer(self.clock().running_ms).await;
        }
    }

    /// Ends once the run may compute.
    pub(crate) async fn wait_for_turn(&self) {
        while !self.run.has_steps_left() {
            let _working = self.working();
            self.run.pace.for_turn.join().await;
        }
    }

    /// Ends once the run may compute and has a free slot.
    pub(crate) async fn wait_for_slot(&self) {
        self.wait_for_turn().await;
        while !self.run.pace.has_slot() {
            self.run.pace.for_slot.join().await;
            self.wait_for_turn().await;
        }
    }

    pub(crate) fn take_slot(&self) -> Slot<'_> {
        let items = &self.run.pace.items;
        items.set(items.get() + 1);
        Slot(items)
    }

    /// Keeps the timeouts around this place running, also beside a request for a person.
    pub(crate) fn working(&self) -> Working<'_> {
        self.scope.count(Activity::Working, 1);
        Working(&self.scope)
    }

    /// Gives the command for some [`Work`].
    pub(crate) fn ask_for_work(&self) -> Pending {
        let key = format!("{}#work{}", self.scope.key(), self.run.commands.borrow().issued());
        Pending::issue(self, key, Request::Timer { until_running_ms: self.clock().running_ms })
    }
}

pub(crate) struct Slot<'a>(&'a Cell<usize>);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

pub(crate) struct Working<'a>(&'a Scope);

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.0.count(Activity::Working, -1);
    }
}

/// Tasks that wait, first come first served.
#[derive(Default)]
struct Queue {
    waiting: RefCell<BTreeMap<u64, Waker>>,
    next_number: Cell<u64>,
}

/// Ends when it is taken out of its queue.
struct Ticket<'a> {
    queue: &'a Queue,
    number: u64,
}

impl Queue {
    fn join(&self) -> Ticket<'_> {
        let number = self.next_number.replace(self.next_number.get() + 1);
        self.waiting.borrow_mut().insert(number, Waker::noop().clone());
        Ticket { queue: self, number }
    }

    fn pop(&self) -> Option<Waker> {
        self.waiting.borrow_mut().pop_first().map(|(_, waker)| waker)
    }
}

impl Future for Ticket<'_> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        let mut waiting = self.queue.waiting.borrow_mut();
        let Some(waker) = waiting.get_mut(&self.number) else { return Poll::Ready(()) };
        waker.clone_from(context.waker());
        Poll::Pending
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.queue.waiting.borrow_mut().remove(&self.number);
    }
}
