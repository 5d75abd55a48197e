//! Gives equal expressions one identity, so that testing `x.y != null` says something about a later `x.y`.

use flow_ir::{BinaryOp, Expr, Function, Key, Name, Type, Value};
use rustc_hash::FxHashMap;

use super::{Checker, Typed};
use crate::logic::Condition;
use crate::types;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place(u32);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    Param(u32),
    /// These four are within the graph whose own place comes first.
    Node(Place, u32),
    ErrorOf(Place, u32),
    UsageOf(Place, u32),
    NextState(Place),
    Constant(Key),
    Env(Name),
    Text(Name),
    Int(i64),
    Float(u64),
    Field(Place, Name),
    Index(Place, Place),
    Binary(BinaryOp, Place, Place),
    Call(Function, Vec<Place>),
    Apply(Key, Vec<Place>),
    Cast(Place, String),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Fact {
    /// An optional has a value.
    Present,
    /// A JSON value is not `null`.
    NotJsonNull,
    True,
}

#[derive(Default)]
pub(super) struct Places {
    count: u32,
    forms: FxHashMap<Form, Place>,
    facts: FxHashMap<(Place, Fact), Condition>,
    cases: FxHashMap<(Place, Vec<Name>), Vec<Condition>>,
}

impl Places {
    pub fn fresh(&mut self) -> Place {
        self.count += 1;
        Place(self.count)
    }

    fn of(&mut self, form: Form) -> Place {
        let new = self.fresh();
        *self.forms.entry(form).or_insert(new)
    }

    pub fn field(&mut self, of: Place, name: &Name) -> Place {
        self.of(Form::Field(of, name.clone()))
    }
}

fn is_plain(ty: &Type) -> bool {
    match ty {
        Type::Optional(inner) | Type::List(inner) => is_plain(inner),
        other => other.parts().next().is_none() && !matches!(other, Type::Named(_)),
    }
}

impl Checker<'_> {
    pub(super) fn place(&mut self, expr: &Expr) -> Place {
        let graph = |up: u32| self.frames[self.level_of(up)].place;
        let form = match expr {
            Expr::Param(index) => Form::Param(*index),
            Expr::Local(index) => return self.site.locals[*index as usize].2,
            Expr::Item { up } => return graph(*up),
            Expr::NextState => Form::NextState(graph(0)),
            Expr::Let { up, index } => return self.frames[self.level_of(*up)].values[*index as usize].place,
            Expr::Node(node) => Form::Node(graph(node.up), node.index),
            Expr::ErrorOf(node) => Form::ErrorOf(graph(node.up), node.index),
            Expr::UsageOf(node) => Form::UsageOf(graph(node.up), node.index),
            Expr::Data => {
                return self.site.data.as_ref().and_then(|data| data.place()).unwrap_or_else(|| self.places.fresh());
            }
            Expr::Constant(key) => Form::Constant(key.clone()),
            Expr::Env(name) => Form::Env(name.clone()),
            Expr::Literal(Value::String(text)) => Form::Text(text.clone()),
            Expr::Literal(Value::Int(number)) => Form::Int(*number),
            Expr::Literal(Value::Float(number)) => Form::Float(number.to_bits()),
            Expr::Field(of, name) => Form::Field(self.place(of), name.clone()),
            Expr::Index(of, index) => Form::Index(self.place(of), self.place(index)),
            Expr::Binary(operator, left, right) => Form::Binary(*operator, self.place(left), self.place(right)),
            Expr::Call(function, arguments) => Form::Call(*function, arguments.iter().map(|a| self.place(a)).collect()),
            Expr::Apply(key, arguments) => Form::Apply(key.clone(), arguments.iter().map(|a| self.place(a)).collect()),
            // Named types of two files can read alike, so only a plain one identifies a cast or a conversion.
            Expr::Cast(of, ty) | Expr::Convert(of, ty) if is_plain(ty) => Form::Cast(self.place(of), ty.to_string()),
            _ => return self.places.fresh(),
        };
        self.places.of(form)
    }

    pub(super) fn place_of_comparison(&mut self, operator: BinaryOp, left: &Expr, right: &Expr) -> Place {
        let form = Form::Binary(operator, self.place(left), self.place(right));
        self.places.of(form)
    }

    pub(super) fn fact(&mut self, place: Place, fact: Fact) -> Condition {
        *self.places.facts.entry((place, fact)).or_insert_with(|| self.logic.fresh())
    }

    /// For each of `choices`, the condition that the value is that one.
    pub(super) fn cases(&mut self, place: Place, choices: &[Name]) -> &[Condition] {
        self.places.cases.entry((place, choices.to_vec())).or_insert_with(|| self.logic.choice(choices.len()))
    }

    /// A value of a declared type, which is there when `reached` holds unless that type is optional.
    pub(super) fn declared(&mut self, expr: Expr, ty: &Type, reached: Condition) -> Typed {
        let (ty, present) = match ty {
            Type::Null => (Type::Never, Condition::NEVER),
            Type::Optional(inner) => {
                let place = self.place(&expr);
                let filled = self.fact(place, Fact::Present);
                ((**inner).clone(), self.logic.and(reached, filled))
            }
            other => (other.clone(), reached),
        };
        Typed { present, ..Typed::sure(expr, ty) }
    }

    /// When the value is not `null`. JSON that is present can still be.
    pub(super) fn not_null(&mut self, value: &Typed) -> Condition {
        if !types::admits_null(self.db, &value.ty) {
            return value.present;
        }
        let place = self.place(&value.expr);
        let filled = self.fact(place, Fact::NotJsonNull);
        self.logic.and(value.present, filled)
    }

    /// When a `bool` is true, given that it is present.
    pub(super) fn truth(&mut self, value: &Typed) -> Condition {
        value.truth.unwrap_or_else(|| {
            let place = self.place(&value.expr);
            self.fact(place, Fact::True)
        })
    }
}
