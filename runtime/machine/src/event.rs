//! What a host can watch, and the seam through which it can answer in a node's or a tool's place.

use std::sync::Arc;

use flow_ir::{Name, Port, Record, Target, Value};
use flow_protocol::FlowError;
use serde_json::{Value as Json, json};

use crate::{Clock, Spend};

/// Is told of each event as it happens. A replay gives the same events again.
pub trait Observer {
    fn event(&self, event: Event);

    /// If not, it is told only of warnings, and no other event is made.
    fn wants_all(&self) -> bool {
        true
    }
}

/// The event for something that a person should hear of even when all goes well. It has a `message`.
pub const WARNING_EVENT: &str = "node.warning";
/// How far an `ingest` is: `{ source, percent, passages }`.
pub const INGEST_EVENT: &str = "memory.ingesting";

impl<F: Fn(Event)> Observer for F {
    fn event(&self, event: Event) {
        self(event);
    }
}

/// Sees the inputs of each attempt of a node and of each call of a flow or a tool, and may answer it.
pub trait Mocks {
    /// The port to leave by and its payload, or `None` to let the call run. For [`Port::Error`] that is an `Error`.
    fn answer(&self, scope: &str, target: &Target, input: &Record) -> Option<(Port, Value)>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The path of the node, such as `notes[3].note`.
    pub node: Arc<str>,
    /// The node's path, or a longer one inside an agent.
    pub scope: Arc<str>,
    pub clock: Clock,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    /// `kind` is a built-in kind, the name of a flow or of an MCP tool, `for` or `loop`.
    Started {
        kind: Name,
        input: Arc<Record>,
    },
    /// `port` is set for a node that has named ports.
    Completed {
        result: Value,
        port: Option<Name>,
        spend: Spend,
        elapsed_ms: u64,
    },
    Failed {
        error: FlowError,
        spend: Spend,
        elapsed_ms: u64,
    },
    Skipped,
    Cancelled,
    /// Any other, such as `agent.round`. `fields` is an object.
    Other {
        name: String,
        fields: Json,
    },
}

impl Event {
    pub fn name(&self) -> &str {
        match &self.kind {
            EventKind::Started { .. } => "node.started",
            EventKind::Completed { .. } => "node.completed",
            EventKind::Failed { .. } => "node.failed",
            EventKind::Skipped => "node.skipped",
            EventKind::Cancelled => "node.cancelled",
            EventKind::Other { name, .. } => name,
        }
    }

    /// The object that `--events` writes.
    pub fn to_json(&self, run: &str) -> Json {
        let mut object = json!({ "type": self.name(), "run": run, "node": self.node, "unixMs": self.clock.unix_ms });
        if self.scope != self.node {
            object["scope"] = json!(self.scope);
        }
        let fields = match &self.kind {
            EventKind::Started { kind, input } => {
                json!({ "kind": kind, "input": Value::Record(input.clone()).to_json() })
            }
            EventKind::Completed { result, port, spend, elapsed_ms } => json!({
                "result": result.to_json(), "port": port, "usage": spend.to_value().to_json(), "elapsedMs": elapsed_ms,
            }),
            EventKind::Failed { error, spend, elapsed_ms } => {
                json!({ "error": error.to_json(), "usage": spend.to_value().to_json(), "elapsedMs": elapsed_ms })
            }
            EventKind::Skipped | EventKind::Cancelled => Json::Null,
            EventKind::Other { fields, .. } => fields.clone(),
        };
        if let (Json::Object(object), Json::Object(fields)) = (&mut object, fields) {
            for (key, value) in fields {
                object.entry(key).or_insert(value);
            }
        }
        object
    }
}
