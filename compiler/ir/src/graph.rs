//! Graphs of nodes and edges.

use serde::{Deserialize, Serialize};

use crate::{Expr, Key, Name, Type};

/// The fields that were written, each already converted to its parameter's type. The rest take their defaults.
pub type Arguments = Vec<(Name, Expr)>;

/// A flow's body, or that of a `for` or a `loop`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Graph {
    /// In source order.
    pub nodes: Vec<Node>,
    /// `let` values and local resources, evaluated on use. None holds `data` or `callId()`, so a value can be kept
    /// for as long as this run of the graph lasts. An entry refers only to entries before it.
    pub lets: Vec<Expr>,
    /// For errors, in the order of `lets`.
    #[serde(default, rename = "letNames", skip_serializing_if = "Vec::is_empty")]
    pub let_names: Vec<Name>,
    pub output: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Node {
    pub name: Name,
    pub action: Action,
    /// The node runs only if every one fired.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<Edge>,
    /// Every node of the same graph that must settle first: the sources of its edges and all that it reads, also
    /// through a `let` or from inside its body. Ascending, without repeats.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<u32>,
    /// Its `error` port is wired or `errorOf` reads it, so its failure does not fail the graph.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub handled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Expr>,
    /// A `{ attempts: int, backoff: duration? }`. Like the three below it may be `null`, which means not set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<Expr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Expr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_budget: Option<Expr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_limit_usd: Option<Expr>,
    /// Of an `http` node: its flow reads `file`, so the reply is stored and the result has that field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_file: bool,
    /// Of an `http` node: its flow reads `links`, so the result has that field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_links: bool,
}

/// Fires when any of its sources did. Its payload is that of the first that did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge(pub Vec<Source>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub node: u32,
    pub port: Port,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Port {
    /// Carries the node's result.
    Success,
    /// Carries the node's `Error`.
    Error,
    /// A case of a `switch` (a bool's are `true` and `false`), which passes on the `data` that it received; or a
    /// value of a kind's [`crate::Signature::port_field`], which carries the node's result.
    Case(Name),
    /// Of a `switch`: any case that no edge names.
    Default,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Action {
    /// An entry of [`crate::Program::kinds`]. An operation such as `model.info` has its resource in the field `self`.
    /// `type_argument` may be or hold [`Type::Param`]: the enclosing flow's own argument, which may be absent.
    Builtin {
        kind: Name,
        type_argument: Option<Type>,
        arguments: Arguments,
    },
    Flow {
        flow: Key,
        type_argument: Option<Type>,
        arguments: Arguments,
    },
    /// Calls one locked tool of an `mcp` resource. The result is `{ text, content, value }` (the text blocks, all
    /// blocks, the structured content) with the structured content's own fields on top, validated against `result`.
    ///
    /// Or one operation of an `openapi` resource. Then the records in `result` list only the fields that the flow
    /// reads, and the reply's other fields are kept as they came.
    McpCall {
        server: Expr,
        tool: Name,
        arguments: Arguments,
        result: Type,
    },
    /// Its result is `{}`.
    Switch {
        on: Expr,
    },
    For {
        list: Expr,
        concurrency: Expr,
        body: Graph,
    },
    /// `until` is evaluated in the body after each pass. `on_max` is `"fail"` or `"stop"`.
    Loop {
        initial: Expr,
        max: Expr,
        on_max: Expr,
        until: Option<Expr>,
        body: Graph,
    },
}

impl Action {
    pub fn body(&self) -> Option<&Graph> {
        match self {
            Action::For { body, .. } | Action::Loop { body, .. } => Some(body),
            _ => None,
        }
    }
}

impl Node {
    /// The expressions evaluated in the node's own graph: all but its body and a loop's `until`.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let own: Vec<&Expr> = match &self.action {
            Action::Builtin { arguments, .. } | Action::Flow { arguments, .. } => {
                arguments.iter().map(|(_, expr)| expr).collect()
            }
            Action::McpCall { server, arguments, .. } => {
                arguments.iter().map(|(_, expr)| expr).chain([server]).collect()
            }
            Action::Switch { on } => vec![on],
            Action::For { list, concurrency, .. } => vec![list, concurrency],
            Action::Loop { initial, max, on_max, .. } => vec![initial, max, on_max],
        };
        let options = [&self.when, &self.retry, &self.timeout, &self.token_budget, &self.cost_limit_usd];
        own.into_iter().chain(options.into_iter().flatten())
    }
}

impl Graph {
    /// Calls `visit` with every node, inside bodies too.
    pub fn walk_nodes<'a>(&'a self, visit: &mut dyn FnMut(&'a Node)) {
        for node in &self.nodes {
            visit(node);
            if let Some(body) = node.action.body() {
                body.walk_nodes(visit);
            }
        }
    }

    /// Calls `visit` with every expression and every part of one, inside bodies too.
    pub fn walk_exprs<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        self.lets.iter().chain([&self.output]).for_each(|expr| expr.walk(visit));
        for node in &self.nodes {
            node.exprs().for_each(|expr| expr.walk(visit));
            if let Action::Loop { until: Some(until), .. } = &node.action {
                until.walk(visit);
            }
            if let Some(body) = node.action.body() {
                body.walk_exprs(visit);
            }
        }
    }
}
