//! Value numbering: gives equal expressions one id, so that testing `x.y != null` says something about a later `x.y`.
//!
//! [`Checker::value_id`] numbers an expression from its operator and the ids of its operands. [`Checker::fact`] and
//! [`Checker::cases`] then give the variables of [`crate::logic`] that stand for what a run may find of that value. Each
//! is made when it is first asked for, and is the same from then on.
//!
//! The invariant is that two expressions share an id only if they have the same value in every run. Expressions are
//! pure, so equal forms do, once each name is resolved to the graph that it belongs to. Any form that is not listed in
//! [`ValueKey`] gets a fresh id, which can lose a proof but cannot give a false one.

use flow_ir::{BinaryOp, Expr, Function, Key, Name, Type, Value};
use rustc_hash::FxHashMap;

use super::evidence::Test;
use super::{Checker, Typed};
use crate::logic::Condition;
use crate::types;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct ValueId(u32);

#[derive(Clone, PartialEq, Eq, Hash)]
enum ValueKey {
    Param(u32),
    /// These four are within the graph whose own id comes first.
    Node(ValueId, u32),
    ErrorOf(ValueId, u32),
    UsageOf(ValueId, u32),
    NextState(ValueId),
    Constant(Key),
    Env(Name),
    Text(Name),
    Bool(bool),
    Int(i64),
    Float(u64),
    Field(ValueId, Name),
    Index(ValueId, ValueId),
    Binary(BinaryOp, ValueId, ValueId),
    Call(Function, Vec<ValueId>),
    Apply(Key, Vec<ValueId>),
    Cast(ValueId, String),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fact {
    /// An optional has a value.
    Present,
    /// A JSON value is not `null`.
    NotJsonNull,
    /// A map has the key that this index reads, though its value may be `null`.
    HasKey,
    True,
}

#[derive(Default)]
pub(super) struct ValueIds {
    count: u32,
    by_key: FxHashMap<ValueKey, ValueId>,
    facts: FxHashMap<(ValueId, Fact), Condition>,
    /// For each field, the value that holds it and its name.
    holders: FxHashMap<ValueId, (ValueId, Name)>,
    texts: FxHashMap<ValueId, Name>,
}

impl ValueIds {
    pub fn fresh(&mut self) -> ValueId {
        self.count += 1;
        ValueId(self.count)
    }

    fn of(&mut self, key: ValueKey) -> ValueId {
        if let Some(known) = self.by_key.get(&key) {
            return *known;
        }
        let new = self.fresh();
        match &key {
            ValueKey::Field(holder, name) => drop(self.holders.insert(new, (*holder, name.clone()))),
            ValueKey::Text(text) => drop(self.texts.insert(new, text.clone())),
            _ => {}
        }
        self.by_key.insert(key, new);
        new
    }

    /// `m["a"]` is `m.a`.
    fn index(&mut self, of: ValueId, index: ValueId) -> ValueId {
        let key = self.texts.get(&index).map_or(ValueKey::Index(of, index), |name| ValueKey::Field(of, name.clone()));
        self.of(key)
    }

    pub fn holder(&self, field: ValueId) -> Option<(ValueId, Name)> {
        self.holders.get(&field).cloned()
    }

    /// When the value is not `null`, if it has been read as an optional.
    pub fn filled(&self, value: ValueId) -> Option<Condition> {
        self.facts.get(&(value, Fact::Present)).copied()
    }

    pub fn field(&mut self, of: ValueId, name: &Name) -> ValueId {
        self.of(ValueKey::Field(of, name.clone()))
    }
}

fn is_plain(ty: &Type) -> bool {
    match ty {
        Type::Optional(inner) | Type::List(inner) => is_plain(inner),
        other => other.parts().next().is_none() && !matches!(other, Type::Named(_)),
    }
}

impl Checker<'_> {
    pub(super) fn value_id(&mut self, expr: &Expr) -> ValueId {
        let graph = |up: u32| self.frames[self.level_of(up)].value_id;
        let key = match expr {
            Expr::Param(index) => ValueKey::Param(*index),
            Expr::Local(index) => return self.site.locals[*index as usize].value_id,
            Expr::Item { up } => return graph(*up),
            Expr::NextState => ValueKey::NextState(graph(0)),
            Expr::Let { up, index } => return self.frames[self.level_of(*up)].values[*index as usize].value_id,
            Expr::Node(node) => ValueKey::Node(graph(node.up), node.index),
            Expr::ErrorOf(node) => ValueKey::ErrorOf(graph(node.up), node.index),
            Expr::UsageOf(node) => ValueKey::UsageOf(graph(node.up), node.index),
            Expr::Data if let Some(id) = self.site.data.as_ref().and_then(|data| data.value_id()) => return id,
            Expr::Constant(key) => ValueKey::Constant(key.clone()),
            Expr::Env(name) => ValueKey::Env(name.clone()),
            Expr::Literal(Value::String(text)) => ValueKey::Text(text.clone()),
            Expr::Literal(Value::Bool(truth)) => ValueKey::Bool(*truth),
            Expr::Literal(Value::Int(number)) => ValueKey::Int(*number),
            Expr::Literal(Value::Float(number)) => ValueKey::Float(number.to_bits()),
            Expr::Field(of, name) => ValueKey::Field(self.value_id(of), name.clone()),
            Expr::Index(of, index) => return self.index_id(of, index),
            Expr::Binary(operator, left, right) => {
                ValueKey::Binary(*operator, self.value_id(left), self.value_id(right))
            }
            Expr::Call(function, arguments) => {
                ValueKey::Call(*function, arguments.iter().map(|a| self.value_id(a)).collect())
            }
            Expr::Apply(key, arguments) => {
                ValueKey::Apply(key.clone(), arguments.iter().map(|a| self.value_id(a)).collect())
            }
            // Named types of two files can read alike, but their keys differ.
            Expr::Cast(of, ty) if !is_plain(ty) => ValueKey::Cast(self.value_id(of), format!("{ty:?}")),
            Expr::Cast(of, ty) | Expr::Convert(of, ty) if is_plain(ty) => {
                ValueKey::Cast(self.value_id(of), ty.to_string())
            }
            _ => return self.value_ids.fresh(),
        };
        self.value_ids.of(key)
    }

    fn index_id(&mut self, of: &Expr, index: &Expr) -> ValueId {
        let (of, index) = (self.value_id(of), self.value_id(index));
        self.value_ids.index(of, index)
    }

    /// When a map or a record whose values are of the type `item` has the key.
    pub(super) fn when_has_key(&mut self, map: &Expr, key: &Expr, item: &Type) -> Condition {
        let may_be_null = types::takes_null(self.db, item) || types::admits_null(self.db, item);
        let value_id = self.index_id(map, key);
        self.fact(value_id, if may_be_null { Fact::HasKey } else { Fact::Present })
    }

    /// An entry of a map or a record, which is there if its key is. JSON is there even if it is `null`.
    pub(super) fn entry(&mut self, expr: Expr, item: &Type, reached: Condition) -> Typed {
        let mut read = self.declared(expr, &item.clone().optional(), reached);
        if item.required() == item && *item != Type::Any && types::admits_null(self.db, item) {
            let value_id = self.value_id(&read.expr);
            let has_key = self.fact(value_id, Fact::HasKey);
            let has_key = self.logic.and(reached, has_key);
            read.present = self.logic.or(read.present, has_key);
        }
        read
    }

    /// When a comparison holds.
    pub(super) fn comparison(&mut self, operator: BinaryOp, left: &Expr, right: &Expr) -> Condition {
        let key = ValueKey::Binary(operator, self.value_id(left), self.value_id(right));
        let value_id = self.value_ids.of(key);
        self.fact(value_id, Fact::True)
    }

    fn fact(&mut self, value_id: ValueId, fact: Fact) -> Condition {
        *self.value_ids.facts.entry((value_id, fact)).or_insert_with(|| self.logic.fresh())
    }

    /// For each of `choices`, the condition that the value is that one.
    pub(super) fn cases(&mut self, value_id: ValueId, choices: &[Name]) -> Vec<Condition> {
        self.narrowing.evidence.choices(&self.value_ids, &mut self.logic, value_id, choices)
    }

    /// Notes that a value that is not `null` equals the one value of `literal` just when `passed` holds.
    pub(super) fn note_test(&mut self, value_id: ValueId, literal: Type, passed: Condition) {
        self.narrowing.evidence.add(&self.value_ids, value_id, Test { ty: literal, passed, written: None });
    }

    /// A value of a declared type, which is there when `reached` holds unless that type is optional.
    pub(super) fn declared(&mut self, expr: Expr, ty: &Type, reached: Condition) -> Typed {
        let (ty, present) = match ty {
            Type::Null => (Type::Never, Condition::NEVER),
            Type::Optional(inner) => {
                let value_id = self.value_id(&expr);
                let filled = self.fact(value_id, Fact::Present);
                ((**inner).clone(), self.logic.and(reached, filled))
            }
            other => (other.clone(), reached),
        };
        Typed { present, ..Typed::sure(expr, self.unfinished(&ty).unwrap_or(ty)) }
    }

    /// When the value is not `null`. JSON that is present can still be.
    pub(super) fn not_null(&mut self, value: &Typed) -> Condition {
        if !types::admits_null(self.db, &value.ty) {
            return value.present;
        }
        let value_id = self.value_id(&value.expr);
        let filled = self.fact(value_id, Fact::NotJsonNull);
        self.logic.and(value.present, filled)
    }

    /// When a `bool` is true, given that it is present.
    pub(super) fn truth(&mut self, value: &Typed) -> Condition {
        value.truth.unwrap_or_else(|| {
            let value_id = self.value_id(&value.expr);
            let truth = self.fact(value_id, Fact::True);
            if self.value_ids.holder(value_id).is_some() {
                self.note_test(value_id, Type::BoolLiteral(true), truth);
            }
            truth
        })
    }
}
