//! The open spans of one run, by their paths. A replay builds them again, so nothing of a trace is stored.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use flow_ir::Value;
use flow_machine::{Clock, Command, Outcome, Request};
use opentelemetry::trace::SpanKind;

use crate::content::Capture;
use crate::span::Span;
use crate::{Origin, calls};

/// Span numbers go in fours: a node or a tool, the agent inside that tool, and a command.
const AGENT_INSIDE: u64 = 1;
const COMMAND: u64 = 2;
const NUMBERS: u64 = 4;

pub(crate) struct Tree {
    pub capture: Option<Capture>,
    /// Of the last outcome, and so of all that happens until the next.
    pub origin: Option<Origin>,
    /// The run's own is at the empty path.
    open: BTreeMap<Arc<str>, OpenSpan>,
    opened: u64,
    pub ended: Vec<Span>,
}

pub(crate) struct OpenSpan {
    pub span: Span,
    /// Turned into text only if the span is exported.
    pub content: Vec<(&'static str, Value)>,
    pub role: Role,
    /// The commands in flight directly under it, and when each was given.
    commands: BTreeMap<u64, (Arc<Command>, Clock)>,
    /// A span under it has been exported.
    has_children: bool,
}

#[derive(PartialEq)]
pub(crate) enum Role {
    Node,
    Agent,
    Tool(String),
    /// A tool that turned out to be an agent.
    Subagent(String),
}

impl OpenSpan {
    fn number_for_children(&self) -> u64 {
        self.span.number + if matches!(self.role, Role::Subagent(_)) { AGENT_INSIDE } else { 0 }
    }
}

impl Tree {
    pub fn new(capture: Option<Capture>) -> Tree {
        Tree { capture, origin: None, open: BTreeMap::new(), opened: 0, ended: Vec::new() }
    }

    /// The innermost open span at or around `path`. Iterations and rounds have none of their own.
    pub fn around(&mut self, path: &str) -> Option<&mut OpenSpan> {
        let ends = [path.len()].into_iter().chain(path.rmatch_indices(['.', '[']).map(|(end, _)| end)).chain([0]);
        let (own, rest) = ends.map(|end| path.split_at(end)).find(|(own, _)| self.open.contains_key(*own))?;
        let open = self.open.get_mut(own)?;
        if let Role::Tool(name) = &open.role
            && rest.starts_with(".round[")
        {
            open.role = Role::Subagent(name.clone());
        }
        Some(open)
    }

    pub fn open(&mut self, path: &Arc<str>, unix_ms: i64, span: Span, role: Role, content: (&'static str, Value)) {
        let parent = self.around(path).map(|parent| parent.number_for_children());
        let span = Span { parent, number: self.opened * NUMBERS, start_unix_ms: unix_ms, ..span };
        self.opened += 1;
        let open = OpenSpan { span, role, content: vec![content], commands: BTreeMap::new(), has_children: false };
        self.open.insert(path.clone(), open);
    }

    pub fn ask(&mut self, command: Arc<Command>, clock: Clock) {
        if let (Request::Call { .. } | Request::Approval(_), Some(open)) =
            (&command.request, self.around(&command.scope))
        {
            open.commands.insert(command.id, (command, clock));
        }
    }

    pub fn answer(&mut self, command: &Command, clock: Clock, outcome: &Outcome) {
        let (origin, capture) = (self.origin, self.capture);
        let Some(open) = self.around(&command.scope) else { return };
        let Some((_, asked)) = open.commands.remove(&command.id) else { return };
        open.has_children |= origin != Some(Origin::Reused);
        if origin == Some(Origin::Live) {
            // A call that was in flight at a crash was made again, so the time in between is not its own.
            let took_ms = clock.running_ms.saturating_sub(asked.running_ms);
            let start = match command.request {
                Request::Approval(_) => asked.unix_ms,
                _ => clock.unix_ms.saturating_sub_unsigned(took_ms).max(asked.unix_ms),
            };
            let span = calls::describe(&command.request, Some(outcome), capture);
            let span = span.map(|span| placed(span, command, open, start, clock.unix_ms));
            self.ended.extend(span);
        }
    }

    /// Ends the span at `path`, and as cancelled whatever is still open inside it.
    pub fn close(&mut self, path: &str, unix_ms: i64, describe: impl FnOnce(&mut OpenSpan)) {
        let starts = if path.is_empty() { vec![String::new()] } else { vec![format!("{path}."), format!("{path}[")] };
        for start in starts {
            let after = self.open.range::<str, _>((Bound::Excluded(&*start), Bound::Unbounded)).map(|(path, _)| path);
            let inside: Vec<Arc<str>> = after.take_while(|path| path.starts_with(&start)).cloned().collect();
            inside.iter().rev().for_each(|path| self.end(path, unix_ms, |open| open.span.cancel()));
        }
        self.end(path, unix_ms, describe);
    }

    fn end(&mut self, path: &str, unix_ms: i64, describe: impl FnOnce(&mut OpenSpan)) {
        let Some(mut open) = self.open.remove(path) else { return };
        let is_new = match self.origin {
            None | Some(Origin::Live) => true,
            Some(Origin::Replayed) => false,
            Some(Origin::Reused) if open.has_children || path.is_empty() => true,
            Some(Origin::Reused) => return,
        };
        // What ends before the first outcome is dropped if that one is reused.
        if let Some(parent) = self.origin.and_then(|_| self.around(path)) {
            parent.has_children = true;
        }
        if !is_new {
            return;
        }
        describe(&mut open);
        for (command, asked) in open.commands.values() {
            let span = calls::describe(&command.request, None, self.capture);
            self.ended.extend(span.map(|span| placed(span, command, &open, asked.unix_ms, unix_ms)));
        }
        let OpenSpan { mut span, content, role, .. } = open;
        span.end_unix_ms = unix_ms;
        if let Some(capture) = self.capture {
            span.attributes.extend(content.iter().map(|(key, value)| capture.value(key, value)));
        }
        if let Role::Subagent(name) = role {
            self.ended.push(Span {
                number: span.number + AGENT_INSIDE,
                parent: Some(span.number),
                start_unix_ms: span.start_unix_ms,
                end_unix_ms: unix_ms,
                status: span.status.clone(),
                ..Span::of("invoke_agent", "gen_ai.agent.name", &name, SpanKind::Internal)
            });
        }
        self.ended.push(span);
    }
}

fn placed(mut span: Span, command: &Command, parent: &OpenSpan, start_unix_ms: i64, end_unix_ms: i64) -> Span {
    span.set("flow.path", command.scope.clone());
    let (number, parent) = (command.id * NUMBERS + COMMAND, Some(parent.number_for_children()));
    Span { number, parent, start_unix_ms, end_unix_ms, ..span }
}
