//! Evaluating a graph's expressions without holding up the run.
//!
//! An expression is tried in place, for one slice of steps. One that needs more begins again as a [`Computation`], on
//! a copy of all that it can read, which a host can run on another thread. Only its end changes the run, so it makes
//! no difference to a replay where it ran, or how far it had got when a timeout dropped it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use flow_ir::{Expr, Graph, Key, Name, Program, Record, Type, Value};
use rustc_hash::FxHashSet;

use super::{Frame, Settled};
use crate::run::Run;
use crate::scope::Scope;
use crate::{Cx, Evaluator, Kinds, Res, Start};
use flow_eval::{Cache, EvalContext, SLICE_STEPS, unexpected};

/// Where in a run an expression is evaluated.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub cx: &'a Cx,
    pub frame: &'a Frame<'a>,
    pub data: &'a Value,
    pub next_state: &'a Value,
}

/// What a run keeps for its long expressions.
pub(crate) struct Computations {
    program: Arc<Program>,
    env: BTreeMap<Name, String>,
    trial: Rc<Cell<Trial>>,
    /// Those that were long the last time, by their address. They are not tried in place.
    long: RefCell<FxHashSet<*const Expr>>,
    /// One runs at a time, so that the next finds the `let` values that it worked out.
    line: futures::lock::Mutex<()>,
    /// The latest, with its command.
    current: RefCell<Option<(u64, std::sync::Weak<Computation>)>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Trial {
    None,
    Running,
    TooLong,
}

impl Computations {
    pub fn new(evaluator: &Evaluator, program: Arc<Program>, env: BTreeMap<Name, String>) -> Computations {
        let trial = Rc::new(Cell::new(Trial::None));
        let seen = trial.clone();
        evaluator.ask_after_each_slice(move || {
            if seen.get() == Trial::Running {
                seen.set(Trial::TooLong);
            }
            seen.get() == Trial::None
        });
        let (long, line, current) = Default::default();
        Computations { program, env, trial, long, line, current }
    }

    /// The one that is under way, and its command.
    pub fn current(&self) -> Option<(u64, Arc<Computation>)> {
        self.current.borrow().as_ref().and_then(|(command, computation)| Some((*command, computation.upgrade()?)))
    }
}

impl<'a> Site<'a> {
    pub fn of(cx: &'a Cx, frame: &'a Frame<'a>) -> Site<'a> {
        Site { cx, frame, data: &Value::Null, next_state: &Value::Null }
    }

    #[inline]
    pub fn place(&self) -> EvalContext<'a> {
        EvalContext { data: self.data, next_state: self.next_state, ..EvalContext::of(self.cx, self.frame) }
    }

    pub async fn truth(&self, name: &str, expr: &Expr) -> Res<bool> {
        match self.truth_at_once(name, expr) {
            Some(result) => result,
            None => truth(Box::pin(self.field_later(name, expr)).await?),
        }
    }

    /// `None` if it has to wait.
    pub fn truth_at_once(&self, name: &str, expr: &Expr) -> Option<Res<bool>> {
        Some(self.field_at_once(name, expr)?.and_then(truth))
    }

    /// An error's path begins with `name`. `None` if it has to wait, which [`Site::field_later`] does.
    #[inline]
    pub fn field_at_once(&self, name: &str, expr: &Expr) -> Option<Res<Value>> {
        let run = &self.cx.run;
        if !run.pace.takes_turns {
            return Some(self.place().field(name, expr));
        }
        if !run.has_steps_left() || self.is_long(expr) {
            return None;
        }
        run.computations.trial.set(Trial::Running);
        let result = self.place().field(name, expr);
        if run.computations.trial.replace(Trial::None) == Trial::TooLong {
            run.computations.long.borrow_mut().insert(expr);
            return None;
        }
        Some(result)
    }

    fn is_long(&self, expr: &Expr) -> bool {
        self.cx.run.computations.long.borrow().contains(&std::ptr::from_ref(expr))
    }

    pub async fn field_later(&self, name: &str, expr: &Expr) -> Res<Value> {
        let (run, _working) = (&self.cx.run, self.cx.working());
        let _in_line = loop {
            if self.is_long(expr) {
                let in_line = run.computations.line.lock().await;
                if self.is_long(expr) {
                    break in_line;
                }
            }
            self.cx.wait_for_turn().await;
            if let Some(result) = self.field_at_once(name, expr) {
                return result;
            }
        };
        let computation = Arc::new(flow_ir::with_stack(|| self.copy(name, expr)));
        let command = self.cx.ask_for_work();
        run.computations.current.replace(Some((command.id, Arc::downgrade(&computation))));
        command.await;

        let done = computation.done.get_or_init(|| computation.evaluate(|| true));
        for (frame, lets) in self.frames().zip(&done.lets) {
            for (slot, value) in frame.lets.iter().zip(lets).filter_map(|(slot, value)| Some((slot, value.as_ref()?))) {
                slot.get_or_init(|| value.clone());
            }
        }
        run.evaluator.learn(&done.cache);
        if done.steps < SLICE_STEPS {
            run.computations.long.borrow_mut().remove(&std::ptr::from_ref(expr));
        }
        done.result.clone()
    }

    /// Innermost first.
    fn frames(&self) -> impl Iterator<Item = &'a Frame<'a>> + use<'a> {
        std::iter::successors(Some(self.frame), |frame| frame.parent)
    }

    fn copy(&self, name: &str, expr: &Expr) -> Computation {
        let run = &self.cx.run;
        let frames = self.frames().map(|frame| FrameCopy {
            graph: Graph {
                nodes: Vec::new(),
                lets: frame.graph.lets.clone(),
                let_names: frame.graph.let_names.clone(),
                output: Expr::Literal(Value::Null),
            },
            item: frame.item.clone(),
            nodes: contents(&frame.nodes),
            lets: contents(&frame.lets),
        });
        Computation {
            name: name.to_owned(),
            expr: expr.clone(),
            kinds: run.kinds,
            program: run.computations.program.clone(),
            flow: run.flow.clone(),
            env: run.computations.env.clone(),
            id_prefix: run.id_prefix.clone(),
            run_id: run.run_id.clone(),
            path: self.cx.path().clone(),
            cache: run.evaluator.cache(),
            params: self.frame.params.clone(),
            type_argument: self.frame.type_argument.cloned(),
            frames: frames.collect(),
            data: self.data.clone(),
            next_state: self.next_state.clone(),
            done: OnceLock::new(),
        }
    }
}

/// A long expression, with all that it can read.
pub struct Computation {
    name: String,
    expr: Expr,
    kinds: &'static dyn Kinds,
    program: Arc<Program>,
    flow: Key,
    env: BTreeMap<Name, String>,
    id_prefix: String,
    run_id: Name,
    path: Arc<str>,
    cache: Cache,
    params: Record,
    type_argument: Option<Type>,
    /// Innermost first.
    frames: Vec<FrameCopy>,
    data: Value,
    next_state: Value,
    done: OnceLock<Done>,
}

struct FrameCopy {
    /// Only its `lets`.
    graph: Graph,
    item: Value,
    nodes: Vec<Option<Settled>>,
    lets: Vec<Option<Value>>,
}

struct Done {
    result: Res<Value>,
    /// Of each frame, innermost first.
    lets: Vec<Vec<Option<Value>>>,
    cache: Cache,
    steps: u64,
}

impl Computation {
    /// Works out the value for the machine. It asks `go_on` after each slice of steps, and gives up at the first no.
    pub fn run(&self, go_on: impl Fn() -> bool + 'static) {
        let gave_up = Rc::new(Cell::new(false));
        let seen = gave_up.clone();
        let done = self.evaluate(move || {
            seen.set(seen.get() || !go_on());
            !seen.get()
        });
        if !gave_up.get() {
            self.done.get_or_init(|| done);
        }
    }

    fn evaluate(&self, go_on: impl Fn() -> bool + 'static) -> Done {
        let start = Start::new(self.kinds, self.program.clone(), self.flow.clone(), Record::new());
        let (env, id_prefix, run_id) = (self.env.clone(), self.id_prefix.clone(), self.run_id.clone());
        let root = Cx::root(Run::new(Start { env, id_prefix, run_id, ..start }));
        let (cx, evaluator) = (root.at(Scope::at(self.path.clone())), &root.run.evaluator);
        evaluator.learn(&self.cache);
        evaluator.ask_after_each_slice(go_on);
        let mut lets = Vec::new();
        let result = self.evaluate_in(&cx, self.frames.len() - 1, None, &mut lets);
        Done { result, lets, cache: evaluator.cache(), steps: evaluator.spent() }
    }

    /// Builds the frame at `level` and those inside it.
    fn evaluate_in(
        &self,
        cx: &Cx,
        level: usize,
        parent: Option<&Frame>,
        lets: &mut Vec<Vec<Option<Value>>>,
    ) -> Res<Value> {
        let copy = &self.frames[level];
        let frame = Frame {
            parent,
            item: copy.item.clone(),
            nodes: cells(&copy.nodes),
            lets: cells(&copy.lets),
            ..Frame::new(&copy.graph, &self.params, self.type_argument.as_ref())
        };
        let result = match level.checked_sub(1) {
            Some(inner) => flow_ir::with_stack(|| self.evaluate_in(cx, inner, Some(&frame), lets)),
            None => {
                let site = Site { cx, frame: &frame, data: &self.data, next_state: &self.next_state };
                site.place().field(&self.name, &self.expr)
            }
        };
        lets.push(contents(&frame.lets));
        result
    }
}

fn contents<T: Clone>(cells: &[OnceCell<T>]) -> Vec<Option<T>> {
    cells.iter().map(|cell| cell.get().cloned()).collect()
}

fn cells<T: Clone>(contents: &[Option<T>]) -> Vec<OnceCell<T>> {
    contents.iter().map(|content| content.clone().map_or_else(OnceCell::new, OnceCell::from)).collect()
}

fn truth(value: Value) -> Res<bool> {
    match value {
        Value::Bool(truth) => Ok(truth),
        other => Err(unexpected(&other, "a bool")),
    }
}
