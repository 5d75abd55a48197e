//! The served flows, and their graphs.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use flow_graph::Diagram;
use flow_ir::{Key, Program};
use flow_protocol::FlowError;
use serde_json::{Value, json};

use super::Shared;
use super::problem::Answer;
use crate::{blocking, shapes};

pub(super) async fn list(State(server): Shared) -> Json<Value> {
    Json(json!({ "flows": server.catalog().flows.iter().map(shapes::flow).collect::<Value>() }))
}

pub(super) async fn one(State(server): Shared, Path(name): Path<String>) -> Answer {
    Ok(Json(shapes::flow(server.catalog().find(&name)?)).into_response())
}

pub(super) async fn graph(State(server): Shared, Path(name): Path<String>) -> Answer {
    let served = server.catalog().find(&name)?.clone();
    draw(served.program, served.key).await
}

pub(super) async fn graph_of_run(State(server): Shared, Path(id): Path<String>) -> Answer {
    let (run, program) = (server.service.summary(&id).await?, server.service.program(&id).await?);
    draw(program, run.flow).await
}

async fn draw(program: Arc<Program>, key: Key) -> Answer {
    let svg = blocking(move || {
        let flow = program.flows.get(&key).ok_or_else(|| FlowError::internal(format!("the IR lacks {key}")))?;
        Ok(Diagram::of(&program, flow).svg())
    });
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], svg.await?).into_response())
}
