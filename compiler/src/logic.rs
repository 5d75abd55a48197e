//! Presence: proving that a value is there wherever it is read.
//!
//! A node may be skipped, a handled node may fail, and an optional may be `null`. So the checker gives each value the
//! [`Condition`] under which it is present, and keeps the condition under which the current expression is evaluated,
//! which it calls the context. A read is safe if the context implies the value's condition. The entry point is
//! `Checker::is_sure`, which asks [`Logic::implies`]; `check/absence.rs` explains a no to the user.
//!
//! # Algorithm
//!
//! A condition is a Boolean function of what only a run decides: whether a handled node fails, which case a `switch`
//! takes, whether an optional is filled, whether a test holds. `check/value_ids.rs` gives equal expressions the same
//! variable. In
//!
//! ```text
//! s.true -> a    s.false -> b    a | b -> c
//! ```
//!
//! `a` runs under `s`, `b` under `not s`, and `c` under `s or not s`, which is always. So `c` may read `a ?? b`, whose
//! condition is that same disjunction, and may not read `a` alone.
//!
//! Conditions are reduced, ordered binary decision diagrams with complemented edges, so negation flips one bit. Two
//! choices suit the long chains of nodes that flows are. The newest variable is on top, so a node's condition extends
//! its predecessor's in constant time. And a [`Chain`] is a skip list over such extensions, so comparing a node with a
//! distant ancestor takes logarithmic time.
//!
//! # Invariants
//!
//! - Within the budget, equal functions are the same [`Condition`].
//! - Diagrams can grow exponentially, so each operation adds a fixed number of steps to a shared budget. When that is
//!   spent, [`Logic::and`] puts a fresh variable in place of its second operand, and [`Logic::implies`] says no. The
//!   checker may then refuse a safe read, but it never accepts an unsafe one.
//! - A condition has a meaning only in the [`Logic`] that made it, and each item is checked with its own.

use std::ops::Not;

use rustc_hash::FxHashMap;

/// A decision's index, doubled, plus one if it is negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Condition(u32);

impl Condition {
    pub const ALWAYS: Condition = Condition(0);
    pub const NEVER: Condition = Condition(1);

    pub fn of(truth: bool) -> Condition {
        if truth { Condition::ALWAYS } else { Condition::NEVER }
    }
}

impl Not for Condition {
    type Output = Condition;

    fn not(self) -> Condition {
        Condition(self.0 ^ 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    variable: u32,
    low: Condition,
    /// Never negated, which makes each condition's form unique.
    high: Condition,
}

/// A condition that fixes its top variable is that choice and a `rest`, as a node's is its guard and its dominator's.
/// `jump` skips down a chain of these in logarithmic time.
#[derive(Clone, Copy)]
struct Chain {
    rest: Condition,
    jump: Condition,
    length: u32,
}

const STARTING_STEPS: usize = 200_000;
const STEPS_PER_OPERATION: usize = 64;

pub(crate) struct Logic {
    decisions: Vec<Decision>,
    /// By condition, so two for each decision.
    chains: Vec<Chain>,
    unique: FxHashMap<Decision, Condition>,
    conjunctions: FxHashMap<(Condition, Condition), Condition>,
    exclusions: FxHashMap<(Condition, Condition), bool>,
    variables: u32,
    steps: usize,
    other_steps: usize,
}

impl Logic {
    pub fn new() -> Logic {
        let end = |condition| Chain { rest: condition, jump: condition, length: 0 };
        Logic {
            decisions: vec![Decision { variable: 0, low: Condition::ALWAYS, high: Condition::ALWAYS }],
            chains: vec![end(Condition::ALWAYS), end(Condition::NEVER)],
            unique: FxHashMap::default(),
            conjunctions: FxHashMap::default(),
            exclusions: FxHashMap::default(),
            variables: 0,
            steps: STARTING_STEPS,
            other_steps: STARTING_STEPS,
        }
    }

    /// Goes over to the second of two budgets, or back.
    pub fn swap_budgets(&mut self) {
        std::mem::swap(&mut self.steps, &mut self.other_steps);
    }

    pub fn fresh(&mut self) -> Condition {
        self.variables += 1;
        self.decide(self.variables, Condition::NEVER, Condition::ALWAYS)
    }

    /// `count` conditions of which exactly one holds.
    pub fn choice(&mut self, count: usize) -> Vec<Condition> {
        let mut rest = Condition::ALWAYS;
        let mut cases = Vec::with_capacity(count);
        for _ in 1..count {
            let this = self.fresh();
            cases.push(self.and(rest, this));
            rest = self.and(rest, !this);
        }
        cases.push(rest);
        cases
    }

    pub fn and(&mut self, a: Condition, b: Condition) -> Condition {
        self.steps += STEPS_PER_OPERATION;
        self.conjoin(a, b).unwrap_or_else(|| {
            let unknown = self.fresh();
            let weaker = self.decide(self.top(unknown), Condition::NEVER, a);
            self.conjunctions.insert((a.min(b), a.max(b)), weaker);
            weaker
        })
    }

    pub fn or(&mut self, a: Condition, b: Condition) -> Condition {
        !self.and(!a, !b)
    }

    pub fn implies(&mut self, a: Condition, b: Condition) -> bool {
        self.excludes(a, !b)
    }

    /// Whether the two are proved never to hold together.
    pub fn excludes(&mut self, a: Condition, b: Condition) -> bool {
        self.steps += STEPS_PER_OPERATION;
        self.exclude(a, b).unwrap_or(false)
    }

    fn conjoin(&mut self, a: Condition, b: Condition) -> Option<Condition> {
        let (a, b) = (a.min(b), a.max(b));
        if a == Condition::NEVER || a == !b {
            return Some(Condition::NEVER);
        }
        if a == Condition::ALWAYS || a == b {
            return Some(b);
        }
        if let Some(known) = self.conjunctions.get(&(a, b)) {
            return Some(*known);
        }
        // A node's condition often holds an ancestor's already.
        for (inner, outer) in [(a, b), (b, a)] {
            match self.descend(inner, self.top(outer)) {
                rest if rest == outer => return Some(inner),
                rest if rest == !outer => return Some(Condition::NEVER),
                _ => {}
            }
        }
        self.steps = self.steps.checked_sub(1)?;
        let variable = self.top(a).max(self.top(b));
        let ((a_low, a_high), (b_low, b_high)) = (self.split(a, variable), self.split(b, variable));
        let (low, high) = flow_ir::with_stack(|| Some((self.conjoin(a_low, b_low)?, self.conjoin(a_high, b_high)?)))?;
        let both = self.decide(variable, low, high);
        self.conjunctions.insert((a, b), both);
        Some(both)
    }

    fn exclude(&mut self, a: Condition, b: Condition) -> Option<bool> {
        if a == Condition::NEVER || b == Condition::NEVER {
            return Some(true);
        }
        let (a, b) = (self.descend(a, self.top(b)), self.descend(b, self.top(a)));
        let (a, b) = (a.min(b), a.max(b));
        if a == !b || a == Condition::ALWAYS || a == b {
            return Some(a == !b);
        }
        if let Some(known) = self.exclusions.get(&(a, b)) {
            return Some(*known);
        }
        self.steps = self.steps.checked_sub(1)?;
        let variable = self.top(a).max(self.top(b));
        let ((a_low, a_high), (b_low, b_high)) = (self.split(a, variable), self.split(b, variable));
        let excluded = flow_ir::with_stack(|| Some(self.exclude(a_low, b_low)? && self.exclude(a_high, b_high)?))?;
        self.exclusions.insert((a, b), excluded);
        Some(excluded)
    }

    /// Drops the fixed choices on top of `condition` whose variables are newer than `variable`.
    fn descend(&self, mut condition: Condition, variable: u32) -> Condition {
        loop {
            let chain = self.chains[condition.0 as usize];
            if chain.length == 0 || self.top(condition) <= variable {
                return condition;
            }
            condition = if self.top(chain.jump) > variable { chain.jump } else { chain.rest };
        }
    }

    fn top(&self, condition: Condition) -> u32 {
        self.decisions[condition.0 as usize / 2].variable
    }

    fn split(&self, condition: Condition, variable: u32) -> (Condition, Condition) {
        match self.decisions[condition.0 as usize / 2] {
            decision if decision.variable != variable => (condition, condition),
            Decision { low, high, .. } if condition.0 % 2 == 1 => (!low, !high),
            Decision { low, high, .. } => (low, high),
        }
    }

    fn decide(&mut self, variable: u32, low: Condition, high: Condition) -> Condition {
        if low == high {
            return low;
        }
        if high.0 % 2 == 1 {
            return !self.decide(variable, !low, !high);
        }
        let decision = Decision { variable, low, high };
        let new = Condition(self.decisions.len() as u32 * 2);
        let condition = *self.unique.entry(decision).or_insert(new);
        if condition == new {
            self.decisions.push(decision);
            self.chains.extend([self.chain(new, low, high), self.chain(!new, !low, !high)]);
        }
        condition
    }

    fn chain(&self, condition: Condition, low: Condition, high: Condition) -> Chain {
        let rest = match (low, high) {
            (Condition::NEVER, rest) | (rest, Condition::NEVER) => rest,
            _ => return Chain { rest: condition, jump: condition, length: 0 },
        };
        let near = self.chains[rest.0 as usize];
        let far = self.chains[near.jump.0 as usize];
        let equal_jumps = near.length - far.length == far.length - self.chains[far.jump.0 as usize].length;
        Chain { rest, jump: if equal_jumps { far.jump } else { rest }, length: near.length + 1 }
    }
}
