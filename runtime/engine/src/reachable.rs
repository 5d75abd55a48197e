//! The secrets that a run can reach, once its `env` values are known.
//!
//! The search follows the program from the run's flow, and leaves out each branch, node and field that `env` values and
//! constants rule out. What depends on an argument of the run or on a node's result may go either way.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use flow_eval::{Constants, Definitions, fold};
use flow_ir::{
    Action, BinaryOp, Expr, Graph, Key, ListItem, Name, Node, Param, Port, Program, Record, RecordItem, Resource, Sort,
    Source, TemplatePart, Type, UnaryOp, Value, with_stack,
};

use crate::new_run::secrets_in;

/// A flow is searched at each call, and calls can multiply.
const MAX_STEPS: u32 = 1_000_000;
const STEPS_OF_A_FOLD: u32 = 20;

/// `None` if the program is too large to tell.
pub fn secrets(program: &Program, flow: &Key, given: &Record, env: &BTreeMap<Name, String>) -> Option<BTreeSet<Name>> {
    let (steps, scopes, values, seen, tools) = Default::default();
    let found = RefCell::new(secrets_in(given.values()).collect());
    let search = Search { program, env, steps, scopes, values, seen, tools, found };
    search.called_from_outside(flow, given);
    (search.steps.get() <= MAX_STEPS).then(|| search.found.take())
}

/// A bound expression in one scope, by the scope's id and the expression's address.
type Binding = (u32, *const Expr);

struct Search<'p> {
    program: &'p Program,
    env: &'p BTreeMap<Name, String>,
    steps: Cell<u32>,
    scopes: Cell<u32>,
    values: RefCell<HashMap<Binding, Option<Value>>>,
    seen: RefCell<HashSet<(Binding, Vec<Step>)>>,
    tools: RefCell<HashSet<&'p Key>>,
    found: RefCell<BTreeSet<Name>>,
}

/// One call of a flow or a function, or a body in one. Constants stand in the default one.
#[derive(Default)]
struct Scope<'p> {
    id: u32,
    parent: Option<Rc<Scope<'p>>>,
    arguments: Rc<[Argument<'p>]>,
    lets: &'p [Expr],
    nodes: &'p [Node],
    may_run: Vec<OnceCell<bool>>,
}

enum Argument<'p> {
    /// Searched only where its parameter is used.
    Written(&'p Expr, Place<'p>),
    Value(Option<Value>),
}

#[derive(Clone, Default)]
struct Place<'p> {
    scope: Rc<Scope<'p>>,
    /// Inside a comprehension or a template's `for`. Variables are numbered from the outermost one, so an expression
    /// there that has any cannot be evaluated alone.
    has_locals: bool,
}

/// From a value to the only part of it that is read.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Field(Name),
    Item(i64),
}

impl<'p> Place<'p> {
    fn up(&self, levels: u32) -> Option<Place<'p>> {
        let scope = std::iter::successors(Some(&self.scope), |scope| scope.parent.as_ref()).nth(levels as usize)?;
        Some(Place { scope: scope.clone(), has_locals: false })
    }

    fn with_locals(&self) -> Place<'p> {
        Place { has_locals: true, ..self.clone() }
    }
}

impl<'p> Search<'p> {
    fn spend(&self, steps: u32) -> bool {
        self.steps.set(self.steps.get().saturating_add(steps));
        self.steps.get() <= MAX_STEPS
    }

    fn enter(&self, scope: Scope<'p>) -> Place<'p> {
        self.scopes.set(self.scopes.get() + 1);
        let may_run = vec![OnceCell::new(); scope.nodes.len()];
        Place { scope: Rc::new(Scope { id: self.scopes.get(), may_run, ..scope }), has_locals: false }
    }

    /// The run's own flow, or a tool.
    fn called_from_outside(&self, key: &Key, given: &Record) {
        let Some(flow) = self.program.flows.get(key) else { return };
        let params = &flow.signature.params;
        let defaults = params.iter().filter(|param| !given.contains_key(&param.name)).flat_map(|param| &param.default);
        defaults.for_each(|default| self.expr(default, &Place::default(), &[]));
        self.graph(&flow.graph, None, params.iter().map(|_| Argument::Value(None)).collect());
    }

    fn graph(&self, graph: &'p Graph, parent: Option<Rc<Scope<'p>>>, arguments: Rc<[Argument<'p>]>) -> Place<'p> {
        let place = self.enter(Scope { parent, arguments, lets: &graph.lets, nodes: &graph.nodes, ..Scope::default() });
        for (index, node) in graph.nodes.iter().enumerate() {
            if self.spend(1) && self.may_run(index, &place) {
                with_stack(|| self.node(node, &place));
            }
        }
        self.expr(&graph.output, &place, &[]);
        place
    }

    fn node(&self, node: &'p Node, place: &Place<'p>) {
        // The standard library reads no variable and names no secret, so its flows are as built-in kinds.
        if let Action::Flow { flow: key, arguments, .. } = &node.action
            && !key.starts_with("std#")
            && let Some(flow) = self.program.flows.get(key)
        {
            let argument =
                |param: &'p Param| match (arguments.iter().find(|(name, _)| *name == param.name), &param.default) {
                    (Some((_, given)), _) => Argument::Written(given, place.clone()),
                    (None, Some(default)) => Argument::Written(default, Place::default()),
                    (None, None) => Argument::Value(None),
                };
            self.graph(&flow.graph, None, flow.signature.params.iter().map(argument).collect());
            return;
        }
        node.exprs().for_each(|expr| self.expr(expr, place, &[]));
        let body = |body: &'p Graph| self.graph(body, Some(place.scope.clone()), place.scope.arguments.clone());
        match &node.action {
            Action::For { list, .. } if self.value(list, place) == Some(Value::list([])) => {}
            Action::For { body: graph, .. } => drop(body(graph)),
            Action::Loop { body: graph, until, .. } => {
                let inside = body(graph);
                until.iter().for_each(|until| self.expr(until, &inside, &[]));
            }
            _ => {}
        }
    }

    fn may_run(&self, index: usize, place: &Place<'p>) -> bool {
        let (Some(node), Some(kept)) = (place.scope.nodes.get(index), place.scope.may_run.get(index)) else {
            return true;
        };
        if let Some(may_run) = kept.get() {
            return *may_run;
        }
        let may_run = !self.spend(1)
            || with_stack(|| {
                node.edges.iter().all(|edge| edge.0.iter().any(|source| self.may_fire(source, place)))
                    && node.when.as_ref().is_none_or(|when| self.truth(when, place) != Some(false))
            });
        *kept.get_or_init(|| may_run)
    }

    fn may_fire(&self, source: &Source, place: &Place<'p>) -> bool {
        let nodes = place.scope.nodes;
        if !self.may_run(source.node as usize, place) {
            return false;
        }
        let Some(Node { action: Action::Switch { on }, .. }) = nodes.get(source.node as usize) else { return true };
        let taken = match self.value(on, place) {
            Some(Value::String(case)) => Port::Case(case),
            Some(Value::Bool(truth)) => Port::Case(truth.to_string().into()),
            _ => return true,
        };
        let mut wired = nodes.iter().flat_map(|node| &node.edges).flat_map(|edge| &edge.0);
        match &source.port {
            Port::Case(_) => source.port == taken,
            Port::Default => !wired.any(|other| other.node == source.node && other.port == taken),
            Port::Success | Port::Error => true,
        }
    }

    /// Finds the secrets in the part of `expr` that `path` leads to.
    fn expr(&self, expr: &'p Expr, place: &Place<'p>, path: &[Step]) {
        if self.spend(1 + path.len() as u32) {
            with_stack(|| self.parts(expr, place, path));
        }
    }

    fn parts(&self, expr: &'p Expr, place: &Place<'p>, path: &[Step]) {
        let then = |step: Step| [&[step][..], path].concat();
        match (expr, path) {
            (Expr::Literal(value), _) => self.found.borrow_mut().extend(secrets_in([part_of(value, path)])),
            (Expr::Param(_) | Expr::Let { .. } | Expr::Constant(_), _) => {
                let Some((bound, place)) = self.binding(expr, place) else { return };
                let is_new =
                    self.seen.borrow_mut().insert(((place.scope.id, std::ptr::from_ref(bound)), path.to_vec()));
                if is_new {
                    self.expr(bound, &place, path);
                }
            }
            (Expr::Apply(key, arguments), _) => {
                let arguments = arguments.iter().map(|given| Argument::Written(given, place.clone())).collect();
                if let Some((body, place)) = self.call(key, arguments) {
                    self.expr(body, &place, path);
                }
            }
            (Expr::Flow(key), _) => {
                let is_new = self.tools.borrow_mut().insert(key);
                if is_new {
                    self.called_from_outside(key, &Record::new());
                }
            }
            (Expr::If { condition, then, otherwise }, _) => {
                let truth = self.truth(condition, place);
                for (branch, is_taken) in [(then, true), (otherwise, false)] {
                    if truth != Some(!is_taken) {
                        self.expr(branch, place, path);
                    }
                }
            }
            (Expr::Binary(BinaryOp::Coalesce, left, right), _) => {
                self.expr(left, place, path);
                if matches!(self.value(left, place), None | Some(Value::Null)) {
                    self.expr(right, place, path);
                }
            }
            (Expr::Convert(inner, _), _) => self.expr(inner, place, path),
            (Expr::Field(base, name), _) => self.expr(base, place, &then(Step::Field(name.clone()))),
            (Expr::Index(base, index), _) => match self.value(index, place) {
                Some(Value::String(key)) => self.expr(base, place, &then(Step::Field(key))),
                Some(Value::Int(position)) => self.expr(base, place, &then(Step::Item(position))),
                _ => self.expr(base, place, &[]),
            },
            (Expr::Record(items), [Step::Field(wanted), rest @ ..]) => {
                for item in items.iter().rev() {
                    match item {
                        RecordItem::Field(name, value) if name == wanted => return self.expr(value, place, rest),
                        RecordItem::Field(..) => {}
                        RecordItem::Spread(others) => self.expr(others, place, path),
                    }
                }
            }
            (Expr::List(items), [Step::Item(position), rest @ ..])
                if items.iter().all(|item| matches!(item, ListItem::One(_))) =>
            {
                if let Some(ListItem::One(item)) = item_at(items, *position) {
                    self.expr(item, place, rest);
                }
            }
            (Expr::Template(parts), _) => self.template(parts, place),
            (Expr::Comprehension { list, filter, item }, _) => {
                self.expr(list, place, &[]);
                let inside = place.with_locals();
                if filter.as_ref().is_none_or(|filter| self.truth(filter, &inside) != Some(false)) {
                    self.expr(item, &inside, &[]);
                }
            }
            _ => expr.for_each_child(&mut |child| self.expr(child, place, &[])),
        }
    }

    fn template(&self, parts: &'p [TemplatePart], place: &Place<'p>) {
        for part in parts {
            match part {
                TemplatePart::Text(_) => {}
                TemplatePart::Value(value) | TemplatePart::Encoded(value) => self.expr(value, place, &[]),
                TemplatePart::If { condition, then, otherwise } => {
                    let truth = self.truth(condition, place);
                    for (branch, is_taken) in [(then, true), (otherwise, false)] {
                        if truth != Some(!is_taken) {
                            with_stack(|| self.template(branch, place));
                        }
                    }
                }
                TemplatePart::For { list, body } => {
                    self.expr(list, place, &[]);
                    with_stack(|| self.template(body, &place.with_locals()));
                }
            }
        }
    }

    /// What a parameter, a `let` or a constant stands for.
    fn binding(&self, name: &Expr, place: &Place<'p>) -> Option<(&'p Expr, Place<'p>)> {
        match name {
            Expr::Param(index) => match place.scope.arguments.get(*index as usize)? {
                Argument::Written(given, place) => Some((*given, place.clone())),
                Argument::Value(_) => None,
            },
            Expr::Let { up, index } => {
                let place = place.up(*up)?;
                let lets: &'p [Expr] = place.scope.lets;
                Some((lets.get(*index as usize)?, place))
            }
            Expr::Constant(key) => Some((&**self.program.constants.get(key)?, Place::default())),
            _ => None,
        }
    }

    /// A function's result, in a scope with its arguments and its `let` values.
    fn call(&self, key: &Key, arguments: Rc<[Argument<'p>]>) -> Option<(&'p Expr, Place<'p>)> {
        let (lets, output) = match &self.program.functions.get(key)?.body {
            Expr::Block { lets, output, .. } => (&lets[..], &**output),
            body => (&[][..], body),
        };
        Some((output, self.enter(Scope { arguments, lets, ..Scope::default() })))
    }

    fn truth(&self, condition: &Expr, place: &Place<'p>) -> Option<bool> {
        if !self.spend(1) {
            return None;
        }
        let of = |part: &Expr| with_stack(|| self.truth(part, place));
        match condition {
            // Either side may settle it, whatever the other depends on.
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let (settles, sides) = (*op == BinaryOp::Or, [of(left), of(right)]);
                if sides.contains(&Some(settles)) { Some(settles) } else { sides[0].and(sides[1]) }
            }
            Expr::Unary(UnaryOp::Not, inner) => of(inner).map(|truth| !truth),
            Expr::Let { .. } | Expr::Param(_) if let Some((bound, place)) = self.binding(condition, place) => {
                with_stack(|| self.truth(bound, &place))
            }
            _ => match self.value(condition, place)? {
                Value::Bool(truth) => Some(truth),
                _ => None,
            },
        }
    }

    /// The value that `expr` has in every such run.
    fn value(&self, expr: &Expr, place: &Place<'p>) -> Option<Value> {
        let mut reads_local = false;
        if place.has_locals {
            expr.walk(&mut |part| reads_local |= matches!(part, Expr::Local(_)));
        }
        if reads_local || !self.spend(STEPS_OF_A_FOLD) {
            return None;
        }
        with_stack(|| fold(expr, &Names { search: self, place }))
    }
}

/// Gives the evaluator what is known of the names at one place.
struct Names<'s, 'p> {
    search: &'s Search<'p>,
    place: &'s Place<'p>,
}

impl Constants for Names<'_, '_> {
    fn value(&self, path: &Expr) -> Option<Value> {
        let Names { search, place } = *self;
        match path {
            Expr::Env(name) => Some(search.env.get(name).map(|text| Value::string(&**text)).unwrap_or_default()),
            Expr::Field(base, name) => {
                let base = Expr::Literal(with_stack(|| self.value(base))?);
                search.value(&Expr::Field(base.into(), name.clone()), place)
            }
            Expr::Node(node) | Expr::ErrorOf(node) => {
                (!search.may_run(node.index as usize, &place.up(node.up)?)).then_some(Value::Null)
            }
            Expr::Apply(key, arguments) => {
                // The call may stand in a comprehension of the expression that is being evaluated.
                let place = place.with_locals();
                let arguments = arguments.iter().map(|given| Argument::Value(search.value(given, &place))).collect();
                let (body, place) = search.call(key, arguments)?;
                search.value(body, &place)
            }
            // An expression reads no more of a resource than this.
            Expr::Resource(resource) => Some(Value::Resource(Arc::new(Resource {
                kind: resource.kind.clone(),
                key: resource.key.clone(),
                name: resource.name.clone(),
                doc: resource.doc.clone(),
                fields: Record::new(),
                type_argument: None,
            }))),
            Expr::Param(index) if let Some(Argument::Value(value)) = place.scope.arguments.get(*index as usize) => {
                value.clone()
            }
            _ => {
                let (bound, place) = search.binding(path, place)?;
                let binding = (place.scope.id, std::ptr::from_ref(bound));
                let kept = search.values.borrow().get(&binding).cloned();
                let value = kept.unwrap_or_else(|| search.value(bound, &place));
                search.values.borrow_mut().insert(binding, value.clone());
                value
            }
        }
    }
}

impl Definitions for Names<'_, '_> {
    fn resolve<'a>(&'a self, ty: &'a Type) -> &'a Type {
        self.search.program.resolve(ty)
    }

    fn sort_of(&self, kind: &str) -> Option<Sort> {
        self.search.program.sort_of(kind)
    }
}

fn part_of<'v>(value: &'v Value, path: &[Step]) -> &'v Value {
    path.iter().fold(value, |value, step| match (value, step) {
        (Value::Record(fields), Step::Field(name)) => fields.get(name).unwrap_or(&Value::Null),
        (Value::List(items), Step::Item(position)) => item_at(items, *position).unwrap_or(&Value::Null),
        _ => &Value::Null,
    })
}

/// From the end when negative.
fn item_at<T>(items: &[T], position: i64) -> Option<&T> {
    items.get(usize::try_from(if position < 0 { position + items.len() as i64 } else { position }).ok()?)
}
