//! What can be told about a value before a run. The machine's evaluator computes with what is wholly known, and this
//! follows the known parts of the rest.

use std::sync::Arc;

use flow_eval::{Constants, Definitions, ITEM_BYTES, MAX_FOLDED_BYTES};
use flow_ir::{BinaryOp, Expr, Function, Key, ListItem, Name, Property, RecordItem, Sort, Type, Value};

use crate::db::Db;
use crate::{LangItem, types};

/// Values that each hold the last one twice would double in size each time.
const MAX_PARTS: usize = 20_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Known {
    #[default]
    Nothing,
    /// Only that it is not `null`.
    Present,
    /// Never a list or a record.
    Value(Value),
    List(Arc<[Known]>),
    Record(Arc<[(Name, Known)]>),
    Resource(Arc<KnownResource>),
    Flow(Key),
    McpTool(Arc<KnownResource>, Name),
    /// A part of the run's input, by its path.
    Input(Name),
    /// A list that is no longer than this.
    AtMost(Length),
    /// The run decides which.
    OneOf(Arc<[Known]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Fixed(u64),
    /// Such as `len(docs)`.
    Term(Name),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct KnownResource {
    pub kind: Name,
    pub key: Key,
    pub name: Name,
    pub documented: bool,
    pub type_argument: Option<Type>,
    /// A record of the fields that were written.
    pub fields: Known,
}

impl KnownResource {
    pub fn lang(&self) -> Option<LangItem> {
        LangItem::of(&self.kind)
    }

    pub fn is(&self, item: LangItem) -> bool {
        self.lang() == Some(item)
    }

    /// Whether it is a group of tools or operations that `flow.lock` describes.
    pub fn is_lockable(&self) -> bool {
        matches!(self.lang(), Some(LangItem::Mcp | LangItem::Openapi))
    }
}

pub(crate) const NULL: Known = Known::Value(Value::Null);

impl Known {
    /// A field that a known record lacks is `null`.
    pub fn field(&self, name: &str) -> Known {
        match self {
            Known::Record(fields) => fields.iter().rfind(|(key, _)| **key == *name).map_or(NULL, |(_, v)| v.clone()),
            Known::Input(path) => Known::Input([&**path, ".", name].concat().into()),
            Known::Value(Value::Null) => NULL,
            Known::OneOf(choices) => Known::OneOf(choices.iter().map(|choice| choice.field(name)).collect()),
            _ => Known::Nothing,
        }
    }

    pub fn is_null(&self) -> Option<bool> {
        match self {
            Known::Nothing | Known::Input(_) => None,
            Known::OneOf(choices) => choices.iter().map(Known::is_null).reduce(|a, b| a.filter(|_| a == b)).flatten(),
            other => Some(*other == NULL),
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Known::Value(value) = self { value.as_str() } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        if let Known::Value(value) = self { value.as_float() } else { None }
    }

    pub fn truth(&self) -> Option<bool> {
        if let Known::Value(Value::Bool(truth)) = self { Some(*truth) } else { None }
    }

    /// The items of a list; none for `null`, and itself for a single resource.
    pub fn items(&self) -> Option<&[Known]> {
        match self {
            Known::List(items) => Some(items),
            Known::Value(Value::Null) => Some(&[]),
            Known::Resource(_) | Known::Flow(_) | Known::McpTool(..) => Some(std::slice::from_ref(self)),
            _ => None,
        }
    }

    pub fn resource(&self) -> Option<&Arc<KnownResource>> {
        if let Known::Resource(resource) = self { Some(resource) } else { None }
    }

    pub fn length(&self) -> Option<Length> {
        match self {
            Known::List(items) => Some(Length::Fixed(items.len() as u64)),
            Known::Input(path) => Some(Length::Term(format!("len({path})").into())),
            Known::AtMost(length) => Some(length.clone()),
            Known::OneOf(choices) => longest(choices.iter().map(Known::length)),
            _ => None,
        }
    }

    /// The most that this whole number can be, as a count: never less than 0.
    pub fn count(&self) -> Option<Length> {
        match self {
            Known::Input(path) if path.starts_with("len(") => Some(Length::Term(path.clone())),
            Known::Input(path) => Some(Length::Term(format!("max({path}, 0)").into())),
            Known::OneOf(choices) => longest(choices.iter().map(Known::count)),
            other => other.number().map(|number| Length::Fixed(number as u64)),
        }
    }

    fn of(value: &Value) -> Known {
        match value {
            Value::List(items) => Known::List(items.iter().map(Known::of).collect()),
            Value::Record(fields) => {
                Known::Record(fields.iter().map(|(key, item)| (key.clone(), Known::of(item))).collect())
            }
            scalar => Known::Value(scalar.clone()),
        }
    }

    /// The value, if all of it is known and it is small enough to compute with.
    fn whole(&self) -> Option<Value> {
        self.whole_within(&mut (MAX_FOLDED_BYTES / ITEM_BYTES))
    }

    fn whole_within(&self, parts_left: &mut usize) -> Option<Value> {
        *parts_left = parts_left.checked_sub(1)?;
        flow_ir::with_stack(|| match self {
            Known::Value(value) => Some(value.clone()),
            Known::List(items) => {
                items.iter().map(|item| item.whole_within(parts_left)).collect::<Option<Vec<_>>>().map(Value::list)
            }
            Known::Record(fields) => {
                let fields = fields.iter().map(|(key, item)| Some((key.clone(), item.whole_within(parts_left)?)));
                fields.collect::<Option<Vec<_>>>().map(Value::record)
            }
            _ => None,
        })
    }

    fn literal(&self) -> Option<Box<Expr>> {
        self.whole().map(|value| Box::new(Expr::Literal(value)))
    }

    /// Itself, unless it is too large to keep.
    pub fn bounded(self) -> Known {
        let mut pending = vec![(&self, 0)];
        for _ in 0..MAX_PARTS {
            let Some((known, depth)) = pending.pop() else { return self };
            match known {
                _ if depth > flow_grammar::MAX_NESTING => break,
                Known::List(items) | Known::OneOf(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
                Known::Record(fields) => pending.extend(fields.iter().map(|(_, item)| (item, depth + 1))),
                Known::Resource(resource) | Known::McpTool(resource, _) => pending.push((&resource.fields, depth + 1)),
                _ => {}
            }
        }
        Known::Present
    }
}

/// `leaf` tells what is known of a parameter, a `let`, a constant, a node, or an `if` that only the run decides.
pub(crate) fn evaluate(db: &dyn Db, expr: &Expr, leaf: &dyn Fn(&Expr) -> Known) -> Known {
    PartialEvaluator { db, leaf }.read(expr)
}

struct PartialEvaluator<'a> {
    db: &'a dyn Db,
    leaf: &'a dyn Fn(&Expr) -> Known,
}

impl Definitions for PartialEvaluator<'_> {
    fn resolve<'a>(&'a self, ty: &'a Type) -> &'a Type {
        types::shape(self.db, ty)
    }

    /// No value that is wholly known holds a resource.
    fn sort_of(&self, _: &str) -> Option<Sort> {
        None
    }
}

impl Constants for PartialEvaluator<'_> {
    fn value(&self, path: &Expr) -> Option<Value> {
        self.read(path).whole()
    }
}

impl PartialEvaluator<'_> {
    fn fold(&self, expr: &Expr) -> Option<Known> {
        flow_eval::fold(expr, self).map(|value| Known::of(&value))
    }

    /// Each operand is read once, and goes to the evaluator as a literal.
    fn read(&self, expr: &Expr) -> Known {
        let of = |inner: &Expr| flow_ir::with_stack(|| self.read(inner));
        let computed = |build: &dyn Fn() -> Option<Expr>| build().and_then(|expr| self.fold(&expr));
        match expr {
            Expr::Literal(value) => Known::of(value),
            Expr::Template(_) => self.fold(expr).unwrap_or(Known::Present),
            Expr::List(items) => list(items, &of).unwrap_or(Known::Present),
            Expr::Record(items) => record(items, &of).unwrap_or(Known::Present),
            Expr::Comprehension { list, .. } => match of(list) {
                Known::List(_) if let Some(items) = self.fold(expr) => items,
                list => at_most(list.length()),
            },
            Expr::Entries(inner) => entries(&of(inner)),
            Expr::Convert(inner, ty) => self.converted(&of(inner), ty),
            Expr::Cast(inner, ty) => {
                computed(&|| Some(Expr::Cast(of(inner).literal()?, ty.clone()))).unwrap_or_default()
            }
            Expr::Is(inner, ty) => computed(&|| Some(Expr::Is(of(inner).literal()?, ty.clone()))).unwrap_or_default(),
            Expr::Field(inner, name) => of(inner).field(name),
            Expr::Index(inner, index) => {
                computed(&|| Some(Expr::Index(of(inner).literal()?, of(index).literal()?))).unwrap_or_default()
            }
            Expr::Unary(operator, inner) => {
                computed(&|| Some(Expr::Unary(*operator, of(inner).literal()?))).unwrap_or_default()
            }
            Expr::Binary(operator, left, right) => {
                let (left, right) = (of(left), of(right));
                computed(&|| Some(Expr::Binary(*operator, left.literal()?, right.literal()?)))
                    .or_else(|| partial_binary(*operator, left, right))
                    .unwrap_or_default()
            }
            Expr::If { condition, then, otherwise } => match of(condition).truth() {
                Some(truth) => of(if truth { then } else { otherwise }),
                None => (self.leaf)(expr),
            },
            Expr::Call(function, arguments) => {
                let arguments: Vec<Known> = arguments.iter().map(of).collect();
                let literals = || arguments.iter().map(|each| each.whole().map(Expr::Literal)).collect::<Option<_>>();
                computed(&|| Some(Expr::Call(*function, literals()?))).unwrap_or_else(|| call(*function, &arguments))
            }
            Expr::Resource(resource) => Known::Resource(Arc::new(KnownResource {
                kind: resource.kind.clone(),
                key: resource.key.clone(),
                name: resource.name.clone(),
                documented: resource.doc.is_some(),
                type_argument: resource.type_argument.clone(),
                fields: Known::Record(
                    resource.arguments.iter().map(|(name, value)| (name.clone(), of(value))).collect(),
                ),
            })),
            Expr::Flow(key) => Known::Flow(key.clone()),
            Expr::McpTool(server, name) => match of(server) {
                Known::Resource(server) => Known::McpTool(server, name.clone()),
                _ => Known::Present,
            },
            other => (self.leaf)(other),
        }
    }

    fn converted(&self, known: &Known, ty: &Type) -> Known {
        if let Some(whole) = known.literal().and_then(|value| self.fold(&Expr::Convert(value, ty.clone()))) {
            return whole;
        }
        let part = |known: &Known, ty: &Type| flow_ir::with_stack(|| self.converted(known, ty));
        // Where several cases could take the value, its unknown parts decide which does.
        let only_case = |takes: fn(&Type) -> bool| {
            let mut cases = types::cases(self.db, ty);
            cases.retain(|case| takes(case) || matches!(case, Type::Json | Type::SecretJson));
            cases.pop().filter(|_| cases.is_empty())
        };
        match known {
            Known::List(items) => match only_case(|case| matches!(case, Type::List(_))) {
                Some(case) => {
                    Known::List(items.iter().map(|item| part(item, case.parts().next().unwrap_or(case))).collect())
                }
                None => at_most(known.length()),
            },
            Known::Record(given) => match only_case(|case| matches!(case, Type::Record(_) | Type::Map(_))) {
                Some(Type::Record(fields)) => Known::Record(
                    fields
                        .iter()
                        .map(|field| (field.name.clone(), part(&known.field(&field.name), &field.ty)))
                        .collect(),
                ),
                Some(case) => {
                    let item = case.parts().next().unwrap_or(case);
                    Known::Record(given.iter().map(|(key, value)| (key.clone(), part(value, item))).collect())
                }
                None => Known::Present,
            },
            Known::Value(value) if !value.is_null() => Known::Present,
            Known::OneOf(choices) => Known::OneOf(choices.iter().map(|choice| part(choice, ty)).collect()),
            other => other.clone(),
        }
    }
}

fn boolean(truth: bool) -> Known {
    Known::Value(Value::Bool(truth))
}

fn longest(lengths: impl Iterator<Item = Option<Length>>) -> Option<Length> {
    lengths
        .reduce(|a, b| match (a?, b?) {
            (Length::Fixed(a), Length::Fixed(b)) => Some(Length::Fixed(a.max(b))),
            (Length::Fixed(0), other) | (other, Length::Fixed(0)) => Some(other),
            (a, b) => (a == b).then_some(a),
        })
        .flatten()
}

fn at_most(length: Option<Length>) -> Known {
    length.map_or(Known::Present, Known::AtMost)
}

fn list(items: &[ListItem], of: &dyn Fn(&Expr) -> Known) -> Option<Known> {
    let mut all = Vec::new();
    for item in items {
        match item {
            ListItem::One(item) => all.push(of(item)),
            ListItem::Spread(more) if all.len() < MAX_PARTS => all.extend_from_slice(of(more).items()?),
            ListItem::Spread(_) => return None,
        }
    }
    Some(Known::List(all.into()))
}

fn record(items: &[RecordItem], of: &dyn Fn(&Expr) -> Known) -> Option<Known> {
    let mut all = Vec::new();
    for item in items {
        match item {
            RecordItem::Field(name, value) => all.push((name.clone(), of(value))),
            RecordItem::Spread(more) => match of(more) {
                Known::Record(fields) if all.len() < MAX_PARTS => all.extend_from_slice(&fields),
                _ => return None,
            },
        }
    }
    Some(Known::Record(all.into()))
}

fn entries(of: &Known) -> Known {
    let [key_name, value_name] = Expr::ENTRY_FIELDS.map(Name::from);
    let entry = |key: Value, value: &Known| {
        Known::Record([(key_name.clone(), Known::Value(key)), (value_name.clone(), value.clone())].into())
    };
    match of {
        Known::List(items) => Known::List((0..).zip(&**items).map(|(at, item)| entry(Value::Int(at), item)).collect()),
        Known::Record(fields) => {
            // After a spread a name may come twice: the first gives its place, and the last its value.
            let distinct: indexmap::IndexMap<&Name, &Known> = fields.iter().map(|(key, item)| (key, item)).collect();
            Known::List(distinct.into_iter().map(|(key, item)| entry(Value::String(key.clone()), item)).collect())
        }
        other => at_most(other.length()),
    }
}

fn call(function: Function, arguments: &[Known]) -> Known {
    let from_start = |start: &Known| start.number().is_some_and(|start| start >= 0.0);
    match (function, arguments) {
        (Function::Len, [Known::List(items)]) => Known::Value(flow_eval::int(items.len())),
        (Function::Len, [Known::Input(path)]) => Known::Input(format!("len({path})").into()),
        (Function::Range, [end]) => at_most(end.count()),
        (Function::Range, [start, end]) if from_start(start) => at_most(end.count()),
        (Function::Slice, [_, _, end]) if from_start(end) => at_most(end.count()),
        (_, [first, ..]) if function.has(Property::NoLonger) => at_most(first.length()),
        _ => Known::Nothing,
    }
}

/// What an operator gives where a side is not wholly known.
fn partial_binary(operator: BinaryOp, left: Known, right: Known) -> Option<Known> {
    match (operator, &left, &right) {
        (BinaryOp::Coalesce, ..) => Some(if left.is_null()? { right } else { left }),
        (BinaryOp::And | BinaryOp::Or, ..) => {
            let decisive = operator == BinaryOp::Or;
            [left.truth(), right.truth()].contains(&Some(decisive)).then(|| boolean(decisive))
        }
        (BinaryOp::Equal | BinaryOp::NotEqual, Known::Value(Value::Null), other)
        | (BinaryOp::Equal | BinaryOp::NotEqual, other, Known::Value(Value::Null)) => {
            Some(boolean(other.is_null()? == (operator == BinaryOp::Equal)))
        }
        (BinaryOp::Add, Known::List(a), Known::List(b)) if a.len() + b.len() < MAX_PARTS => {
            Some(Known::List(a.iter().chain(b.iter()).cloned().collect()))
        }
        _ => None,
    }
}
