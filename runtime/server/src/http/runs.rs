//! Starting runs, reading them, and acting on them.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::IntoResponse;
use flow_engine::{Filter, RunState, Status, Verdict};
use flow_ir::{Param, Program, Type, Value, parse_duration};
use flow_machine::{Decision, Res, read_arguments};
use flow_protocol::{ErrorType, FlowError};
use serde::Deserialize;
use serde_json::json;

use super::problem::{Answer, Problem};
use super::{Shared, body};
use crate::input::at;
use crate::limits::{
    DEFAULT_APPROVALS, DEFAULT_RUNS, MAX_BY_CHARACTERS, MAX_COMMENT_CHARACTERS, MAX_KEY_BYTES, MAX_LISTED,
};
use crate::server::{StartOptions, Started};
use crate::{Server, blocking, shapes};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Waiting {
    wait: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Listing {
    status: Option<String>,
    flow: Option<String>,
    before: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Limited {
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Detail {
    values: Option<bool>,
}

impl Waiting {
    fn patience(&self, default: &str) -> Result<Duration, Problem> {
        match self.wait.as_deref().unwrap_or(default) {
            "true" => Ok(Duration::MAX),
            "false" => Ok(Duration::ZERO),
            text => parse_duration(text)
                .map(|millis| Duration::from_millis(millis.unsigned_abs()))
                .ok_or_else(|| Problem::unreadable("`wait` is true, false or a duration such as 30s")),
        }
    }
}

fn limit(given: Option<usize>, default: usize) -> Result<usize, Problem> {
    let limit = Some(given.unwrap_or(default)).filter(|limit| (1..=MAX_LISTED).contains(limit));
    limit.ok_or_else(|| Problem::unreadable(format!("`limit` is from 1 to {MAX_LISTED}")))
}

fn start_options(headers: &HeaderMap) -> Result<StartOptions, Problem> {
    let key = headers.get("idempotency-key").map(|key| key.as_bytes().to_vec());
    if key.as_ref().is_some_and(|key| !(1..=MAX_KEY_BYTES).contains(&key.len())) {
        return Err(Problem::unreadable(format!("an Idempotency-Key has from 1 to {MAX_KEY_BYTES} characters")));
    }
    let traceparent = headers.get("traceparent").and_then(|value| value.to_str().ok()).map(str::to_owned);
    Ok(StartOptions { idempotency_key: key, traceparent })
}

/// The answer to a `POST`.
async fn outcome(server: &Server, id: &str, patience: Duration) -> Answer {
    answer_with(server, &server.state_within(id, patience).await?)
}

fn answer_with(server: &Server, run: &RunState) -> Answer {
    let id = &run.summary.id;
    let status = if run.summary.status.has_ended() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, [(header::LOCATION, shapes::run_url(id))], Json(shapes::run(&server.catalog(), run))).into_response())
}

pub(super) async fn start(
    State(server): Shared,
    Path(name): Path<String>,
    Query(waiting): Query<Waiting>,
    request: Request,
) -> Answer {
    Problem::unless_draining(&server)?;
    let served = server.catalog().find(&name)?.clone();
    let (patience, options) = (waiting.patience("true")?, start_options(request.headers())?);
    let given = body::arguments(&served, request).await?;
    let Started { id, replayed } = server.start(&served, given, options).await?;
    let mut response = outcome(&server, &id, patience).await?;
    if replayed {
        response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    Ok(response)
}

pub(super) async fn list(State(server): Shared, Query(listing): Query<Listing>) -> Answer {
    let (catalog, limit) = (server.catalog(), limit(listing.limit, DEFAULT_RUNS)?);
    let statuses = listing.status.iter().flat_map(|names| names.split(',')).map(|name| {
        let choices = || Status::ALL.map(Status::name).join(", ");
        Status::named(name).ok_or_else(|| Problem::unreadable(format!("a `status` is one of {}", choices())))
    });
    let filter = Filter {
        statuses: statuses.collect::<Result<_, _>>()?,
        flow: listing.flow.map(|name| catalog.find(&name).map(|flow| flow.key.clone())).transpose()?,
        before: listing.before,
        limit: limit + 1,
    };
    let runs = server.service.list(filter).await?;
    let next = runs.get(limit).map(|_| &runs[limit - 1].id);
    let listed: Vec<_> = runs.iter().take(limit).map(|run| shapes::summary(&catalog, run)).collect();
    Ok(Json(json!({ "runs": listed, "next": next })).into_response())
}

pub(super) async fn one(State(server): Shared, Path(id): Path<String>, Query(waiting): Query<Waiting>) -> Answer {
    let run = server.state_within(&id, waiting.patience("false")?).await?;
    Ok(Json(shapes::run(&server.catalog(), &run)).into_response())
}

pub(super) async fn steps(State(server): Shared, Path(id): Path<String>, Query(detail): Query<Detail>) -> Answer {
    let history = server.service.history(&id).await?;
    let answer = blocking(move || {
        let mut tree = json!({ "usage": history.spend.to_value().to_json(), "complete": history.complete });
        tree["steps"] = shapes::steps(&history, detail.values.unwrap_or(true));
        Ok(Json(tree).into_response())
    });
    Ok(answer.await?)
}

pub(super) async fn step(State(server): Shared, Path((id, index)): Path<(String, String)>) -> Answer {
    let history = server.service.history(&id).await?;
    let index = index.parse().ok().filter(|index| (1..history.steps.len()).contains(index));
    let index = index.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, format!("run {id} has no such step")))?;
    Ok(Json(shapes::step(&history, index, true)).into_response())
}

pub(super) async fn approvals(State(server): Shared, Query(limited): Query<Limited>) -> Answer {
    let waiting = server.service.approvals(limit(limited.limit, DEFAULT_APPROVALS)?).await?;
    let catalog = server.catalog();
    let listed: Vec<_> = waiting.iter().map(|(run, approval)| shapes::approval(&catalog, run, approval)).collect();
    Ok(Json(json!({ "approvals": listed })).into_response())
}

fn decision(approved: bool, body: &Value) -> Res<Decision> {
    let default = || Some(flow_ir::Expr::Literal(Value::Null));
    let param = |name: &str| Param { name: name.into(), ty: Type::String.optional(), default: default(), doc: None };
    let given = read_arguments(&Program::default(), &[param("by"), param("comment")], body, None)?;
    let text = |name: &str, most: usize| match given.get(name).and_then(Value::as_str) {
        Some(text) if text.chars().count() > most => {
            Err(at(name, FlowError::validation(format!("longer than {most} characters"))))
        }
        text => Ok(text.map(str::to_owned)),
    };
    Ok(Decision { approved, by: text("by", MAX_BY_CHARACTERS)?, comment: text("comment", MAX_COMMENT_CHARACTERS)? })
}

pub(super) async fn decide<const APPROVED: bool>(
    State(server): Shared,
    Path((id, request_id)): Path<(String, String)>,
    Query(waiting): Query<Waiting>,
    request: Request,
) -> Answer {
    let (patience, decision) = (waiting.patience("true")?, decision(APPROVED, &body::json(request).await?)?);
    let approval = server.service.decide(&id, Some(request_id), decision).await?;
    if approval.verdict == Some(Verdict::Expired) {
        let message =
            format!("request {} of run {id} has expired, so this decision does not count", approval.question.id);
        return Err(
            FlowError { node: Some(approval.node), ..FlowError::new(ErrorType::ApprovalTimeout, message) }.into()
        );
    }
    server.settle_within(&id, patience).await?;
    answer_with(&server, &server.service.state_after(&id, &approval.question.id).await?)
}

pub(super) async fn cancel(State(server): Shared, Path(id): Path<String>) -> Answer {
    server.service.cancel(&id).await?;
    outcome(&server, &id, Duration::MAX).await
}

pub(super) async fn resume(State(server): Shared, Path(id): Path<String>, Query(waiting): Query<Waiting>) -> Answer {
    Problem::unless_draining(&server)?;
    let patience = waiting.patience("true")?;
    server.service.resume(&id).await?;
    outcome(&server, &id, patience).await
}
