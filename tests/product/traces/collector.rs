//! A stand-in OTLP collector, which decodes each of the three protocols with the official schema.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value as Json, json};

use crate::support::{Ended, FLOW, Process, Project};

/// A gRPC message begins with a flag and its length.
const GRPC_PREFIX: usize = 5;

type Batches = Arc<Mutex<Vec<(HeaderMap, ExportTraceServiceRequest)>>>;

pub struct Collector {
    pub url: String,
    batches: Batches,
    _runtime: tokio::runtime::Runtime,
}

impl Collector {
    pub fn start() -> Collector {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, batches) = (format!("http://{}", listener.local_addr().unwrap()), Batches::default());
        let router = axum::Router::new().fallback(receive).with_state(batches.clone());
        runtime.spawn(async { axum::serve(listener, router).await });
        Collector { url, batches, _runtime: runtime }
    }

    /// `flow`, which sends here, and waits for that however busy the machine is.
    pub fn command(&self, project: &Project, arguments: &str) -> Command {
        let mut command = project.command(FLOW);
        command.args(arguments.split(' ')).env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url);
        command.env("OTEL_BSP_EXPORT_TIMEOUT", "120000").env("OTEL_EXPORTER_OTLP_TIMEOUT", "120000");
        command
    }

    pub fn flow(&self, project: &Project, arguments: &str, variables: &[(&str, &str)]) -> Ended {
        Process::start(self.command(project, arguments).envs(variables.iter().copied())).wait()
    }

    pub fn batches(&self) -> Vec<(HeaderMap, ExportTraceServiceRequest)> {
        self.batches.lock().unwrap().clone()
    }

    pub fn spans(&self) -> Vec<Span> {
        let resources = self.batches().into_iter().flat_map(|(_, batch)| batch.resource_spans);
        resources.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
    }

    /// The first span of this name.
    #[track_caller]
    pub fn span(&self, name: &str) -> Span {
        self.spans().into_iter().find(|span| span.name == name).unwrap_or_else(|| panic!("there is no span {name}"))
    }

    /// The spans' names as an indented tree, once they are seen to be one trace with no span twice and no orphan.
    #[track_caller]
    pub fn outline(&self) -> String {
        let spans = self.spans();
        assert_eq!(spans.iter().map(|span| &span.trace_id).collect::<BTreeSet<_>>().len(), 1);
        let by_id: BTreeMap<_, _> = spans.iter().map(|span| (&span.span_id, span)).collect();
        assert_eq!(by_id.len(), spans.len(), "a span was sent twice");
        let roots = spans.iter().filter(|span| !by_id.contains_key(&span.parent_span_id));
        roots
            .inspect(|root| assert!(root.name.starts_with("invoke_workflow"), "{} is an orphan", root.name))
            .map(|root| draw(&spans, root, 0))
            .collect()
    }
}

fn draw(all: &[Span], span: &Span, depth: usize) -> String {
    let children = all.iter().filter(|child| child.parent_span_id == span.span_id).inspect(|child| {
        let times = [span.start_time_unix_nano, child.start_time_unix_nano, child.end_time_unix_nano];
        assert!(times.is_sorted() && times[2] <= span.end_time_unix_nano, "{} is not within {}", child.name, span.name);
    });
    let mut drawn: Vec<String> = children.map(|child| draw(all, child, depth + 1)).collect();
    drawn.sort();
    let found = attributes(&span.attributes);
    let mark = found["error.type"].as_str().or(found.get("flow.cancelled").map(|_| "cancelled"));
    format!(
        "{}{}{}\n{}",
        "  ".repeat(depth),
        span.name,
        mark.map(|it| format!(" [{it}]")).unwrap_or_default(),
        drawn.concat()
    )
}

async fn receive(State(batches): State<Batches>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let batch = match (uri.path(), headers["content-type"].to_str().unwrap()) {
        ("/v1/traces", "application/x-protobuf") => ExportTraceServiceRequest::decode(body).unwrap(),
        ("/v1/traces", "application/json") => serde_json::from_slice(&body).unwrap(),
        ("/opentelemetry.proto.collector.trace.v1.TraceService/Export", "application/grpc") => {
            batches.lock().unwrap().push((headers, Message::decode(&body[GRPC_PREFIX..]).unwrap()));
            return ([("content-type", "application/grpc"), ("grpc-status", "0")], vec![0u8; GRPC_PREFIX])
                .into_response();
        }
        other => panic!("{other:?} is not OTLP"),
    };
    batches.lock().unwrap().push((headers, batch));
    ().into_response()
}

/// As one object.
pub fn attributes(all: &[KeyValue]) -> Json {
    fn plain(value: &AnyValue) -> Json {
        match value.value.as_ref().unwrap() {
            Value::StringValue(text) => json!(text),
            Value::BoolValue(truth) => json!(truth),
            Value::IntValue(number) => json!(number),
            Value::DoubleValue(number) => json!(number),
            Value::ArrayValue(items) => items.values.iter().map(plain).collect(),
            other => panic!("{other:?}"),
        }
    }
    Json::Object(all.iter().map(|pair| (pair.key.clone(), plain(pair.value.as_ref().unwrap()))).collect())
}
