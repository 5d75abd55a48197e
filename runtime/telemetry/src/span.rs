//! A span while it is being described, before it has its ids.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use flow_machine::Spend;
use flow_protocol::{FlowError, Usage};
use opentelemetry::trace::{Event, SpanKind, Status};
use opentelemetry::{KeyValue, Value};
use serde_json::json;

use crate::content::{Capture, cut};

/// Names can come from a model.
const MAX_NAME_BYTES: usize = 200;

pub(crate) struct Span {
    /// Unique in the run, and the same in a replay.
    pub number: u64,
    /// `None` for the run's own span.
    pub parent: Option<u64>,
    pub name: String,
    pub kind: SpanKind,
    pub start_unix_ms: i64,
    pub end_unix_ms: i64,
    pub attributes: Vec<KeyValue>,
    pub events: Vec<Event>,
    pub status: Status,
}

pub(crate) fn time(unix_ms: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(unix_ms.try_into().unwrap_or_default())
}

pub(crate) fn count(amount: u64) -> i64 {
    amount.try_into().unwrap_or(i64::MAX)
}

impl Span {
    pub fn new(name: &str, kind: SpanKind) -> Span {
        let (number, parent, start_unix_ms, end_unix_ms, attributes, events, status) = Default::default();
        let name = cut(name, MAX_NAME_BYTES).to_owned();
        Span { number, parent, name, kind, start_unix_ms, end_unix_ms, attributes, events, status }
    }

    /// A GenAI span, which is named by its operation and by the attribute `key`.
    pub fn of(operation: &'static str, key: &'static str, subject: &str, kind: SpanKind) -> Span {
        Span::new(&format!("{operation} {subject}"), kind)
            .with("gen_ai.operation.name", operation)
            .with(key, cut(subject, MAX_NAME_BYTES).to_owned())
    }

    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Span {
        self.set(key, value);
        self
    }

    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        self.attributes.push(KeyValue::new(key, value));
    }

    pub fn set_some(&mut self, key: &'static str, value: Option<impl Into<Value>>) {
        self.attributes.extend(value.map(|value| KeyValue::new(key, value)));
    }

    pub fn set_usage(&mut self, usage: Usage) {
        self.set("gen_ai.usage.input_tokens", count(usage.prompt_tokens));
        self.set("gen_ai.usage.output_tokens", count(usage.completion_tokens));
    }

    pub fn set_cost(&mut self, spend: Spend) {
        self.set_some("flow.cost_usd", spend.cost_usd.filter(|_| spend.usage.total() > 0));
    }

    /// A message may quote a prompt or a reply, so it counts as content.
    pub fn fail_as(&mut self, error_type: &str, message: &str, capture: Option<Capture>) {
        self.set("error.type", error_type.to_owned());
        self.status = Status::error(capture.map_or(error_type, |capture| cut(message, capture.limit)).to_owned());
    }

    pub fn fail(&mut self, error: &FlowError, capture: Option<Capture>) {
        self.fail_as(json!(error.error_type).as_str().unwrap_or_default(), &error.message, capture);
    }

    pub fn cancel(&mut self) {
        self.set("flow.cancelled", true);
    }
}
