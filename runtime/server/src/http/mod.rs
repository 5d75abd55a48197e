//! The HTTP API: its routes, and what every request passes through.

mod access;
mod body;
mod events;
mod files;
mod flows;
mod listener;
mod problem;
mod runs;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{any_service, get, post};
use axum::{Json, Router};
use flow_protocol::{ErrorType, FlowError};
use futures::future::LocalBoxFuture;
use serde_json::json;

pub use self::access::Access;
pub use self::listener::Listener;
use self::problem::{Answer, Problem};
use crate::{Server, mcp, metrics, openapi, page};

type Shared = State<Arc<Server>>;

/// So that nothing the API gives can run in a browser, or be framed or embedded by another site.
const PROTECTIONS: [(&str, &str); 5] = [
    ("content-security-policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

impl Server {
    /// Answers requests until `stop` ends, and then for as long as it drains.
    pub fn serve_http(
        self: Arc<Self>,
        listener: Listener,
        max_body_bytes: usize,
        stop: LocalBoxFuture<'_, ()>,
    ) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let routes = routes(self.clone(), listener.access.clone(), max_body_bytes);
            let drain = async {
                stop.await;
                self.drain().await;
            };
            tokio::join!(listener.serve(routes, &self.drained), drain);
        })
    }
}

fn routes(server: Arc<Server>, access: Arc<Access>, max_body_bytes: usize) -> Router {
    let has_token = access.has_token();
    let document = move |State(server): Shared| async move { Json(openapi::document(&server.catalog(), has_token)) };
    Router::new()
        .route("/flows", get(flows::list))
        .route("/flows/{flow}", get(flows::one))
        .route("/flows/{flow}/graph", get(flows::graph))
        .route("/flows/{flow}/runs", post(runs::start))
        .route("/runs", get(runs::list))
        .route("/runs/{run}", get(runs::one))
        .route("/runs/{run}/steps", get(runs::steps))
        .route("/runs/{run}/steps/{index}", get(runs::step))
        .route("/runs/{run}/graph", get(flows::graph_of_run))
        .route("/runs/{run}/events", get(events::stream))
        .route("/runs/{run}/approvals/{request}/approve", post(runs::decide::<true>))
        .route("/runs/{run}/approvals/{request}/reject", post(runs::decide::<false>))
        .route("/runs/{run}/cancel", post(runs::cancel))
        .route("/runs/{run}/resume", post(runs::resume))
        .route("/approvals", get(runs::approvals))
        .route("/files", post(files::upload))
        .route("/files/{id}/{name}", get(files::download))
        .route("/openapi.json", get(document))
        .route("/metrics", get(metrics_text))
        .route("/mcp", any_service(mcp::over_http(server.clone(), max_body_bytes)).layer(from_fn(body::limit_json)))
        .layer(DefaultBodyLimit::disable())
        .route_layer(from_fn_with_state(max_body_bytes, body::receive))
        .route_layer(from_fn_with_state(access.clone(), access::require_token))
        .route("/health", get(health))
        .merge(page::routes())
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such path; /openapi.json lists them"))
        .layer(from_fn_with_state(access, access::require_own_site))
        .layer(from_fn_with_state(server.clone(), finish))
        .with_state(server)
}

async fn finish(State(server): Shared, request: Request, next: Next) -> Response {
    let mut response = problem::as_json(next.run(request).await).await;
    for (name, value) in PROTECTIONS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    server.metrics.answered(response.status());
    response
}

async fn health(State(server): Shared) -> Answer {
    Problem::unless_draining(&server)?;
    // Anyone may ask, so it looks up one run however many there are, and the reason goes to the log.
    let unavailable = |error: FlowError, verb: &str| {
        crate::note(format!("the health check failed: {error}"));
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("the server cannot {verb} its runs"))
    };
    match server.service.summary("health").await {
        Err(error) if error.error_type != ErrorType::NotFound => return Err(unavailable(error, "read")),
        _ => {}
    }
    server.service.require_room().await.map_err(|error| unavailable(error, "record"))?;
    Ok(Json(json!({ "status": "ok" })).into_response())
}

async fn metrics_text(State(server): Shared) -> Answer {
    let text = server.metrics.text(server.service.counts().await?);
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}
