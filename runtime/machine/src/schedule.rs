//! The arguments with which a schedule starts its flow.

use std::sync::Arc;

use flow_ir::{Program, Record, Schedule, Value};

use crate::{Evaluator, Res};
use flow_eval::unexpected;

/// `env` gives the variables that the schedule's `input` reads.
pub fn schedule_input(
    program: &Arc<Program>,
    schedule: &Schedule,
    env: impl Fn(&str) -> Option<String>,
) -> Res<Record> {
    let names = program.variables(&schedule.key).env.into_iter();
    let env = names.filter_map(|name| env(&name).map(|value| (name, value))).collect();
    match Evaluator::new(program.clone(), env).evaluate(&schedule.input, &[])? {
        Value::Record(arguments) => Ok(Arc::unwrap_or_clone(arguments)),
        other => Err(unexpected(&other, "a schedule's input")),
    }
}
