//! What each of the machine's events does to the spans.

use flow_ir::{Record, Value};
use flow_machine::{Event, EventKind, Spend, ToolUse};
use opentelemetry::trace::{self, SpanKind};

use crate::content::cut;
use crate::span::{Span, time};
use crate::tree::{OpenSpan, Role, Tree};

const MAX_EVENTS: usize = 128;
const MAX_ID_BYTES: usize = 200;

pub(crate) fn note(tree: &mut Tree, event: &Event) {
    let (Event { node, scope, kind, .. }, unix_ms, capture) = (event, event.clock.unix_ms, tree.capture);
    match kind {
        EventKind::Started { kind, input } => {
            let name = node.rsplit('.').next().unwrap_or_default();
            let (span, role) = match &**kind {
                "agent" | "agent.run" => (agent(name, input), Role::Agent),
                _ => (Span::new(&format!("node {name}"), SpanKind::Internal), Role::Node),
            };
            let span = span.with("flow.path", node.clone()).with("flow.node.kind", kind.clone());
            tree.open(node, unix_ms, span, role, ("flow.input", Value::Record(input.clone())));
        }
        EventKind::Completed { result, port, spend, .. } => tree.close(node, unix_ms, |open| {
            open.span.set_some("flow.node.port", port.clone());
            open.content.push(("flow.result", result.clone()));
            set_spend(open, *spend);
        }),
        EventKind::Failed { error, spend, .. } => tree.close(node, unix_ms, |open| {
            open.span.fail(error, capture);
            set_spend(open, *spend);
        }),
        EventKind::Cancelled => tree.close(node, unix_ms, |open| open.span.cancel()),
        EventKind::ToolCallStarted(ToolUse { name, id, arguments, .. }) => {
            let span = Span::of("execute_tool", "gen_ai.tool.name", name, SpanKind::Internal)
                .with("gen_ai.tool.type", "function")
                .with("gen_ai.tool.call.id", cut(id, MAX_ID_BYTES).to_owned())
                .with("flow.path", scope.clone());
            let content = ("gen_ai.tool.call.arguments", arguments.clone());
            tree.open(scope, unix_ms, span, Role::Tool(name.clone()), content);
        }
        EventKind::ToolCallCompleted { result, error, .. } => tree.close(scope, unix_ms, |open| match error {
            Some(message) => open.span.fail_as("tool_error", message, capture),
            None => open.content.push(("gen_ai.tool.call.result", result.clone())),
        }),
        // These become events of the span that they happen in.
        EventKind::Retrying { .. }
        | EventKind::Repairing { .. }
        | EventKind::Warning(_)
        | EventKind::Violation { .. }
        | EventKind::LimitReached { .. } => {
            if let Some(open) = tree.around(scope).filter(|open| open.span.events.len() < MAX_EVENTS) {
                let details = capture.map(|capture| capture.text("flow.details", &kind.fields().to_string()));
                open.span.events.push(trace::Event::new(event.name(), time(unix_ms), Vec::from_iter(details), 0));
            }
        }
        _ => {}
    }
}

/// An `agent` node, or one that runs the subagent in `self`.
fn agent(node: &str, input: &Record) -> Span {
    let resource = |fields: &Record, name: &str| match fields.get(name) {
        Some(Value::Resource(resource)) => Some(resource.clone()),
        _ => None,
    };
    let subagent = resource(input, "self");
    let name = subagent.as_ref().map_or(node, |subagent| &subagent.name);
    let mut span = Span::of("invoke_agent", "gen_ai.agent.name", name, SpanKind::Internal);
    if let Some(model) = subagent.and_then(|subagent| resource(&subagent.fields, "ai")).or(resource(input, "ai")) {
        span.set("gen_ai.provider.name", model.kind.clone());
        span.set_some("gen_ai.request.model", model.fields.get("name").and_then(Value::as_str).map(str::to_owned));
    }
    span
}

fn set_spend(open: &mut OpenSpan, spend: Spend) {
    open.span.set_cost(spend);
    if open.role == Role::Agent {
        open.span.set_usage(spend.usage);
    }
}
