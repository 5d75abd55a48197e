//! The state that all parts of one run share, and the future that waits for a command's outcome.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::graph::{Computations, Plans};
use crate::pace::Pace;
use crate::scope::{Activity, Scope};
use crate::{Changes, Clock, Command, Cx, Evaluator, Kinds, Mocks, Observer, Outcome, Past, Request, Start};

pub(crate) struct Run {
    pub evaluator: Evaluator,
    pub plans: Plans,
    pub kinds: &'static dyn Kinds,
    /// What kinds keep for the whole run: at most one value of each type.
    pub states: RefCell<Vec<Rc<dyn Any>>>,
    /// The flow that was run.
    pub flow: flow_ir::Key,
    pub id_prefix: String,
    pub run_id: flow_ir::Name,
    pub reused_prefixes: RefCell<Vec<String>>,
    pub clock: Cell<Clock>,
    /// The time that events bear. It is behind the clock while a resumed run does again what it did before.
    pub event_unix_ms: Cell<i64>,
    pub past: Past,
    pub observer: Option<Rc<dyn Observer>>,
    pub mocks: Option<Rc<dyn Mocks>>,
    /// The host has let go, so what is dropped now was not cancelled.
    pub abandoned: Cell<bool>,
    pub pace: Pace,
    pub computations: Computations,
    pub commands: RefCell<Commands>,
}

impl Run {
    pub fn new(start: Start) -> Run {
        let Start { kinds, program, flow, input: _, env, id_prefix, run_id, clock, past, takes_turns, observer, mocks } =
            start;
        let evaluator = Evaluator::new(program.clone(), env.clone()).in_run(run_id.clone());
        Run {
            computations: Computations::new(&evaluator, program, env),
            evaluator,
            plans: Default::default(),
            kinds,
            states: RefCell::default(),
            flow,
            id_prefix,
            run_id,
            reused_prefixes: RefCell::default(),
            clock: Cell::new(clock),
            event_unix_ms: Cell::new(past.started_unix_ms.unwrap_or(clock.unix_ms)),
            past,
            observer,
            mocks,
            abandoned: Cell::new(false),
            pace: Pace::new(takes_turns),
            commands: RefCell::default(),
        }
    }
}

/// The commands that wait for an outcome.
#[derive(Default)]
pub(crate) struct Commands {
    open: BTreeMap<u64, Open>,
    next_id: u64,
    /// The host has been told of every command below this id.
    reported: u64,
    cancelled: Vec<u64>,
}

struct Open {
    command: Arc<Command>,
    waker: Option<Waker>,
    outcome: Option<Outcome>,
}

impl Commands {
    pub fn issued(&self) -> u64 {
        self.next_id
    }

    pub fn get(&self, id: u64) -> Option<Arc<Command>> {
        self.open.get(&id).filter(|open| open.outcome.is_none()).map(|open| open.command.clone())
    }

    pub fn open_count(&self) -> usize {
        self.open.len()
    }

    pub fn changes(&mut self) -> Changes {
        let unanswered = self.open.range(self.reported..).filter(|(_, open)| open.outcome.is_none());
        let started = unanswered.map(|(_, open)| open.command.clone()).collect();
        self.reported = self.next_id;
        Changes { started, cancelled: std::mem::take(&mut self.cancelled) }
    }

    /// Gives the waker of whoever waits for the outcome.
    pub fn settle(&mut self, id: u64, outcome: Outcome) -> Option<Waker> {
        let open = self.open.get_mut(&id).filter(|open| open.outcome.is_none())?;
        open.outcome = Some(outcome);
        open.waker.take()
    }
}

/// Waits for the outcome of one command. Dropping it cancels the command.
pub(crate) struct Pending {
    run: Rc<Run>,
    scope: Rc<Scope>,
    pub id: u64,
    activity: Option<Activity>,
}

impl Pending {
    pub fn issue(cx: &Cx, key: String, request: Request) -> Pending {
        let activity = match request {
            Request::Timer { .. } => None,
            Request::Approval(_) => Some(Activity::Asking),
            Request::Call { .. } | Request::Now | Request::Sleep { .. } => Some(Activity::Working),
        };
        activity.inspect(|activity| cx.scope.count(*activity, 1));
        let mut commands = cx.run.commands.borrow_mut();
        let id = commands.next_id;
        commands.next_id += 1;
        let (node, scope, reused_prefixes) = (cx.node().clone(), cx.path().clone(), cx.reused_prefixes());
        let command = Arc::new(Command { id, key, node, scope, request, reused_prefixes });
        commands.open.insert(id, Open { command, waker: None, outcome: None });
        Pending { run: cx.run.clone(), scope: cx.scope.clone(), id, activity }
    }
}

impl Future for Pending {
    type Output = Outcome;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Outcome> {
        let mut commands = self.run.commands.borrow_mut();
        let Some(open) = commands.open.get_mut(&self.id) else { return Poll::Pending };
        match open.outcome.take() {
            Some(outcome) => {
                commands.open.remove(&self.id);
                Poll::Ready(outcome)
            }
            None => {
                open.waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.activity.inspect(|activity| self.scope.count(*activity, -1));
        let mut commands = self.run.commands.borrow_mut();
        if commands.open.remove(&self.id).is_some_and(|open| open.outcome.is_none()) && self.id < commands.reported {
            commands.cancelled.push(self.id);
        }
    }
}
