//! One run, as its host sees it: outcomes in, commands out.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use flow_ir::{Key, Name, Program, Record, Value};

use crate::run::Run;
use crate::{Changes, Clock, Command, Cx, Evaluator, Mocks, Observer, Outcome, Res, Spend};

/// Changes whenever the same program and outcomes could give other commands, or give them in another order.
pub const MACHINE_VERSION: u32 = 1;

/// All that a run starts from. With the same outcomes in the same order, it gives the same commands.
#[derive(Clone)]
pub struct Start {
    pub program: Arc<Program>,
    pub flow: Key,
    /// The arguments that were given, as [`crate::read_arguments`] checked them.
    pub input: Record,
    /// The variables that `env("…")` reads.
    pub env: BTreeMap<Name, String>,
    /// Begins every call id, to set them apart from those of any other run.
    pub seed: String,
    pub clock: Clock,
    pub observer: Option<Rc<dyn Observer>>,
    pub mocks: Option<Rc<dyn Mocks>>,
}

impl Start {
    pub fn new(program: Arc<Program>, flow: Key, input: Record) -> Start {
        let (env, seed, clock) = (BTreeMap::new(), "run".to_owned(), Clock::default());
        Start { program, flow, input, env, seed, clock, observer: None, mocks: None }
    }
}

pub struct Machine {
    cx: Cx,
    state: State,
}

enum State {
    Running(Pin<Box<dyn Future<Output = Res<Value>>>>),
    Finished(Res<Value>),
}

impl Machine {
    /// Runs until every branch waits for an outcome.
    pub fn start(start: Start) -> Machine {
        let Start { program, flow, input, env, seed, clock, observer, mocks } = start;
        let cx = Cx::root(Run {
            evaluator: Evaluator::new(program, env),
            plans: Default::default(),
            listings: Default::default(),
            working_memories: Default::default(),
            writes: Default::default(),
            flow: flow.clone(),
            seed,
            clock: Cell::new(clock),
            observer,
            mocks,
            abandoned: Cell::new(false),
            steps: Cell::new(0),
            commands: RefCell::default(),
        });
        let root = cx.clone();
        let work = async move {
            let output = root.run_flow(&flow, input, None).await?;
            crate::eval::convert(root.program(), &output, &root.flow(&flow)?.signature.result, None)
        };
        let mut machine = Machine { cx, state: State::Running(Box::pin(work)) };
        machine.advance();
        machine
    }

    /// Takes the outcome of a command and runs on as far as it can. The outcome of a cancelled command is ignored.
    pub fn apply(&mut self, id: u64, clock: Clock, outcome: Outcome) {
        let run = &self.cx.run;
        let Some(waker) = run.commands.borrow_mut().settle(id, outcome) else { return };
        let running_ms = clock.running_ms.max(run.clock.get().running_ms);
        run.clock.set(Clock { running_ms, ..clock });
        run.steps.set(0);
        waker.wake();
        self.advance();
    }

    // One poll is enough, since each set of tasks runs until none of them is awake.
    fn advance(&mut self) {
        if let State::Running(work) = &mut self.state
            && let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            self.state = State::Finished(result);
        }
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
