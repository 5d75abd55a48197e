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
    let input = inputs(&site, &node.action, type_argument.as_ref()).await.map(Arc::new);
    cx.emit(|| EventKind::Started { kind: kind_name(&node.action), input: input.clone().unwrap_or_default() });
    let mut running = Running { cx, settled: false };
    let started_ms = cx.run.event_unix_ms.get();

    let result = async {
        let call = BoundNode { frame, node, data, input: &*input?, type_argument: type_argument.as_ref() };
        cx.attempts.retry.set(retry(&site.place(), node.retry.as_ref())?);
        let limits = limits(&site.place(), node)?;
        match limits {
            Some(limits) => Box::pin(cx.limited(limits, async |cx| call.attempts(cx).await)).await,
            None => call.attempts(cx).await,
        }
    };
    let result = result.await.map_err(|mut error| {
        if error.details.is_none() {
            error.details = cx.attempts.work_so_far.take().map(|describe| Box::new(describe()));
        }
        locate(cx, error)
    });

    running.settled = true;
    let spend = cx.spend();
    let elapsed_ms = cx.run.past.elapsed_ms(started_ms, cx.run.event_unix_ms.get());
    cx.emit(|| match &result {
        Ok(Success { result, port }) => {
            let port = port.as_ref().map(|(name, _)| name.clone());
            EventKind::Completed { result: result.clone(), port, spend, elapsed_ms }
        }
        Err(error) => EventKind::Failed { error: error.clone(), spend, elapsed_ms },
    });
    (result, spend)
}

/// A node with its inputs evaluated.
struct BoundNode<'a> {
    frame: &'a Frame<'a>,
    node: &'a Node,
    data: &'a Value,
    input: &'a Record,
    type_argument: Option<&'a Type>,
}

impl BoundNode<'_> {
    async fn attempts(&self, cx: &Cx) -> Res<Success> {
        let mut attempt_cx = cx.clone();
        loop {
            let result = match attempt_cx.mocked_port(|| Target::Node(cx.scope.names()), self.input) {
                Some(Ok((Port::Case(case), result))) => return Ok(self.leave_by(case, result)),
                Some(mocked) => mocked.map(|(_, result)| result),
                None => self.act(&attempt_cx).await,
            };
            match result {
                Ok(result) => return self.succeed(cx, result),
                Err(error) => attempt_cx = cx.attempt(cx.back_off(error).await?),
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
                cx.run.kinds.run(cx, NodeCall { kind, input, type_argument, keeps_file: self.node.keeps_file }).await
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

    fn succeed(&self, cx: &Cx, result: Value) -> Res<Success> {
        let case = match (&self.node.action, signature(cx, &self.node.action)?, &result) {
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

async fn inputs(site: &Site<'_>, action: &Action, type_argument: Option<&Type>) -> Res<Record> {
    let fields: Vec<(Name, &Expr)> = match action {
        Action::Builtin { arguments, .. } | Action::Flow { arguments, .. } | Action::McpCall { arguments, .. } => {
            arguments.iter().map(|(name, expr)| (name.clone(), expr)).collect()
        }
        Action::Switch { on } => vec![("on".into(), on)],
        Action::For { list, concurrency, .. } => vec![("items".into(), list), ("concurrency".into(), concurrency)],
        Action::Loop { initial, max, on_max, .. } => {
            vec![("initial".into(), initial), ("max".into(), max), ("onMax".into(), on_max)]
        }
    };
    let (cx, mut given) = (site.cx, Record::with_capacity(fields.len()));
    for (name, expr) in fields {
        let value = site.field(&name, expr).await?;
        given.insert(name, value);
    }
    match signature(cx, action)? {
        Some(signature) => cx.run.evaluator.bind(signature, given, type_argument),
        None => Ok(given),
    }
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
