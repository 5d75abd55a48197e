//! The kinds of personal data, and the search for all of them.

use std::ops::Range;

use crate::{email, number};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Email,
    Phone,
    Card,
    Ssn,
}

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::Email, Kind::Phone, Kind::Card, Kind::Ssn];

    /// Its name in markers.
    pub fn label(self) -> &'static str {
        match self {
            Kind::Email => "EMAIL",
            Kind::Phone => "PHONE",
            Kind::Card => "CARD",
            Kind::Ssn => "SSN",
        }
    }

    /// Its name in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Kind::Email => "email address",
            Kind::Phone => "phone number",
            Kind::Card => "card number",
            Kind::Ssn => "social security number",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detection {
    pub kind: Kind,
    /// In bytes.
    pub span: Range<usize>,
}

/// Says which kind a number is, if it was met before.
pub(crate) type Known<'a> = &'a dyn Fn(&str) -> Option<Kind>;

/// All personal data in `text`, in order and without overlaps. Takes linear time.
pub fn detect(text: &str) -> Vec<Detection> {
    detect_from(text, 0, &|_| None)
}

/// Searches from byte `start`. What comes before it only says what a bare number is.
pub(crate) fn detect_from(text: &str, mut start: usize, known: Known) -> Vec<Detection> {
    let mut found = Vec::new();
    for span in email::find(text, start) {
        number::find(text, start..span.start, known, &mut found);
        start = span.end;
        found.push(Detection { kind: Kind::Email, span });
    }
    number::find(text, start..text.len(), known, &mut found);
    found
}

/// `text` from byte `start`, with each detection replaced.
pub(crate) fn replace(
    text: &str,
    mut start: usize,
    found: Vec<Detection>,
    mut replacement: impl FnMut(Kind, &str) -> String,
) -> String {
    let mut result = String::with_capacity(text.len() - start);
    for Detection { kind, span } in found {
        result.push_str(&text[start..span.start]);
        start = span.end;
        result.push_str(&replacement(kind, &text[span]));
    }
    result + &text[start..]
}

/// Whether the text ends in an escape such as `\n`, whose letter is no part of a word. Much of what models read is JSON.
pub(crate) fn ends_in_escape(text: &[u8]) -> bool {
    matches!(text, [.., b'\\', b'n' | b'r' | b't'])
}
