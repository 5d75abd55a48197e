//! The handle through which a node reaches the rest of the run.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use flow_ir::{Key, Port, Program, Record, Target, Value, format_duration};
use flow_protocol::{Answer, Call, Effect, ErrorType, FlowError, Retry};
use futures::FutureExt;
use serde_json::Value as Json;

use crate::run::{Pending, Run};
use crate::scope::{Scope, short_hash};
use crate::{Clock, Decision, Evaluator, Event, EventKind, Outcome, Question, Request, Res, Spend};

#[derive(Clone)]
pub struct Cx {
    pub(crate) run: Rc<Run>,
    pub(crate) scope: Rc<Scope>,
    pub(crate) attempts: Rc<Attempts>,
    pub(crate) inherited: Option<Rc<dyn Any>>,
    warnings: Option<Rc<Warnings>>,
}

/// The distinct warnings from inside one agent.
struct Warnings {
    outer: Option<Rc<Warnings>>,
    messages: RefCell<Vec<String>>,
}

/// What the attempts of one node share.
#[derive(Default)]
pub(crate) struct Attempts {
    pub retry: Cell<Option<Retry>>,
    failures: Cell<u32>,
    pub work_so_far: RefCell<Option<Box<dyn Fn() -> Json>>>,
}

impl Cx {
    pub(crate) fn root(run: Run) -> Cx {
        Cx {
            run: Rc::new(run),
            scope: Rc::new(Scope::root()),
            attempts: Rc::default(),
            inherited: None,
            warnings: None,
        }
    }

    pub(crate) fn at(&self, scope: Scope) -> Cx {
        Cx { scope: Rc::new(scope), ..self.clone() }
    }

    pub(crate) fn for_node(&self, name: &flow_ir::Name) -> Cx {
        let (run, inherited, warnings) = (self.run.clone(), self.inherited.clone(), self.warnings.clone());
        Cx { run, scope: Rc::new(self.scope.node(name)), attempts: Rc::default(), inherited, warnings }
    }

    /// A place of its own for a round or a tool call. `name` and `index` together are unique under one parent.
    pub fn child(&self, name: &str, index: usize) -> Cx {
        self.at(self.scope.child(name, index))
    }

    pub fn program(&self) -> &Program {
        self.run.evaluator.program()
    }

    pub fn path(&self) -> &Arc<str> {
        self.scope.path()
    }

    /// The path of the innermost node.
    pub fn node(&self) -> &Arc<str> {
        self.scope.node_path()
    }

    pub fn node_name(&self) -> &str {
        self.node().rsplit('.').next().unwrap_or_default()
    }

    pub fn clock(&self) -> Clock {
        self.run.clock.get()
    }

    /// Of everything inside this place.
    pub fn spend(&self) -> Spend {
        self.scope.spend.get()
    }

    /// The value that the nearest [`Cx::with_inherited`] around here was given.
    pub fn inherited<T: Any>(&self) -> Option<Rc<T>> {
        self.inherited.clone()?.downcast().ok()
    }

    /// A context that hands `value` down to everything inside it, in place of the one that it had.
    pub fn with_inherited(&self, value: Rc<impl Any>) -> Cx {
        Cx { inherited: Some(value), ..self.clone() }
    }

    /// The run's one value of this type, which is made when it is first asked for.
    pub fn state<T: Any + Default>(&self) -> Rc<T> {
        let mut states = self.run.states.borrow_mut();
        states.iter().find_map(|state| state.clone().downcast().ok()).unwrap_or_else(|| {
            let state = Rc::new(T::default());
            states.push(state.clone());
            state
        })
    }

    pub fn evaluator(&self) -> &Evaluator {
        &self.run.evaluator
    }

    /// Counts pure work towards the end of the turn.
    pub fn count_steps(&self, steps: u64) {
        self.run.pace.charge(steps);
    }

    /// The flow that was run.
    pub fn root_flow(&self) -> &Key {
        &self.run.flow
    }

    /// The path with the attempts in it.
    pub fn key(&self) -> &str {
        self.scope.key()
    }

    /// The same path under another key.
    pub fn attempt(&self, attempt: u32) -> Cx {
        self.at(self.scope.attempt(attempt))
    }

    /// Begins every call id of this run.
    pub fn id_prefix(&self) -> &str {
        &self.run.id_prefix
    }

    /// The id prefixes of the runs whose writes this one has reused so far.
    pub fn reused_prefixes(&self) -> Vec<String> {
        self.run.reused_prefixes.borrow().clone()
    }

    pub fn note_reused(&self, prefix: &str) {
        let mut prefixes = self.run.reused_prefixes.borrow_mut();
        if !prefixes.iter().any(|known| known == prefix) {
            prefixes.push(prefix.to_owned());
        }
    }

    pub fn call_id(&self) -> String {
        self.scope.call_id(self.id_prefix())
    }

    /// Asks the host for the time, in Unix milliseconds.
    pub async fn now(&self) -> Res<i64> {
        match self.request(Request::Now).await {
            Outcome::Time(unix_ms) => Ok(unix_ms),
            other => Err(other.into_error()),
        }
    }

    pub(crate) fn request(&self, request: Request) -> Pending {
        Pending::issue(self, self.scope.next_key(), request)
    }

    /// Makes a call. That of a model is checked against the budgets before, and charged to them after.
    pub fn call<E: Effect>(&self, effect: E) -> impl Future<Output = Res<E::Reply>> {
        // Not `async`, so that the future holds the boxed call and has no room for the unboxed one.
        self.perform(effect.into_call()).map(|answer| E::reply(answer?))
    }

    async fn perform(&self, call: Call) -> Res<Answer> {
        let model = call.model().cloned();
        if let Some(model) = &model {
            self.admit(model)?;
        }
        let reservation = model.as_ref().map(|model| self.reserve(model, || call.likely_charge()));
        let outcome = self.request(Request::Call { call, call_id: self.call_id() }).await;
        if let Some(reservation) = reservation {
            reservation.settle();
        }
        let answer = match outcome {
            Outcome::Answer(answer) => answer,
            other => {
                let mut error = other.into_error();
                if let Some(model) = model.filter(|_| !error.charges.is_empty()) {
                    self.charge(Spend::of_charges(&model, &std::mem::take(&mut error.charges)))?;
                }
                return Err(error);
            }
        };
        if let Some(model) = &model {
            self.charge(Spend::of(model, &answer))?;
        }
        Ok(answer)
    }

    pub async fn sleep(&self, duration_ms: u64) -> Res<()> {
        let until_unix_ms = self.clock().unix_ms_after(duration_ms);
        match self.request(Request::Sleep { duration_ms, until_unix_ms }).await {
            Outcome::Elapsed => Ok(()),
            other => Err(other.into_error()),
        }
    }

    /// Waits for a person to decide.
    pub async fn ask(&self, message: String, details: Json, max_wait_ms: u64) -> Res<Decision> {
        let key = self.scope.next_key();
        let deadline_unix_ms = self.clock().unix_ms_after(max_wait_ms);
        // The question is in its id, so that an answer can never reach another that was asked in the same place.
        let id = short_hash(&format!("{key}\n{details}\n{message}"), 6);
        let question = Question { id: id.clone(), message, details, deadline_unix_ms };
        self.emit(|| EventKind::ApprovalRequested(question.clone()));
        match Pending::issue(self, key, Request::Approval(question)).await {
            Outcome::Decided(decision) => {
                self.emit(|| EventKind::ApprovalDecided { request: id, decision: decision.clone() });
                Ok(decision)
            }
            Outcome::Elapsed => {
                let wait = format_duration(max_wait_ms.try_into().unwrap_or(i64::MAX));
                Err(FlowError::new(ErrorType::ApprovalTimeout, format!("nobody decided within {wait}")))
            }
            other => Err(other.into_error()),
        }
    }

    /// Repeats `work` after a retryable error, for as long as the node's `retry` has attempts left.
    pub async fn retrying<T, F: Future<Output = Res<T>>>(&self, mut work: impl FnMut() -> F) -> Res<T> {
        loop {
            match work().await {
                Err(error) => self.back_off(error).await?,
                done => return done,
            };
        }
    }

    /// Waits before the next attempt and gives its number, or gives the error back if there is to be none.
    pub(crate) async fn back_off(&self, error: FlowError) -> Res<u32> {
        let failures = self.attempts.failures.get();
        let retry = self.attempts.retry.get();
        let Some(retry) = retry.filter(|retry| error.error_type.retryable() && failures + 1 < retry.attempts) else {
            return Err(error);
        };
        self.attempts.failures.set(failures + 1);
        let backoff_ms = retry.backoff_ms.saturating_mul(2u64.saturating_pow(failures));
        let wait_ms = backoff_ms.max(error.retry_after_ms.unwrap_or_default());
        let attempt = failures + 2;
        self.emit(|| EventKind::Retrying { attempt, wait_ms, error });
        self.sleep(wait_ms).await?;
        Ok(attempt)
    }

    /// What `describe` gives becomes the `details` of the node's error, if that has none.
    pub fn report_work(&self, describe: impl Fn() -> Json + 'static) {
        self.attempts.work_so_far.replace(Some(Box::new(describe)));
    }

    /// Sends an event. `kind` is called only if someone watches.
    pub fn emit(&self, kind: impl FnOnce() -> EventKind) {
        self.tell(false, kind);
    }

    /// Warns the host, and adds to the `warnings` of each agent around.
    pub fn warn(&self, message: &str) {
        self.warn_host(message);
        for level in std::iter::successors(self.warnings.as_deref(), |level| level.outer.as_deref()) {
            let mut messages = level.messages.borrow_mut();
            if !messages.iter().any(|earlier| earlier == message) {
                messages.push(message.to_owned());
            }
        }
    }

    /// Sends the event alone. It is made even for a host that wants no other events.
    pub fn warn_host(&self, message: &str) {
        self.tell(true, || EventKind::Warning(message.to_owned()));
    }

    /// A context that keeps the warnings from inside it for [`Cx::take_warnings`].
    pub fn collecting_warnings(self) -> Cx {
        Cx { warnings: Some(Rc::new(Warnings { outer: self.warnings, messages: RefCell::default() })), ..self }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.as_ref().map(|warnings| warnings.messages.take()).unwrap_or_default()
    }

    fn tell(&self, is_warning: bool, kind: impl FnOnce() -> EventKind) {
        if let Some(observer) = &self.run.observer
            && (is_warning || observer.wants_all())
            && !self.run.abandoned.get()
        {
            let (node, scope) = (self.node().clone(), self.path().clone());
            let clock = Clock { unix_ms: self.run.event_unix_ms.get(), ..self.clock() };
            observer.event(Event { node, scope, clock, kind: kind() });
        }
    }

    /// Whether the host may answer from mocks, and so may have no servers to ask.
    pub fn testing(&self) -> bool {
        self.run.mocks.is_some()
    }

    /// The host's answer in place of a call of a flow or a tool, if it has one.
    pub fn mocked(&self, target: impl FnOnce() -> Target, input: &Record) -> Option<Res<Value>> {
        Some(self.mocked_port(target, input)?.map(|(_, value)| value))
    }

    #[inline]
    pub(crate) fn mocked_port(&self, target: impl FnOnce() -> Target, input: &Record) -> Option<Res<(Port, Value)>> {
        Some(match self.run.mocks.as_ref()?.answer(self.path(), &target(), input)? {
            (Port::Error, error) => Err(read_error(&error)),
            answer => Ok(answer),
        })
    }
}

fn read_error(error: &Value) -> FlowError {
    match serde_json::from_value::<FlowError>(error.to_json()) {
        Ok(error) => FlowError { node: error.node.filter(|node| !node.is_empty()), ..error },
        Err(reason) => FlowError::internal(format!("a mock's error is not an `Error`: {reason}")),
    }
}
