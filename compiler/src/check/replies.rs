//! Which fields of a web service's replies a flow reads. Services drift from their documents, so each node is held to
//! those fields alone.
//!
//! Each part of a reply that the flow reaches is a [`Place`], and each expression has the set of places that its value
//! may be or hold. Where a value leaves the flow, or goes to a function or a node, it reads what that type names.

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_ir::{
    Action, Expr, Field, Function, Graph, ListItem, Name, Node, Port, RecordItem, Signature, TemplatePart, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{header, standard_header};
use crate::db::{Db, ItemId};
use crate::types;

/// Narrows the `result` of each node in `graph` that has one of `replies` for it. `output` is the flow's type.
pub(super) fn hold_to_reads(db: &dyn Db, graph: &mut Graph, replies: &[Type], output: &Type) {
    let mut reads = Reads {
        db,
        replies,
        places: Vec::new(),
        slots: FxHashMap::default(),
        graphs: Vec::new(),
        locals: Vec::new(),
        data: Parts::new(),
        held: FxHashSet::default(),
        grew: true,
    };
    // A node may read one that is written after it, and a loop's body its own output.
    while std::mem::take(&mut reads.grew) {
        let parts = reads.graph(graph, None);
        reads.hold(&parts, output);
    }
    let Reads { places, slots, .. } = reads;
    narrow_nodes(graph, &places, &slots);
}

fn narrow_nodes(graph: &mut Graph, places: &[Place], slots: &Slots) {
    let address = std::ptr::from_ref(&*graph);
    for (index, node) in graph.nodes.iter_mut().enumerate() {
        match &mut node.action {
            Action::McpCall { result, .. } => {
                let root = slots.get(&(address, Slot::Node(index))).and_then(|parts| parts.first());
                let (Some(root), Type::Record(fields)) = (root, &*result) else { continue };
                let field = |field: &Field| {
                    let ty = match places[root.place].child(&Step::Field(field.name.clone())) {
                        _ if &*field.name != "value" => field.ty.clone(),
                        Some(place) => narrowed(&field.ty, Some(place), places),
                        None => Type::Json,
                    };
                    Field::new(field.name.clone(), ty)
                };
                *result = Type::record(fields.iter().map(field));
            }
            Action::For { body, .. } | Action::Loop { body, .. } => narrow_nodes(body, places, slots),
            _ => {}
        }
    }
}

/// `ty` with only the fields that are read below `place`.
fn narrowed(ty: &Type, place: Option<usize>, places: &[Place]) -> Type {
    let child = |step: Step| places[place?].child(&step);
    flow_ir::with_stack(|| match ty {
        Type::List(item) => Type::list(narrowed(item, child(Step::Item), places)),
        Type::Map(item) => Type::Map(Arc::new(narrowed(item, child(Step::Item), places))),
        Type::Optional(inner) => match narrowed(inner, place, places) {
            Type::Json => Type::Json,
            other => other.optional(),
        },
        Type::Record(fields) => {
            let read = |field: &Field| {
                let place = child(Step::Field(field.name.clone()))?;
                Some(Field::new(field.name.clone(), narrowed(&field.ty, Some(place), places)))
            };
            let fields: Vec<Field> = fields.iter().filter_map(read).collect();
            if fields.is_empty() { Type::Json } else { Type::record(fields) }
        }
        Type::Union(all) => {
            let mut cases: Vec<Type> = Vec::new();
            for case in all.iter().map(|case| narrowed(case, place, places)) {
                let case = if case == Type::Json { Type::record([]) } else { case };
                if !cases.contains(&case) {
                    cases.push(case);
                }
            }
            // A value takes the first case that it fits, and a record of fewer fields fits more values.
            cases.sort_by_key(|case| std::cmp::Reverse(if let Type::Record(fields) = case { fields.len() } else { 0 }));
            Type::union(&cases)
        }
        other => other.clone(),
    })
}

#[derive(Clone, PartialEq)]
enum Step {
    Field(Name),
    /// Of a list or a map.
    Item,
}

struct Place {
    /// It has several where it is inside a union.
    types: Vec<Type>,
    /// Those that are read.
    children: Vec<(Step, usize)>,
}

impl Place {
    fn child(&self, step: &Step) -> Option<usize> {
        self.children.iter().find(|(own, _)| own == step).map(|(_, place)| *place)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Part {
    place: usize,
    /// The place, or its items, may be anywhere inside the value. Otherwise the value is the place itself.
    inside: bool,
}

type Parts = BTreeSet<Part>;

fn wrapped(parts: Parts) -> Parts {
    parts.into_iter().map(|part| Part { inside: true, ..part }).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Node(usize),
    /// The `data` that a node gets.
    Data(usize),
    Let(usize),
    /// The item of a `for`, or the state of a `loop`.
    Item,
}

/// By the address of their graph.
type Slots = FxHashMap<(*const Graph, Slot), Parts>;

struct Reads<'a> {
    db: &'a dyn Db,
    replies: &'a [Type],
    places: Vec<Place>,
    slots: Slots,
    /// The enclosing graphs, outermost first.
    graphs: Vec<*const Graph>,
    locals: Vec<Parts>,
    data: Parts,
    /// What has been held to a named type, which may be recursive.
    held: FxHashSet<(Part, Name)>,
    grew: bool,
}

impl Reads<'_> {
    fn get(&self, up: u32, slot: Slot) -> Parts {
        let graph = self.graphs.iter().rev().nth(up as usize);
        graph.and_then(|graph| self.slots.get(&(*graph, slot))).cloned().unwrap_or_default()
    }

    fn add(&mut self, graph: &Graph, slot: Slot, parts: Parts) {
        let known = self.slots.entry((std::ptr::from_ref(graph), slot)).or_default();
        for part in parts {
            self.grew |= known.insert(part);
        }
    }

    /// Gives the parts of its output.
    fn graph(&mut self, graph: &Graph, until: Option<&Expr>) -> Parts {
        self.graphs.push(std::ptr::from_ref(graph));
        for (index, value) in graph.lets.iter().enumerate() {
            let parts = self.expr(value);
            self.add(graph, Slot::Let(index), parts);
        }
        for (index, node) in graph.nodes.iter().enumerate() {
            let mut data = Parts::new();
            for source in node.edges.iter().flat_map(|edge| &edge.0).filter(|source| source.port != Port::Error) {
                let from = source.node as usize;
                let is_switch = graph.nodes.get(from).is_some_and(|it| matches!(it.action, Action::Switch { .. }));
                data.extend(self.get(0, if is_switch { Slot::Data(from) } else { Slot::Node(from) }));
            }
            self.add(graph, Slot::Data(index), data.clone());
            self.data = data;
            let parts = flow_ir::with_stack(|| self.node(node, index));
            self.add(graph, Slot::Node(index), parts);
        }
        let output = self.expr(&graph.output);
        if let Some(until) = until {
            self.expr(until);
        }
        self.graphs.pop();
        output
    }

    fn node(&mut self, node: &Node, index: usize) -> Parts {
        for expr in node.exprs() {
            self.expr(expr);
        }
        let db = self.db;
        match &node.action {
            Action::Builtin { kind, type_argument, arguments } => {
                self.pass(&standard_header(db, kind).signature, type_argument.as_ref(), arguments);
            }
            Action::Flow { flow, type_argument, arguments } => {
                self.pass(&header(db, ItemId::from_key(db, flow)).signature, type_argument.as_ref(), arguments);
            }
            Action::McpCall { result, .. }
                if self.replies.contains(result) && self.get(0, Slot::Node(index)).is_empty() =>
            {
                self.places.push(Place { types: vec![result.clone()], children: Vec::new() });
                return Parts::from([Part { place: self.places.len() - 1, inside: false }]);
            }
            Action::McpCall { .. } | Action::Switch { .. } => {}
            Action::For { list, body, .. } => {
                let items = self.items_of(list);
                self.add(body, Slot::Item, items);
                return wrapped(self.graph(body, None));
            }
            Action::Loop { initial, until, body, .. } => {
                let mut state = self.expr(initial);
                self.add(body, Slot::Item, state.clone());
                state.extend(self.graph(body, until.as_ref()));
                self.add(body, Slot::Item, state.clone());
                return state;
            }
        }
        Parts::new()
    }

    fn pass(&mut self, signature: &Signature, type_argument: Option<&Type>, arguments: &[(Name, Expr)]) {
        for (name, value) in arguments {
            let parts = self.expr(value);
            if let Some(param) = signature.params.iter().find(|param| param.name == *name && !parts.is_empty()) {
                self.hold(&parts, &param.ty.instantiate_param(type_argument));
            }
        }
    }

    fn expr(&mut self, expr: &Expr) -> Parts {
        flow_ir::with_stack(|| match expr {
            Expr::Node(node) => self.get(node.up, Slot::Node(node.index as usize)),
            Expr::Let { up, index } => self.get(*up, Slot::Let(*index as usize)),
            Expr::Item { up } => self.get(*up, Slot::Item),
            Expr::NextState => self.get(0, Slot::Item),
            Expr::Data => self.data.clone(),
            Expr::Local(index) => self.locals.get(*index as usize).cloned().unwrap_or_default(),
            Expr::Field(of, name) => {
                let of = self.expr(of);
                self.step(&of, &Step::Field(name.clone()))
            }
            Expr::Index(of, index) => {
                self.expr(index);
                let of = self.expr(of);
                match &**index {
                    Expr::Literal(Value::String(name)) => self.step(&of, &Step::Field(name.clone())),
                    _ => self.members(&of),
                }
            }
            Expr::Entries(of) => {
                let of = self.expr(of);
                wrapped(self.members(&of))
            }
            Expr::Comprehension { list, filter, item } => {
                let items = self.items_of(list);
                self.locals.push(items);
                if let Some(filter) = filter {
                    self.expr(filter);
                }
                let parts = self.expr(item);
                self.locals.pop();
                wrapped(parts)
            }
            Expr::Template(parts) => {
                self.template(parts);
                Parts::new()
            }
            Expr::List(items) => {
                let each = items.iter().map(|item| match item {
                    ListItem::One(value) => wrapped(self.expr(value)),
                    ListItem::Spread(list) => self.expr(list),
                });
                each.flatten().collect()
            }
            Expr::Record(items) => {
                let each = items.iter().map(|item| match item {
                    RecordItem::Field(_, value) => wrapped(self.expr(value)),
                    RecordItem::Spread(record) => self.expr(record),
                });
                each.flatten().collect()
            }
            Expr::Convert(value, ty) => {
                let parts = self.expr(value);
                self.hold(&parts, ty);
                parts
            }
            // Each validates the value itself.
            Expr::Cast(value, _) | Expr::Is(value, _) => {
                self.expr(value);
                Parts::new()
            }
            Expr::Apply(key, arguments) => {
                let params = &header(self.db, ItemId::from_key(self.db, key)).signature.params;
                for (value, param) in arguments.iter().zip(params) {
                    let parts = self.expr(value);
                    self.hold(&parts, &param.ty);
                }
                Parts::new()
            }
            Expr::Call(function, arguments) => {
                let mut parts = self.children(expr);
                if matches!(function, Function::Values) {
                    parts = self.members(&parts);
                }
                let parts = wrapped(parts);
                // As `sortBy` and `groupBy` do, a function may name a field in a string.
                let names =
                    arguments.iter().filter_map(|it| if let Expr::Literal(it) = it { it.as_str() } else { None });
                let named: Vec<Parts> =
                    names.map(|name| wrapped(self.step(&parts, &Step::Field(name.into())))).collect();
                parts.into_iter().chain(named.into_iter().flatten()).collect()
            }
            _ => self.children(expr),
        })
    }

    fn children(&mut self, expr: &Expr) -> Parts {
        let mut parts = Parts::new();
        expr.for_each_child(&mut |child| parts.extend(self.expr(child)));
        parts
    }

    fn template(&mut self, parts: &[TemplatePart]) {
        for part in parts {
            match part {
                TemplatePart::Text(_) => {}
                TemplatePart::Value(value) | TemplatePart::Encoded(value) => _ = self.expr(value),
                TemplatePart::If { condition, then, otherwise } => {
                    self.expr(condition);
                    self.template(then);
                    self.template(otherwise);
                }
                TemplatePart::For { list, body } => {
                    let items = self.items_of(list);
                    self.locals.push(items);
                    self.template(body);
                    self.locals.pop();
                }
            }
        }
    }

    fn items_of(&mut self, list: &Expr) -> Parts {
        let list = self.expr(list);
        self.step(&list, &Step::Item)
    }

    /// Every item of a list or a map, and every field of a record.
    fn members(&mut self, of: &Parts) -> Parts {
        let mut found = self.step(of, &Step::Item);
        for part in of.iter().filter(|part| !part.inside) {
            let cases = self.places[part.place].types.iter().flat_map(|ty| types::cases(self.db, ty));
            let fields = cases.filter_map(|case| if let Type::Record(fields) = case { Some(fields) } else { None });
            let names: Vec<Name> = fields.flat_map(|fields| fields.iter().map(|field| field.name.clone())).collect();
            for name in names {
                found.extend(self.enter(part.place, &Step::Field(name)).map(|place| Part { place, inside: false }));
            }
        }
        found
    }

    /// Reads a field or an item of a value.
    fn step(&mut self, of: &Parts, step: &Step) -> Parts {
        let mut found = Parts::new();
        for part in of {
            found.extend(part.inside.then_some(*part));
            let mut next = Some(part.place);
            while let Some(place) = next.filter(|_| !part.inside || *step != Step::Item) {
                found.extend(self.enter(place, step).map(|place| Part { place, inside: false }));
                // A map's entry may be read as a field.
                let is_map = |ty: &Type| types::cases(self.db, ty).iter().any(|case| matches!(case, Type::Map(_)));
                if self.places[place].types.iter().any(is_map) {
                    found.extend(self.enter(place, &Step::Item).map(|place| Part { place, inside: false }));
                }
                next = if part.inside { self.enter(place, &Step::Item) } else { None };
            }
        }
        found
    }

    /// The place below another, if its type has one.
    fn enter(&mut self, place: usize, step: &Step) -> Option<usize> {
        if let Some(known) = self.places[place].child(step) {
            return Some(known);
        }
        let below = |case: &Type| match (case, step) {
            (Type::List(item) | Type::Map(item), Step::Item) => Some((**item).clone()),
            (Type::Record(fields), Step::Field(name)) => types::field(fields, name).map(|field| field.ty.clone()),
            _ => None,
        };
        let cases = self.places[place].types.iter().flat_map(|ty| types::cases(self.db, ty));
        let types: Vec<Type> = cases.filter_map(below).collect();
        if types.is_empty() {
            return None;
        }
        let child = self.places.len();
        self.places.push(Place { types, children: Vec::new() });
        self.places[place].children.push((step.clone(), child));
        Some(child)
    }

    /// Reads all that `ty` names of a value.
    fn hold(&mut self, parts: &Parts, ty: &Type) {
        if parts.is_empty() {
            return;
        }
        flow_ir::with_stack(|| match ty {
            Type::Named(key) => {
                let new: Parts = parts.iter().copied().filter(|part| self.held.insert((*part, key.clone()))).collect();
                let db = self.db;
                self.hold(&new, types::shape(db, ty));
            }
            Type::Record(fields) => {
                for field in fields.iter() {
                    let below = self.step(parts, &Step::Field(field.name.clone()));
                    self.hold(&below, &field.ty);
                }
            }
            Type::List(item) | Type::Map(item) if **item != Type::Json => {
                let below =
                    if matches!(ty, Type::Map(_)) { self.members(parts) } else { self.step(parts, &Step::Item) };
                self.hold(&below, item);
            }
            other => other.parts().for_each(|case| self.hold(parts, case)),
        })
    }
}
