//! An upper bound, as a formula over the sizes of a run's inputs.

use std::collections::BTreeMap;
use std::fmt;

use flow_ir::Name;

use crate::known::Length;

const MAX_TERMS: usize = 32;
const MAX_FACTORS: usize = 16;

/// A sum of products, or the reason that there is no bound. All parts are positive.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound(Result<BTreeMap<Vec<Name>, f64>, String>);

impl Default for Bound {
    fn default() -> Bound {
        Bound(Ok(BTreeMap::new()))
    }
}

impl Bound {
    pub(super) fn of(number: f64) -> Bound {
        Bound(Ok((number > 0.0).then_some((Vec::new(), number)).into_iter().collect()))
    }

    pub(super) fn none(reason: String) -> Bound {
        Bound(Err(reason))
    }

    /// Why there is no bound.
    pub fn reason(&self) -> Option<&str> {
        self.0.as_ref().err().map(String::as_str)
    }

    /// Its value, unless that depends on the input.
    pub fn number(&self) -> Option<f64> {
        let terms = self.0.as_ref().ok()?;
        terms.keys().all(Vec::is_empty).then(|| terms.values().fold(0.0, |sum, part| sum + part))
    }

    pub(super) fn is_zero(&self) -> bool {
        self.0.as_ref().is_ok_and(BTreeMap::is_empty)
    }

    pub(super) fn plus(&self, other: &Bound) -> Bound {
        self.combined(other, |a, b| a + b)
    }

    /// At least each of the two.
    pub(super) fn max(&self, other: &Bound) -> Bound {
        self.combined(other, f64::max)
    }

    /// `rename` gives no two factors the same name.
    pub(super) fn renamed(self, rename: impl Fn(&Name) -> Name) -> Bound {
        let term = |(factors, amount): (Vec<Name>, f64)| (factors.iter().map(&rename).collect(), amount);
        Bound(self.0.map(|terms| terms.into_iter().map(term).collect()))
    }

    fn combined(&self, other: &Bound, merge: fn(f64, f64) -> f64) -> Bound {
        Bound(self.0.clone().and_then(|mut terms| {
            for (factors, amount) in other.0.as_ref().map_err(String::clone)? {
                let known = terms.entry(factors.clone()).or_default();
                *known = merge(*known, *amount);
            }
            within_limits(terms)
        }))
    }

    pub(super) fn times(&self, other: &Bound) -> Bound {
        match (&self.0, &other.0) {
            _ if self.is_zero() || other.is_zero() => Bound::default(),
            (Err(reason), _) | (_, Err(reason)) => Bound::none(reason.clone()),
            (Ok(left), Ok(right)) => {
                let mut terms = BTreeMap::new();
                for ((a, x), (b, y)) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
                    let mut factors = [a.as_slice(), b].concat();
                    factors.sort();
                    *terms.entry(factors).or_default() += x * y;
                }
                Bound(within_limits(terms))
            }
        }
    }
}

fn within_limits(terms: BTreeMap<Vec<Name>, f64>) -> Result<BTreeMap<Vec<Name>, f64>, String> {
    let is_writable = terms.len() <= MAX_TERMS
        && terms.iter().all(|(factors, amount)| factors.len() <= MAX_FACTORS && amount.is_finite());
    if is_writable { Ok(terms) } else { Err("the formula is too large to write".to_owned()) }
}

impl From<Length> for Bound {
    fn from(length: Length) -> Bound {
        match length {
            Length::Fixed(count) => Bound::of(count as f64),
            Length::Term(term) => Bound(Ok(BTreeMap::from([(vec![term], 1.0)]))),
        }
    }
}

/// Such as `5 + 3 * len(docs)`. Amounts are rounded up to a millionth.
impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = match &self.0 {
            Err(reason) => return write!(f, "unbounded: {reason}"),
            Ok(terms) if terms.is_empty() => return f.write_str("0"),
            Ok(terms) => terms,
        };
        let term = |(factors, amount): (&Vec<Name>, &f64)| {
            let amount = if amount.fract() == 0.0 { *amount } else { (amount * 1e6 - 1e-6).ceil() / 1e6 };
            let amount = (amount != 1.0 || factors.is_empty()).then(|| amount.to_string());
            amount.into_iter().chain(factors.iter().map(|factor| factor.to_string())).collect::<Vec<_>>().join(" * ")
        };
        f.write_str(&terms.iter().map(term).collect::<Vec<_>>().join(" + "))
    }
}
