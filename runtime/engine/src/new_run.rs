//! What a run is started from, and the checks that come before its first call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_ir::{FileRef, Key, Name, Program, Record, SecretPart, Value, Variables};
use flow_machine::Res;
use flow_protocol::FlowError;

use crate::reachable;

const MAX_ID_BYTES: usize = 128;

pub struct NewRun {
    pub program: Arc<Program>,
    pub flow: Key,
    /// As [`flow_machine::read_arguments`] checked them.
    pub arguments: Record,
    /// Made up if left out.
    pub id: Option<String>,
    /// Where the program came from, for people to read.
    pub source: String,
    pub reuse: Option<Reuse>,
    /// The W3C header of the trace that the run belongs to.
    pub traceparent: Option<String>,
}

/// Answers each call from an earlier run, if that made the same one.
pub struct Reuse {
    pub run: String,
    /// The path of a node that runs again all the same, with all that waits for it.
    pub from: Option<String>,
}

impl NewRun {
    pub fn new(program: Arc<Program>, flow: Key, arguments: Record) -> NewRun {
        NewRun { program, flow, arguments, id: None, source: String::new(), reuse: None, traceparent: None }
    }
}

/// The environment variables that the run may read, by its program or its arguments.
pub fn variables(program: &Program, flow: &Key, arguments: &Record) -> Variables {
    let mut variables = program.variables(flow);
    variables.secrets.extend(secrets_in(arguments.values()));
    variables
}

/// The names of the secrets in these values.
pub(crate) fn secrets_in<'a>(values: impl IntoIterator<Item = &'a Value>) -> impl Iterator<Item = Name> {
    let secrets = leaves(values).into_iter().filter_map(|leaf| match leaf {
        Value::Secret(secret) => Some(secret),
        _ => None,
    });
    secrets.flat_map(|secret| secret.0.iter()).filter_map(|part| match part {
        SecretPart::Variable(name) => Some(name.clone()),
        SecretPart::Text(_) => None,
    })
}

/// Fails if the run's `env` values and constants can lead to one of the secrets that are `unset`.
pub fn require_secrets(
    program: &Program,
    flow: &Key,
    arguments: &Record,
    env: &BTreeMap<Name, String>,
    mut unset: BTreeSet<Name>,
) -> Res<()> {
    if !unset.is_empty()
        && let Some(reachable) = reachable::secrets(program, flow, arguments, env)
    {
        unset.retain(|name| reachable.contains(name));
    }
    let unset: Vec<&str> = unset.iter().map(|name| &**name).collect();
    let problem = match unset[..] {
        [] => return Ok(()),
        [name] => format!("the secret {name} is not set; set the environment variable of that name"),
        _ => format!("the secrets {} are not set; set the environment variables of those names", unset.join(", ")),
    };
    Err(FlowError::configuration(problem))
}

/// Every file in these values, the last first.
pub fn files_in<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<&'a FileRef> {
    let files = leaves(values).into_iter().filter_map(|leaf| match leaf {
        Value::File(file) => Some(&**file),
        _ => None,
    });
    files.collect()
}

/// Every value in these that holds no other.
fn leaves<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
    let (mut pending, mut leaves) = (Vec::from_iter(values), Vec::new());
    while let Some(value) = pending.pop() {
        match value {
            Value::List(items) => pending.extend(items.iter()),
            Value::Record(fields) => pending.extend(fields.values()),
            leaf => leaves.push(leaf),
        }
    }
    leaves
}

/// Checks the id, or makes one up. It is printed inside commands for people to paste, so no shell may read anything
/// into it.
pub fn run_id(id: Option<String>) -> Res<String> {
    let id = id.unwrap_or_else(|| format!("{:012x}", rand::random::<u64>() >> 16));
    let plain = id.chars().all(|c| c.is_alphanumeric() || "-_.:@".contains(c)) && id.starts_with(char::is_alphanumeric);
    if plain && id.len() <= MAX_ID_BYTES {
        return Ok(id);
    }
    Err(FlowError::validation(format!(
        "a run's id begins with a letter or a digit, may also hold `-_.:@`, and has at most {MAX_ID_BYTES} bytes"
    )))
}
