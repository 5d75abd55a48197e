//! Rewrites a text, with one of five actions at each place where personal data was found.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::fold::in_ascii;
use crate::labels::in_capitals;
use crate::{Finding, Folding, Kind, position_of};

patterns! {
    PSEUDONYM = r"\[[^\[\]\s]+_[0-9]+\]";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// `[REDACTED]`
    Redact,
    /// Asterisks, but for the last `visible` characters. At most half of a value stays visible.
    Mask {
        visible: usize,
    },
    /// `[EMAIL]`
    Label,
    /// `[EMAIL_1]`
    Pseudonymize,
    Keep,
}

#[derive(Debug)]
pub struct Rewritten {
    pub text: String,
    /// What was written for each finding: nothing for one that is kept, or that lies within another.
    pub replacements: Vec<Option<String>>,
}

/// Every character of every finding is replaced, unless only kept findings cover it. Of two that overlap, the later
/// replaces what the earlier left of it.
pub fn rewrite(text: &str, findings: &[(Finding, Action)], folding: Folding) -> Rewritten {
    let mut order: Vec<_> = (0..findings.len()).filter(|index| findings[*index].1 != Action::Keep).collect();
    order.sort_by_key(|index| (findings[*index].0.span.start, Reverse(findings[*index].0.span.end)));
    let taken = PSEUDONYM.find_iter(text).map(|found| found.as_str()).collect();
    let mut pseudonyms = Pseudonyms { taken, folding, ..Pseudonyms::default() };
    let mut rewritten = Rewritten { text: String::new(), replacements: vec![None; findings.len()] };
    let mut done = 0;
    for (place, &index) in order.iter().enumerate() {
        let (Finding { name, span, .. }, action) = &findings[index];
        if span.end <= done {
            continue;
        }
        let start = span.start.max(done);
        let replacement = match *action {
            Action::Mask { visible } => {
                let is_shared = order.get(place + 1).is_some_and(|next| findings[*next].0.span.start < span.end);
                masked(&text[start..span.end], if is_shared { 0 } else { visible })
            }
            Action::Label => format!("[{}]", in_capitals(name)),
            Action::Pseudonymize => pseudonyms.of(name, &text[span.clone()]),
            Action::Redact | Action::Keep => "[REDACTED]".to_owned(),
        };
        rewritten.text.extend([&text[done..start], &replacement]);
        rewritten.replacements[index] = Some(replacement);
        done = span.end;
    }
    rewritten.text.push_str(&text[done..]);
    rewritten
}

fn masked(value: &str, visible: usize) -> String {
    let length = value.chars().count();
    let hidden = length - visible.min(length / 2);
    value.chars().enumerate().map(|(at, c)| if at < hidden && !c.is_whitespace() { '*' } else { c }).collect()
}

/// Values are numbered as they appear, so a pseudonym says nothing of its value.
#[derive(Default)]
struct Pseudonyms<'a> {
    /// Those that the text holds already, and that stand for something else.
    taken: HashSet<&'a str>,
    as_written: HashMap<&'a str, String>,
    by_identity: HashMap<String, String>,
    counts: HashMap<String, usize>,
    folding: Folding,
}

impl<'a> Pseudonyms<'a> {
    fn of(&mut self, name: &str, value: &'a str) -> String {
        let next = || {
            let label = in_capitals(name);
            let count = self.counts.entry(label.clone()).or_default();
            loop {
                *count += 1;
                let pseudonym = format!("[{label}_{count}]");
                if !self.taken.contains(pseudonym.as_str()) {
                    return pseudonym;
                }
            }
        };
        let by_identity = || self.by_identity.entry(identity(name, value, self.folding)).or_insert_with(next).clone();
        self.as_written.entry(value).or_insert_with(by_identity).clone()
    }
}

/// The same for two spellings of one value, such as `415-555-0132` and `(415) 555 0132`.
fn identity(name: &str, value: &str, folding: Folding) -> String {
    let numbers = [Kind::Phone, Kind::Card, Kind::Ssn, Kind::Iban, Kind::Mac].map(Kind::name);
    if let Some(position) = position_of(&numbers, name) {
        let bare: String = value.chars().map(in_ascii).filter(|c| c.is_alphanumeric()).collect();
        return format!("{position}:{}", bare.to_lowercase());
    }
    let case = folding.case || position_of(&[Kind::Email.name()], name).is_some();
    format!(":{}", Folding { case, ..folding }.apply(value).text)
}
