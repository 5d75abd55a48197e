//! What the server counts, for Prometheus.

use std::sync::atomic::AtomicU64;

use axum::http::StatusCode;
use flow_engine::{Counts, Summary};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const SECONDS: [f64; 14] = [0.01, 0.05, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0, 3600.0, 86_400.0];

/// No label's value comes from a request, so there are few of them.
type Labelled<Metric> = Family<Vec<(&'static str, String)>, Metric>;

pub(crate) struct Metrics {
    registry: Registry,
    responses: Labelled<Counter>,
    ended: Labelled<Counter>,
    durations: Labelled<Histogram>,
    tokens: Labelled<Counter>,
    cost: Labelled<Counter<f64, AtomicU64>>,
    running: Gauge,
    waiting: Gauge,
}

impl Metrics {
    pub fn new() -> Metrics {
        let (responses, ended, tokens, cost, running, waiting) = Default::default();
        let durations = Labelled::<Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        let registry = Registry::with_prefix("flow");
        let mut it = Metrics { registry, responses, ended, durations, tokens, cost, running, waiting };
        it.registry.register("runs_running", "Runs at work", it.running.clone());
        it.registry.register("runs_waiting", "Runs that wait for a person", it.waiting.clone());
        it.registry.register("runs_ended", "Runs that ended in this process", it.ended.clone());
        it.registry.register("run_duration_seconds", "From a run's start to its end", it.durations.clone());
        it.registry.register("run_tokens", "Tokens of the runs that ended", it.tokens.clone());
        it.registry.register("run_cost_usd", "Cost of the runs that ended, where it is known", it.cost.clone());
        it.registry.register("http_responses", "Answers to requests", it.responses.clone());
        it
    }

    pub fn answered(&self, status: StatusCode) {
        self.responses.get_or_create(&vec![("status", status.as_str().to_owned())]).inc();
    }

    pub fn ended(&self, flow: &str, run: &Summary) {
        let labels = vec![("flow", flow.to_owned())];
        let took_ms = run.updated_unix_ms.saturating_sub(run.created_unix_ms).max(0);
        self.durations.get_or_create(&labels).observe(took_ms as f64 / 1000.0);
        self.tokens.get_or_create(&labels).inc_by(run.tokens.unwrap_or(0).unsigned_abs());
        self.cost.get_or_create(&labels).inc_by(run.cost_usd.unwrap_or(0.0));
        self.ended.get_or_create(&[labels, vec![("status", run.status.name().to_owned())]].concat()).inc();
    }

    pub fn text(&self, counts: Counts) -> String {
        self.running.set(counts.running as i64);
        self.waiting.set(counts.waiting as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}
