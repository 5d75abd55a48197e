//! Edges and ports: when each edge fires, and what it carries.

use flow_grammar::Span;
use flow_grammar::ast::{self, Endpoint, Ident};
use flow_ir::{Expr, Name, Port, Source, Type};

use super::Checker;
use super::data::Data;
use super::wiring::{Wire, Wiring, is_keyword, port_key, span_of};
use crate::diagnostic::suggest::{as_key, listed};
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::stdlib;

pub(super) enum Ports {
    Plain,
    /// Its kind has an error.
    Unknown,
    /// When each is taken, given that the node succeeds.
    Named {
        names: Vec<Name>,
        taken: Vec<Condition>,
        switch: Option<Switch>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Switch {
    OnBool,
    OnChoices,
}

/// The edges into a node, checked.
pub(super) struct Arrival {
    /// Each edge's sources with their spans, and when it fires.
    pub edges: Vec<(Vec<(Source, Span)>, Condition)>,
    /// When all have fired.
    pub fired: Condition,
    pub data: Data,
    pub doubtful: bool,
}

impl Ports {
    pub fn names(&self) -> &[Name] {
        if let Ports::Named { names, .. } = self { names } else { &[] }
    }
}

/// A case as it is written after a dot.
pub(super) fn port_text(case: &str) -> String {
    if matches!(case, "error" | "default") { format!("{case:?}") } else { as_key(case) }
}

fn end_text(end: &Endpoint) -> String {
    match &end.port {
        Some(port) if port.quoted => format!("{}.{}", end.node.text, port_text(&port.text)),
        Some(port) => format!("{}.{}", end.node.text, port.text),
        None => end.node.text.to_string(),
    }
}

impl<'a> Checker<'a> {
    /// The port that an edge starts at, when it fires, and what it carries. `None` where it has an error.
    fn source(&mut self, index: usize, end: &Endpoint, wiring: &Wiring) -> Option<(Port, Condition, Data)> {
        let level = self.frames.len() - 1;
        let node = self.frames[level].nodes[index].as_ref()?;
        let reference = self.node_ref(level, index);
        let name = &end.node.text;
        let (port, taken) = match (&end.port, &node.ports) {
            _ if node.result == Type::Never => {
                let problem =
                    Code::UnknownPort.at(span_of(end), format!("`{name}` fails its graph, so no edge can leave it"));
                self.report(problem);
                return None;
            }
            (Some(port), _) if is_keyword(port, "error") => (Port::Error, node.fails),
            (Some(port), _) if port.is_missing() => return None,
            (_, Ports::Unknown) => return None,
            (None, Ports::Plain) => (Port::Success, Condition::ALWAYS),
            (Some(port), Ports::Named { names, taken, switch: Some(_) }) if is_keyword(port, "default") => {
                let is_named = |case: &Name| wiring.outgoing[index].iter().any(|port| port_key(port) == (false, case));
                let named = names.iter().zip(taken).filter(|(case, _)| is_named(case));
                (Port::Default, named.fold(Condition::ALWAYS, |none, (_, case)| self.logic.and(none, !*case)))
            }
            (Some(port), Ports::Named { names, taken, .. })
                if let Some(position) = names.iter().position(|case| *case == port.text) =>
            {
                (Port::Case(port.text.clone()), taken[position])
            }
            (port, ports) => {
                let problem = unknown_port(name, port.as_ref(), end.node.span, ports);
                self.report(problem);
                return None;
            }
        };
        let fires = if port == Port::Error { taken } else { self.logic.and(node.succeeds, taken) };
        let (ty, expr) = match (&port, &node.ports) {
            (Port::Error, _) => (stdlib::named("Error"), Expr::ErrorOf(reference)),
            (_, Ports::Named { switch: Some(_), .. }) => return Some((port, fires, node.data.clone())),
            _ => (node.result.clone(), Expr::Node(reference)),
        };
        let data = Data::Value { ty, value_id: self.value_id(&expr), from: Some((name.clone(), span_of(end))) };
        Some((port, fires, data))
    }

    pub(super) fn arrival(&mut self, index: usize, wiring: &Wiring) -> Arrival {
        let level = self.frames.len() - 1;
        let wires = &wiring.incoming[index];
        let mut doubtful = wiring.doubtful[index];
        let mut is_whole = !doubtful;
        let (mut edges, mut payloads, mut overlaps) = (Vec::new(), Vec::new(), false);
        let mut fired = self.context;
        for wire in wires {
            let (mut sources, mut any) = (Vec::new(), Condition::NEVER);
            for (node, end) in &wire.sources {
                doubtful |= self.frames[level].nodes[*node].as_ref().is_none_or(|source| source.doubtful);
                let Some((port, fires, payload)) = self.source(*node, end, wiring) else {
                    (doubtful, is_whole) = (true, false);
                    continue;
                };
                overlaps |= !self.logic.excludes(any, fires);
                any = self.logic.or(any, fires);
                sources.push((Source { node: *node as u32, port }, span_of(end)));
                payloads.push((payload, fires));
            }
            fired = self.logic.and(fired, any);
            edges.push((sources, any));
        }
        if !doubtful
            && fired == Condition::NEVER
            && edges.len() > 1
            && edges.iter().all(|(_, fires)| *fires != Condition::NEVER)
        {
            self.report(never_runs(self.node_syntax(level, index), wires));
            (doubtful, is_whole) = (true, false);
        }
        let named = || {
            wires.iter().flat_map(|wire| &wire.sources).map(|(_, end)| (end.node.text.clone(), span_of(end))).collect()
        };
        let data = match (wires.len(), payloads.len()) {
            _ if !is_whole => Data::Unknown,
            (0, _) => Data::Ambiguous("no edge leads to its node", Vec::new()),
            (1, 1) => payloads.remove(0).0,
            (1, _) if overlaps && !doubtful => Data::Ambiguous("the sources of its edge can fire together", named()),
            (1, _) => self.merge(payloads),
            _ => Data::Ambiguous("several edges lead to its node", named()),
        };
        Arrival { edges, fired, data, doubtful }
    }

    /// The edit that leads these cases of a switch to a new node.
    fn stop_for(&self, switch: &ast::Node, cases: &[String]) -> (Span, String) {
        let name = &switch.name.text;
        let mut stop = format!("{name}Unhandled");
        while self.member(&stop).is_some() {
            stop.push('_');
        }
        let edge = cases.iter().map(|case| format!("{name}.{case}")).collect::<Vec<_>>().join(" | ");
        let text = format!("\nnode {stop}: fail {{ message: \"This case is not handled.\" }}\n{edge} -> {stop}");
        (Span::at(switch.span.end), text)
    }

    /// Checks what only the whole graph shows: ports of edges that lead nowhere, and cases with no edge.
    pub(super) fn finish_wiring(&mut self, wiring: &Wiring) {
        wiring.stray.iter().for_each(|(node, end)| drop(self.source(*node, end, wiring)));
        let level = self.frames.len() - 1;
        for (index, ports) in wiring.outgoing.iter().enumerate().filter(|(index, _)| !wiring.doubtful[*index]) {
            let Some(Ports::Named { names, taken, switch: Some(switch) }) =
                self.frames[level].nodes[index].as_ref().map(|node| &node.ports)
            else {
                continue;
            };
            let named: Vec<&Name> =
                ports.iter().filter(|port| !is_keyword(port, "error")).map(|port| &port.text).collect();
            let has_default = ports.iter().any(|port| is_keyword(port, "default"));
            let possible =
                names.iter().zip(taken).filter(|(_, taken)| *switch == Switch::OnBool || **taken != Condition::NEVER);
            let left: Vec<String> =
                possible.filter(|(case, _)| !named.contains(case)).map(|(case, _)| port_text(case)).collect();
            let has_mistake = named.iter().any(|port| !names.contains(port))
                || self.diagnostics.last().is_some_and(|d| d.code == Code::UnknownPort);
            if !(has_default || has_mistake || left.is_empty() || *switch == Switch::OnBool && left.len() == 1) {
                let name = &self.node_syntax(level, index).name;
                let warning = Code::UnhandledCase
                    .at(name.span, format!("no edge leaves `{}` for {}", name.text, listed(&left, "or")));
                let help = format!("Add `{0}.{1} -> …`, or `{0}.default -> …` for all the rest.", name.text, left[0]);
                let stop = self.stop_for(self.node_syntax(level, index), &left);
                self.report(warning.help(help).fix("Add the missing cases, to a `fail` node", vec![stop]));
            }
        }
    }
}

fn unknown_port(node: &str, port: Option<&Ident>, at: Span, ports: &Ports) -> Diagnostic {
    let has_default = matches!(ports, Ports::Named { switch: Some(_), .. });
    let mut choices: Vec<String> = ports.names().iter().map(|case| port_text(case)).collect();
    choices.extend(has_default.then_some("default").into_iter().chain(["error"]).map(str::to_owned));
    let all = format!("Its ports are {}.", listed(&choices, "and"));
    let Some(port) = port else {
        return Code::UnknownPort.at(at, format!("an edge from `{node}` must name a port")).help(all);
    };
    let unknown = Code::UnknownPort.at(port.span, format!("`{node}` has no port `{}`", port.text));
    let help = match ports {
        Ports::Plain => format!(
            "Write `{node} -> …` for its success, or `{node}.error -> …`. To branch on a value, use a `switch`."
        ),
        _ => all,
    };
    unknown.help(help).or_nearest(&port.text, choices.iter().map(String::as_str), str::to_owned)
}

fn never_runs(node: &ast::Node, wires: &[Wire]) -> Diagnostic {
    let name = &node.name.text;
    let sources: Vec<String> = wires.iter().flat_map(|wire| &wire.sources).map(|(_, end)| end_text(end)).collect();
    let merged = format!("{} -> {name}", sources.join(" | "));
    let mut problem = Code::NeverRuns
        .at(node.name.span, format!("`{name}` never runs, because its edges never all fire"))
        .label("waits for every edge")
        .help(format!("To run it after any of them, write one edge: `{merged}`."));
    problem = wires.iter().take(8).fold(problem, |problem, wire| problem.near(wire.span, "one of its edges"));
    match wires.iter().map(|wire| Some((wire.removal?, String::new()))).collect::<Option<Vec<_>>>() {
        Some(mut edits) => {
            edits.push((Span::at(node.span.end), format!("\n{merged}")));
            problem.fix("Join the edges with `|`", edits)
        }
        None => problem,
    }
}
