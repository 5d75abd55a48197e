//! `for` and `loop`.

use flow_ir::{Expr, Graph, Record, Value};
use flow_protocol::{ErrorType, FlowError};
use serde_json::json;

use super::control::{amount_of, field, text_of};
use super::{Frame, run_graph};
use crate::eval::{Place, Size, unexpected};
use crate::tasks::Tasks;
use crate::{Cx, Res};

pub(super) async fn run_for(cx: &Cx, frame: &Frame<'_>, body: &Graph, input: &Record) -> Res<Value> {
    let Value::List(items) = field(input, "items") else { return Err(unexpected(field(input, "items"), "a list")) };
    let concurrency = amount_of(input, "concurrency")?.max(1);
    let mut outputs = vec![Value::Null; items.len()];
    let mut size = Size::EMPTY;
    let mut waiting = items.iter().enumerate();
    let mut running = Tasks::new();
    loop {
        while (running.len() as u64) < concurrency
            && let Some((index, item)) = waiting.next()
        {
            running.push(async move {
                let cx = cx.at(cx.scope.iteration(index));
                cx.breathe().await;
                (index, run_graph(&cx, &frame.body(body, item.clone())).await)
            });
        }
        let Some((index, output)) = running.next().await else { return Ok(Value::List(outputs.into())) };
        outputs[index] = output?;
        size.hold(cx.run.evaluator.sizes.of(&outputs[index]))?;
    }
}

pub(super) async fn run_loop(
    cx: &Cx,
    frame: &Frame<'_>,
    body: &Graph,
    until: Option<&Expr>,
    input: &Record,
) -> Res<Value> {
    let max = amount_of(input, "max")?;
    let mut state = field(input, "initial").clone();
    for pass in 0..max as usize {
        let cx = cx.at(cx.scope.iteration(pass));
        cx.breathe().await;
        let frame = frame.body(body, state);
        state = run_graph(&cx, &frame).await?;
        if let Some(until) = until
            && (Place { next_state: &state, ..Place::of(&cx, &frame) }).truth("until", until)?
        {
            return Ok(state);
        }
    }
    if until.is_none() || text_of(input, "onMax")? == "stop" {
        return Ok(state);
    }
    let message = format!(
        "`{}` made {max} passes and its `until` is still false; raise `max`, or set `onMax: \"stop\"` to keep the last state",
        cx.node()
    );
    Err(FlowError::new(ErrorType::BudgetExceeded, message).with_details(json!({ "state": state.to_json() })))
}
