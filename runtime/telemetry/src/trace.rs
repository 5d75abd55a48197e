//! The hook that a host feeds with one run.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use flow_ir::{Name, Value, key_name};
use flow_machine::{Clock, Event, Machine, Observer, Outcome, Start};
use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, SpanId, SpanKind, TraceContextExt, TraceFlags, TraceId, TraceState};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SamplingDecision, SpanData, SpanEvents};
use sha2::{Digest, Sha256};

use crate::events;
use crate::exporter::Exporter;
use crate::span::{Span, time};
use crate::tree::{Role, Tree};

/// Where a run keeps its parent, among the variables that are stored with it.
const PARENT_VARIABLE: &str = "TRACEPARENT";
const MAX_PARENT_BYTES: usize = 256;

/// Where an outcome comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Live,
    /// From the run's own log. What it led to was exported when it was live.
    Replayed,
    /// From another log, so no call was made.
    Reused,
}

/// One run's trace. It is empty, and does nothing, if tracing is off or the run is not sampled.
#[derive(Clone, Default)]
pub struct Trace(Option<Rc<RefCell<State>>>);

struct State {
    exporter: &'static Exporter,
    run: Name,
    /// The id prefix and the start of the log. A failed run that is resumed has a new log, and so new spans.
    log: String,
    /// The events of a resumed run keep their first times, which its new spans must not reach back to.
    log_unix_ms: i64,
    trace: TraceId,
    parent: Option<SpanId>,
    tree: Tree,
    commands_seen: u64,
}

/// Makes a new run the child of the span that a W3C `traceparent` names. One that is malformed is ignored.
pub fn set_parent(env: &mut BTreeMap<Name, String>, traceparent: Option<&str>) {
    let valid = |text: &&str| text.len() <= MAX_PARENT_BYTES && parent_in(text).span().span_context().is_valid();
    env.extend(traceparent.filter(valid).map(|text| (PARENT_VARIABLE.into(), text.to_owned())));
}

fn parent_in(traceparent: &str) -> Context {
    let headers = HashMap::from([("traceparent".to_owned(), traceparent.to_owned())]);
    TraceContextPropagator::new().extract_with_context(&Context::new(), &headers)
}

fn hashed<const N: usize>(text: &str) -> [u8; N] {
    Sha256::digest(text).first_chunk().copied().unwrap_or([1; N])
}

impl Trace {
    /// Adds itself to the observer of `start`, so call it just before [`Machine::start`].
    pub fn watch(run: &str, start: &mut Start) -> Trace {
        let Some(exporter) = Exporter::get() else { return Trace(None) };
        let context = parent_in(start.env.get(PARENT_VARIABLE).map_or("", String::as_str));
        let parent = Some(context.span().span_context().clone()).filter(SpanContext::is_valid);
        let trace =
            parent.as_ref().map_or_else(|| TraceId::from_bytes(hashed(&start.id_prefix)), SpanContext::trace_id);
        let span = Span::of("invoke_workflow", "gen_ai.workflow.name", key_name(&start.flow), SpanKind::Internal);
        let sampling = exporter.sampler.should_sample(Some(&context), trace, &span.name, &span.kind, &[], &[]);
        if sampling.decision != SamplingDecision::RecordAndSample {
            return Trace(None);
        }
        let mut tree = Tree::new(exporter.capture);
        let input = ("flow.input", Value::Record(start.input.clone().into()));
        tree.open(&"".into(), start.clock.unix_ms, span, Role::Node, input);
        let state = Rc::new(RefCell::new(State {
            exporter,
            run: run.into(),
            log: format!("{} {}", start.id_prefix, start.clock.unix_ms),
            log_unix_ms: start.clock.unix_ms,
            trace,
            parent: parent.map(|parent| parent.span_id()),
            tree,
            commands_seen: 0,
        }));
        start.observer = Some(Rc::new(Tee { state: state.clone(), host: start.observer.take() }));
        Trace(Some(state))
    }

    /// Call it just before each [`Machine::apply`].
    pub fn outcome(&self, machine: &Machine, id: u64, clock: Clock, outcome: &Outcome, origin: Origin) {
        let Some((state, command)) = self.0.as_ref().and_then(|state| Some((state, machine.command(id)?))) else {
            return;
        };
        let state = &mut *state.borrow_mut();
        state.see_commands(machine);
        if state.tree.origin.is_none() && origin != Origin::Live {
            state.tree.ended.clear();
        }
        state.tree.origin = Some(origin);
        state.tree.answer(&command, clock, outcome);
    }

    /// Queues the spans that have ended, the run's own among them once it has a result. Call it when the outcomes so
    /// far are stored. It never waits.
    pub fn export(&self, machine: &Machine) {
        let Some(state) = &self.0 else { return };
        let state = &mut *state.borrow_mut();
        state.see_commands(machine);
        if let Some(result) = machine.result() {
            let capture = state.tree.capture;
            state.tree.close("", machine.clock().unix_ms, |run| {
                run.span.set_cost(machine.spend());
                match result {
                    Ok(output) => run.content.push(("flow.result", output.clone())),
                    Err(error) => run.span.fail(error, capture),
                }
            });
        }
        // An empty log cannot tell a replay from a start, so what ends before the first outcome goes out with it.
        if state.tree.origin.is_some() || machine.result().is_some() {
            state.send();
        }
    }

    /// Ends every span of a run that was cancelled for good.
    pub fn cancel(&self, unix_ms: i64) {
        let Some(state) = &self.0 else { return };
        let state = &mut *state.borrow_mut();
        state.tree.origin = Some(Origin::Live);
        state.tree.close("", unix_ms, |run| run.span.cancel());
        state.send();
    }
}

impl State {
    /// All commands since the last outcome were given at its time.
    fn see_commands(&mut self, machine: &Machine) {
        let new = std::mem::replace(&mut self.commands_seen, machine.issued())..machine.issued();
        new.filter_map(|id| machine.command(id)).for_each(|command| self.tree.ask(command, machine.clock()));
    }

    fn span_id(&self, number: u64) -> SpanId {
        SpanId::from_bytes(hashed(&format!("{} {number}", self.log)))
    }

    fn send(&mut self) {
        for mut span in std::mem::take(&mut self.tree.ended) {
            span.start_unix_ms = span.start_unix_ms.max(self.log_unix_ms);
            span.set("flow.run.id", self.run.clone());
            let (id, mut events) = (self.span_id(span.number), SpanEvents::default());
            events.events = span.events;
            self.exporter.send(SpanData {
                span_context: SpanContext::new(self.trace, id, TraceFlags::SAMPLED, false, TraceState::NONE),
                parent_span_id: span.parent.map(|it| self.span_id(it)).or(self.parent).unwrap_or(SpanId::INVALID),
                parent_span_is_remote: span.parent.is_none() && self.parent.is_some(),
                span_kind: span.kind,
                name: span.name.into(),
                start_time: time(span.start_unix_ms),
                end_time: time(span.end_unix_ms.max(span.start_unix_ms)),
                attributes: span.attributes,
                dropped_attributes_count: 0,
                events,
                links: Default::default(),
                status: span.status,
                instrumentation_scope: self.exporter.scope.clone(),
            });
        }
    }
}

/// Gives the trace every event, and the host those that it wants.
struct Tee {
    state: Rc<RefCell<State>>,
    host: Option<Rc<dyn Observer>>,
}

impl Observer for Tee {
    fn event(&self, event: Event) {
        events::note(&mut self.state.borrow_mut().tree, &event);
        if let Some(host) = self.host.as_ref().filter(|host| host.wants_all() || event.is_warning()) {
            host.event(event);
        }
    }
}
