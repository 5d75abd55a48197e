//! `timeout`, `tokenBudget` and `costLimitUsd`, each over everything inside a scope. The entry point is `Cx::limited`.
//!
//! A budget is checked before each call of a model, and again when the call is charged. Passing it ends the scope's work
//! even if something inside handles the error. A timeout counts running time, and stands still while all that the scope
//! waits for is a person's decision.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;

use flow_ir::format_duration;
use flow_protocol::{Charge, ErrorType, FlowError, Model};

use crate::run::Pending;
use crate::scope::{Activity, Scope};
use crate::{Cx, Request, Res, Spend};

#[derive(Default)]
pub(crate) struct Limits {
    timeout_ms: Option<u64>,
    tokens: Option<u64>,
    cost_usd: Option<f64>,
    /// An estimate for work that was given up. It is no part of `usage`, since it may never have reached its model.
    unanswered: Cell<Spend>,
    working: Cell<i64>,
    asking: Cell<i64>,
    /// Set when a budget is spent. It ends the scope's work, even if something inside handles the error.
    tripped: Cell<Option<Box<FlowError>>>,
}

impl Limits {
    pub fn new(timeout_ms: Option<u64>, tokens: Option<u64>, cost_usd: Option<f64>) -> Option<Limits> {
        let any = timeout_ms.is_some() || tokens.is_some() || cost_usd.is_some();
        any.then(|| Limits { timeout_ms, tokens, cost_usd, ..Limits::default() })
    }

    pub fn count(&self, activity: Activity, change: i64) {
        let counter = match activity {
            Activity::Working => &self.working,
            Activity::Asking => &self.asking,
        };
        counter.set(counter.get() + change);
    }

    fn only_waits_for_people(&self) -> bool {
        self.asking.get() > 0 && self.working.get() == 0
    }

    /// Says which budget is passed, or with `wants_more`, which has nothing left.
    fn overrun(&self, spend: Spend, wants_more: bool) -> Option<String> {
        let spend = spend + self.unanswered.get();
        let (tokens, cost) = (spend.usage.total(), spend.cost_usd.unwrap_or_default());
        if let Some(budget) = self.tokens.filter(|budget| tokens > *budget || (wants_more && tokens == *budget)) {
            return Some(format!("used {tokens} tokens, and its `tokenBudget` is {budget}"));
        }
        let limit = self.cost_usd.filter(|limit| cost > *limit || (wants_more && cost > 0.0 && cost == *limit))?;
        Some(format!("cost ${cost:.6}, and its `costLimitUsd` is {limit}"))
    }
}

/// Work that a model is doing. Dropped before it is settled, as at a timeout, it counts against the budgets around it.
pub struct Reservation<'a> {
    scope: &'a Scope,
    spend: Option<Spend>,
}

impl Reservation<'_> {
    pub fn settle(mut self) {
        self.spend = None;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if let Some(spend) = self.spend {
            self.scope.budgets().for_each(|limits| limits.unanswered.set(limits.unanswered.get() + spend));
        }
    }
}

impl Scope {
    fn budgets(&self) -> impl Iterator<Item = &Limits> {
        let limits = self.ancestors().filter_map(|scope| scope.limits.as_deref());
        limits.filter(|limits| limits.tokens.is_some() || limits.cost_usd.is_some())
    }

    fn check_budgets(&self, wants_more: bool) -> Res<()> {
        let mut result = Ok(());
        for scope in self.ancestors() {
            if let Some(limits) = &scope.limits
                && let Some(reason) = limits.overrun(scope.spend.get(), wants_more)
            {
                let error = FlowError::new(ErrorType::BudgetExceeded, format!("`{}` {reason}", scope.node_path()));
                limits.tripped.set(Some(Box::new(error.clone())));
                result = Err(error);
            }
        }
        result
    }
}

impl Cx {
    /// Fails if any budget around this place has nothing left.
    pub fn check_budgets(&self) -> Res<()> {
        self.scope.check_budgets(true)
    }

    /// Whether `model` may be called from here.
    pub(crate) fn admit(&self, model: &Model) -> Res<()> {
        let has_cost_limit = |scope: &&Scope| scope.limits.as_ref().is_some_and(|limits| limits.cost_usd.is_some());
        if let Some(scope) = self.scope.ancestors().find(has_cost_limit)
            && let Some(unpriced) = model.candidates().into_iter().find(|candidate| candidate.price.is_none())
        {
            return Err(FlowError::configuration(format!(
                "`{}` has a `costLimitUsd`, so the model `{}` needs a `price`",
                scope.node_path(),
                unpriced.name
            )));
        }
        self.check_budgets()
    }

    /// `estimate` is called only under a budget.
    pub fn reserve(&self, model: &Model, estimate: impl FnOnce() -> Charge) -> Reservation<'_> {
        let spend = self.scope.budgets().next().map(|_| Spend::of_charges(model, &[estimate()]));
        Reservation { scope: &self.scope, spend }
    }

    pub(crate) fn charge(&self, spend: Spend) -> Res<()> {
        self.scope.ancestors().for_each(|scope| scope.spend.set(scope.spend.get() + spend));
        self.scope.check_budgets(false)
    }

    /// Fails `work` with `RUN_TIMEOUT` after this much running time. It must use the context that it is given.
    pub async fn within<T>(&self, millis: u64, work: impl AsyncFnOnce(&Cx) -> Res<T>) -> Res<T> {
        self.limited(Limits { timeout_ms: Some(millis), ..Limits::default() }, work).await
    }

    pub(crate) async fn limited<T>(&self, limits: Limits, work: impl AsyncFnOnce(&Cx) -> Res<T>) -> Res<T> {
        let cx = self.at(self.scope.limited(limits));
        let Some(limits) = &cx.scope.limits else { return work(&cx).await };
        let mut work = pin!(work(&cx));
        let mut left_ms = limits.timeout_ms.unwrap_or_default();
        let mut timer: Option<(Pending, u64)> = None;
        // The counts and budgets change only while `work` is polled, so they need no waker.
        poll_fn(|context| {
            let polled = work.as_mut().poll(context);
            if let Some(error) = limits.tripped.take() {
                return Poll::Ready(Err(*error));
            }
            let (Poll::Pending, Some(timeout_ms)) = (&polled, limits.timeout_ms) else { return polled };
            let now_ms = cx.clock().running_ms;
            if limits.only_waits_for_people() {
                if let Some((_, due_ms)) = timer.take() {
                    left_ms = due_ms.saturating_sub(now_ms);
                }
                return Poll::Pending;
            }
            let (pending, _) = timer.get_or_insert_with(|| {
                let due_ms = now_ms.saturating_add(left_ms);
                (cx.timer(due_ms), due_ms)
            });
            Pin::new(pending).poll(context).map(|_| {
                let limit = format_duration(timeout_ms.try_into().unwrap_or(i64::MAX));
                Err(FlowError::new(ErrorType::RunTimeout, format!("`{}` ran for longer than {limit}", cx.node())))
            })
        })
        .await
    }

    // A timer takes no number from the scope: when it is set depends on the order of outcomes, and keys must not.
    pub(crate) fn timer(&self, until_running_ms: u64) -> Pending {
        let key = format!("{}#timer{}", self.scope.key(), self.run.commands.borrow().issued());
        Pending::issue(self, key, Request::Timer { until_running_ms })
    }
}
