//! All that Flow writes into a workflow's history. A change here, or in the order of the workflow's commands, needs
//! a new version in the names below.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::identity;
use std::sync::Arc;

use flow_driver::{Entry, Fingerprint, PaidCall, turn_clock};
use flow_ir::{IR_VERSION, Key, Name, Program, Record};
use flow_machine::{Decision, MACHINE_VERSION, Outcome, Past, Res, Start};
use flow_protocol::FlowError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::progress::ProgressLog;

pub const WORKFLOW: &str = "flow.run.v1";
/// What the types of all versions begin with.
pub const ANY_WORKFLOW: &str = "flow.run.v";
pub const PREPARE: &str = "flow.prepare.v1";
pub const CALL: &str = "flow.call.v1";
pub const DECIDE: &str = "decide";
/// The memo's keys.
pub const OVERVIEW: &str = "flow";
pub const NOTES: &str = "flowNotes";
/// Only in the runs of a schedule.
pub const PROJECT: &str = "flowProject";

/// A larger payload goes to the store, if there is one.
pub const INLINE_BYTES: usize = 32 << 10;
/// The most in one payload, or in a workflow's input, if there is none. Temporal's own limit is 2 MB.
pub const UNSTORED_BYTES: usize = 1 << 20;

/// A workflow's input. Each part is a payload of its own, so that the store holds each once.
#[derive(Clone)]
pub struct Input {
    pub head: Head,
    pub program: Payload,
    pub arguments: Payload,
    /// A list of [`flow_driver::Reusable`]s.
    pub reusable: Payload,
    /// Lists of the [`StoredEntry`]s of the executions that this one continues.
    pub log: Vec<Payload>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    /// The version of the machine that the log is for.
    pub machine: u32,
    /// As in [`Start`]. A history that lacks it was written without turns.
    #[serde(default)]
    pub takes_turns: bool,
    #[serde(rename = "card")]
    pub overview: Overview,
    pub traceparent: Option<String>,
    /// Of the log that was given up when the run was resumed.
    pub earlier: Option<Setup>,
    #[serde(default)]
    pub past: Past,
    /// The paid calls that earlier logs failed on.
    #[serde(default)]
    pub failed_calls: Vec<PaidCall>,
    #[serde(rename = "begun")]
    pub setup: Option<Setup>,
    /// The own task queue of the worker that holds the run's local processes.
    #[serde(rename = "home")]
    pub worker_queue: Option<String>,
}

/// What a list of runs shows. It is in the memo.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub flow: Key,
    pub source: String,
    /// Unknown until the run starts, if a schedule starts it.
    pub created_unix_ms: Option<i64>,
    /// Some request is open.
    pub asking: bool,
    /// Nothing can go on until a person decides.
    pub waiting: bool,
    pub tokens: Option<i64>,
    pub cost_usd: Option<f64>,
}

/// What the machine starts from, beside the input.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    #[serde(rename = "seed")]
    pub id_prefix: String,
    /// Is empty in a run of the first release, which cannot read it.
    #[serde(default)]
    pub run_id: String,
    pub env: BTreeMap<Name, String>,
    pub unix_ms: i64,
    pub has_store: bool,
    #[serde(default)]
    pub takes_turns: bool,
}

/// An [`Entry`] without its running time, which follows from its time.
pub type StoredEntry<O = Outcome> = Entry<O, i64>;

/// What one turn of the workflow added to the log. It rides on the turn's first activity, or else in the memo.
#[derive(Default, Serialize, Deserialize)]
pub struct Notes {
    #[serde(rename = "begun")]
    pub setup: Option<Setup>,
    /// The position of the first entry.
    pub from: usize,
    /// An outcome that the history holds anyway, in a [`Done`] or in [`Input::reusable`], is left out.
    pub entries: Vec<StoredEntry<Option<Outcome>>>,
}

/// The input of [`PREPARE`].
#[derive(Default, Serialize, Deserialize)]
pub struct Needs {
    pub secrets: BTreeSet<Name>,
    pub env: BTreeSet<Name>,
    pub traceparent: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prepared {
    pub env: BTreeMap<Name, String>,
    /// Those of [`Needs::secrets`] that the worker lacks. Whether the run can reach them depends on `env`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unset: BTreeSet<Name>,
    pub has_store: bool,
    #[serde(rename = "home")]
    pub worker_queue: String,
}

/// The input of [`CALL`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job<C> {
    pub command: u64,
    pub key: String,
    pub node: Arc<str>,
    pub fingerprint: Option<Fingerprint>,
    pub call_id: String,
    pub call: C,
}

/// The result of [`CALL`]. It names its command, so that it counts even if the workflow ends before it takes it.
#[derive(Serialize, Deserialize)]
pub struct Done {
    pub command: u64,
    pub node: Arc<str>,
    pub fingerprint: Option<Fingerprint>,
    pub outcome: Outcome,
    #[serde(rename = "news")]
    pub progress: ProgressLog,
}

/// The argument of [`DECIDE`]. The first for a request that is open counts, and any other is ignored.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Signal {
    pub request: String,
    #[serde(flatten)]
    pub decision: Decision,
    /// When it was sent, so that a decision in time counts even if no worker ran until after the deadline.
    pub unix_ms: Option<i64>,
    /// Lets the sender tell whether it came first.
    pub nonce: Option<String>,
}

impl Input {
    pub fn read(payloads: Vec<Payload>) -> Res<Input> {
        let mut payloads = payloads.into_iter();
        let mut next = || payloads.next().ok_or_else(|| damaged("a part of the workflow's input is missing"));
        let (head, program, arguments, reusable) = (decode(&next()?)?, next()?, next()?, next()?);
        Ok(Input { head, program, arguments, reusable, log: payloads.collect() })
    }

    pub fn into_payloads(self) -> Vec<Payload> {
        [encode(&self.head), self.program, self.arguments, self.reusable].into_iter().chain(self.log).collect()
    }

    /// Why a worker of this version must leave the run alone, if it must.
    pub fn needs_other_worker(&self) -> Option<String> {
        let (machine, ir) = (self.head.machine, Program::version_of(&self.program.data).unwrap_or(0));
        let (what, needed, own) = match machine == MACHINE_VERSION {
            true if ir <= IR_VERSION => return None,
            true => ("IR", ir, IR_VERSION),
            false => ("machine", machine, MACHINE_VERSION),
        };
        let advice = match needed > own {
            true => "upgrade Flow on the workers",
            false => "start a worker of that version, or move the run to this one with `flow resume`",
        };
        Some(format!("the run needs version {needed} of Flow's {what}, and this worker has {own}; {advice}"))
    }

    pub fn program(&self) -> Res<Arc<Program>> {
        let text = std::str::from_utf8(&self.program.data).map_err(damaged)?;
        Program::from_json(text).map(Arc::new).map_err(|error| FlowError::configuration(error.to_string()))
    }
}

impl Setup {
    pub fn start(&self, program: Arc<Program>, flow: Key, arguments: Record, past: Past) -> Start {
        let (env, id_prefix, clock) =
            (self.env.clone(), self.id_prefix.clone(), turn_clock(self.unix_ms, self.unix_ms));
        Start {
            env,
            id_prefix,
            run_id: self.run_id.as_str().into(),
            clock,
            past,
            takes_turns: self.takes_turns,
            ..Start::new(flow_kinds::STANDARD, program, flow, arguments)
        }
    }

    pub fn entry(&self, stored: StoredEntry) -> Entry {
        stored.map(|unix_ms| turn_clock(self.unix_ms, unix_ms), identity)
    }
}

impl Signal {
    /// Anyone can send anything under the signal's name.
    pub fn read(payloads: &[Payload]) -> Option<Signal> {
        decode(payloads.first().filter(|payload| payload.data.len() <= INLINE_BYTES)?).ok()
    }

    pub fn sent_unix_ms(&self, received_unix_ms: i64) -> i64 {
        self.unix_ms.unwrap_or(received_unix_ms)
    }
}

pub fn json_payload(data: Vec<u8>) -> Payload {
    Payload { metadata: HashMap::from([("encoding".to_owned(), b"json/plain".to_vec())]), data, ..Payload::default() }
}

pub fn encode(value: &impl Serialize) -> Payload {
    json_payload(flow_ir::with_stack(|| serde_json::to_vec(value)).expect("what a history holds has only string keys"))
}

pub fn decode<T: DeserializeOwned>(payload: &Payload) -> Res<T> {
    let mut reader = serde_json::Deserializer::from_slice(&payload.data);
    // A value's tags double its depth, which the machine has already limited.
    reader.disable_recursion_limit();
    flow_ir::with_stack(|| T::deserialize(&mut reader)).map_err(damaged)
}

pub fn decode_first<T: DeserializeOwned>(payloads: &[Payload]) -> Res<T> {
    decode(payloads.first().ok_or_else(|| damaged("a payload is missing"))?)
}

pub fn damaged(reason: impl std::fmt::Display) -> FlowError {
    FlowError::internal(format!("the run's history on Temporal cannot be read: {reason}"))
}

pub fn newer_run(id: &str) -> FlowError {
    FlowError::configuration(format!("a newer version of Flow started run {id}; upgrade Flow"))
}

/// Fails if there is no store, and the payloads need one.
pub fn require_fit(what: &str, payloads: &[Payload], has_store: bool) -> Res<()> {
    let bytes: usize = payloads.iter().map(|payload| payload.data.len()).sum();
    if has_store || bytes <= UNSTORED_BYTES {
        return Ok(());
    }
    let size = bytes as f64 / f64::from(1 << 20);
    Err(needs_store(&format!("{what} takes {size:.1} MiB, and over {} MiB", UNSTORED_BYTES >> 20)))
}

/// `what` is the subject of "needs a store".
pub fn needs_store(what: &str) -> FlowError {
    FlowError::configuration(format!(
        "{what} needs a store on Temporal; give every worker and client the same \
         --temporal-store FOLDER or s3://BUCKET/PREFIX, or set FLOW_TEMPORAL_STORE"
    ))
}
