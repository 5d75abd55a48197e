//! The edges that cross the selection's border. They can move to the new node only if each node still runs when it did.

use std::collections::BTreeSet;

use flow_grammar::Span;
use flow_grammar::ast::{self, Action, Endpoint};

use super::Selection;
use crate::LangItem;

/// One arrow of an edge.
#[derive(Clone, Copy)]
pub(super) struct Hop<'a> {
    pub sources: &'a [Endpoint],
    pub target: &'a str,
}

#[derive(Default)]
pub(super) struct Rewired {
    /// The new flow's edges, each with its place in the old.
    pub inside: Vec<(u32, String)>,
    pub replaced: Vec<(Span, String)>,
    pub removed: Vec<Span>,
}

fn hops(edge: &ast::Edge) -> impl Iterator<Item = Hop<'_>> {
    edge.stops.windows(2).filter_map(|pair| Some(Hop { sources: &pair[0], target: &pair[1].first()?.node.text }))
}

fn is_error(end: &Endpoint) -> bool {
    end.port.as_ref().is_some_and(|port| !port.quoted && &*port.text == "error")
}

pub(super) fn is_switch(node: &ast::Node) -> bool {
    matches!(&node.action, Action::Call(call) if call.path.iter().all(|kind| LangItem::of(&kind.text) == Some(LangItem::Switch)))
}

/// The entries of a node, among which are its options.
fn entries(node: &ast::Node) -> Vec<&ast::Entry> {
    match &node.action {
        Action::Call(call) => call.fields.entries().collect(),
        Action::For { body, .. } | Action::Loop { body, .. } => body.entries.iter().collect(),
    }
}

impl<'a> Selection<'a> {
    pub(super) fn hops(&self) -> impl Iterator<Item = Hop<'a>> + use<'a> {
        self.body.edges.iter().flat_map(hops)
    }

    pub(super) fn is_inside(&self, end: &Endpoint) -> bool {
        self.node(&end.node.text).is_some()
    }

    fn sources_text(&self, hop: Hop) -> String {
        let text = |end: &Endpoint| &self.text[end.node.span.to(end.port.as_ref().unwrap_or(&end.node).span).range()];
        Vec::from_iter(hop.sources.iter().map(text)).join(" | ")
    }

    /// The edges that decide whether the selection runs at all. They must hold back each of its nodes.
    pub(super) fn entrance(&self) -> Result<BTreeSet<String>, String> {
        for hop in self.hops().filter(|hop| hop.sources.iter().any(|end| self.is_inside(end))) {
            if let Some(other) = hop.sources.iter().find(|end| !self.is_inside(end)) {
                let (target, other) = (hop.target, &other.node.text);
                return Err(format!(
                    "The edge into `{target}` joins `{other}` with a selected node. Select `{other}` too."
                ));
            }
        }
        let into = |node: &str, from_inside: bool| -> BTreeSet<String> {
            let hops = self.hops().filter(|hop| hop.target == node);
            hops.filter(|hop| self.is_inside(&hop.sources[0]) == from_inside)
                .map(|hop| self.sources_text(hop))
                .collect()
        };
        let all: BTreeSet<String> = self.nodes.iter().flat_map(|node| into(&node.name.text, false)).collect();
        for first in self.nodes.iter().map(|node| &*node.name.text).filter(|node| into(node, true).is_empty()) {
            if let Some(edge) = all.difference(&into(first, false)).next() {
                return Err(format!(
                    "The edge from `{edge}` would also hold back `{first}`, which does not wait for it now."
                ));
            }
        }
        Ok(all)
    }

    /// Whether the node succeeds whenever the new flow does.
    pub(super) fn is_sure(&self, node: &str) -> bool {
        let (mut pending, mut seen) = (vec![node], BTreeSet::new());
        while let Some(name) = pending.pop() {
            let Some(node) = self.node(name).filter(|_| seen.insert(name)) else { continue };
            let has_when = entries(node).iter().any(|entry| !entry.key.quoted && &*entry.key.text == "when");
            let mut sources = self.hops().flat_map(|hop| hop.sources);
            let is_handled = sources.any(|end| *end.node.text == *name && is_error(end)) || self.reads_error_of(node);
            if has_when || is_handled {
                return false;
            }
            for hop in self.hops().filter(|hop| hop.target == name && self.is_inside(&hop.sources[0])) {
                let [Endpoint { node: source, port: None }] = hop.sources else { return false };
                pending.push(&source.text);
            }
        }
        true
    }

    /// Whether a node's `data` comes from outside the selection. A `switch` passes on what it got.
    pub(super) fn has_outer_data(&self, node: &str) -> Result<bool, String> {
        let (mut pending, mut seen, mut origins) = (vec![node], BTreeSet::new(), BTreeSet::new());
        while let Some(name) = pending.pop() {
            for end in self.hops().filter(|hop| hop.target == name).flat_map(|hop| hop.sources) {
                match self.node(&end.node.text) {
                    Some(source) if !is_error(end) && is_switch(source) => {
                        pending.extend(seen.insert(&*end.node.text).then_some(&*end.node.text));
                    }
                    source => drop(origins.insert(source.is_none())),
                }
            }
        }
        match origins.len() {
            2 => Err(format!("The `data` of `{node}` comes from both inside and outside the selection.")),
            _ => Ok(origins.contains(&true)),
        }
    }

    /// `call` is the name of the new node.
    pub(super) fn rewire(&self, call: &str) -> Result<Rewired, String> {
        let (mut rewired, mut written) = (Rewired::default(), BTreeSet::new());
        for edge in self.body.edges.iter().filter(|edge| edge.stops.iter().flatten().any(|end| self.is_inside(end))) {
            if edge.stops.iter().flatten().all(|end| self.is_inside(end)) {
                rewired.inside.push((edge.span.start, self.text[self.with_comments(edge.span).range()].to_owned()));
                rewired.removed.push(edge.span);
                continue;
            }
            let mut outside = Vec::new();
            for hop in hops(edge) {
                let (from, to) = (self.sources_text(hop), hop.target);
                match (self.is_inside(&hop.sources[0]), self.node(to).is_some(), hop.sources) {
                    (true, true, _) => rewired.inside.push((edge.span.start, format!("{from} -> {to}"))),
                    (true, false, [Endpoint { node, port: None }]) if self.is_sure(&node.text) => {
                        outside.push(format!("{call} -> {to}"));
                    }
                    (true, false, _) => {
                        return Err(format!(
                            "`{from} -> {to}` does not always fire, and a flow has no port for that. Select `{to}` too."
                        ));
                    }
                    (false, true, _) => outside.push(format!("{from} -> {call}")),
                    (false, false, _) => outside.push(format!("{from} -> {to}")),
                }
            }
            outside.retain(|line| written.insert(line.clone()));
            match outside.is_empty() {
                true => rewired.removed.push(edge.span),
                false => {
                    rewired.replaced.push((edge.span, outside.join(&format!("\n{}", self.indent_at(edge.span.start)))))
                }
            }
        }
        Ok(rewired)
    }
}
