//! Which project a schedule on Temporal belongs to.

use std::collections::HashSet;

use flow_ir::{Expr, Key, Name, Program, Record, TemplatePart, Value};
use flow_machine::Res;
use flow_protocol::ErrorType;
use temporalio_common::protos::temporal::api::schedule::v1::Schedule;
use temporalio_common::protos::temporal::api::schedule::v1::schedule_action::Action;
use temporalio_common::protos::temporal::api::workflow::v1::NewWorkflowExecutionInfo;

use crate::store::Store;
use crate::wire::{self, Input};

/// How a schedule that names no project compares with one that is declared.
pub enum Likeness {
    Same,
    /// It starts a flow of the same name, with another input or other texts.
    Unclear,
    Different,
}

fn run_of(schedule: &Schedule) -> Option<&NewWorkflowExecutionInfo> {
    let Action::StartWorkflow(run) = schedule.action.as_ref()?.action.as_ref()?;
    Some(run).filter(|run| run.workflow_type.as_ref().is_some_and(|kind| kind.name.starts_with(wire::ANY_WORKFLOW)))
}

/// Whether it starts runs of Flow's on this task queue. Its id cannot tell, since a queue's name may hold dots.
pub fn is_on(schedule: &Schedule, queue: &str) -> bool {
    run_of(schedule).and_then(|run| run.task_queue.as_ref()).is_some_and(|own| own.name == queue)
}

/// Those of Flow's first release name none.
pub fn project_of(schedule: &Schedule) -> Option<String> {
    wire::decode(run_of(schedule)?.memo.as_ref()?.fields.get(wire::PROJECT)?).ok()
}

/// Two releases compile one file to different IR, so this compares only what the file's author wrote in it.
pub async fn compare(old: &Schedule, store: &Store, program: &Program, flow: &Key, given: &Record) -> Res<Likeness> {
    let Some(payloads) = run_of(old).and_then(|run| run.input.clone()) else { return Ok(Likeness::Different) };
    let mut input = Input::read(payloads.payloads)?;
    if input.head.overview.flow != *flow {
        return Ok(Likeness::Different);
    }
    for part in [&mut input.program, &mut input.arguments] {
        *part = match store.withdraw(std::mem::take(part)).await {
            // The store's clean-up has taken it, so it can fire for nobody.
            Err(error) if error.error_type == ErrorType::NotFound => return Ok(Likeness::Same),
            found => found?,
        };
    }
    let is_same = wire::decode::<Record>(&input.arguments)? == *given
        && texts(&*input.program()?, flow).is_subset(&texts(program, flow));
    Ok(if is_same { Likeness::Same } else { Likeness::Unclear })
}

/// The strings that a run of `flow` may use, outside the standard library.
fn texts(program: &Program, flow: &Key) -> HashSet<Name> {
    let mut own = program.clone();
    let is_own = |key: &Key| !key.starts_with("std#");
    own.flows.retain(|key, _| is_own(key));
    own.constants.retain(|key, _| is_own(key));
    own.functions.retain(|key, _| is_own(key));
    let mut texts = HashSet::new();
    own.walk_from(flow, &mut |expr| match expr {
        Expr::Literal(Value::String(text)) => drop(texts.insert(Name::from(&**text))),
        Expr::Template(parts) => texts.extend(parts.iter().filter_map(|part| match part {
            TemplatePart::Text(text) => Some(text.clone()),
            _ => None,
        })),
        _ => {}
    });
    texts
}
