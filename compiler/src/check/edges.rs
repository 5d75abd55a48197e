//! Edges and ports: when each edge fires, and what `data` is.

use flow_grammar::Span;
use flow_grammar::ast::{self, Endpoint, Ident};
use flow_ir::{Expr, Name, Port, Source, Type};

use super::graph::Member;
use super::places::Place;
use super::{Checker, Typed};
use crate::diagnostic::suggest::{as_key, listed, nearest};
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::resolve::{self, Binding, Role};
use crate::{stdlib, types};

/// The edges of one graph, by node.
pub(super) struct Wiring<'a> {
    incoming: Vec<Vec<Wire<'a>>>,
    /// The ports that edges from each node name.
    outgoing: Vec<Vec<&'a Ident>>,
    /// The sources of edges whose target has an error.
    stray: Vec<(usize, &'a Endpoint)>,
    pub handled: Vec<bool>,
    /// A mistake may have cost the node an edge, so nothing is concluded from the edges that it has.
    pub doubtful: Vec<bool>,
}

struct Wire<'a> {
    sources: Vec<(usize, &'a Endpoint)>,
    span: Span,
    /// The text to delete to be rid of just this edge, if there is such.
    removal: Option<Span>,
}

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

/// What `data` means in a node.
#[derive(Clone)]
pub(super) enum Data {
    Value {
        ty: Type,
        place: Place,
        from: Option<(Name, Span)>,
    },
    /// An edge has an error.
    Unknown,
    /// Why it has no meaning, and the sources that can be read by name instead.
    Ambiguous(&'static str, Vec<(Name, Span)>),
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

impl Data {
    pub fn place(&self) -> Option<Place> {
        if let Data::Value { place, .. } = self { Some(*place) } else { None }
    }

    pub fn source(&self) -> Option<(&Name, Span)> {
        if let Data::Value { from: Some((name, span)), .. } = self { Some((name, *span)) } else { None }
    }
}

impl Wiring<'_> {
    pub fn sources_of(&self, node: usize) -> impl Iterator<Item = usize> {
        self.incoming[node].iter().flat_map(|wire| &wire.sources).map(|(source, _)| *source)
    }

    pub fn edge_between(&self, source: usize, target: usize) -> Option<Span> {
        self.incoming
            .get(target)?
            .iter()
            .find(|wire| wire.sources.iter().any(|(node, _)| *node == source))
            .map(|wire| wire.span)
    }
}

fn span_of(end: &Endpoint) -> Span {
    end.port.as_ref().map_or(end.node.span, |port| end.node.span.to(port.span))
}

fn is_keyword(port: &Ident, word: &str) -> bool {
    !port.quoted && *port.text == *word
}

fn port_key(port: &Ident) -> (bool, &str) {
    (is_keyword(port, "error") || is_keyword(port, "default"), &port.text)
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
    pub(super) fn wiring(&mut self, body: &'a ast::Body) -> Wiring<'a> {
        let count = body.nodes.len();
        let mut wiring = Wiring {
            incoming: (0..count).map(|_| Vec::new()).collect(),
            outgoing: vec![Vec::new(); count],
            stray: Vec::new(),
            handled: vec![false; count],
            doubtful: body.nodes.iter().map(|node| body.broken && self.may_be_unread(&node.name.text)).collect(),
        };
        let mut seen = rustc_hash::FxHashSet::default();
        for edge in &body.edges {
            let stops: Vec<Vec<Option<usize>>> = edge
                .stops
                .iter()
                .map(|ends| ends.iter().map(|end| self.endpoint(&end.node, &mut wiring)).collect())
                .collect();
            if let Some(port) = edge.stops.last().and_then(|ends| ends.first()?.port.as_ref()) {
                let problem = Diagnostic::new(Code::UnknownPort, port.span, "an edge ends at a node, not at a port");
                self.report(problem.help("Ports are where edges start. A node reads what arrives as `data`."));
            }
            for (position, (from, to)) in edge.stops.iter().zip(&edge.stops[1..]).enumerate() {
                let sources: Vec<(usize, &Endpoint)> =
                    stops[position].iter().zip(from).filter_map(|(node, end)| Some(((*node)?, end))).collect();
                for (source, end) in &sources {
                    wiring.outgoing[*source].extend(&end.port);
                    wiring.handled[*source] |= end.port.as_ref().is_some_and(|port| is_keyword(port, "error"));
                }
                let (Some(&Some(target)), Some(first), Some(last)) =
                    (stops[position + 1].first(), from.first(), from.last())
                else {
                    stops[position + 1].iter().flatten().for_each(|target| wiring.doubtful[*target] = true);
                    wiring.stray.extend(sources);
                    continue;
                };
                wiring.doubtful[target] |= sources.len() < from.len();
                stops[position + 1][1..].iter().flatten().for_each(|other| wiring.doubtful[*other] = true);
                let mut identity: Vec<_> =
                    sources.iter().map(|(node, end)| (*node, end.port.as_ref().map(port_key))).collect();
                identity.sort_unstable();
                if seen.insert((target, identity)) {
                    let removal = match (position == 0, position + 2 == edge.stops.len()) {
                        (true, true) => Some(edge.span),
                        (true, false) => Some(edge.span.to(Span::at(to[0].node.span.start))),
                        (false, true) => Some(Span::at(span_of(last).end).to(edge.span)),
                        (false, false) => None,
                    };
                    wiring.incoming[target].push(Wire { sources, span: first.node.span.to(to[0].node.span), removal });
                }
            }
        }
        wiring
    }

    fn endpoint(&mut self, name: &Ident, wiring: &mut Wiring) -> Option<usize> {
        let level = self.frames.len() - 1;
        let wrong = |what: &str, help: &str| {
            Diagnostic::new(Code::WrongWire, name.span, format!("an edge joins nodes, but `{}` is {what}", name.text))
                .help(help)
        };
        let connect = "Connect it inside a node with `<-`, as in `ai <- model` or `tools <- [tool]`.";
        let problem = match (self.member(&name.text), resolve::scope(self.db, self.file).get(&name.text)) {
            (Some((found, Member::Node(index))), _) if found == level => return Some(index),
            (Some((_, Member::Node(_))), _) => Diagnostic::new(
                Code::UnknownName,
                name.span,
                format!("`{}` is outside this body, and edges do not cross a body's boundary", name.text),
            )
            .help("Read it by name, or put the edge on the `for` or `loop` node."),
            (Some((found, Member::Let(index))), _)
                if self.frames[found]
                    .body
                    .is_some_and(|b| matches!(b.lets[index].value, ast::LetValue::Resource(_))) =>
            {
                wrong("a resource", connect)
            }
            (Some(_), _) => wrong("a value", "Read it by name in a node's fields. A resource is connected with `<-`."),
            (None, Some(Binding::Item(Role::Resource, _))) => wrong("a resource", connect),
            (None, Some(Binding::Item(Role::Flow, _))) => {
                wrong("a flow", &format!("Make a node of it: `node step: {} {{ … }}`.", name.text))
            }
            (None, Some(Binding::Item(role, _))) => wrong(role.noun(), "Read it by name in a node's fields."),
            (None, Some(Binding::Broken)) => return None,
            (None, None) if self.may_be_unread(&name.text) => return None,
            (None, None) => {
                let nodes = self.frames[level].body.into_iter().flat_map(|body| &body.nodes);
                let choices: Vec<&str> = nodes.map(|node| &*node.name.text).take(2000).collect();
                if let Some(meant) = nearest(&name.text, choices.iter().copied())
                    .and_then(|meant| choices.iter().position(|c| *c == meant))
                {
                    wiring.doubtful[meant] = true;
                }
                let unknown = Diagnostic::new(
                    Code::UnknownName,
                    name.span,
                    format!("there is no node named `{}` here", name.text),
                );
                match self.body_that_declares(&name.text) {
                    Some(owner) => {
                        unknown.help(format!("It is inside `{owner}`, and edges do not cross a body's boundary."))
                    }
                    None => unknown.suggest(&name.text, &choices, "The nodes are"),
                }
            }
        };
        self.report(problem);
        None
    }

    /// The port that an edge starts at, when it fires, and what it carries. `None` where it has an error.
    fn source(&mut self, index: usize, end: &Endpoint, wiring: &Wiring) -> Option<(Port, Condition, Data)> {
        let level = self.frames.len() - 1;
        let node = self.frames[level].nodes[index].as_ref()?;
        let reference = self.node_ref(level, index);
        let name = &end.node.text;
        let (port, taken) = match (&end.port, &node.ports) {
            _ if node.result == Type::Never => {
                let problem = Diagnostic::new(
                    Code::UnknownPort,
                    span_of(end),
                    format!("`{name}` fails its graph, so no edge can leave it"),
                );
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
        Some((port, fires, Data::Value { ty, place: self.place(&expr), from: Some((name.clone(), span_of(end))) }))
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
                payloads.push(payload);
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
            (1, 1) => payloads.remove(0),
            (1, _) if overlaps && !doubtful => Data::Ambiguous("the sources of its edge can fire together", named()),
            (1, _) => self.merge(payloads),
            _ => Data::Ambiguous("several edges lead to its node", named()),
        };
        Arrival { edges, fired, data, doubtful }
    }

    fn merge(&mut self, payloads: Vec<Data>) -> Data {
        if let Some(other) = payloads.iter().find(|payload| payload.place().is_none()) {
            return other.clone();
        }
        let shared = payloads.iter().map(Data::place).reduce(|a, b| a.filter(|_| a == b)).flatten();
        let each = payloads
            .into_iter()
            .filter_map(|payload| if let Data::Value { ty, .. } = payload { Some(ty) } else { None });
        Data::Value { ty: types::join(self.db, each), place: shared.unwrap_or_else(|| self.places.fresh()), from: None }
    }

    pub(super) fn read_data(&mut self, span: Span) -> Typed {
        let problem =
            |reason: &str| Diagnostic::new(Code::AmbiguousData, span, format!("`data` has no meaning here: {reason}"));
        match self.site.data.clone() {
            Some(Data::Value { ty, .. }) => self.declared(Expr::Data, &ty, Condition::ALWAYS),
            Some(Data::Unknown) => Typed::error(),
            Some(Data::Ambiguous(reason, sources)) => {
                let help = match sources.is_empty() {
                    true => "Add an edge, as in `a -> b`, or read a node or a parameter by its name.".to_owned(),
                    false => format!("Read {} by name.", listed(sources.iter().map(|(name, _)| name), "or")),
                };
                let noted =
                    |problem: Diagnostic, (name, span): (Name, Span)| problem.near(span, format!("from `{name}`"));
                self.report(sources.into_iter().take(8).fold(problem(reason), noted).help(help))
            }
            None => {
                let nodes: Vec<&Name> = self
                    .frames
                    .last()
                    .and_then(|f| f.body)
                    .into_iter()
                    .flat_map(|b| &b.nodes)
                    .map(|n| &n.name.text)
                    .take(17)
                    .collect();
                let help = if nodes.is_empty() {
                    "Read a parameter by its name.".to_owned()
                } else {
                    format!("Read {} by name.", listed(nodes, "or"))
                };
                self.report(problem("it is what an edge brings to a node's own fields").help(help))
            }
        }
    }

    /// Checks what only the whole graph shows: ports of edges that lead nowhere, and cases with no edge.
    pub(super) fn finish_wiring(&mut self, wiring: &Wiring) {
        wiring.stray.iter().for_each(|(node, end)| drop(self.source(*node, end, wiring)));
        let level = self.frames.len() - 1;
        for (index, ports) in wiring.outgoing.iter().enumerate().filter(|(index, _)| !wiring.doubtful[*index]) {
            let Some(Ports::Named { names, switch: Some(switch), .. }) =
                self.frames[level].nodes[index].as_ref().map(|node| &node.ports)
            else {
                continue;
            };
            let named: Vec<&Name> =
                ports.iter().filter(|port| !is_keyword(port, "error")).map(|port| &port.text).collect();
            let has_default = ports.iter().any(|port| is_keyword(port, "default"));
            let left: Vec<String> =
                names.iter().filter(|case| !named.contains(case)).map(|case| port_text(case)).collect();
            let has_mistake = named.iter().any(|port| !names.contains(port))
                || self.diagnostics.last().is_some_and(|d| d.code == Code::UnknownPort);
            if !(has_default || has_mistake || left.is_empty() || *switch == Switch::OnBool && left.len() == 1) {
                let name = &self.node_syntax(level, index).name;
                let warning = Diagnostic::new(
                    Code::UnhandledCase,
                    name.span,
                    format!("no edge leaves `{}` for {}", name.text, listed(&left, "or")),
                );
                self.report(
                    warning.help(format!(
                        "Add `{0}.{1} -> …`, or `{0}.default -> …` for all the rest.",
                        name.text, left[0]
                    )),
                );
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
        return Diagnostic::new(Code::UnknownPort, at, format!("an edge from `{node}` must name a port")).help(all);
    };
    let unknown = Diagnostic::new(Code::UnknownPort, port.span, format!("`{node}` has no port `{}`", port.text));
    unknown.or_nearest(&port.text, choices.iter().map(String::as_str), str::to_owned).unwrap_or_else(|unknown| {
        match ports {
            Ports::Plain => unknown.help(format!(
                "Write `{node} -> …` for its success, or `{node}.error -> …`. To branch on a value, use a `switch`."
            )),
            _ => unknown.help(all),
        }
    })
}

fn never_runs(node: &ast::Node, wires: &[Wire]) -> Diagnostic {
    let name = &node.name.text;
    let sources: Vec<String> = wires.iter().flat_map(|wire| &wire.sources).map(|(_, end)| end_text(end)).collect();
    let merged = format!("{} -> {name}", sources.join(" | "));
    let mut problem = Diagnostic::new(
        Code::NeverRuns,
        node.name.span,
        format!("`{name}` never runs, because its edges never all fire"),
    )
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
