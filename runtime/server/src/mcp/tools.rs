//! A flow as a tool, and a call of it as a run.

use std::sync::Arc;
use std::time::Duration;

use flow_engine::{Notice, RunState, Status, files_in};
use flow_ir::{Type, Value};
use flow_machine::{EventKind, Res};
use flow_protocol::FlowError;
use futures::StreamExt;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, ProgressNotificationParam, Tool};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value as Json, json};

use super::resources;
use crate::catalog::Served;
use crate::input::RawArguments;
use crate::schema::{Side, Writer, standalone};
use crate::server::StartOptions;
use crate::{Server, shapes};

/// Most clients take only an object as a tool's structured result, so any other output is put under this key.
const WRAPPER: &str = "result";

fn is_wrapped(served: &Served) -> bool {
    !matches!(served.program.resolve(&served.flow.signature.result), Type::Record(_) | Type::Map(_))
}

fn object(json: Json) -> Arc<JsonObject> {
    Arc::new(if let Json::Object(fields) = json { fields } else { JsonObject::new() })
}

pub(super) fn describe(served: &Served) -> Tool {
    let mut writer = Writer::new(served, Side::Output, "#/$defs/".to_owned());
    let output = match writer.root() {
        own if is_wrapped(served) => json!({ "type": "object", "properties": { WRAPPER: own }, "required": [WRAPPER] }),
        own => own,
    };
    let plain = || format!("Runs the flow `{}`.", served.name);
    let doc = served.flow.signature.doc.as_deref().map_or_else(plain, str::to_owned);
    Tool::new(served.name.clone(), doc, object(standalone(served, Side::Input)))
        .with_raw_output_schema(object(writer.with_definitions(output)))
}

pub(super) async fn call(
    server: &Server,
    request: CallToolRequestParams,
    context: RequestContext<RoleServer>,
) -> Result<CallToolResult, ErrorData> {
    let served = server.catalog().find(&request.name).cloned();
    let served = served.map_err(|error| ErrorData::invalid_params(error.message, None))?;
    let arguments = Value::from_json(&Json::Object(request.arguments.unwrap_or_default()));
    // A refusal is a result, so that the model that called can read it and try again.
    Ok(match run(server, &served, RawArguments::json(arguments), &context).await {
        Ok(run) => result(&served, &run),
        Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_json().to_string())]),
    })
}

async fn run(
    server: &Server,
    served: &Served,
    given: RawArguments,
    context: &RequestContext<RoleServer>,
) -> Res<RunState> {
    server.refuse_if_draining()?;
    let traceparent = context.meta.get("traceparent").and_then(Json::as_str).map(str::to_owned);
    let id = server.start(served, given, StartOptions { traceparent, ..StartOptions::default() }).await?.id;
    let waiting = async {
        server.drained.run_until_cancelled(report_progress(server, &id, context)).await;
        server.state_within(&id, Duration::MAX).await
    };
    // A client may stop waiting, and the run goes on.
    context.ct.run_until_cancelled(waiting).await.unwrap_or_else(|| Err(FlowError::internal("the client has left")))
}

/// Names each node as it starts, which also keeps a client from timing out.
async fn report_progress(server: &Server, id: &str, context: &RequestContext<RoleServer>) -> Option<()> {
    let token = context.meta.get_progress_token()?;
    let mut notices = server.service.events(id, None).await.ok()?;
    loop {
        match notices.next().await?.ok()? {
            Notice::Event(position, event)
                if matches!(event.kind, EventKind::Started { .. } | EventKind::ToolCallStarted(_)) =>
            {
                let progress = ProgressNotificationParam::new(token.clone(), position.index as f64);
                context.peer.notify_progress(progress.with_message(&*event.scope)).await.ok()?;
            }
            Notice::Status(status) if status != Status::Running => return Some(()),
            _ => {}
        }
    }
}

fn result(served: &Served, run: &RunState) -> CallToolResult {
    let link = resources::link_to_run(&run.summary.id);
    let output = match &run.result {
        Some(Ok(output)) => output,
        Some(Err(error)) => return CallToolResult::error(vec![ContentBlock::text(error.to_json().to_string()), link]),
        None => return CallToolResult::error(vec![ContentBlock::text(unfinished(run)), link]),
    };
    let json = shapes::value(output);
    let mut result = CallToolResult::structured(if is_wrapped(served) { json!({ WRAPPER: json }) } else { json });
    if let Value::String(text) = output {
        result.content = vec![ContentBlock::text(&**text)];
    }
    result.content.extend(files_in([output]).into_iter().rev().map(resources::link_to_file));
    result
}

/// No tool decides an approval: a model must not be able to approve its own request.
fn unfinished(run: &RunState) -> String {
    let id = &run.summary.id;
    let waiting = run.approvals.iter().filter(|approval| approval.verdict.is_none()).map(|approval| {
        let (request, message) = (&approval.question.id, &approval.question.message);
        format!("It waits for a person to decide request {request}: {message:?}\n")
    });
    format!(
        "Run {id} has started, and has not ended yet.\n{}\
         Do not call the tool again, which would start another run. The result will be in the resource {}.",
        waiting.collect::<String>(),
        resources::run_uri(id),
    )
}
