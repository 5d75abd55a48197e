//! The most that a flow can spend on models, worked out from its IR before it runs.

mod agents;
mod bound;
mod documents;
mod media;
mod memory;
mod models;
mod rules;

use std::cell::{Cell, RefCell};

use flow_grammar::ast::{self, ItemKind};
use flow_ir::{Action, Arguments, Expr, Graph, Key, Name, Node, Param, Port, Type};

use crate::check::{Header, Lowered, ParamDetail, checked, header, standard_header, summary};
use crate::db::{Db, ItemId};
use crate::diagnostic::{Code, Diagnostic, Location};
use crate::known::{self, Known, KnownResource};
use crate::resolve::item_ast;
use crate::types;
pub use bound::Bound;
pub(crate) use rules::CostRule;

/// Flows that each call the last one twice would take for ever to follow.
const MAX_NODES: usize = 20_000;
/// One call and its repairs, for a tool's arguments or for a memory's facts and relationships.
const CALLS_TO_EXTRACT: f64 = 1.0 + flow_eval::IMPLICIT_REPAIRS as f64;

/// Which attempts at a model count as calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempts {
    /// The one that gives the reply.
    Answered,
    /// Also those that fail, which a model's `retry` and `fallback` follow with others.
    All,
}

/// A flow's worst case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cost {
    pub calls: Bound,
    pub output_tokens: Bound,
    /// The price of those tokens in USD. Input tokens depend on the data, so they are not in it.
    pub output_usd: Bound,
    /// A model that may be called and is known to have no `price`.
    unpriced: Option<Key>,
}

impl Cost {
    fn unbounded(reason: String) -> Cost {
        Cost::uniform(Bound::none(reason))
    }

    fn uniform(bound: Bound) -> Cost {
        Cost { calls: bound.clone(), output_tokens: bound.clone(), output_usd: bound, unpriced: None }
    }

    fn each(&self, other: &Cost, merge: fn(&Bound, &Bound) -> Bound) -> Cost {
        Cost {
            calls: merge(&self.calls, &other.calls),
            output_tokens: merge(&self.output_tokens, &other.output_tokens),
            output_usd: merge(&self.output_usd, &other.output_usd),
            unpriced: self.unpriced.clone().or_else(|| other.unpriced.clone()),
        }
    }

    fn plus(&self, other: &Cost) -> Cost {
        self.each(other, Bound::plus)
    }

    fn max(&self, other: &Cost) -> Cost {
        self.each(other, Bound::max)
    }

    fn times(&self, count: &Bound) -> Cost {
        self.each(&Cost::uniform(count.clone()), Bound::times)
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let most = |bound: &Bound, unit: &str| {
            if bound.reason().is_some() { bound.to_string() } else { format!("at most {bound}{unit}") }
        };
        write!(f, "model calls:   {}", if self.calls.is_zero() { "none".to_owned() } else { most(&self.calls, "") })?;
        if !self.calls.is_zero() && self.calls.reason().is_none() {
            write!(f, "\noutput tokens: {}", most(&self.output_tokens, ""))?;
        }
        if !self.output_tokens.is_zero() && self.output_tokens.reason().is_none() {
            write!(f, "\noutput price:  {}", most(&self.output_usd, " USD"))?;
        }
        Ok(())
    }
}

/// The path of a node that has a `costLimitUsd`, and a model of it that has no price.
type Unpriced = (Vec<Name>, Key);

struct Estimator<'db> {
    db: &'db dyn Db,
    attempts: Attempts,
    /// Of the first flow.
    inputs: &'db [Param],
    nodes_left: Cell<usize>,
    /// In the first flow.
    unpriced: RefCell<Vec<Unpriced>>,
}

/// A graph being followed.
struct CostScope<'s> {
    outer: Option<&'s CostScope<'s>>,
    /// Of its flow.
    params: &'s [Known],
    graph: &'s Graph,
    lets: Vec<Known>,
    item: Known,
    /// From the first flow down to this body, or `None` inside another flow.
    path: Option<Vec<Name>>,
}

impl<'s> CostScope<'s> {
    fn of_flow(graph: &'s Graph, params: &'s [Known], path: Option<Vec<Name>>) -> CostScope<'s> {
        CostScope { outer: None, params, graph, lets: Vec::new(), item: Known::Nothing, path }
    }

    fn up(&self, levels: u32) -> Option<&CostScope<'_>> {
        (0..levels).try_fold(self, |scope, _| scope.outer)
    }
}

pub(crate) fn of_flow<'db>(db: &'db dyn Db, item: ItemId<'db>, attempts: Attempts) -> Option<Cost> {
    estimate(db, item, attempts).map(|(cost, _)| cost)
}

fn estimate<'db>(db: &'db dyn Db, item: ItemId<'db>, attempts: Attempts) -> Option<(Cost, Vec<Unpriced>)> {
    let Lowered::Flow(flow) = &checked(db, item).lowered else { return None };
    let inputs = flow.signature.params.as_slice();
    let estimator = Estimator { db, attempts, inputs, nodes_left: Cell::new(MAX_NODES), unpriced: RefCell::default() };
    let given = |(param, detail): (&Param, &ParamDetail)| match Known::Input(param.name.clone()) {
        // No formula names a resource, so the one that is there by default must be counted.
        input if param.ty.connector_sort().is_some() && param.default.is_some() => {
            Known::OneOf([input, detail.default.clone()].into())
        }
        input => input,
    };
    let params: Vec<Known> = header(db, item).params().map(given).collect();
    let cost = estimator.graph(CostScope::of_flow(&flow.graph, &params, Some(Vec::new())));
    let plain = |bound: Bound| bound.renamed(|factor| estimator.plainly(factor));
    let Cost { calls, output_tokens, output_usd, unpriced } = cost;
    let cost =
        Cost { calls: plain(calls), output_tokens: plain(output_tokens), output_usd: plain(output_usd), unpriced };
    Some((cost, estimator.unpriced.into_inner()))
}

/// A `costLimitUsd` cannot be kept where a model has no price. Only a flow that has one looks into those that it calls.
#[salsa::tracked(returns(deref))]
pub(crate) fn missing_prices<'db>(db: &'db dyn Db, item: ItemId<'db>) -> Vec<Diagnostic> {
    let (Lowered::Flow(flow), Some(ItemKind::Flow { body, .. })) =
        (&checked(db, item).lowered, item_ast(db, item).map(|item| &item.kind))
    else {
        return Vec::new();
    };
    let mut has_limit = false;
    flow.graph.walk_nodes(&mut |node| has_limit |= node.cost_limit_usd.is_some());
    let estimated = if has_limit { estimate(db, item, Attempts::Answered) } else { None };
    let (_, unpriced) = estimated.unwrap_or_default();
    let diagnostic = |(path, model): Unpriced| {
        let (last, outer) = path.split_last()?;
        let find = |body: &'db ast::Body, name: &Name| body.nodes.iter().find(|node| node.name.text == *name);
        let node = find(outer.iter().try_fold(body, |body, name| find(body, name)?.action.body())?, last)?;
        let own = if let ast::Action::Call(call) = &node.action { Some(&call.fields) } else { None };
        let mut entries = own
            .into_iter()
            .flat_map(ast::Record::entries)
            .chain(node.action.body().into_iter().flat_map(|body| &body.entries));
        let span = entries.find(|entry| &*entry.key.text == "costLimitUsd")?.key.span;
        let problem =
            Code::InvalidConfig.at(span, format!("`costLimitUsd` needs a `price` on `{}`", flow_ir::key_name(&model)));
        let problem = problem.related(Location::Item(model, None), "this model has no `price`");
        Some(problem.help("Add `price: { input: …, output: … }`, in USD a million tokens."))
    };
    unpriced.into_iter().filter_map(diagnostic).collect()
}

/// Whether an item that a `for` takes from `list` is a known list itself.
fn is_list(list: &Expr, item: &Known) -> bool {
    let [_, value] = Expr::ENTRY_FIELDS;
    if matches!(list, Expr::Entries(_)) { item.field(value).items().is_some() } else { item.items().is_some() }
}

impl Estimator<'_> {
    fn known(&self, expr: &Expr, scope: &CostScope) -> Known {
        known::evaluate(self.db, expr, &|leaf| match leaf {
            Expr::Param(index) => scope.params.get(*index as usize).cloned().unwrap_or_default(),
            Expr::Constant(key) => summary(self.db, ItemId::from_key(self.db, key)).known.clone(),
            Expr::Let { up, index } => {
                scope.up(*up).and_then(|scope| scope.lets.get(*index as usize)).cloned().unwrap_or_default()
            }
            Expr::If { then, otherwise, .. } if self.spend() => {
                Known::OneOf([self.known(then, scope), self.known(otherwise, scope)].into()).bounded()
            }
            Expr::Item { up } => scope.up(*up).map(|scope| scope.item.clone()).unwrap_or_default(),
            Expr::Node(node) => match scope
                .up(node.up)
                .and_then(|scope| Some((scope, &scope.graph.nodes.get(node.index as usize)?.action)))
            {
                Some((scope, Action::For { list, .. })) if self.spend() => {
                    self.known(list, scope).length().map(Known::AtMost).unwrap_or_default()
                }
                _ => Known::Nothing,
            },
            _ => Known::Nothing,
        })
    }

    /// The type of a part of the input, unless that part may be `null`.
    fn type_of_input(&self, path: &str) -> Option<&Type> {
        let mut names = path.split('.');
        let first = names.next()?;
        let ty = &self.inputs.iter().find(|param| *param.name == *first)?.ty;
        let ty = names.try_fold(ty, |ty, name| match types::shape(self.db, ty) {
            Type::Record(fields) => types::field(fields, name).map(|field| &field.ty),
            _ => None,
        })?;
        Some(types::shape(self.db, ty)).filter(|ty| !types::takes_null(self.db, ty))
    }

    /// `n` for `max(n, 0)`, where the type of `n` keeps it from being negative.
    fn plainly(&self, factor: &Name) -> Name {
        let path = factor.strip_prefix("max(").and_then(|rest| rest.strip_suffix(", 0)"));
        let path = path.filter(|path| matches!(self.type_of_input(path), Some(Type::Int(Some((0.., _))))));
        path.map_or_else(|| factor.clone(), Name::from)
    }

    /// The count in a field that may be left out, where `null` is not the same as 0.
    fn count_if_set(&self, value: &Known, node: &str, field: &str) -> Bound {
        match value {
            Known::Input(path) if !path.starts_with("len(") && self.type_of_input(path).is_none() => {
                Bound::none(format!("the `{field}` of `{node}` may be left out"))
            }
            Known::OneOf(choices) => {
                choices.iter().fold(Bound::default(), |most, choice| most.max(&self.count_if_set(choice, node, field)))
            }
            value => count(value, node, field),
        }
    }

    /// The costliest of what a value may be. A missing price is an error only where it is sure to be missed.
    fn costliest(&self, value: &Known, cost: &dyn Fn(&Known) -> Cost) -> Cost {
        let Known::OneOf(choices) = value else { return cost(value) };
        let most = choices.iter().fold(Cost::default(), |most, choice| most.max(&self.costliest(choice, cost)));
        Cost { unpriced: None, ..most }
    }

    fn kind_of(&self, resource: &KnownResource) -> &Header {
        standard_header(self.db, &resource.kind)
    }

    fn resource_fields(&self, resource: &KnownResource) -> Known {
        let Known::Record(given) = &resource.fields else { return Known::Nothing };
        with_defaults(self.kind_of(resource), given.iter().cloned())
    }

    fn spend(&self) -> bool {
        self.nodes_left.replace(self.nodes_left.get().saturating_sub(1)) > 0
    }

    fn graph(&self, mut scope: CostScope) -> Cost {
        let graph = scope.graph;
        for value in &graph.lets {
            scope.lets.push(self.known(value, &scope).bounded());
        }
        let mut costs: Vec<Cost> =
            graph.nodes.iter().map(|node| flow_ir::with_stack(|| self.node(node, &scope))).collect();

        // A node with one source is charged to it, and of a node's ports only the costliest counts.
        let needs: Vec<Vec<usize>> =
            graph.nodes.iter().map(|node| node.waits_for.iter().map(|n| *n as usize).collect()).collect();
        let mut after: Vec<Vec<(&Port, Cost)>> = vec![Vec::new(); costs.len()];
        let mut total = Cost::default();
        for index in crate::order::order(&needs).sorted.into_iter().rev() {
            let costliest = after[index].iter().fold(Cost::default(), |most, (_, cost)| most.max(cost));
            let cost = std::mem::take(&mut costs[index]).plus(&costliest);
            match graph.nodes[index].edges.iter().find_map(|edge| if let [only] = &*edge.0 { Some(only) } else { None })
            {
                Some(source) => match after[source.node as usize].iter_mut().find(|(port, _)| **port == source.port) {
                    Some((_, sum)) => *sum = sum.plus(&cost),
                    None => after[source.node as usize].push((&source.port, cost)),
                },
                None => total = cost.plus(&total),
            }
        }
        total
    }

    fn node(&self, node: &Node, scope: &CostScope) -> Cost {
        if !self.spend() {
            return Cost::unbounded("the flow is too large to follow".to_owned());
        }
        if node.when.as_ref().is_some_and(|when| self.known(when, scope).truth() == Some(false)) {
            return Cost::default();
        }
        let name = &node.name;
        let path = || scope.path.as_ref().map(|path| [path.as_slice(), std::slice::from_ref(name)].concat());
        let body = |body: &Graph, item: Known| {
            self.graph(CostScope { outer: Some(scope), item, ..CostScope::of_flow(body, scope.params, path()) })
        };
        let mut resumes = false;
        let mut cost = match &node.action {
            Action::Builtin { kind, type_argument, arguments } => {
                let kind = standard_header(self.db, kind);
                resumes = kind.attributes.cost.as_ref().is_some_and(CostRule::resumes);
                self.by_rule(name, kind, &self.fields(kind, arguments, scope), type_argument.is_some())
            }
            Action::Flow { flow, arguments, .. } => {
                self.flow(flow, &self.fields(header(self.db, ItemId::from_key(self.db, flow)), arguments, scope))
            }
            Action::McpCall { .. } | Action::Switch { .. } => Cost::default(),
            Action::For { list, body: graph, .. } => match self.known(list, scope) {
                Known::List(items) if items.iter().any(|item| is_list(list, item)) => {
                    items.iter().fold(Cost::default(), |sum, item| sum.plus(&body(graph, item.clone())))
                }
                list => body(graph, Known::Nothing)
                    .times(&or_unbounded(list.length(), || format!("the list of `{name}` has no known length"))),
            },
            Action::Loop { max, body: graph, .. } => {
                body(graph, Known::Nothing).times(&count(&self.known(max, scope), name, "max"))
            }
        };
        let continues = resumes && self.attempts == Attempts::Answered;
        let retry = node.retry.as_ref().map(|retry| self.known(retry, scope));
        if let Some(retry) = retry.filter(|retry| !continues && is_set(retry)) {
            cost = cost.times(&self.count_if_set(&retry.field("attempts"), name, "retry"));
        }
        if let Some((path, model)) = path().filter(|_| node.cost_limit_usd.is_some()).zip(cost.unpriced.clone()) {
            self.unpriced.borrow_mut().push((path, model));
        }
        cost
    }

    /// A record of a call's fields, with defaults for those that are left out.
    fn fields(&self, header: &Header, arguments: &Arguments, scope: &CostScope) -> Known {
        with_defaults(header, arguments.iter().map(|(name, value)| (name.clone(), self.known(value, scope).bounded())))
    }

    fn flow(&self, key: &Key, fields: &Known) -> Cost {
        let item = ItemId::from_key(self.db, key);
        let header = header(self.db, item);
        if header.attributes.cost.is_some() {
            return self.by_rule(&header.signature.name, header, fields, true);
        }
        let Lowered::Flow(flow) = &checked(self.db, item).lowered else {
            return Cost::default();
        };
        let params: Vec<Known> = flow.signature.params.iter().map(|param| fields.field(&param.name)).collect();
        self.graph(CostScope::of_flow(&flow.graph, &params, None))
    }
}

fn is_set(value: &Known) -> bool {
    value.is_null() != Some(true)
}

fn with_defaults(header: &Header, given: impl Iterator<Item = (Name, Known)>) -> Known {
    let defaults = header.params().map(|(param, detail)| (param.name.clone(), detail.default.clone()));
    Known::Record(defaults.chain(given).collect())
}

fn or_unbounded(length: Option<known::Length>, reason: impl FnOnce() -> String) -> Bound {
    length.map_or_else(|| Bound::none(reason()), Bound::from)
}

fn count(value: &Known, node: &str, field: &str) -> Bound {
    or_unbounded(value.count(), || format!("the `{field}` of `{node}` is computed during the run"))
}
