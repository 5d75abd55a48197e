//! What a host can watch, and the seam through which it can answer in a node's or a tool's place.

use std::borrow::Cow;
use std::sync::Arc;

use flow_ir::{Name, Port, Record, Target, Value};
use flow_protocol::FlowError;
use serde_json::{Value as Json, json};

use crate::{Clock, Decision, Question, Spend};

/// Is told of each event as it happens. A replay gives the same events again.
pub trait Observer {
    fn event(&self, event: Event);

    /// If not, it is told only of warnings, and no other event is made.
    fn wants_all(&self) -> bool {
        true
    }
}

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
    Retrying {
        attempt: u32,
        wait_ms: u64,
        error: FlowError,
    },
    /// A reply that does not fit its type goes back to the model.
    Repairing {
        repair: usize,
        problems: String,
    },
    /// Something that a person should hear of even when all goes well.
    Warning(String),
    ApprovalRequested(Question),
    ApprovalDecided {
        request: String,
        decision: Decision,
    },
    /// An agent's model has replied. `tool_calls` are the names of the tools that it asks for.
    Round {
        iteration: usize,
        thought: String,
        text: String,
        tool_calls: Vec<String>,
        spend: Spend,
        response_time_ms: u64,
    },
    ToolCallStarted(ToolUse),
    /// The tool exists and the call was not refused.
    ToolCalled(ToolUse),
    ToolCallCompleted {
        call: ToolUse,
        result: Value,
        error: Option<String>,
        elapsed_ms: u64,
    },
    /// A guardrail blocked a call.
    Violation {
        tool: String,
        arguments: Value,
        reason: String,
    },
    /// An agent must now answer without tools. `limit` is a `stopReason`.
    LimitReached {
        limit: &'static str,
        iterations: usize,
        tool_calls: usize,
    },
    /// An agent's answer.
    Reply {
        response: String,
        stop_reason: &'static str,
    },
    /// How far an `ingest` is.
    Ingesting {
        source: String,
        percent: u8,
        passages: usize,
    },
}

/// A call of a tool, as an agent's model asked for it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolUse {
    pub iteration: usize,
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

impl ToolUse {
    fn to_json(&self) -> Json {
        json!({ "iteration": self.iteration, "id": self.id, "name": self.name, "arguments": self.arguments.to_json() })
    }
}

impl EventKind {
    pub fn ends_node(&self) -> bool {
        matches!(self, Self::Completed { .. } | Self::Failed { .. } | Self::Skipped | Self::Cancelled)
    }

    /// What the event's JSON has beside the fields that all have.
    pub fn fields(&self) -> Json {
        match self {
            Self::Started { kind, input } => json!({ "kind": kind, "input": Value::Record(input.clone()).to_json() }),
            Self::Completed { result, port, spend, elapsed_ms } => json!({
                "result": result.to_json(), "port": port, "usage": spend.to_value().to_json(), "elapsedMs": elapsed_ms,
            }),
            Self::Failed { error, spend, elapsed_ms } => {
                json!({ "error": error.to_json(), "usage": spend.to_value().to_json(), "elapsedMs": elapsed_ms })
            }
            Self::Skipped | Self::Cancelled => Json::Null,
            Self::Retrying { attempt, wait_ms, error } => {
                json!({ "attempt": attempt, "waitMs": wait_ms, "error": error.to_json() })
            }
            Self::Repairing { repair, problems } => json!({ "repair": repair, "problems": problems }),
            Self::Warning(message) => json!({ "message": message }),
            Self::ApprovalRequested(Question { id, message, details, deadline_unix_ms }) => {
                json!({ "request": id, "message": message, "details": details, "deadlineUnixMs": deadline_unix_ms })
            }
            Self::ApprovalDecided { request, decision: Decision { approved, by, comment } } => {
                json!({ "request": request, "approved": approved, "by": by, "comment": comment })
            }
            Self::Round { iteration, thought, text, tool_calls, spend, response_time_ms } => json!({
                "iteration": iteration, "thought": thought, "text": text, "toolCalls": tool_calls,
                "usage": spend.to_value().to_json(), "responseTimeMs": response_time_ms,
            }),
            Self::ToolCallStarted(call) | Self::ToolCalled(call) => call.to_json(),
            Self::ToolCallCompleted { call, result, error, elapsed_ms } => {
                let mut fields = call.to_json();
                fields["result"] = result.to_json();
                fields["error"] = json!(error);
                fields["elapsedMs"] = json!(elapsed_ms);
                fields
            }
            Self::Violation { tool, arguments, reason } => {
                json!({ "name": tool, "arguments": arguments.to_json(), "reason": reason })
            }
            Self::LimitReached { limit, iterations, tool_calls } => {
                json!({ "limit": limit, "iterations": iterations, "toolCalls": tool_calls })
            }
            Self::Reply { response, stop_reason } => json!({ "response": response, "stopReason": stop_reason }),
            Self::Ingesting { source, percent, passages } => {
                json!({ "source": source, "percent": percent, "passages": passages })
            }
        }
    }
}

impl Event {
    pub fn is_warning(&self) -> bool {
        matches!(self.kind, EventKind::Warning(_))
    }

    /// The `type` in its JSON.
    pub fn name(&self) -> Cow<'static, str> {
        Cow::Borrowed(match &self.kind {
            EventKind::Started { .. } => "node.started",
            EventKind::Completed { .. } => "node.completed",
            EventKind::Failed { .. } => "node.failed",
            EventKind::Skipped => "node.skipped",
            EventKind::Cancelled => "node.cancelled",
            EventKind::Retrying { .. } => "node.retrying",
            EventKind::Repairing { .. } => "node.repairing",
            EventKind::Warning(_) => "node.warning",
            EventKind::ApprovalRequested(_) => "approval.requested",
            EventKind::ApprovalDecided { .. } => "approval.decided",
            EventKind::Round { .. } => "agent.round",
            EventKind::ToolCallStarted(_) => "agent.tool_call_started",
            EventKind::ToolCallCompleted { .. } => "agent.tool_call_completed",
            EventKind::Violation { .. } => "agent.violation",
            EventKind::LimitReached { .. } => "agent.tool_iteration_limit",
            EventKind::Reply { .. } => "agent.reply",
            EventKind::Ingesting { .. } => "memory.ingesting",
            EventKind::ToolCalled(call) => return format!("tool_call.{}", call.name).into(),
        })
    }

    /// The object that `--events` writes.
    pub fn to_json(&self, run: &str) -> Json {
        event_json(&self.name(), run, &self.node, &self.scope, self.clock.unix_ms, self.kind.fields())
    }
}

/// The JSON of any event, also of one that a host adds to the machine's.
pub fn event_json(name: &str, run: &str, node: &str, scope: &str, unix_ms: i64, fields: Json) -> Json {
    let mut object = json!({ "type": name, "run": run, "node": node, "unixMs": unix_ms });
    if scope != node {
        object["scope"] = json!(scope);
    }
    if let (Json::Object(object), Json::Object(fields)) = (&mut object, fields) {
        object.extend(fields);
    }
    object
}
