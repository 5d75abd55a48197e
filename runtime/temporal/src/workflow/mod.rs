//! The one workflow. Each workflow task is one turn: it gives the machine what has arrived, and asks for what follows.

mod dispatcher;
mod host;
mod log;

use std::mem::take;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use flow_ir::Value;
use flow_machine::Res;
use flow_protocol::FlowError;
use futures::FutureExt;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ApplicationFailure, ContinueAsNewOptions, MemoValue, SyncWorkflowContext, WorkflowContext, WorkflowResult,
    WorkflowTermination,
};
use temporalio_workflow::MemoValues;

use self::dispatcher::Dispatcher;
use self::host::Host;
use crate::admission::admit_flow;
use crate::wire::{self, Input, Needs, Overview, Setup, Signal};
use crate::{beginning, unix_ms};

/// The events and bytes of history at which a run with a browser open gives it up to continue as new, and those at
/// which any run does so without waiting for its calls. Temporal ends a workflow at 51,200 events or 50 MB.
const LONG_HISTORY: (u32, usize) = (20_000, 10 << 20);
const FULL_HISTORY: (u32, usize) = (40_000, 45 << 20);
const FAILURE_MESSAGE_BYTES: usize = 1000;

type Context = WorkflowContext<FlowRun>;

#[workflow]
#[derive(Default)]
pub struct FlowRun {
    signals: Vec<Signal>,
}

enum Leaving {
    With(RawValue),
    Cancelled,
    AsNew(Box<Input>, Duration),
}

#[workflow_methods]
impl FlowRun {
    #[run(name = wire::WORKFLOW)]
    pub async fn run(context: &mut WorkflowContext<Self>, input: RawValue) -> WorkflowResult<RawValue> {
        // A panic would fail the workflow task over and over, and leave the run open.
        let hosted = AssertUnwindSafe(host(context, input)).catch_unwind().await;
        match hosted.unwrap_or_else(|_| Err(FlowError::internal("the run ended in a panic"))) {
            Ok(Leaving::With(output)) => Ok(output),
            Ok(Leaving::Cancelled) => Err(WorkflowTermination::cancelled()),
            Ok(Leaving::AsNew(input, task_timeout)) => {
                let mut memo = MemoValues::new();
                memo.insert(wire::OVERVIEW, input.head.overview.clone());
                let options = ContinueAsNewOptions::builder().memo(memo).task_timeout(task_timeout).build();
                match context.continue_as_new(RawValue::new(input.into_payloads()), options)? {}
            }
            Err(error) => {
                let failure = ApplicationFailure::builder(beginning(&error.message, FAILURE_MESSAGE_BYTES))
                    .type_name(error.to_json()["errorType"].as_str().unwrap_or_default().to_owned())
                    .non_retryable(true)
                    .details(RawValue::new(vec![wire::encode(&error)]));
                Err(failure.build().into())
            }
        }
    }

    #[signal(name = wire::DECIDE)]
    pub fn decide(&mut self, _context: &mut SyncWorkflowContext<Self>, input: RawValue) {
        self.signals.extend(Signal::read(&input.payloads));
    }
}

/// How long a workflow task may take. The first of an execution replays the whole log.
pub fn task_timeout(entries: usize, bytes: usize) -> Duration {
    Duration::from_secs((20 + entries / 1000 + bytes / (4 << 20)).min(120) as u64)
}

async fn host(context: &Context, input: RawValue) -> Res<Leaving> {
    let mut input = Input::read(input.payloads)?;
    if let Some(reason) = input.needs_other_worker() {
        // The run stays open for a worker of its own version.
        context.force_task_fail(reason);
        return std::future::pending().await;
    }
    let (program, arguments) = (input.program()?, wire::decode(&input.arguments)?);
    let mut dispatcher = Dispatcher::new(context, input.head.worker_queue.clone());
    let is_new = input.head.setup.is_none();
    let setup = match input.head.setup.clone() {
        Some(setup) => setup,
        None => {
            let flow = &input.head.overview.flow;
            admit_flow(&program, flow)?;
            let flow_ir::Variables { secrets, env } = flow_engine::variables(&program, flow, &arguments);
            let prepared =
                dispatcher.prepare(Needs { secrets, env, traceparent: input.head.traceparent.clone() }).await;
            if context.cancellation_token().is_cancelled() {
                return Ok(Leaving::Cancelled);
            }
            let prepared = prepared?;
            let (id_prefix, env) = match input.head.earlier.take() {
                Some(earlier) => (earlier.id_prefix, earlier.env),
                None => (context.uuid4().replace('-', "")[16..].to_owned(), prepared.env),
            };
            flow_engine::require_secrets(&program, flow, &arguments, &env, prepared.unset)
                .map_err(|error| FlowError { message: format!("{} on the workers", error.message), ..error })?;
            Setup {
                id_prefix,
                run_id: context.workflow_id().to_owned(),
                env,
                unix_ms: now(context),
                has_store: prepared.has_store,
                takes_turns: input.head.takes_turns,
            }
        }
    };
    input.head.overview.created_unix_ms.get_or_insert(unix_ms(context.info().start_time()));
    input.head.setup = Some(setup.clone());
    let start = setup.start(program, input.head.overview.flow.clone(), arguments, input.head.past.clone());
    let host = Host::new(context.workflow_id(), start, setup, is_new, &mut input)?;
    take_turns(context, input, host, dispatcher).await
}

async fn take_turns(
    context: &Context,
    mut input: Input,
    mut host: Host,
    mut dispatcher: Dispatcher<'_>,
) -> Res<Leaving> {
    let mut results = Vec::new();
    loop {
        if context.cancellation_token().is_cancelled() {
            if !context.is_replaying() {
                host.trace.cancel(now(context));
            }
            return Ok(Leaving::Cancelled);
        }
        let signals = context.state_mut(|run| take(&mut run.signals));
        dispatcher.cancel(&host.turn(now(context), context.is_replaying(), signals, results)?);

        let is_past = |(events, bytes)| context.history_length() > events || dispatcher.history_bytes() > bytes;
        let is_due = context.continue_as_new_suggested() && !dispatcher.has_hold() && host.log.has_grown();
        // Continuing as new abandons the calls in flight, so none starts until those have ended.
        let drains = is_due || is_past(LONG_HISTORY);
        let continues = drains && (dispatcher.has_only_holds() || is_past(FULL_HISTORY));
        if host.turns.driver.machine().result().is_none() && !drains {
            dispatcher.start_calls(&mut host);
        }
        publish(context, &mut input.head.overview, &mut host);
        if let Some(result) = host.turns.driver.machine().result() {
            return finish(result, host.setup.has_store);
        }
        if continues {
            input.head.worker_queue = dispatcher.worker_queue();
            let entries = host.log.length();
            input.log = host.log.into_payloads();
            let payloads = input.clone().into_payloads();
            wire::require_fit("this long run's log", &payloads, host.setup.has_store)?;
            let bytes = payloads.iter().map(|payload| payload.data.len()).sum();
            return Ok(Leaving::AsNew(input.into(), task_timeout(entries, bytes)));
        }
        dispatcher.wake_at(host.turns.next_deadline());
        results = dispatcher.arrivals(&host).await;
    }
}

/// Writes to the memo what no activity has carried.
fn publish(context: &Context, overview: &mut Overview, host: &mut Host) {
    let mut memo = Vec::new();
    let standing = (host.turns.driver.requests().len() > 0, host.turns.driver.is_waiting());
    if standing != (overview.asking, overview.waiting) || host.turns.driver.machine().result().is_some() {
        let spend = host.spend();
        (overview.asking, overview.waiting) = standing;
        (overview.tokens, overview.cost_usd) = (spend.usage.total().try_into().ok(), spend.cost_usd);
        memo.push((wire::OVERVIEW, Some(MemoValue::new(overview.clone()))));
    }
    if let Some(notes) = host.log.take_notes() {
        memo.push((wire::NOTES, Some(MemoValue::new(RawValue::new(vec![notes])))));
    }
    if !memo.is_empty() {
        context.upsert_memo(memo).expect("an overview and raw payloads can be encoded");
    }
}

fn finish(result: &Res<Value>, has_store: bool) -> Res<Leaving> {
    match result {
        Ok(output) => {
            let payloads = vec![wire::encode(output)];
            wire::require_fit("the run's output", &payloads, has_store)?;
            Ok(Leaving::With(RawValue::new(payloads)))
        }
        Err(error) if wire::require_fit("", &[wire::encode(error)], has_store).is_ok() => Err(error.clone()),
        Err(error) => {
            let message = beginning(&error.message, wire::INLINE_BYTES).to_owned();
            Err(FlowError { message, details: None, ..error.clone() })
        }
    }
}

fn now(context: &Context) -> i64 {
    unix_ms(context.workflow_time())
}
