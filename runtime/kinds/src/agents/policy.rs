//! What the agents around a place allow. It travels in the context, so it holds for every call inside an agent,
//! through whatever flows and subagents.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

use flow_machine::EventKind;
use futures::future::{Either, select};

use super::guardrail::{Guardrail, Subject};
use super::json_value;
use super::toolbox::{is_toolset, reachable};
use crate::args::{GuardrailDestructive as Destructive, GuardrailOnReject as OnReject};
use crate::declared::*;
use crate::models::{Inherited, Pii};

/// How long a call waits for a person where no guardrail says: as long as an `approval` node does.
const DEFAULT_WAIT_MS: u64 = 7 * 24 * 60 * 60 * 1000;

/// What one agent adds to the policy of those around it.
#[derive(Default)]
pub(crate) struct Policy {
    outer: Option<Rc<Policy>>,
    guardrails: Vec<Guardrail>,
    tools: Vec<Arc<Resource>>,
    pub(super) pii: Pii,
    /// A person approved the flow that this is the inside of, and with it the calls of its own nodes.
    approved: bool,
    pub(super) round: Cell<usize>,
    /// Of the agent and of everything inside it.
    pub(super) violations: RefCell<Vec<results::Violation>>,
    /// Ends the agent, even if a flow in between handles the error.
    halt: RefCell<Option<FlowError>>,
    /// The calls inside that wait for a person.
    waiting: RefCell<Vec<Waker>>,
}

impl Policy {
    pub(super) fn for_agent(cx: &Cx, fields: &args::AgentFields) -> Res<Policy> {
        let guardrails = fields.guardrails.iter().map(Guardrail::new).collect::<Res<Vec<_>>>()?;
        let settings = guardrails.iter().filter_map(|guardrail| guardrail.fields().pii);
        let pii = settings.map(|setting| Pii::new(cx, setting)).fold(Pii::new(cx, fields.pii), Pii::max);
        let tools = fields.tools.iter().cloned().collect();
        Ok(Policy { outer: Policy::around(cx), guardrails, tools, pii, ..Policy::default() })
    }

    /// That of the innermost agent.
    pub fn around(cx: &Cx) -> Option<Rc<Policy>> {
        cx.inherited::<Inherited>()?.policy.clone().downcast().ok()
    }

    /// The policy holds for everything inside the context that this gives.
    pub(super) fn apply(policy: Rc<Policy>, cx: &Cx) -> Cx {
        let max_tokens = policy.guardrails().filter_map(|guardrail| guardrail.fields().max_tokens_per_response).min();
        cx.with_inherited(Rc::new(Inherited { pii: policy.pii, max_tokens, policy }))
    }

    /// This one, and then each around it.
    fn levels(&self) -> impl Iterator<Item = &Policy> {
        std::iter::successors(Some(self), |policy| policy.outer.as_deref())
    }

    pub(super) fn guardrails(&self) -> impl Iterator<Item = &Guardrail> {
        self.levels().flat_map(|level| &level.guardrails)
    }

    /// The least of the agent's `own` and its guardrails'.
    pub(super) fn max_iterations(&self, own: u64) -> u64 {
        self.guardrails().filter_map(|guardrail| guardrail.fields().max_iterations).fold(own, u64::min)
    }

    /// An outer guardrail's time is kept by its own agent.
    pub(super) fn own_max_time(&self) -> Option<u64> {
        self.guardrails.iter().filter_map(|guardrail| guardrail.fields().max_time).min()
    }

    pub(super) fn check_halt(&self) -> Res<()> {
        self.levels().find_map(|level| level.halt.borrow().clone()).map_or(Ok(()), Err)
    }

    /// Ends the agent with `error`, whatever handles it on the way.
    pub fn halt(&self, error: &FlowError) {
        self.halt.borrow_mut().get_or_insert_with(|| error.clone());
        self.waiting.take().into_iter().for_each(Waker::wake);
    }

    async fn halted(&self) -> FlowError {
        let mut registered = false;
        poll_fn(|context| {
            if !std::mem::replace(&mut registered, true) {
                self.levels().for_each(|level| level.waiting.borrow_mut().push(context.waker().clone()));
            }
            self.check_halt().err().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Fails, and lists a violation, if a guardrail blocks the call.
    pub(super) fn check(&self, cx: &Cx, subject: &Subject, arguments: impl FnOnce() -> Json) -> Res<()> {
        if self.guardrails().next().is_none() {
            return Ok(());
        }
        let (subject, arguments) = (self.as_connected(subject)?, arguments());
        let text = arguments.to_string();
        match self.guardrails().find_map(|guardrail| guardrail.block_reason(&subject, &text)) {
            Some(reason) => Err(self.violation(cx, &subject, &arguments, reason)),
            None => Ok(()),
        }
    }

    /// A tool keeps the names of its toolsets when it is reached some other way.
    fn as_connected(&self, subject: &Subject) -> Res<Subject> {
        let mut known = subject.clone();
        for resource in reachable(self.levels().flat_map(|level| &level.tools), |_| true)? {
            known.is_helper &= !subject.comes_from(resource);
            if is_toolset(resource)
                && reachable([resource], is_toolset)?.iter().any(|member| subject.comes_from(member))
            {
                known.names.push(resource.name.to_string());
            }
        }
        Ok(known)
    }

    fn violation(&self, cx: &Cx, subject: &Subject, arguments: &Json, reason: String) -> FlowError {
        let arguments = self.pii.keep_value(json_value(arguments));
        cx.emit(|| EventKind::Violation {
            tool: subject.name.clone(),
            arguments: arguments.clone(),
            reason: reason.clone(),
        });
        for level in self.levels() {
            level.violations.borrow_mut().push(results::Violation {
                iteration: level.round.get() as i64,
                tool: subject.name.as_str().into(),
                arguments: arguments.clone(),
                reason: reason.as_str().into(),
            });
        }
        FlowError::new(ErrorType::Conflict, reason)
    }

    /// No guardrail around sets `destructive`, so a call that is marked as such waits for a person.
    fn asks_by_default(&self) -> bool {
        self.guardrails().all(|guardrail| guardrail.fields().destructive.is_none())
    }

    /// Each guardrail whose terms a question has, with the policy of its agent, from the inside out.
    fn asking_guardrails(&self) -> impl Iterator<Item = (&Policy, &Guardrail)> {
        let all = self.levels().flat_map(|level| level.guardrails.iter().map(move |guardrail| (level, guardrail)));
        let by_default = self.asks_by_default();
        all.filter(move |(_, guardrail)| by_default || guardrail.fields().destructive == Some(Destructive::Ask))
    }

    async fn ask(&self, cx: &Cx, subject: &Subject, arguments: Json) -> Res<()> {
        let keys: Vec<_> = self.asking_guardrails().map(|(_, guardrail)| &guardrail.resource.key).collect();
        let max_wait = self.asking_guardrails().map(|(_, guardrail)| guardrail.fields().max_wait).min();
        let mut details = json!({ "tool": subject.name, "arguments": arguments, "guardrails": keys });
        let mut asking = cx.clone();
        if self.asks_by_default() {
            details["byDefault"] = json!(true);
            // The call keeps the key that it has where nobody is asked, so that `--reuse` finds its result.
            asking = cx.attempt(0);
        }
        let message = format!("Allow the destructive call `{}`?", subject.name);
        let question = asking.ask(message, details, max_wait.unwrap_or(DEFAULT_WAIT_MS));
        let decision = match select(pin!(self.halted()), pin!(question)).await {
            Either::Left((error, _)) => return Err(error),
            Either::Right((decision, _)) => decision,
        };
        let (error, stops_all) = match decision {
            Ok(decision) if decision.approved => return Ok(()),
            Ok(decision) => {
                let by = decision.by.as_deref().unwrap_or("A person");
                let comment = decision.comment.map_or(".".to_owned(), |comment| format!(": {comment}"));
                let reason = format!("{by} rejected the call of `{}`{comment}", subject.name);
                (self.violation(cx, subject, &arguments, reason), false)
            }
            Err(error) => (FlowError { message: format!("`{}` was not called: {error}", subject.name), ..error }, true),
        };
        let stops = |guardrail: &Guardrail| stops_all || guardrail.fields().on_reject == OnReject::Stop;
        let stopped = self.asking_guardrails().filter(|(_, guardrail)| stops(guardrail)).map(|(level, _)| level).last();
        if let Some(outermost) = if keys.is_empty() { self.levels().last() } else { stopped } {
            outermost.halt(&error);
        }
        Err(error)
    }
}

/// Lets a call through once every guardrail around it does. Gives the context to make it in.
pub(super) async fn admit(cx: &Cx, subject: &Subject, arguments: &Record) -> Res<Cx> {
    let Some(policy) = Policy::around(cx) else { return Ok(cx.clone()) };
    let as_json = || Value::Record(Arc::new(arguments.clone())).to_json();
    policy.check_halt()?;
    policy.check(cx, subject, as_json)?;
    let asks = match policy.asks_by_default() {
        true => subject.marked && !cx.program().edition.is_first(),
        false => subject.destructive && policy.asking_guardrails().next().is_some(),
    };
    if !asks || policy.approved {
        return Ok(cx.clone());
    }
    Box::pin(policy.ask(cx, subject, as_json())).await?;
    let inside = Policy { outer: Some(policy.clone()), pii: policy.pii, approved: true, ..Policy::default() };
    Ok(Policy::apply(Rc::new(inside), cx))
}
