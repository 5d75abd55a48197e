//! One run, as its host sees it: outcomes in, commands out.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use flow_ir::{Key, Name, Program, Record, Value};
use serde::{Deserialize, Serialize};

use crate::run::{Pending, Run};
use crate::{Changes, Clock, Command, Cx, Kinds, Mocks, Observer, Outcome, Res, Spend, Work};

/// Changes whenever the same program and outcomes could give other commands, or give them in another order. The
/// steps that an operation counts for decide where turns end, so they are part of it.
pub const MACHINE_VERSION: u32 = 1;

/// All that a run starts from. With the same outcomes in the same order, it gives the same commands.
#[derive(Clone)]
pub struct Start {
    pub kinds: &'static dyn Kinds,
    pub program: Arc<Program>,
    pub flow: Key,
    /// The arguments that were given, as [`crate::read_arguments`] checked them.
    pub input: Record,
    /// The variables that `env("…")` reads.
    pub env: BTreeMap<Name, String>,
    /// Begins every call id, to set them apart from those of any other run.
    pub id_prefix: String,
    /// What `runId()` gives.
    pub run_id: Name,
    pub clock: Clock,
    pub past: Past,
    /// Pure work is done in turns, and items wait for a slot. Logs that were written without this replay only so.
    pub takes_turns: bool,
    pub observer: Option<Rc<dyn Observer>>,
    pub mocks: Option<Rc<dyn Mocks>>,
}

impl Start {
    pub fn new(kinds: &'static dyn Kinds, program: Arc<Program>, flow: Key, input: Record) -> Start {
        let (env, id_prefix, clock) = (BTreeMap::new(), "run".to_owned(), Clock::default());
        Start {
            kinds,
            program,
            flow,
            input,
            env,
            id_prefix,
            run_id: "run".into(),
            clock,
            past: Past::default(),
            takes_turns: true,
            observer: None,
            mocks: None,
        }
    }
}

/// What a run whose log has begun anew keeps of its times. It changes events, and never a command.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Past {
    /// When its first log began.
    pub started_unix_ms: Option<i64>,
    /// When it failed and when it was resumed, each time.
    pub breaks: Vec<(i64, i64)>,
}

impl Past {
    /// The time between two events, without that in which the run lay failed.
    pub fn elapsed_ms(&self, from_unix_ms: i64, to_unix_ms: i64) -> u64 {
        let length = |from: i64, to: i64| to.saturating_sub(from).max(0).unsigned_abs();
        let breaks =
            self.breaks.iter().map(|&(failed, resumed)| length(failed.max(from_unix_ms), resumed.min(to_unix_ms)));
        breaks.fold(length(from_unix_ms, to_unix_ms), u64::saturating_sub)
    }
}

pub struct Machine {
    cx: Cx,
    state: State,
    /// The command for the next turn.
    turn: Option<Pending>,
    /// It is doing again what an earlier log holds.
    repeats: bool,
}

enum State {
    Running(Pin<Box<dyn Future<Output = Res<Value>>>>),
    Finished(Res<Value>),
}

impl Machine {
    /// Runs until every branch waits for an outcome, or the turn is over.
    pub fn start(mut start: Start) -> Machine {
        let (flow, input) = (start.flow.clone(), std::mem::take(&mut start.input));
        let repeats = start.past.started_unix_ms.is_some();
        let cx = Cx::root(Run::new(start));
        let root = cx.clone();
        let work = async move {
            let output = root.run_flow(&flow, input, None).await?;
            flow_eval::convert(root.program(), &output, &root.flow(&flow)?.signature.result, None)
        };
        let mut machine = Machine { cx, state: State::Running(Box::pin(work)), turn: None, repeats };
        machine.advance();
        machine
    }

    /// Takes the outcome of a command and runs on as far as it can. The outcome of a cancelled command is ignored.
    pub fn apply(&mut self, id: u64, clock: Clock, outcome: Outcome) {
        self.apply_as_of(id, clock, outcome, None);
    }

    /// As [`Machine::apply`]. `first_unix_ms` is when the outcome came in an earlier log of this run, if it did.
    pub fn apply_as_of(&mut self, id: u64, clock: Clock, outcome: Outcome, first_unix_ms: Option<i64>) {
        let (run, work) = (&self.cx.run, self.work(id));
        let waker = run.commands.borrow_mut().settle(id, outcome);
        match (&work, waker) {
            (Some(Work::Turn), _) => {
                self.turn = None;
                run.begin_turn();
            }
            (_, Some(waker)) => waker.wake(),
            (_, None) => return,
        }
        let running_ms = clock.running_ms.max(run.clock.get().running_ms);
        run.clock.set(Clock { running_ms, ..clock });
        self.repeats = first_unix_ms.is_some() || (self.repeats && work.is_some());
        run.event_unix_ms.set(match self.repeats {
            true => run.event_unix_ms.get().max(first_unix_ms.unwrap_or(i64::MIN)),
            false => clock.unix_ms,
        });
        run.pace.starts.set(0);
        self.advance();
    }

    // Each set of tasks runs until none of them is awake, so only those in a queue need another poll.
    fn advance(&mut self) {
        let run = &self.cx.run;
        while let State::Running(work) = &mut self.state {
            if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                self.state = State::Finished(result);
            } else if let Some(waker) = run.next_waiting() {
                waker.wake();
            } else {
                break;
            }
        }
        let turn = self.turn.take();
        self.turn = run.pace.wants_turn().then(|| turn.unwrap_or_else(|| self.cx.ask_for_work()));
    }

    /// The pure work that the command with this id stands for, if it does.
    pub fn work(&self, id: u64) -> Option<Work> {
        if self.turn.as_ref().is_some_and(|turn| turn.id == id) {
            return Some(Work::Turn);
        }
        let (_, computation) = self.cx.run.computations.current().filter(|(command, _)| *command == id)?;
        self.command(id).map(|_| Work::Expression(computation))
    }

    /// Whether some command stands for [`Work`].
    pub fn is_computing(&self) -> bool {
        self.turn.is_some() || self.cx.run.computations.current().is_some_and(|(id, _)| self.command(id).is_some())
    }

    /// The commands to start and to stop. After a replay, the first call gives just those that were in flight.
    pub fn changes(&mut self) -> Changes {
        self.cx.run.commands.borrow_mut().changes()
    }

    /// The command with this id, if it waits for its outcome.
    pub fn command(&self, id: u64) -> Option<Arc<Command>> {
        self.cx.run.commands.borrow().get(id)
    }

    /// How many commands it has given, which is the id of the next.
    pub fn issued(&self) -> u64 {
        self.cx.run.commands.borrow().issued()
    }

    /// How many commands wait for their outcome.
    pub fn open_count(&self) -> usize {
        self.cx.run.commands.borrow().open_count()
    }

    /// The time of the last outcome.
    pub fn clock(&self) -> Clock {
        self.cx.clock()
    }

    /// The time that the last events bear.
    pub fn event_unix_ms(&self) -> i64 {
        self.cx.run.event_unix_ms.get()
    }

    pub fn spend(&self) -> Spend {
        self.cx.spend()
    }

    /// The output or the failure, once the run has ended.
    pub fn result(&self) -> Option<&Res<Value>> {
        match &self.state {
            State::Running(_) => None,
            State::Finished(result) => Some(result),
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.cx.run.abandoned.set(true);
    }
}
