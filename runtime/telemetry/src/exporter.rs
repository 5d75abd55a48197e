//! The process's one OTLP exporter, set up from the `OTEL_*` variables. It sends from a thread of its own.

use std::fmt::Display;
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use opentelemetry::{InstrumentationScope, Key, KeyValue};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{Protocol, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, Config, ShouldSample, SpanData, SpanExporter, SpanProcessor,
};
use tokio::runtime::Runtime;

use crate::content::Capture;

/// The SDK's 2,048 would lose spans of one wide `for`.
const QUEUE_SPANS: usize = 16_384;
/// With content, this keeps a batch under the 4 MB that collectors take over gRPC.
const CONTENT_BATCH_SPANS: usize = 32;
const CONTENT_BYTES: usize = 32 * 1024;
const EXIT_WAIT_MS: u64 = 3000;
const MAX_EXIT_WAITS: u32 = 10;
const EXIT_POLL: Duration = Duration::from_millis(10);

static EXPORTER: OnceLock<Option<Exporter>> = OnceLock::new();
static UNDELIVERED: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Exporter {
    batches: BatchSpanProcessor,
    pub sampler: Box<dyn ShouldSample>,
    pub scope: InstrumentationScope,
    pub capture: Option<Capture>,
}

impl Exporter {
    /// `None` when tracing is off.
    pub fn get() -> Option<&'static Exporter> {
        let start = || {
            // The HTTP client and a runtime may not be made or dropped on a thread of tokio's.
            let started = is_wanted().then(|| std::thread::spawn(Exporter::start).join().ok()).flatten()?;
            started.inspect_err(|reason| warn(format_args!("traces are off: {reason}"))).ok()
        };
        EXPORTER.get_or_init(start).as_ref()
    }

    fn start() -> Result<Exporter, String> {
        let asked = variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").unwrap_or_default();
        let limit = number("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT").or(number("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"));
        let capture = matches!(&*asked.to_lowercase(), "true" | "span_only" | "span_and_event")
            .then_some(Capture { limit: limit.unwrap_or(CONTENT_BYTES) });
        let mut sizes =
            BatchConfigBuilder::default().with_max_queue_size(number("OTEL_BSP_MAX_QUEUE_SIZE").unwrap_or(QUEUE_SPANS));
        if capture.is_some() && variable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").is_none() {
            sizes = sizes.with_max_export_batch_size(CONTENT_BATCH_SPANS);
        }
        let mut batches = BatchSpanProcessor::new(Sender::connect()?, sizes.build());
        batches.set_resource(&resource());
        let scope = InstrumentationScope::builder("flow").with_version(env!("CARGO_PKG_VERSION")).build();
        Ok(Exporter { batches, sampler: Config::default().sampler, scope, capture })
    }

    /// Drops the span if the queue is full.
    pub fn send(&self, span: SpanData) {
        UNDELIVERED.fetch_add(1, Relaxed);
        self.batches.on_end(span);
    }
}

pub fn is_on() -> bool {
    Exporter::get().is_some()
}

/// Sends the spans that are still queued, within a bounded time. Call it once, before the process exits.
pub fn shutdown() {
    let Some(Some(exporter)) = EXPORTER.get() else { return };
    let wait = Duration::from_millis(number("OTEL_BSP_EXPORT_TIMEOUT").unwrap_or(EXIT_WAIT_MS));
    let mut before = UNDELIVERED.load(Relaxed);
    if exporter.batches.shutdown_with_timeout(wait).is_err() {
        // Its thread sends on, and a collector that keeps taking batches is worth more time.
        for _ in 1..MAX_EXIT_WAITS {
            let left = UNDELIVERED.load(Relaxed);
            if std::mem::replace(&mut before, left) == left {
                break;
            }
            let began = Instant::now();
            while UNDELIVERED.load(Relaxed) > 0 && began.elapsed() < wait {
                std::thread::sleep(EXIT_POLL);
            }
        }
    }
    match UNDELIVERED.swap(0, Relaxed) {
        0 => {}
        1 => warn("1 span did not reach the trace collector"),
        lost => warn(format_args!("{lost} spans did not reach the trace collector")),
    }
}

/// `eprintln!` would panic once the reader of stderr has gone.
fn warn(text: impl Display) {
    drop(writeln!(std::io::stderr(), "warning: {text}"));
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn number<T: std::str::FromStr>(name: &str) -> Option<T> {
    variable(name)?.parse().ok()
}

/// A setting of the exporter, which may be given for traces alone.
fn otlp(setting: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}")).or(variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

fn is_wanted() -> bool {
    let disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    !disabled
        && match variable("OTEL_TRACES_EXPORTER") {
            Some(names) => names.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")),
            None => otlp("ENDPOINT").is_some(),
        }
}

fn resource() -> Resource {
    let given = Resource::builder().build();
    if given.get(&Key::new("service.name")).is_some_and(|name| !name.as_str().starts_with("unknown_service")) {
        return given;
    }
    Resource::builder().with_attribute(KeyValue::new("service.name", "flow")).build()
}

#[derive(Debug)]
struct Sender {
    otlp: opentelemetry_otlp::SpanExporter,
    /// For gRPC. The hosts' runtimes are gone by the time of the last batch.
    runtime: Option<Runtime>,
    failing: AtomicBool,
}

impl Sender {
    fn connect() -> Result<Sender, String> {
        #[allow(deprecated, reason = "ring is the cryptography of all of Flow's TLS")]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let builder = opentelemetry_otlp::SpanExporter::builder();
        let (otlp, runtime) = match otlp("PROTOCOL").unwrap_or("http/protobuf".into()).to_lowercase().as_str() {
            "http/protobuf" => (builder.with_http().with_protocol(Protocol::HttpBinary).build(), None),
            "http/json" => (builder.with_http().with_protocol(Protocol::HttpJson).build(), None),
            "grpc" => {
                let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
                let runtime = runtime.map_err(|error| error.to_string())?;
                let mut builder = builder.with_tonic();
                if otlp("ENDPOINT").is_some_and(|endpoint| !endpoint.starts_with("http://")) {
                    builder = builder.with_tls_config(ClientTlsConfig::new().with_enabled_roots());
                }
                (runtime.block_on(async { builder.build() }), Some(runtime))
            }
            other => return Err(format!("the OTLP protocol is `{other}`; use `http/protobuf`, `http/json` or `grpc`")),
        };
        Ok(Sender { otlp: otlp.map_err(|error| error.to_string())?, runtime, failing: AtomicBool::new(false) })
    }
}

impl SpanExporter for Sender {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let count = batch.len() as u64;
        let result = match &self.runtime {
            Some(runtime) => runtime.block_on(self.otlp.export(batch)),
            None => self.otlp.export(batch).await,
        };
        match (&result, self.failing.swap(result.is_err(), Relaxed)) {
            (Ok(()), _) => _ = UNDELIVERED.fetch_sub(count, Relaxed),
            (Err(error), false) => warn(format_args!("cannot send traces: {error}")),
            (Err(_), true) => {}
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
