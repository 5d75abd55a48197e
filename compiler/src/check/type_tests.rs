//! `value is T`, and the messages that say how to narrow.

use flow_grammar::Span;
use flow_grammar::ast::{self, TypeKind};
use flow_ir::{Expr, Field, Type};

use super::access::field_type;
use super::evidence::{MAX_CASES, Test};
use super::expr::boolean;
use super::mismatch::path_text;
use super::{Checker, Typed};
use crate::db::Db;
use crate::diagnostic::Code;
use crate::diagnostic::suggest::as_key;
use crate::logic::Condition;
use crate::resolve;
use crate::types::{self, Fit, Passes};

impl<'a> Checker<'a> {
    pub(super) fn type_test(&mut self, written: &'a ast::Expr, tested: &ast::Type) -> Typed {
        let is_negated = std::mem::take(&mut self.site.is_negated);
        let value = self.infer(written);
        let value = self.without_secret(value, written);
        if let Some(truth) = self.foreign_null_test(&value, written, tested, is_negated) {
            return boolean(Expr::NULL, truth);
        }
        let ty = self.read_type(tested);
        self.note_use(&value.ty);
        self.note_use(&ty);
        let not_null = !self.when_null(&value, written);
        let value = value.split_view().0;
        if types::holds_secret(self.db, &ty) {
            self.report(Code::TypeMismatch.at(tested.span, "`is` cannot test for a secret"));
        } else if ty != Type::Null
            && types::passes(self.db, &self.unnarrowed(&value.ty), ty.required()) == Passes::Never
        {
            let message = format!("{} is never {}", types::shown(&value.ty), types::shown(&ty));
            let help = "`is` tells which case of a union a value is, or what `json` holds.";
            self.report(Code::TypeMismatch.at(tested.span, message).help(help));
        }
        let passed = if ty == Type::Null { Condition::NEVER } else { self.when_passed(&value, ty.required()) };
        let null_passes = match types::passes(self.db, &Type::Null, &ty) {
            Passes::Maybe => self.logic.fresh(),
            sure => Condition::of(sure == Passes::Always),
        };
        let (with_value, without) = (self.logic.and(not_null, passed), self.logic.and(!not_null, null_passes));
        boolean(Expr::Is(Box::new(value.expr), ty), self.logic.or(with_value, without))
    }

    /// When a value that is not `null` passes. Where earlier tests decide that it is put in their terms, which shows
    /// that a test for each case leaves no other.
    fn when_passed(&mut self, value: &Typed, ty: &Type) -> Condition {
        let (db, id) = (self.db, self.value_id(&value.expr));
        let earlier = self.narrowing.evidence.tests(id).iter().filter(|test| test.ty == *ty);
        let mut passed = None;
        for test in earlier {
            let Some((domain, truth)) = &test.written else { continue };
            if matches!(types::fit(db, &value.ty, domain), Ok(Fit::Same)) {
                return *truth;
            }
            passed = Some(test.passed);
        }
        if let Some(choices) = types::choices(db, &value.ty) {
            self.cases(id, &choices);
        }
        let passed = passed.unwrap_or_else(|| self.logic.fresh());
        let members = types::members(db, &value.ty);
        let truth = self.aside(|this| {
            if !(1..=MAX_CASES).contains(&members.len()) {
                return passed;
            }
            let (mut may_pass, mut may_fail) = (Condition::NEVER, Condition::NEVER);
            for case in members {
                let (allowed, passes) = (this.allows(id, case), types::passes(db, case, ty));
                may_pass = if passes == Passes::Never { may_pass } else { this.logic.or(may_pass, allowed) };
                may_fail = if passes == Passes::Always { may_fail } else { this.logic.or(may_fail, allowed) };
            }
            let does_pass = this.logic.and(passed, may_pass);
            this.logic.or(does_pass, !may_fail)
        });
        let test = Test { ty: ty.clone(), passed, written: Some((value.ty.clone(), truth)) };
        self.narrowing.evidence.add(&self.value_ids, id, test);
        truth
    }

    /// Reports Python's `is None` and Jinja's `is defined`, and gives what the test was meant to prove.
    fn foreign_null_test(
        &mut self,
        value: &Typed,
        of: &ast::Expr,
        tested: &ast::Type,
        is_negated: bool,
    ) -> Option<Condition> {
        let TypeKind::Named(name) = &tested.kind else { return None };
        let means_null = match &*name.text {
            _ if resolve::lookup(self.db, self.file, &name.text).is_some() => return None,
            "None" | "none" | "nil" | "undefined" => true,
            "defined" => false,
            _ => return None,
        };
        let test = if means_null != is_negated { "== null" } else { "!= null" };
        let habit = format!("is {}{}", if is_negated { "not " } else { "" }, name.text);
        let span = Span { start: of.span.end, end: tested.span.end };
        let problem = Code::UnknownName.at(name.span, format!("there is no test `{habit}`"));
        let problem = problem.help(format!("Write `{} {test}`.", path_text(of).as_deref().unwrap_or("…")));
        // The span of a name in brackets ends before its `)`.
        let is_adjacent = (span.end - span.start) as usize == habit.len() + 1;
        self.report(if is_adjacent {
            problem.fix(format!("Write `{test}`"), vec![(span, format!(" {test}"))])
        } else {
            problem
        });
        let not_null = self.not_null(value);
        Some(if means_null { !not_null } else { not_null })
    }
}

/// A test of `subject` that leaves only the cases of `ty` that are `wanted`, if there are such cases and others.
pub(super) fn narrowing_test(db: &dyn Db, ty: &Type, subject: &str, wanted: impl Fn(&Type) -> bool) -> Option<String> {
    let (kept, others): (Vec<&Type>, Vec<&Type>) = types::members(db, ty).into_iter().partition(|case| wanted(case));
    let first = *kept.first().filter(|_| !others.is_empty())?;
    let is_tag = |field: &&Field| {
        let differs = |other: &&Type| {
            field_type(db, other, &field.name).is_some_and(|own| types::passes(db, &own, &field.ty) == Passes::Never)
        };
        types::shape(db, &field.ty).is_literal() && others.iter().all(differs)
    };
    let is_own = |field: &&Field| {
        let lacks_it = |other: &&Type| field_type(db, other, &field.name).is_none();
        types::passes(db, &Type::Null, &field.ty) == Passes::Never && others.iter().all(lacks_it)
    };
    Some(match types::shape(db, first) {
        Type::Record(fields) if let Some(tag) = fields.iter().find(is_tag) => {
            format!("{subject}.{} == {}", as_key(&tag.name), types::shape(db, &tag.ty))
        }
        literal if literal.is_literal() => format!("{subject} == {literal}"),
        // A long record is told apart by one field that the others lack.
        Type::Record(fields)
            if !matches!(first, Type::Named(_))
                && let Some(own) = fields.iter().find(is_own) =>
        {
            format!("{subject} is {{ {}: {} }}", as_key(&own.name), types::shortened(&own.ty, 60))
        }
        _ => format!("{subject} is {}", types::shortened(first, 60)),
    })
}

/// The help for a field that only some cases of `ty` have.
pub(super) fn partial_field_help(db: &dyn Db, ty: &Type, subject: &str, name: &str) -> Option<String> {
    let test = narrowing_test(db, ty, subject, |case| field_type(db, case, name).is_some())?;
    let read = format!("{subject}.{}", as_key(name));
    Some(format!(
        "Only some of its cases have that field. Test for one first, in a `when`, a `switch` or an `if`: \
         `if {test} then {read} else …`."
    ))
}
