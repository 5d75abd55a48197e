//! Running one node: its inputs, its limits and attempts, its action and its events.

use std::sync::Arc;

use flow_ir::{Action, Expr, Name, Node, Port, Record, Signature, Target, Type, Value, key_name};
use flow_protocol::Retry;

use super::{Frame, Site, Success, amount, bodies, locate};
use crate::limits::Limits;
use crate::{Cx, EventKind, NodeCall, Res, Spend};
use flow_eval::{EvalContext, unexpected};

/// Reports the node as cancelled if it is dropped before it settles.
struct Running<'a> {
    cx: &'a Cx,
    settled: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // Also frees whatever the description holds, which may be this very context.
        self.cx.attempts.work_so_far.take();
        if !self.settled {
            self.cx.emit(|| EventKind::Cancelled);
        }
    }
}

pub(super) async fn run(cx: &Cx, frame: &Frame<'_>, node: &Node, data: &Value) -> (Res<Success>, Spend) {
    cx.wait_for_turn().await;
    let site = Site { data, ..Site::of(cx, frame) };
    let type_argument = type_argument(&node.action, frame);
    let input = inputs(&site, &node.action, type_argument.as_ref()).await;
    cx.emit(|| {
        let input = input.as_ref().map(|(input, _)| input.clone()).unwrap_or_default();
        EventKind::Started { kind: kind_name(&node.action), input }
    });
    let mut running = Running { cx, settled: false };
    let started_ms = cx.run.event_unix_ms.get();

    let mut result = match input {
        Ok((input, signature)) => {
            let call = BoundNode { frame, node, data, input: &input, signature, type_argument: type_argument.as_ref() };
            match [&node.retry, &node.timeout, &node.token_budget, &node.cost_limit_usd] {
                [None, None, None, None] => call.attempts(cx).await,
                _ => Box::pin(call.with_options(&site)).await,
            }
        }
        Err(error) => Err(error),
    };
    if let Err(mut error) = result {
        if error.details.is_none() {
            error.details = cx.attempts.work_so_far.take().map(|describe| Box::new(describe()));
        }
        result = Err(locate(cx, error));
    }

    running.settled = true;
    let spend = cx.spend();
    let elapsed_ms = || cx.run.past.elapsed_ms(started_ms, cx.run.event_unix_ms.get());
    cx.emit(|| match &result {
        Ok(Success { result, port }) => {
            let port = port.as_ref().map(|(name, _)| name.clone());
            EventKind::Completed { result: result.clone(), port, spend, elapsed_ms: elapsed_ms() }
        }
        Err(error) => EventKind::Failed { error: error.clone(), spend, elapsed_ms: elapsed_ms() },
    });
    (result, spend)
}

/// A node with its inputs evaluated.
struct BoundNode<'a> {
    frame: &'a Frame<'a>,
    node: &'a Node,
    data: &'a Value,
    input: &'a Record,
    signature: Option<&'a Signature>,
    type_argument: Option<&'a Type>,
}

impl BoundNode<'_> {
    async fn with_options(&self, site: &Site<'_>) -> Res<Success> {
        let cx = site.cx;
        cx.attempts.retry.set(retry(&site.place(), self.node.retry.as_ref())?);
        let limits = limits(&site.place(), self.node)?;
        match limits {
            Some(limits) => Box::pin(cx.limited(limits, async |cx| self.attempts(cx).await)).await,
            None => self.attempts(cx).await,
        }
    }

    async fn attempts(&self, cx: &Cx) -> Res<Success> {
        let mut repeated: Option<Cx> = None;
        loop {
            let attempt_cx = repeated.as_ref().unwrap_or(cx);
            let result = match attempt_cx.mocked_port(|| Target::Node(cx.scope.names()), self.input) {
                Some(Ok((Port::Case(case), result))) => return Ok(self.leave_by(case, result)),
                Some(mocked) => mocked.map(|(_, result)| result),
                None => self.act(attempt_cx).await,
            };
            match result {
                Ok(result) => return self.succeed(result),
                Err(error) => repeated = Some(cx.attempt(Box::pin(cx.back_off(error)).await?)),
            }
        }
    }

    // The larger futures are boxed, so that a plain step does not pay for their size.
    async fn act(&self, cx: &Cx) -> Res<Value> {
        let BoundNode { frame, input, type_argument, .. } = *self;
        match &self.node.action {
            Action::Switch { .. } => Ok(Value::Record(Arc::default())),
            Action::Flow { flow, .. } if cx.inherited.is_some() => {
                let cx = cx.run.kinds.before_flow(cx, flow, input).await?;
                cx.run_bound(flow, input, type_argument).await
            }
            Action::Flow { flow, .. } => cx.run_bound(flow, input, type_argument).await,
            Action::Builtin { kind, .. } => {
                let (keeps_file, keeps_links) = (self.node.keeps_file, self.node.keeps_links);
                cx.run.kinds.run(cx, NodeCall { kind, input, type_argument, keeps_file, keeps_links }).await
            }
            Action::McpCall { server, tool, result, .. } => {
                let server = Site { data: self.data, ..Site::of(cx, frame) }.place().evaluate(server)?;
                cx.run.kinds.call_mcp_tool(cx, &server, tool, input, result).await
            }
            Action::For { body, .. } => Box::pin(bodies::run_for(cx, frame, body, input)).await,
            Action::Loop { body, until, .. } => {
                Box::pin(bodies::run_loop(cx, frame, body, until.as_ref(), input)).await
            }
        }
    }

    #[inline]
    fn succeed(&self, result: Value) -> Res<Success> {
        let case = match (&self.node.action, self.signature, &result) {
            (Action::Switch { .. }, _, _) => self.input.get("on"),
            (_, Some(Signature { port_field: Some(field), .. }), Value::Record(fields)) => fields.get(field),
            _ => return Ok(Success { result, port: None }),
        };
        let case = match case.unwrap_or(&Value::Null) {
            Value::String(case) => case.clone(),
            Value::Bool(truth) => truth.to_string().into(),
            other => return Err(unexpected(other, "the name of a port")),
        };
        Ok(self.leave_by(case, result))
    }

    fn leave_by(&self, case: Name, result: Value) -> Success {
        let payload = if matches!(self.node.action, Action::Switch { .. }) { self.data } else { &result };
        Success { port: Some((case, payload.clone())), result }
    }
}

fn signature<'a>(cx: &'a Cx, action: &Action) -> Res<Option<&'a Signature>> {
    Ok(match action {
        Action::Builtin { kind, .. } => Some(cx.run.evaluator.kind(kind)?),
        Action::Flow { flow, .. } => Some(&cx.flow(flow)?.signature),
        _ => None,
    })
}

fn kind_name(action: &Action) -> Name {
    match action {
        Action::Builtin { kind, .. } => kind.clone(),
        Action::Flow { flow, .. } => key_name(flow).into(),
        Action::McpCall { tool, .. } => tool.clone(),
        Action::Switch { .. } => "switch".into(),
        Action::For { .. } => "for".into(),
        Action::Loop { .. } => "loop".into(),
    }
}

fn type_argument(action: &Action, frame: &Frame) -> Option<Type> {
    match action {
        Action::Builtin { type_argument, .. } | Action::Flow { type_argument, .. } => {
            flow_eval::pass_type_argument(type_argument.as_ref(), frame.type_argument)
        }
        _ => None,
    }
}

/// The node's inputs, and the signature that they are bound to.
async fn inputs<'a>(
    site: &Site<'a>,
    action: &Action,
    type_argument: Option<&Type>,
) -> Res<(Arc<Record>, Option<&'a Signature>)> {
    let (arguments, own): (_, Vec<(Name, &Expr)>) = match action {
        Action::Builtin { arguments, .. } | Action::Flow { arguments, .. } | Action::McpCall { arguments, .. } => {
            (&arguments[..], Vec::new())
        }
        Action::Switch { on } => (&[][..], vec![("on".into(), on)]),
        Action::For { list, concurrency, .. } => {
            (&[][..], vec![("items".into(), list), ("concurrency".into(), concurrency)])
        }
        Action::Loop { initial, max, on_max, .. } => {
            (&[][..], vec![("initial".into(), initial), ("max".into(), max), ("onMax".into(), on_max)])
        }
    };
    let (cx, shapes) = (site.cx, &site.cx.run.evaluator.shapes);
    let mut given = shapes.begin(action, arguments.len() + own.len());
    for (name, expr) in arguments.iter().map(|(name, expr)| (name.clone(), expr)).chain(own) {
        let value = match site.field_at_once(&name, expr) {
            Some(result) => result?,
            None => Box::pin(site.field_later(&name, expr)).await?,
        };
        given.set(&name, value);
    }
    shapes.end(action, &given);
    let signature = signature(cx, action)?;
    if let Some(signature) = signature {
        given = cx.run.evaluator.bind(signature, given, type_argument)?;
    }
    Ok((Arc::new(given), signature))
}

/// Reads an option that may be left out or be `null`.
fn option<T>(
    place: &EvalContext,
    name: &str,
    expr: Option<&Expr>,
    read: impl FnOnce(&Value) -> Option<T>,
) -> Res<Option<T>> {
    match expr.map(|expr| place.field(name, expr)).transpose()? {
        None | Some(Value::Null) => Ok(None),
        Some(value) => read(&value).map(Some).ok_or_else(|| unexpected(&value, "a node's option")),
    }
}

fn retry(place: &EvalContext, expr: Option<&Expr>) -> Res<Option<Retry>> {
    option(place, "retry", expr, |value| {
        let Value::Record(fields) = value else { return None };
        let attempts = fields.get("attempts").and_then(amount)?.try_into().ok()?;
        Some(Retry {
            attempts,
            backoff_ms: fields.get("backoff").and_then(amount).unwrap_or(Retry::DEFAULT_BACKOFF_MS),
        })
    })
}

fn limits(place: &EvalContext, node: &Node) -> Res<Option<Limits>> {
    Ok(Limits::new(
        option(place, "timeout", node.timeout.as_ref(), amount)?,
        option(place, "tokenBudget", node.token_budget.as_ref(), amount)?,
        option(place, "costLimitUsd", node.cost_limit_usd.as_ref(), Value::as_float)?,
    ))
}
