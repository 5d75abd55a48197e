//! Finds the names of the resources that a node is connected to.

use std::collections::HashSet;

use flow_ir::{Arguments, Expr, Graph, Param, Program, Signature, key_name, with_stack};

use crate::{Connector, label};

/// The rest of a longer list is counted.
const MAX_RESOURCES: usize = 8;

pub(crate) struct Context<'p> {
    pub program: &'p Program,
    pub params: &'p [Param],
    /// The graph of the node in hand, after those around it.
    pub graphs: Vec<&'p Graph>,
}

impl<'p> Context<'p> {
    pub fn connectors(&self, signature: &Signature, arguments: &'p Arguments) -> Vec<Connector> {
        let connector = |(field, value): &'p (_, Expr)| {
            signature.params.iter().find(|param| param.name == *field)?.ty.connector_sort()?;
            let mut resources = self.resources(value);
            if resources.len() > MAX_RESOURCES {
                let more = resources.drain(MAX_RESOURCES - 1..).count();
                resources.push(format!("+{more} more"));
            }
            Some(Connector { field: label(field), resources }).filter(|connector| !connector.resources.is_empty())
        };
        arguments.iter().filter_map(connector).collect()
    }

    /// Every resource that the value may hold, once each.
    pub fn resources(&self, value: &'p Expr) -> Vec<String> {
        let mut search = ResourceSearch { context: self, followed: HashSet::new(), names: Vec::new() };
        search.visit(value, self.graphs.len() - 1);
        let mut seen = HashSet::new();
        search.names.into_iter().filter(|name| seen.insert(name.clone())).map(|name| label(&name)).collect()
    }
}

struct ResourceSearch<'c, 'p> {
    context: &'c Context<'p>,
    /// The `let` values and constants met so far.
    followed: HashSet<*const Expr>,
    names: Vec<String>,
}

impl<'p> ResourceSearch<'_, 'p> {
    /// `level` is the position in [`Context::graphs`] of the graph that holds `expr`.
    fn visit(&mut self, expr: &'p Expr, level: usize) {
        let Context { program, params, graphs } = self.context;
        with_stack(|| match expr {
            Expr::Resource(resource) => self.names.push(resource.name.to_string()),
            Expr::Flow(key) => self.names.push(key_name(key).to_owned()),
            Expr::Param(index) => self.names.extend(params.get(*index as usize).map(|param| param.name.to_string())),
            Expr::Item { .. } => self.names.push("(item)".to_owned()),
            Expr::McpTool(server, tool) => {
                let mut search = ResourceSearch { context: self.context, followed: HashSet::new(), names: Vec::new() };
                search.visit(server, level);
                self.names.extend(search.names.iter().map(|server| format!("{server}.{tool}")));
            }
            Expr::Constant(key) => self.follow(program.constants.get(key).map(|value| &**value), level),
            Expr::Let { up, index } => {
                if let Some(level) = level.checked_sub(*up as usize) {
                    self.follow(graphs[level].lets.get(*index as usize), level);
                }
            }
            // What only chooses among resources is none of them.
            Expr::Comprehension { list, .. } | Expr::Entries(list) | Expr::Index(list, _) => self.visit(list, level),
            Expr::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|arm| self.visit(arm, level)),
            _ => expr.for_each_child(&mut |child| self.visit(child, level)),
        });
    }

    fn follow(&mut self, definition: Option<&'p Expr>, level: usize) {
        if let Some(definition) = definition.filter(|&definition| self.followed.insert(definition)) {
            self.visit(definition, level);
        }
    }
}
