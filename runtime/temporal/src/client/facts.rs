//! The events of a history that bear on a run, with their payloads fetched and decoded.

use flow_ir::Value;
use flow_machine::Res;
use flow_protocol::FlowError;
use serde::de::DeserializeOwned;
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};
use temporalio_common::protos::temporal::api::enums::v1::{HistoryEventFilterType, WorkflowTaskFailedCause};
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use super::{CANCELLED, Cluster};
use crate::store::Store;
use crate::unix_ms;
use crate::wire::{self, Done, Input, Notes, Overview, Signal};

pub enum Fact {
    Started(Box<Input>),
    Notes(Notes),
    Overview(Overview),
    Done(Box<Done>),
    /// With the time when Temporal received it.
    Signal(Signal, i64),
    /// The workflow has taken all signals so far.
    Turn,
    TurnFailed(String),
    /// As the execution with this id.
    Continued(String),
    Ended(End, i64),
}

pub enum End {
    Finished(Res<Value>),
    Cancelled,
    /// By an operator or by one of Temporal's limits, for this reason.
    Terminated(String),
}

/// A place in one execution's history.
#[derive(Clone, Default)]
pub struct Cursor {
    pub execution: String,
    /// The id of the last event that was read.
    pub event: i64,
    /// The execution continues one that was read, so its input holds nothing new.
    continues: bool,
    token: Vec<u8>,
    /// The events that scheduled an activity which is no call.
    preparing: Vec<i64>,
}

impl Cursor {
    pub fn start_of(execution: String, continues: bool) -> Cursor {
        Cursor { execution, continues, ..Cursor::default() }
    }
}

/// Where it ends, and what it says.
pub type Page = (Cursor, Vec<Fact>);

/// Waits for the next events.
pub async fn read_on(cluster: Cluster, id: String, mut at: Cursor) -> Res<Page> {
    let page = cluster.link().events(&id, &at.execution, at.token, HistoryEventFilterType::AllEvent).await?;
    at.token = page.next_page_token;
    let mut facts = Vec::new();
    for event in page.history.unwrap_or_default().events {
        at.event = event.event_id;
        if !(at.continues && event.event_id == 1) {
            read(cluster.store(), event, &mut at.preparing, &mut facts).await?;
        }
    }
    Ok((at, facts))
}

async fn read(store: &Store, event: HistoryEvent, preparing: &mut Vec<i64>, facts: &mut Vec<Fact>) -> Res<()> {
    let (time, list) = (unix_ms(event.event_time), |payloads: Option<Payloads>| payloads.unwrap_or_default().payloads);
    let Some(attributes) = event.attributes else { return Ok(()) };
    let fact = match attributes {
        Attributes::WorkflowExecutionStartedEventAttributes(started) => {
            Fact::Started(Input::read(store.withdraw_all(list(started.input)).await?)?.into())
        }
        Attributes::ActivityTaskScheduledEventAttributes(scheduled) => {
            if scheduled.activity_type.is_some_and(|kind| kind.name == wire::PREPARE) {
                preparing.push(event.event_id);
            }
            let Some(notes) = list(scheduled.input).into_iter().nth(1) else { return Ok(()) };
            Fact::Notes(load(store, Some(notes)).await?)
        }
        Attributes::ActivityTaskCompletedEventAttributes(done) if !preparing.contains(&done.scheduled_event_id) => {
            Fact::Done(load(store, list(done.result).pop()).await?)
        }
        Attributes::WorkflowPropertiesModifiedEventAttributes(modified) => {
            let mut memo = modified.upserted_memo.unwrap_or_default().fields;
            if let Some(notes) = memo.remove(wire::NOTES) {
                facts.push(Fact::Notes(load(store, Some(notes)).await?));
            }
            let Some(overview) = memo.remove(wire::OVERVIEW) else { return Ok(()) };
            Fact::Overview(load(store, Some(overview)).await?)
        }
        Attributes::WorkflowExecutionSignaledEventAttributes(signaled) if signaled.signal_name == wire::DECIDE => {
            let Some(signal) = Signal::read(&list(signaled.input)) else { return Ok(()) };
            Fact::Signal(signal, time)
        }
        Attributes::WorkflowTaskCompletedEventAttributes(_) => Fact::Turn,
        // A signal that arrives just as the workflow ends or continues only has the task run again.
        Attributes::WorkflowTaskFailedEventAttributes(failed)
            if failed.cause() != WorkflowTaskFailedCause::UnhandledCommand =>
        {
            Fact::TurnFailed(failed.failure.unwrap_or_default().message)
        }
        Attributes::WorkflowExecutionContinuedAsNewEventAttributes(continued) => {
            Fact::Continued(continued.new_execution_run_id)
        }
        Attributes::WorkflowExecutionCompletedEventAttributes(completed) => {
            Fact::Ended(End::Finished(Ok(load(store, list(completed.result).pop()).await?)), time)
        }
        Attributes::WorkflowExecutionFailedEventAttributes(failed) => {
            Fact::Ended(End::Finished(Err(error_of(store, failed.failure.unwrap_or_default()).await?)), time)
        }
        other => {
            let Some(end) = forced_end(&other) else { return Ok(()) };
            Fact::Ended(end, time)
        }
    };
    facts.push(fact);
    Ok(())
}

/// An end that the flow did not come to by itself.
pub fn forced_end(attributes: &Attributes) -> Option<End> {
    Some(match attributes {
        Attributes::WorkflowExecutionCanceledEventAttributes(_) => End::Cancelled,
        Attributes::WorkflowExecutionTerminatedEventAttributes(it) if it.reason == CANCELLED => End::Cancelled,
        Attributes::WorkflowExecutionTerminatedEventAttributes(it) => End::Terminated(it.reason.clone()),
        Attributes::WorkflowExecutionTimedOutEventAttributes(_) => End::Terminated("it timed out".to_owned()),
        _ => return None,
    })
}

async fn error_of(store: &Store, failure: Failure) -> Res<FlowError> {
    match failure.failure_info {
        Some(FailureInfo::ApplicationFailureInfo(info)) if info.details.is_some() => {
            load(store, info.details.unwrap_or_default().payloads.pop()).await
        }
        _ => Ok(FlowError::internal(failure.message)),
    }
}

async fn load<T: DeserializeOwned>(store: &Store, payload: Option<Payload>) -> Res<T> {
    wire::decode(&store.withdraw(payload.ok_or_else(|| wire::damaged("a payload is missing"))?).await?)
}
