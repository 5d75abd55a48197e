//! The soundness of a graph: its nodes can be put in order.

use super::exprs::{InScope, Level};
use super::{Inspector, Item, Sound, are_distinct, in_or_after_cycle, require};
use crate::{Action, Expr, Graph, Node, with_stack};

impl<'a> Inspector<'a> {
    /// `until` is that of the loop whose body this is.
    pub(super) fn graph(&mut self, graph: &'a Graph, until: Option<&'a Expr>, outer: InScope) -> Sound {
        order(&graph.nodes)?;
        let level = |lets| Level { nodes: graph.nodes.len(), lets, outer: outer.level };
        for (earlier, value) in graph.lets.iter().enumerate() {
            self.expr(value, InScope { level: Some(&level(earlier)), ..outer })?;
        }
        let scope = InScope { level: Some(&level(graph.lets.len())), ..outer };
        until.into_iter().chain([&graph.output]).try_for_each(|expr| self.expr(expr, scope))?;
        graph.nodes.iter().try_for_each(|node| with_stack(|| self.node(node, scope)))
    }

    fn node(&mut self, node: &'a Node, scope: InScope) -> Sound {
        node.exprs().try_for_each(|expr| self.expr(expr, scope))?;
        match &node.action {
            Action::Builtin { kind, type_argument, .. } => self.call(Item::Kind(kind), type_argument),
            Action::Flow { flow, type_argument, .. } => self.call(Item::Flow(flow), type_argument),
            Action::McpCall { result, .. } => self.ty(result),
            Action::Switch { .. } => Ok(()),
            Action::For { body, .. } => self.graph(body, None, scope),
            Action::Loop { body, until, .. } => self.graph(body, until.as_ref(), scope),
        }
    }
}

fn order(nodes: &[Node]) -> Sound {
    require(are_distinct(nodes.iter().map(|node| &node.name)), "two nodes of one name")?;
    for Node { waits_for, edges, .. } in nodes {
        require(waits_for.iter().all(|index| (*index as usize) < nodes.len()), "a wait for an unknown node")?;
        require(waits_for.is_sorted_by(|a, b| a < b), "waits that are out of order")?;
        require(edges.iter().all(|edge| !edge.0.is_empty()), "an edge with no source")?;
        let is_awaited = |source: &crate::Source| waits_for.binary_search(&source.node).is_ok();
        require(edges.iter().flat_map(|edge| &edge.0).all(is_awaited), "an edge from a node that is not waited for")?;
    }
    let waits = (0..).zip(nodes).map(|(index, node)| (index, node.waits_for.clone())).collect();
    require(in_or_after_cycle(waits).is_none(), "a cycle of nodes")
}
