//! Pure expressions. An absent value is `null` at run time, and a path through `null` is `null`.

use serde::{Deserialize, Serialize};

use crate::{Arguments, Function, Key, Name, Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Expr {
    Literal(Value),
    /// Gives a secret if any part is one, and a string otherwise.
    Template(Vec<TemplatePart>),
    List(Vec<ListItem>),
    /// A later item replaces an earlier one of the same name.
    Record(Vec<RecordItem>),
    /// Binds one more [`Expr::Local`] for `filter` and `item`.
    Comprehension {
        list: Box<Expr>,
        filter: Option<Box<Expr>>,
        item: Box<Expr>,
    },
    /// A `{ key, value }` for each entry of a map or a record, or for each item of a list with its position as the key.
    Entries(Box<Expr>),
    /// The body of a function that has `let` values, which are as [`crate::Graph::lets`] in a graph with no nodes.
    Block {
        lets: Vec<Expr>,
        /// For errors, in the order of `lets`.
        names: Vec<Name>,
        output: Box<Expr>,
    },

    /// A parameter of the enclosing flow, function or rule, or a probe of a test, by position.
    Param(u32),
    /// The variable of a comprehension or a template's `for`. 0 is the outermost one in the node field,
    /// `let`, constant or function that holds this expression.
    Local(u32),
    /// The item of a `for`, or the state of a `loop`, whose body is `up` graphs above this one.
    Item {
        up: u32,
    },
    /// In a loop's `until`: the output of the pass that has just ended.
    NextState,
    /// An entry of [`crate::Graph::lets`], evaluated in the graph that holds it.
    Let {
        up: u32,
        index: u32,
    },
    /// An entry of [`crate::Program::constants`].
    Constant(Key),
    /// The node's result, or `null` unless it succeeded.
    Node(NodeRef),
    /// The node's `Error`, or `null` unless it failed.
    ErrorOf(NodeRef),
    /// `{ promptTokens, completionTokens, totalTokens, costUsd }` of all inside the node, however it settled.
    UsageOf(NodeRef),
    /// The payload of the one incoming edge of the node being started.
    Data,
    /// The key of the call of the node being started.
    CallId,
    /// `runId()`.
    RunId,
    Env(Name),

    /// Also reads a file's `name`, `mediaType` and `size`, and a resource's `name` and `description`.
    Field(Box<Expr>, Name),
    /// Of a list (from the end when negative) or a map; `null` where there is none.
    Index(Box<Expr>, Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Call(Function, Vec<Expr>),
    /// An entry of [`crate::Program::functions`], with an argument for each parameter.
    Apply(Key, Vec<Expr>),

    /// A conversion that the checker proved, but for ranges: drops extra fields, fills optional ones with `null`,
    /// turns ints into floats, strings into secrets, and durations into their text where JSON is wanted.
    Convert(Box<Expr>, Type),
    /// `value as T`: validates like any value from outside.
    Cast(Box<Expr>, Type),
    /// `value is T`: whether [`Expr::Cast`] would take the value.
    Is(Box<Expr>, Type),
    /// A string as a URL: the values that templates elsewhere wrote into it are percent-encoded now.
    Url(Box<Expr>),
    /// A string as HTML: the values that templates wrote into it are escaped now.
    Html(Box<Expr>),

    Resource(Box<ResourceExpr>),
    /// A flow as a tool.
    Flow(Key),
    /// One tool of an `mcp` resource, or one operation of an `openapi`.
    McpTool(Box<Expr>, Name),
}

/// A node of the graph `up` levels above the current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeRef {
    pub up: u32,
    pub index: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ResourceExpr {
    /// An entry of [`crate::Program::kinds`].
    pub kind: Name,
    pub key: Key,
    pub name: Name,
    pub doc: Option<Name>,
    pub type_argument: Option<Type>,
    pub arguments: Arguments,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum TemplatePart {
    Text(Name),
    Value(Expr),
    /// A value that is percent-encoded, in a URL.
    Encoded(Expr),
    If {
        condition: Expr,
        then: Vec<TemplatePart>,
        otherwise: Vec<TemplatePart>,
    },
    /// Binds one more [`Expr::Local`] for `body`.
    For {
        list: Expr,
        body: Vec<TemplatePart>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ListItem {
    One(Expr),
    Spread(Expr),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RecordItem {
    Field(Name, Expr),
    Spread(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UnaryOp {
    Not,
    Negate,
}

/// Ints and floats mix in arithmetic and comparisons. Durations add, subtract and compare with each other, are
/// multiplied or divided by a number, and are never negative. `and`, `or` and `??` skip their right side if they can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BinaryOp {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// An item of a list, a key of a map, or a part of a string.
    In,
    Coalesce,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Expr {
    pub const NULL: Expr = Expr::Literal(Value::Null);
    /// The fields of each item of [`Expr::Entries`].
    pub const ENTRY_FIELDS: [&str; 2] = ["key", "value"];

    /// Calls `visit` with each expression directly inside this one.
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        match self {
            Expr::Template(parts) => visit_parts(parts, visit),
            Expr::List(items) => items.iter().for_each(|(ListItem::One(e) | ListItem::Spread(e))| visit(e)),
            Expr::Record(items) => items.iter().for_each(|(RecordItem::Field(_, e) | RecordItem::Spread(e))| visit(e)),
            Expr::Comprehension { list, filter, item } => {
                [Some(list), filter.as_ref(), Some(item)].into_iter().flatten().for_each(|e| visit(e));
            }
            Expr::Field(e, _) | Expr::Unary(_, e) | Expr::Convert(e, _) | Expr::Cast(e, _) | Expr::McpTool(e, _) => {
                visit(e);
            }
            Expr::Block { lets, output, .. } => lets.iter().chain([&**output]).for_each(visit),
            Expr::Url(e) | Expr::Html(e) | Expr::Entries(e) | Expr::Is(e, _) => visit(e),
            Expr::Index(a, b) | Expr::Binary(_, a, b) => [a, b].into_iter().for_each(|e| visit(e)),
            Expr::If { condition, then, otherwise } => [condition, then, otherwise].into_iter().for_each(|e| visit(e)),
            Expr::Call(_, arguments) | Expr::Apply(_, arguments) => arguments.iter().for_each(visit),
            Expr::Resource(resource) => resource.arguments.iter().for_each(|(_, e)| visit(e)),
            Expr::Literal(_)
            | Expr::Param(_)
            | Expr::Local(_)
            | Expr::Item { .. }
            | Expr::NextState
            | Expr::Let { .. }
            | Expr::Constant(_)
            | Expr::Node(_)
            | Expr::ErrorOf(_)
            | Expr::UsageOf(_)
            | Expr::Data
            | Expr::CallId
            | Expr::RunId
            | Expr::Env(_)
            | Expr::Flow(_) => {}
        }
    }

    /// Calls `visit` with this expression and every one inside it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit(self);
        crate::with_stack(|| self.for_each_child(&mut |child| child.walk(visit)));
    }
}

fn visit_parts<'a>(parts: &'a [TemplatePart], visit: &mut dyn FnMut(&'a Expr)) {
    for part in parts {
        match part {
            TemplatePart::Text(_) => {}
            TemplatePart::Value(expr) | TemplatePart::Encoded(expr) => visit(expr),
            TemplatePart::If { condition, then, otherwise } => {
                visit(condition);
                visit_parts(then, visit);
                visit_parts(otherwise, visit);
            }
            TemplatePart::For { list, body } => {
                visit(list);
                visit_parts(body, visit);
            }
        }
    }
}
