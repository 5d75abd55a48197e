//! From a body's edge statements to the edges into and out of each node.

use super::Checker;
use super::graph::Member;
use crate::diagnostic::Code;
use crate::diagnostic::suggest::nearest;
use crate::resolve::{self, Binding, Role};
use flow_grammar::Span;
use flow_grammar::ast::{self, Endpoint, Ident};

/// The edges of one graph, by node.
pub(super) struct Wiring<'a> {
    pub incoming: Vec<Vec<Wire<'a>>>,
    /// The ports that edges from each node name.
    pub outgoing: Vec<Vec<&'a Ident>>,
    /// The sources of edges whose target has an error.
    pub stray: Vec<(usize, &'a Endpoint)>,
    pub handled: Vec<bool>,
    /// A mistake may have cost the node an edge, so nothing is concluded from the edges that it has.
    pub doubtful: Vec<bool>,
}

pub(super) struct Wire<'a> {
    pub sources: Vec<(usize, &'a Endpoint)>,
    pub span: Span,
    /// The text to delete to be rid of just this edge, if there is such.
    pub removal: Option<Span>,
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

pub(super) fn span_of(end: &Endpoint) -> Span {
    end.port.as_ref().map_or(end.node.span, |port| end.node.span.to(port.span))
}

pub(super) fn is_keyword(port: &Ident, word: &str) -> bool {
    !port.quoted && *port.text == *word
}

pub(super) fn port_key(port: &Ident) -> (bool, &str) {
    (is_keyword(port, "error") || is_keyword(port, "default"), &port.text)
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
                let problem = Code::UnknownPort.at(port.span, "an edge ends at a node, not at a port");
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

    pub(super) fn endpoint(&mut self, name: &Ident, wiring: &mut Wiring) -> Option<usize> {
        let level = self.frames.len() - 1;
        let wrong = |what: &str, help: &str| {
            Code::WrongWire.at(name.span, format!("an edge joins nodes, but `{}` is {what}", name.text)).help(help)
        };
        let connect = "Connect it inside a node with `<-`, as in `ai <- model` or `tools <- [tool]`.";
        let problem = match (self.member(&name.text), resolve::scope(self.db, self.file).get(&name.text)) {
            (Some((found, Member::Node(index))), _) if found == level => return Some(index),
            (Some((_, Member::Node(_))), _) => Code::UnknownName
                .at(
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
                let choices: Vec<&str> = nodes.map(|node| &*node.name.text).take(self.comparisons()).collect();
                if let Some(meant) = nearest(&name.text, choices.iter().copied())
                    .and_then(|meant| choices.iter().position(|c| *c == meant))
                {
                    wiring.doubtful[meant] = true;
                }
                let unknown = Code::UnknownName.at(name.span, format!("there is no node named `{}` here", name.text));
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
}
