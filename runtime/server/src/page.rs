//! The page's files, which are part of the binary.

use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

/// Nothing loads from elsewhere, nothing inline runs, and no script may turn text into markup, but for the graphs.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types graph";

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "approval.js",
    "dom.js",
    "form/fields.js",
    "form/form.js",
    "form/scalars.js",
    "form/schema.js",
    "format.js",
    "graph.js",
    "icon.svg",
    "index.html",
    "json.js",
    "main.js",
    "run/detail.js",
    "run/live.js",
    "run/messages.js",
    "run/model.js",
    "run/tree.js",
    "styles/base.css",
    "styles/controls.css",
    "styles/form.css",
    "styles/frame.css",
    "styles/graph.css",
    "styles/lists.css",
    "styles/run.css",
    "styles/value.css",
    "value.js",
    "views/approvals.js",
    "views/flow.js",
    "views/run.js",
    "views/runs.js",
];

pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/page/{*file}", get(async |Path(name): Path<String>| file(&name)))
}

fn file(name: &str) -> Response {
    let graph_style = ("diagram.css", flow_graph::SVG_STYLE);
    let Some((_, text)) = FILES.iter().chain([&graph_style]).find(|(own, _)| *own == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-cache"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    (headers, *text).into_response()
}
