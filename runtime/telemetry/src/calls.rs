//! The span of one command: a call to a model, a server or a store, or a wait for a person.

use flow_machine::{Outcome, Request, Spend};
use flow_protocol::{
    Answer, Api, Call, Charge, MediaCall, MediaOutput, MediaTask, Model, ModelCall, SqlCall, SqlMode, Store, StoreCall,
    StoreOperation,
};
use opentelemetry::trace::SpanKind;
use opentelemetry::{Array, Value};
use serde_json::json;

use crate::content::{Capture, finish_reason};
use crate::span::{Span, count};

/// With no outcome, the command was cancelled. Timers and work on local files have no span.
pub(crate) fn describe(request: &Request, outcome: Option<&Outcome>, capture: Option<Capture>) -> Option<Span> {
    let answer = if let Some(Outcome::Answer(answer)) = outcome { Some(answer) } else { None };
    let mut span = match request {
        Request::Call { call, .. } => of_call(call, answer, capture)?,
        Request::Approval(question) => {
            Span::new("approval", SpanKind::Internal).with("flow.approval.request", question.id.clone())
        }
        Request::Now | Request::Sleep { .. } | Request::Timer { .. } => return None,
    };
    match outcome {
        None => span.cancel(),
        Some(Outcome::Failed(error)) => {
            let status = error.details.as_ref().and_then(|details| details["status"].as_i64());
            span.set_some("http.response.status_code", status);
            span.fail(error, capture);
        }
        Some(Outcome::Decided(decision)) => span.set("flow.approval.approved", decision.approved),
        Some(Outcome::Elapsed) => span.fail_as("APPROVAL_TIMEOUT", "nobody decided in time", capture),
        Some(Outcome::Answer(_) | Outcome::Time(_)) => {}
    }
    Some(span)
}

fn of_call(call: &Call, answer: Option<&Answer>, capture: Option<Capture>) -> Option<Span> {
    let mut span = match call {
        Call::Model(call) => chat(call, answer, capture),
        Call::Embed(call) => {
            let reply = if let Some(Answer::Embed(reply)) = answer { Some(reply) } else { None };
            let mut span = to_model("embeddings", &call.model, reply.map_or(0, |reply| reply.answered_by));
            span.set_some("gen_ai.usage.input_tokens", reply.map(|reply| count(reply.usage.prompt_tokens)));
            let vector = reply.and_then(|reply| reply.embeddings.first());
            span.set_some("gen_ai.embeddings.dimension.count", vector.map(|vector| vector.len() as i64));
            span
        }
        Call::Http(call) => {
            let mut span = Span::new(&call.method, SpanKind::Client).with("http.request.method", call.method.clone());
            set_server(&mut span, &call.url);
            if let Some(Answer::Http(reply)) = answer {
                span.set("http.response.status_code", i64::from(reply.status));
            }
            span
        }
        // The arguments may hold a user's data.
        Call::Exec(call) => {
            let program = call.command.first()?;
            Span::new(&format!("exec {program}"), SpanKind::Client).with("process.executable.name", program.clone())
        }
        Call::ListTools(_) => Span::new("tools/list", SpanKind::Client).with("mcp.method.name", "tools/list"),
        Call::CallTool(call) => {
            let mut span = Span::new(&format!("tools/call {}", call.tool), SpanKind::Client);
            span.set("mcp.method.name", "tools/call");
            span.set("gen_ai.tool.name", call.tool.clone());
            if let Some(Answer::Tool(reply)) = answer
                && reply.is_error
            {
                span.fail_as("tool_error", &reply.text, capture);
            }
            span
        }
        Call::Store(call) => to_store(call),
        Call::Sql(call) => to_database(call, answer),
        // The server is in a secret, and addresses are personal data.
        Call::Mail(call) => {
            let mut span = Span::new("smtp send", SpanKind::Client).with("network.protocol.name", "smtp");
            span.set("flow.mail.recipients", call.mail.recipients().count() as i64);
            if let Some(Answer::Mail(reply)) = answer {
                span.set("flow.mail.message_id", reply.message_id.clone());
            }
            span
        }
        Call::Media(call) => media(call, answer)?,
        Call::Browser(call) => {
            let action = json!(call.step.as_ref()?.action);
            let mut span = Span::new(&format!("browser {}", action["do"].as_str()?), SpanKind::Client);
            if let Some(Answer::Browser(reply)) = answer
                && let Some(message) = &reply.error
            {
                span.fail_as("tool_error", message, capture);
            }
            span
        }
        _ => return None,
    };
    if let (Some(model), Some(answer)) = (call.model(), answer) {
        span.set_cost(Spend::of(model, answer));
    }
    Some(span)
}

fn chat(call: &ModelCall, answer: Option<&Answer>, capture: Option<Capture>) -> Span {
    let reply = if let Some(Answer::Model(reply)) = answer { Some(reply) } else { None };
    let answered_by = reply.map_or(0, |reply| reply.answered_by);
    let mut span = to_model("chat", &call.model, answered_by);
    let sampling = call.sampling.or(&candidate(&call.model, answered_by).sampling);
    span.set_some("gen_ai.request.temperature", sampling.temperature);
    span.set_some("gen_ai.request.top_p", sampling.top_p);
    span.set_some("gen_ai.request.top_k", sampling.top_k.map(|top_k| top_k as f64));
    span.set_some("gen_ai.request.max_tokens", sampling.max_tokens.map(count));
    span.set_some("gen_ai.request.seed", sampling.seed);
    span.set_some("gen_ai.request.frequency_penalty", sampling.frequency_penalty);
    span.set_some("gen_ai.request.presence_penalty", sampling.presence_penalty);
    span.set_some("gen_ai.request.stop_sequences", sampling.stop.map(strings));
    span.set_some("gen_ai.request.stream", call.stream.then_some(true));
    span.set_some("gen_ai.output.type", call.schema.as_ref().map(|_| "json"));
    span.attributes.extend(capture.into_iter().flat_map(|capture| capture.request(call)));
    if let Some(reply) = reply {
        span.set_some("gen_ai.response.model", reply.model_id.clone());
        span.set("gen_ai.response.finish_reasons", strings(vec![finish_reason(reply.finish_reason).to_owned()]));
        span.set_usage(reply.usage);
        let cached = |tokens: fn(&Charge) -> u64| {
            let sum = reply.charges.iter().map(tokens).fold(0, u64::saturating_add);
            (sum > 0).then(|| count(sum))
        };
        span.set_some("gen_ai.usage.cache_read.input_tokens", cached(|charge| charge.cache_read_tokens));
        span.set_some("gen_ai.usage.cache_creation.input_tokens", cached(|charge| charge.cache_write_tokens));
        span.attributes.extend(capture.map(|capture| capture.reply(reply)));
    }
    span
}

/// Asking after a job has no span until the job is over.
fn media(call: &MediaCall, answer: Option<&Answer>) -> Option<Span> {
    let reply = if let Some(Answer::Media(reply)) = answer { Some(reply) } else { None };
    let output = match (&call.task, reply.map(|reply| &reply.output)) {
        (MediaTask::Cancel(_), _) | (_, Some(MediaOutput::Running)) => return None,
        (MediaTask::Draw(_) | MediaTask::Poll(_), _) => "image",
        (MediaTask::Transcribe(_), _) => "text",
        (MediaTask::Speak(_), _) => "speech",
    };
    let mut span = to_model("generate_content", &call.model, reply.map_or(0, |reply| reply.answered_by));
    span.set("gen_ai.output.type", output);
    if let Some(reply) = reply.filter(|reply| reply.usage.total() > 0) {
        span.set_usage(reply.usage);
    }
    Some(span)
}

fn candidate(model: &Model, position: usize) -> &Model {
    model.candidates().get(position).copied().unwrap_or(model)
}

/// Named after the model that answered, which may be a fallback.
fn to_model(operation: &'static str, first: &Model, answered_by: usize) -> Span {
    let model = candidate(first, answered_by);
    let (kind, address) = match model.api {
        Api::Chat | Api::Responses => (SpanKind::Client, "https://api.openai.com"),
        Api::Messages => (SpanKind::Client, "https://api.anthropic.com"),
        Api::Fal => (SpanKind::Client, "https://queue.fal.run"),
        Api::ElevenLabs => (SpanKind::Client, "https://api.elevenlabs.io"),
        Api::Local => (SpanKind::Internal, ""),
    };
    let mut span = Span::of(operation, "gen_ai.request.model", &model.name, kind);
    span.set("gen_ai.provider.name", model.api.provider());
    span.set_some("flow.fallback_for", (answered_by > 0).then(|| first.name.clone()));
    set_server(&mut span, model.base_url.as_deref().unwrap_or(address));
    span
}

fn to_store(call: &StoreCall) -> Span {
    let operation = match call.operation {
        StoreOperation::Write(_) => "write",
        StoreOperation::Search(_) => "search",
        StoreOperation::Read(_) | StoreOperation::Partitions => "read",
    };
    let system = match call.store {
        Store::Sqlite { .. } => "sqlite",
        Store::Postgres { .. } => "postgresql",
        Store::Mongodb { .. } => "mongodb",
        Store::Milvus { .. } => "milvus",
        Store::Neo4j { .. } => "neo4j",
    };
    Span::new(&format!("{operation} {}", call.partition.kind), SpanKind::Client)
        .with("db.system.name", system)
        .with("db.operation.name", operation)
}

/// The values are left out. So is an agent's statement, in which they are written.
fn to_database(call: &SqlCall, answer: Option<&Answer>) -> Span {
    let operation = if call.mode == SqlMode::Execute { "execute" } else { "query" };
    let system = if matches!(call.store, Store::Sqlite { .. }) { "sqlite" } else { "postgresql" };
    let mut span = Span::new(&format!("{operation} {system}"), SpanKind::Client)
        .with("db.system.name", system)
        .with("db.operation.name", operation);
    if call.cut_at_bytes.is_none() {
        span.set("db.query.text", Vec::from_iter(call.statements.iter().map(|it| it.sql.as_str())).join("; "));
    }
    if let Some(Answer::Sql(reply)) = answer {
        span.set("db.response.returned_rows", count(reply.rows.len() as u64));
    }
    span
}

/// The rest of a URL may hold a user's data.
fn set_server(span: &mut Span, url: &str) {
    let Ok(url) = url::Url::parse(url) else { return };
    span.set_some("server.address", url.host_str().map(str::to_owned));
    span.set_some("server.port", url.port_or_known_default().map(i64::from));
}

fn strings(items: Vec<String>) -> Value {
    Value::Array(Array::String(items.into_iter().map(Into::into).collect()))
}
