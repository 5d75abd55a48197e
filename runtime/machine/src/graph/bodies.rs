//! `for` and `loop`.

use std::pin::pin;

use flow_ir::{Expr, Graph, Record, Value};
use flow_protocol::{ErrorType, FlowError};
use futures::future::{Either, select};
use serde_json::json;

use super::{Frame, Site, amount, locate, run_graph};
use crate::tasks::Tasks;
use crate::{Cx, Res};
use flow_eval::{Size, unexpected};

pub(super) async fn run_for(cx: &Cx, frame: &Frame<'_>, body: &Graph, input: &Record) -> Res<Value> {
    let Value::List(items) = field(input, "items") else { return Err(unexpected(field(input, "items"), "a list")) };
    let concurrency = amount_of(input, "concurrency")?.max(1);
    let mut outputs = Vec::new();
    let mut size = Size::EMPTY;
    let mut running = Tasks::new();
    loop {
        // Each item goes as far as it can before the next starts, so that the slots go to inner bodies first.
        let done = if outputs.len() == items.len() || running.len() as u64 >= concurrency {
            let Some(done) = running.next().await else { return Ok(Value::List(outputs.into())) };
            Some(done)
        } else if running.len() == 0 {
            cx.wait_for_turn().await;
            None
        } else {
            match select(pin!(running.next()), pin!(cx.wait_for_slot())).await {
                Either::Left((done, _)) => done,
                Either::Right(_) => None,
            }
        };
        let Some((index, output)) = done else {
            let (index, slot) = (outputs.len(), cx.take_slot());
            outputs.push(Value::Null);
            running.push(async move {
                let (cx, _slot) = (cx.at(cx.scope.iteration(index)), slot);
                cx.begin_iteration().await;
                let output = run_graph(&cx, &frame.body(body, items[index].clone())).await;
                (index, output.map_err(|error| locate(&cx, error)))
            });
            continue;
        };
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
        cx.begin_iteration().await;
        let frame = frame.body(body, state);
        state = run_graph(&cx, &frame).await.map_err(|error| locate(&cx, error))?;
        let site = Site { next_state: &state, ..Site::of(&cx, &frame) };
        if let Some(until) = until
            && site.truth("until", until).await.map_err(|error| locate(&cx, error))?
        {
            return Ok(state);
        }
    }
    if until.is_none() || field(input, "onMax").as_str() == Some("stop") {
        return Ok(state);
    }
    let message = format!(
        "`{}` made {max} passes and its `until` is still false; raise `max`, or set `onMax: \"stop\"` to keep the last state",
        cx.node()
    );
    Err(FlowError::new(ErrorType::BudgetExceeded, message).with_details(json!({ "state": state.to_json() })))
}

fn field<'a>(input: &'a Record, name: &str) -> &'a Value {
    input.get(name).unwrap_or(&Value::Null)
}

fn amount_of(input: &Record, name: &str) -> Res<u64> {
    amount(field(input, name)).ok_or_else(|| unexpected(field(input, name), &format!("`{name}`")))
}
