//! What can be told about a value before a run, by evaluating its IR as far as that goes.

use std::cmp::Ordering;
use std::sync::Arc;

use flow_ir::{BinaryOp, Expr, Function, Key, ListItem, Name, RecordItem, TemplatePart, Type, UnaryOp, Value};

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

pub(crate) const NULL: Known = Known::Value(Value::Null);

impl Known {
    /// A field that a known record lacks is `null`.
    pub fn field(&self, name: &str) -> Known {
        match self {
            Known::Record(fields) => fields.iter().rfind(|(key, _)| **key == *name).map_or(NULL, |(_, v)| v.clone()),
            Known::Input(path) => Known::Input(format!("{path}.{name}").into()),
            Known::Value(Value::Null) => NULL,
            _ => Known::Nothing,
        }
    }

    pub fn is_null(&self) -> Option<bool> {
        match self {
            Known::Nothing | Known::Input(_) => None,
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
            _ => None,
        }
    }

    /// The most that this whole number can be.
    pub fn count(&self) -> Option<Length> {
        match self {
            Known::Input(path) => Some(Length::Term(path.clone())),
            other => other.number().map(|number| Length::Fixed(number as u64)),
        }
    }

    /// Itself, unless it is too large to keep.
    pub fn bounded(self) -> Known {
        let mut pending = vec![(&self, 0)];
        for _ in 0..MAX_PARTS {
            let Some((known, depth)) = pending.pop() else { return self };
            match known {
                _ if depth > flow_grammar::MAX_NESTING => break,
                Known::List(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
                Known::Record(fields) => pending.extend(fields.iter().map(|(_, item)| (item, depth + 1))),
                Known::Resource(resource) | Known::McpTool(resource, _) => pending.push((&resource.fields, depth + 1)),
                _ => {}
            }
        }
        Known::Present
    }
}

/// `leaf` tells what is known of a parameter, a `let`, a constant or a node.
pub(crate) fn evaluate(expr: &Expr, leaf: &dyn Fn(&Expr) -> Known) -> Known {
    let of = |inner: &Expr| flow_ir::with_stack(|| evaluate(inner, leaf));
    match expr {
        Expr::Literal(value) => Known::Value(value.clone()),
        Expr::Template(parts) => template(parts, &of).unwrap_or(Known::Present),
        Expr::List(items) => list(items, &of).unwrap_or(Known::Present),
        Expr::Record(items) => record(items, &of).unwrap_or(Known::Present),
        Expr::Comprehension { list, .. } => at_most(of(list).length()),
        Expr::Convert(inner, _) => of(inner),
        Expr::Field(inner, name) => of(inner).field(name),
        Expr::Unary(UnaryOp::Not, inner) => of(inner).truth().map_or(Known::Nothing, |truth| boolean(!truth)),
        Expr::Unary(UnaryOp::Negate, inner) => binary(BinaryOp::Subtract, Known::Value(Value::Int(0)), of(inner)),
        Expr::Binary(operator, left, right) => binary(*operator, of(left), of(right)),
        Expr::If { condition, then, otherwise } => match of(condition).truth() {
            Some(truth) => of(if truth { then } else { otherwise }),
            None => Known::Nothing,
        },
        Expr::Call(function, arguments) => call(*function, &arguments.iter().map(of).collect::<Vec<_>>()),
        Expr::Resource(resource) => Known::Resource(Arc::new(KnownResource {
            kind: resource.kind.clone(),
            key: resource.key.clone(),
            name: resource.name.clone(),
            documented: resource.doc.is_some(),
            type_argument: resource.type_argument.clone(),
            fields: Known::Record(resource.arguments.iter().map(|(name, value)| (name.clone(), of(value))).collect()),
        })),
        Expr::Flow(key) => Known::Flow(key.clone()),
        Expr::McpTool(server, name) => match of(server) {
            Known::Resource(server) => Known::McpTool(server, name.clone()),
            _ => Known::Present,
        },
        other => leaf(other),
    }
}

fn boolean(truth: bool) -> Known {
    Known::Value(Value::Bool(truth))
}

fn at_most(length: Option<Length>) -> Known {
    length.map_or(Known::Present, Known::AtMost)
}

fn template(parts: &[TemplatePart], of: &dyn Fn(&Expr) -> Known) -> Option<Known> {
    const MAX_BYTES: usize = 4096;
    let mut text = String::new();
    for part in parts {
        match part {
            TemplatePart::Text(piece) if text.len() + piece.len() < MAX_BYTES => text.push_str(piece),
            TemplatePart::Value(value) if text.len() < MAX_BYTES => text.push_str(of(value).text()?),
            _ => return None,
        }
    }
    Some(Known::Value(Value::string(text)))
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

fn call(function: Function, arguments: &[Known]) -> Known {
    let from_start = |start: &Known| start.number().is_some_and(|start| start >= 0.0);
    match (function, arguments) {
        (Function::Len, [Known::List(items)]) => Known::Value(Value::Int(items.len() as i64)),
        (Function::Len, [Known::Input(path)]) => Known::Input(format!("len({path})").into()),
        (Function::Range, [end]) => at_most(end.count()),
        (Function::Range, [start, end]) if from_start(start) => at_most(end.count()),
        (Function::Slice, [_, _, end]) if from_start(end) => at_most(end.count()),
        (Function::Slice | Function::Sort | Function::SortBy | Function::Reverse | Function::Unique, [list, ..]) => {
            at_most(list.length())
        }
        (Function::Keys | Function::Values, [map]) => at_most(map.length()),
        _ => Known::Nothing,
    }
}

fn binary(operator: BinaryOp, left: Known, right: Known) -> Known {
    let order = |test: fn(Ordering) -> bool| match (&left, &right) {
        (Known::Value(Value::Duration(a)), Known::Value(Value::Duration(b))) => Some(boolean(test(a.cmp(b)))),
        _ => Some(boolean(test(left.number()?.partial_cmp(&right.number()?)?))),
    };
    let result = match operator {
        BinaryOp::Coalesce => left.is_null().map(|is_null| if is_null { right.clone() } else { left.clone() }),
        BinaryOp::And | BinaryOp::Or => {
            let decisive = Some(operator == BinaryOp::Or);
            match (left.truth(), right.truth()) {
                (a, b) if a == decisive || b == decisive => decisive.map(boolean),
                (a, b) => a.and(b).map(boolean),
            }
        }
        BinaryOp::Equal => equal(&left, &right).map(boolean),
        BinaryOp::NotEqual => equal(&left, &right).map(|same| boolean(!same)),
        BinaryOp::Less => order(Ordering::is_lt),
        BinaryOp::LessOrEqual => order(Ordering::is_le),
        BinaryOp::Greater => order(Ordering::is_gt),
        BinaryOp::GreaterOrEqual => order(Ordering::is_ge),
        BinaryOp::In => right.items().and_then(|items| {
            let each: Option<Vec<bool>> = items.iter().map(|item| equal(&left, item)).collect();
            each.map(|each| boolean(each.contains(&true)))
        }),
        _ => arithmetic(operator, &left, &right),
    };
    result.unwrap_or_default()
}

fn equal(left: &Known, right: &Known) -> Option<bool> {
    match (left, right) {
        (Known::Value(Value::Null), other) | (other, Known::Value(Value::Null)) => other.is_null(),
        (Known::Value(a), Known::Value(b)) => Some(a == b || a.as_float().is_some() && a.as_float() == b.as_float()),
        _ => None,
    }
}

fn arithmetic(operator: BinaryOp, left: &Known, right: &Known) -> Option<Known> {
    let value = match (operator, left, right) {
        (BinaryOp::Add, Known::List(a), Known::List(b)) if a.len() + b.len() < MAX_PARTS => {
            return Some(Known::List(a.iter().chain(b.iter()).cloned().collect()));
        }
        (BinaryOp::Add, Known::Value(Value::Int(a)), Known::Value(Value::Int(b))) => Value::Int(a.checked_add(*b)?),
        (BinaryOp::Subtract, Known::Value(Value::Int(a)), Known::Value(Value::Int(b))) => {
            Value::Int(a.checked_sub(*b)?)
        }
        (BinaryOp::Multiply, Known::Value(Value::Int(a)), Known::Value(Value::Int(b))) => {
            Value::Int(a.checked_mul(*b)?)
        }
        _ => {
            let (a, b) = (left.number()?, right.number()?);
            let result = match operator {
                BinaryOp::Add => a + b,
                BinaryOp::Subtract => a - b,
                BinaryOp::Multiply => a * b,
                BinaryOp::Divide => a / b,
                _ => return None,
            };
            Value::Float(Some(result).filter(|result| result.is_finite())?)
        }
    };
    Some(Known::Value(value))
}
