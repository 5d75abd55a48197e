//! A text with its letter case or its white space evened out, and the way back to the original's positions.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Clone, Copy, Debug, Default)]
pub struct Folding {
    pub case: bool,
    /// Each run of white space becomes one space.
    pub whitespace: bool,
}

pub(crate) struct Folded<'a> {
    pub text: Cow<'a, str>,
    /// A position here and the same in the original, wherever the distance between the two changes.
    shifts: Vec<(usize, usize)>,
}

/// By way of the capital, so that `ς` and `σ` are one letter.
fn in_one_case(c: char) -> char {
    let mut capitals = c.to_uppercase();
    let capital = capitals.next().filter(|_| capitals.next().is_none()).unwrap_or(c);
    capital.to_lowercase().next().unwrap_or(c)
}

impl Folding {
    pub(crate) fn apply(self, original: &str) -> Folded<'_> {
        let mut shifts = Vec::new();
        if !self.case && !self.whitespace {
            return Folded { text: original.into(), shifts };
        }
        let mut text = String::with_capacity(original.len());
        let mut chars = original.char_indices().peekable();
        while let Some((start, c)) = chars.next() {
            let folded = if self.whitespace && c.is_whitespace() {
                while chars.next_if(|(_, next)| next.is_whitespace()).is_some() {}
                ' '
            } else if self.case {
                in_one_case(c)
            } else {
                c
            };
            text.push(folded);
            let end = chars.peek().map_or(original.len(), |(next, _)| *next);
            if end - start != folded.len_utf8() {
                shifts.push((text.len(), end));
            }
        }
        Folded { text: text.into(), shifts }
    }
}

impl Folded<'_> {
    pub fn original(&self, span: Range<usize>) -> Range<usize> {
        let back = |at: usize| {
            let before = &self.shifts[..self.shifts.partition_point(|(here, _)| *here <= at)];
            before.last().map_or(at, |(here, there)| there + (at - here))
        };
        back(span.start)..back(span.end)
    }
}
