//! `let` values and a flow's resources. They are evaluated where they are used, so they are checked there too: what is
//! sure to be present depends on the user. A check is reused wherever it would come out the same.

use flow_grammar::Span;
use flow_grammar::ast::{self, LetValue};
use flow_ir::{Expr, Name, Type};

use super::value_ids::ValueId;
use super::{Checker, Site, Typed};
use crate::diagnostic::Code;
use crate::known::Known;
use crate::logic::Condition;
use crate::types;

/// How often the `let` values of one flow may be checked again for another user.
const MAX_RECHECKS: usize = 50_000;
const MAX_TRIED_INSTANCES: usize = 8;
/// From this many on, nothing in a `let` is narrowed, so that narrowing does not use up the rest.
const MAX_NARROWING_RECHECKS: usize = 20_000;
/// The most reads and unproved conditions that one check of a `let` keeps.
const MAX_DOUBTS: usize = 256;

#[derive(Default)]
pub(super) struct Progress {
    rechecks: usize,
    /// The innermost `let` being checked.
    dependence: Option<Dependence>,
    doubts: Doubts,
}

impl Progress {
    pub fn is_checking(&self) -> bool {
        self.dependence.is_some()
    }

    pub fn has_rechecked_often(&self) -> bool {
        self.rechecks >= MAX_NARROWING_RECHECKS
    }
}

/// What could give a `let` narrower types for another user.
#[derive(Clone, Default)]
struct Doubts {
    /// The values that it read, each with the version of the evidence on it.
    reads: Vec<(ValueId, u32)>,
    unproved: Vec<Condition>,
    /// Something was narrowed, so what the check found may not hold for other users.
    has_narrowed: bool,
}

/// How the check of a `let` has depended on its user's context.
#[derive(Clone, Copy)]
struct Dependence {
    /// What the `let`'s own conditions add to that context here.
    local: Condition,
    /// The context proved all of this.
    assumed: Condition,
    /// The context proved no part of this.
    missed: Condition,
}

#[derive(Clone)]
pub(super) struct Instance {
    /// Whether it is in its own loop's `until`, and whether it is a URL.
    mode: (bool, bool),
    context: Condition,
    dependence: Dependence,
    doubts: Doubts,
    index: u32,
    value: Typed,
    /// What the value is cast to where it is used, if it is a view.
    target: Option<Type>,
}

/// An entry of the graph's `lets`.
pub(super) struct LetEntry {
    pub name: Name,
    pub expr: Expr,
    pub known: Known,
    pub value_id: ValueId,
}

impl<'a> Checker<'a> {
    /// Checks something that is evaluated only when `condition` holds.
    pub(super) fn assuming<T>(&mut self, condition: Condition, check: impl FnOnce(&mut Self) -> T) -> T {
        let (context, local) = (self.context, self.lets.dependence.map(|dependence| dependence.local));
        let (last_possible, possible) = (self.narrowing.last_possible, self.possible_context());
        self.context = self.logic.and(context, condition);
        if self.context == Condition::NEVER {
            let both = self.aside(|this| this.logic.and(possible, condition));
            self.narrowing.last_possible = if both == Condition::NEVER { possible } else { both };
        }
        if let Some(dependence) = &mut self.lets.dependence {
            dependence.local = self.logic.and(dependence.local, condition);
        }
        let checked = check(self);
        (self.context, self.narrowing.last_possible) = (context, last_possible);
        if let Some((dependence, local)) = self.lets.dependence.as_mut().zip(local) {
            dependence.local = local;
        }
        checked
    }

    pub(super) fn is_sure(&mut self, condition: Condition) -> bool {
        let sure = condition == Condition::ALWAYS || self.logic.implies(self.context, condition);
        self.note_dependence(condition, sure);
        sure
    }

    fn note_dependence(&mut self, condition: Condition, proved: bool) {
        if let Some(dependence) = self.lets.dependence.as_mut().filter(|_| proved || condition != Condition::NEVER) {
            let needed = self.logic.or(!dependence.local, condition);
            match proved {
                true => dependence.assumed = self.logic.and(dependence.assumed, needed),
                false => dependence.missed = self.logic.or(dependence.missed, needed),
            }
        }
    }

    /// Narrowing has asked whether `condition` holds here.
    pub(super) fn note_narrowing(&mut self, condition: Condition, proved: bool) {
        let Some(dependence) = self.lets.dependence else { return };
        if proved {
            self.lets.doubts.has_narrowed = true;
            return self.note_dependence(condition, true);
        }
        let needed = self.logic.or(!dependence.local, condition);
        let unproved = &mut self.lets.doubts.unproved;
        if needed != Condition::NEVER && unproved.len() < MAX_DOUBTS && !unproved.contains(&needed) {
            unproved.push(needed);
        }
    }

    /// Narrowing has looked for evidence on a value.
    pub(super) fn note_read(&mut self, value: ValueId) {
        let reads = &mut self.lets.doubts.reads;
        if reads.len() < MAX_DOUBTS && reads.iter().all(|(known, _)| *known != value) {
            reads.push((value, 0));
        }
    }

    /// The value's type here: optional unless it is sure to be present.
    pub(super) fn settled(&mut self, value: &Typed) -> Type {
        if self.is_sure(value.present) { value.ty.clone() } else { value.ty.clone().optional() }
    }

    /// Infers a value that gets a name. Only through names can types grow faster than the source.
    pub(super) fn infer_named(&mut self, value: &'a ast::Expr) -> Typed {
        let typed = self.infer(value);
        if types::is_too_large(&typed.ty) {
            let problem = Code::TooLarge.at(value.span, "this value's type is too large to infer");
            return self.report(problem.help("Write its type, with `type` names for its parts."));
        }
        typed
    }

    pub(super) fn use_let(&mut self, level: usize, index: usize, used_at: Span) -> Typed {
        if self.frames[level].cyclic_lets[index] {
            return Typed::error();
        }
        let mode = (self.site.until == Some(level), self.site.encoding);
        let (possible, may_narrow) = (self.possible_context(), !self.lets.has_rechecked_often());
        let (context, logic, evidence) = (self.context, &mut self.logic, &self.narrowing.evidence);
        let instances = &self.frames[level].instances[index];
        let reusable = instances.iter().rev().take(MAX_TRIED_INSTANCES).find(|instance| {
            let Dependence { assumed, missed, .. } = instance.dependence;
            let is_alike = |logic: &mut crate::logic::Logic| {
                logic.implies(context, assumed) && (missed == Condition::NEVER || !logic.implies(context, missed))
            };
            let could_be_narrower = |logic: &mut crate::logic::Logic| {
                let Doubts { reads, unproved, .. } = &instance.doubts;
                logic.swap_budgets();
                let proves_more = instance.context != context && unproved.iter().any(|it| logic.implies(possible, *it));
                logic.swap_budgets();
                proves_more || reads.iter().any(|(value, version)| evidence.version(*value) != *version)
            };
            instance.mode == mode
                && (instance.context == context || is_alike(logic))
                && !(may_narrow && could_be_narrower(logic))
        });
        let instance = match reusable {
            Some(instance) => instance.clone(),
            None if !instances.is_empty() && self.lets.rechecks >= MAX_RECHECKS => {
                let message = "this flow's `let` values depend on its branches in too many ways to check";
                let problem = Code::TooLarge.at(self.syntax.name.span, message);
                return self.report(problem.help("Move part of it into a flow of its own."));
            }
            None => {
                self.lets.rechecks += usize::from(!instances.is_empty());
                flow_ir::with_stack(|| self.instantiate(level, index, mode, used_at))
            }
        };
        self.note_dependence(instance.dependence.assumed, true);
        self.note_dependence(instance.dependence.missed, false);
        if self.lets.is_checking() {
            self.lets.doubts.has_narrowed |= instance.doubts.has_narrowed;
            instance.doubts.reads.iter().for_each(|(value, _)| self.note_read(*value));
            self.aside(|this| instance.doubts.unproved.iter().for_each(|it| this.note_narrowing(*it, false)));
        }
        let value = Typed { expr: Expr::Let { up: self.up_to(level), index: instance.index }, ..instance.value };
        match instance.target {
            Some(target) => value.viewed_as(target),
            None => value,
        }
    }

    fn instantiate(&mut self, level: usize, index: usize, mode: (bool, bool), used_at: Span) -> Instance {
        let inner = self.frames.split_off(level + 1);
        let site = Site { until: mode.0.then_some(level), encoding: mode.1, ..Site::default() };
        let site = std::mem::replace(&mut self.site, site);
        let start = Dependence { local: Condition::ALWAYS, assumed: Condition::ALWAYS, missed: Condition::NEVER };
        let outer = self.lets.dependence.replace(start);
        let reported = self.diagnostics.len();

        let outer_doubts = std::mem::take(&mut self.lets.doubts);
        let (mut value, target) = self.let_value(level, index).split_view();
        let mut doubts = std::mem::replace(&mut self.lets.doubts, outer_doubts);
        doubts.reads.iter_mut().for_each(|(value, version)| *version = self.narrowing.evidence.version(*value));
        let dependence = std::mem::replace(&mut self.lets.dependence, outer).unwrap_or(start);
        if outer.is_none() {
            for absent in self.diagnostics[reported..].iter_mut().filter(|found| found.code == Code::MayBeAbsent) {
                *absent = absent.clone().near(used_at, "a `let` is evaluated where it is used: here");
            }
        }
        let frame = &self.frames[level];
        let mut earlier = frame.instances[index].iter().rev().take(MAX_TRIED_INSTANCES);
        let is_narrowed = |other: &Instance| doubts.has_narrowed || other.doubts.has_narrowed;
        let same = earlier.find(|other| {
            (other.value.ty == value.ty || is_narrowed(other)) && frame.values[other.index as usize].expr == value.expr
        });
        let instance = match same {
            Some(same) => {
                let value = if is_narrowed(same) { Typed { expr: Expr::NULL, ..value } } else { same.value.clone() };
                Instance { mode, context: self.context, dependence, doubts, index: same.index, value, target }
            }
            None => {
                let expr = std::mem::replace(&mut value.expr, Expr::NULL);
                let name = frame.body.map(|body| body.lets[index].name.text.clone()).unwrap_or_default();
                let entry = LetEntry { name, known: self.known(&expr).bounded(), value_id: self.value_id(&expr), expr };
                self.frames[level].values.push(entry);
                let index = self.frames[level].values.len() as u32 - 1;
                Instance { mode, context: self.context, dependence, doubts, index, value, target }
            }
        };
        self.frames[level].instances[index].push(instance.clone());
        self.site = site;
        self.frames.extend(inner);
        instance
    }

    pub(super) fn let_value(&mut self, level: usize, index: usize) -> Typed {
        let Some(written) = self.frames[level].body.map(|body| &body.lets[index]) else { return Typed::error() };
        match &written.value {
            LetValue::Expr { ty: None, value } => self.infer_named(value),
            LetValue::Expr { ty, value } => {
                let (expr, ty) = self.annotated(ty.as_ref(), value);
                self.declared(expr, &ty, Condition::ALWAYS)
            }
            LetValue::Resource(call) => {
                let owners: Vec<&str> = self.frames[1..=level].iter().map(|frame| frame.owner).collect();
                let path: Vec<&str> = [&*self.key].into_iter().chain(owners).chain([&*written.name.text]).collect();
                self.resource(&written.name, &written.doc, path.join(".").into(), call)
            }
        }
    }
}
