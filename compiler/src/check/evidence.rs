//! The tests that a program makes of each value, and what their outcomes say of its type.
//!
//! A test is a condition of [`crate::logic`]. Each case of a union is sure to pass some tests and to fail others, so it
//! gives a condition that holds whenever the value is of that case. Where the context excludes that, the case is ruled out.
//! A test of a field is also evidence about each record on the path to it.

use std::cell::RefCell;

use flow_ir::{Name, Type};
use rustc_hash::FxHashMap;

use super::value_ids::{ValueId, ValueIds};
use crate::db::Db;
use crate::logic::{Condition, Logic};
use crate::types::{self, Passes};

/// The most cases of a union that is narrowed, and the most tests of one value that count.
pub(super) const MAX_CASES: usize = 256;

#[derive(Clone)]
pub(super) struct Test {
    pub ty: Type,
    /// When the value passes, given that it is not `null`.
    pub passed: Condition,
    /// For an `is`: the type that the value had there, and the truth that the test was given.
    pub written: Option<(Type, Condition)>,
}

#[derive(Default)]
struct Tested {
    /// Counts the tests of the value and of its fields.
    version: u32,
    tests: Vec<Test>,
    has_null_test: bool,
    /// Lists of strings. If the value is in a list, exactly its own condition holds.
    choices: Vec<(Vec<Name>, Vec<Condition>)>,
    fields: FxHashMap<Name, ValueId>,
    allowed: RefCell<Vec<(Type, Condition)>>,
}

#[derive(Default)]
pub(super) struct Evidence {
    values: FxHashMap<ValueId, Tested>,
}

impl Evidence {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// 0 if nothing of the value has been tested.
    pub fn version(&self, id: ValueId) -> u32 {
        self.values.get(&id).map_or(0, |tested| tested.version)
    }

    pub fn tests(&self, id: ValueId) -> &[Test] {
        self.values.get(&id).map_or(&[], |tested| &tested.tests)
    }

    pub fn tested_field(&self, id: ValueId, name: &str) -> Option<ValueId> {
        self.values.get(&id)?.fields.get(name).copied()
    }

    /// Notes a test of the value, for it and for the records that hold it.
    fn touch(&mut self, ids: &ValueIds, id: ValueId) {
        let mut next = Some((id, None));
        while let Some((id, field)) = next {
            let tested = self.values.entry(id).or_default();
            tested.version += 1;
            tested.allowed.get_mut().clear();
            tested.fields.extend(field);
            next = ids.holder(id).map(|(holder, name)| (holder, Some((name, id))));
        }
    }

    /// Notes that the value is compared with `null`.
    pub fn add_null_test(&mut self, ids: &ValueIds, id: ValueId) {
        if !std::mem::replace(&mut self.values.entry(id).or_default().has_null_test, true) {
            self.touch(ids, id);
        }
    }

    pub fn add(&mut self, ids: &ValueIds, id: ValueId, test: Test) {
        let known = self.tests(id);
        if known.len() < MAX_CASES && (test.written.is_some() || known.iter().all(|it| it.passed != test.passed)) {
            self.touch(ids, id);
            self.values.entry(id).or_default().tests.push(test);
        }
    }

    /// For each of `choices`, the condition that the value is that one. A narrowed value shares those of the whole.
    pub fn choices(&mut self, ids: &ValueIds, logic: &mut Logic, id: ValueId, choices: &[Name]) -> Vec<Condition> {
        let known = self.values.get(&id).map_or(&[][..], |tested| &tested.choices);
        if let Some((_, conditions)) = known.iter().find(|(names, _)| names == choices) {
            return conditions.clone();
        }
        let within = |(names, conditions): &(Vec<Name>, Vec<Condition>)| -> Option<Vec<Condition>> {
            choices.iter().map(|choice| Some(conditions[names.iter().position(|name| name == choice)?])).collect()
        };
        if let Some(shared) = known.iter().filter(|(names, _)| names.len() <= MAX_CASES).find_map(within) {
            return shared;
        }
        let conditions = logic.choice(choices.len());
        self.touch(ids, id);
        self.values.entry(id).or_default().choices.push((choices.to_vec(), conditions.clone()));
        conditions
    }
}

pub(super) struct Reasoner<'r> {
    pub db: &'r dyn Db,
    pub evidence: &'r Evidence,
    pub ids: &'r ValueIds,
    pub logic: &'r mut Logic,
}

impl Reasoner<'_> {
    /// What holds whenever the value is of the type `case`, which is no union.
    pub fn allows(&mut self, id: ValueId, case: &Type) -> Condition {
        let (db, evidence) = (self.db, self.evidence);
        let Some(tested) = evidence.values.get(&id) else { return Condition::ALWAYS };
        if let Some((_, known)) = tested.allowed.borrow().iter().find(|(ty, _)| ty == case) {
            return *known;
        }
        let mut all = Condition::ALWAYS;
        for test in &tested.tests {
            match types::passes(db, case, &test.ty) {
                Passes::Always => all = self.logic.and(all, test.passed),
                Passes::Never => all = self.logic.and(all, !test.passed),
                Passes::Maybe => {}
            }
        }
        match types::shape(db, case) {
            Type::StringLiteral(text) => {
                for (names, conditions) in tested.choices.iter().filter(|(names, _)| names.len() <= MAX_CASES) {
                    let own = names.iter().position(|name| name == text);
                    all = self.logic.and(all, own.map_or(Condition::ALWAYS, |position| conditions[position]));
                }
            }
            Type::Record(fields) => {
                for (name, field_id) in &tested.fields {
                    let ty = types::field(fields, name).map_or(&Type::Null, |field| &field.ty);
                    let allowed = flow_ir::with_stack(|| self.allows_field(*field_id, ty));
                    all = self.logic.and(all, allowed);
                }
            }
            _ => {}
        }
        tested.allowed.borrow_mut().push((case.clone(), all));
        all
    }

    fn allows_field(&mut self, id: ValueId, ty: &Type) -> Condition {
        let members = types::members(self.db, ty);
        if members.len() > MAX_CASES || types::admits_null(self.db, ty) {
            return Condition::ALWAYS;
        }
        let mut any = Condition::NEVER;
        for case in members {
            let allowed = self.allows(id, case);
            any = self.logic.or(any, allowed);
        }
        let filled = self.ids.filled(id);
        let with_value = self.logic.and(any, filled.unwrap_or(Condition::ALWAYS));
        match ty {
            Type::Optional(_) | Type::Null => self.logic.or(with_value, filled.map_or(Condition::ALWAYS, |it| !it)),
            _ => with_value,
        }
    }
}
