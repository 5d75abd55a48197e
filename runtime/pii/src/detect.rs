//! The search with the built-in patterns.

use std::cmp::Reverse;
use std::ops::Range;

use crate::number::{self, NumberContext};
use crate::plans::Regions;
use crate::{Folding, Kind, email, iban, identity, keys, network};

/// How far before a value a word such as "phone" is looked for.
pub(crate) const CUE_BYTES: usize = 32;

/// Why a text is taken for personal data, from the worst reason to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// It has the form, and something speaks against it.
    Doubtful,
    /// It has a form that other things can have too.
    Form,
    /// The words before it say what it is.
    Cue,
    /// It passes a checksum or a numbering plan, or nothing else has its form.
    Sure,
}

impl Evidence {
    pub fn confidence(self) -> f64 {
        match self {
            Evidence::Doubtful => 0.3,
            Evidence::Form => 0.6,
            Evidence::Cue => 0.8,
            Evidence::Sure => 1.0,
        }
    }

    /// Itself if `sound`, and else `Doubtful`.
    pub(crate) fn provided(self, sound: bool) -> Evidence {
        if sound { self } else { Evidence::Doubtful }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detection {
    pub kind: Kind,
    /// In bytes.
    pub span: Range<usize>,
    pub evidence: Evidence,
}

/// Says which kind a number is, if it was met before.
pub(crate) type Known<'a> = &'a dyn Fn(&str) -> Option<Kind>;

/// What is looked for. A stored run keeps the coverage that it began with, or its requests would change as it resumes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// Only ASCII digits and signs, and for the field `pii` only four kinds.
    Basic,
    #[default]
    Full,
}

/// What the field `pii` hides, in order and without overlaps. Takes linear time. It hides what is doubtful too, so it
/// has no use for numbering plans.
pub fn detect(text: &str) -> Vec<Detection> {
    Coverage::Full.detect(text)
}

impl Coverage {
    /// The kinds that the field `pii` hides. Those left out are the addresses of machines, which agents work with.
    pub(crate) fn hidden(self) -> &'static [Kind] {
        use Kind::{ApiKey, Card, Crypto, DateOfBirth, Email, Iban, Passport, Phone, Ssn};
        match self {
            Coverage::Basic => &[Email, Phone, Card, Ssn],
            Coverage::Full => &[Email, Phone, Card, Ssn, Iban, Crypto, ApiKey, Passport, DateOfBirth],
        }
    }

    /// As [`detect`].
    pub fn detect(self, text: &str) -> Vec<Detection> {
        self.detect_from(text, 0, &|_| None)
    }

    /// Searches from byte `start`. What comes before it only says what a bare number is.
    pub(crate) fn detect_from(self, original: &str, start: usize, known: Known) -> Vec<Detection> {
        let folded = Folding::default().apply_for(self, original);
        let (text, start) = (&*folded.text, folded.position(start));
        let mut formed = email::find(text, start);
        if self == Coverage::Full {
            for find in [iban::find, keys::find, identity::find] {
                find(text, &mut formed);
            }
            formed.retain(|found| found.span.start >= start);
            formed.sort_by_key(|found| (found.span.start, Reverse(found.span.end)));
            formed.dedup_by(|later, earlier| {
                let overlaps = later.span.start < earlier.span.end;
                if overlaps {
                    earlier.span.end = earlier.span.end.max(later.span.end);
                }
                overlaps
            });
        }
        let found = with_numbers(text, start, formed, NumberContext { known, regions: None, coverage: self });
        found.into_iter().map(|found| Detection { span: folded.original(found.span.clone()), ..found }).collect()
    }
}

/// Values of every kind, in no order. A part of a larger value is left out, except of a URL.
pub(crate) fn detect_all(text: &str, regions: &Regions, coverage: Coverage, with_urls: bool) -> Vec<Detection> {
    let mut formed = email::find(text, 0);
    for find in [iban::find, network::addresses, keys::find, identity::find] {
        find(text, &mut formed);
    }
    let mut aside: Vec<_> = formed.extract_if(.., |found| found.evidence == Evidence::Doubtful).collect();
    formed.sort_by_key(|found| (found.span.start, Reverse(found.span.end)));
    formed.dedup_by(|later, earlier| later.span.end <= earlier.span.end);
    let mut found = with_numbers(text, 0, formed, NumberContext { known: &|_| None, regions: Some(regions), coverage });
    // Some groups of a mistyped IBAN would pass for a phone number somewhere.
    let mistyped: Vec<_> = aside.iter().filter(|it| it.kind == Kind::Iban).map(|it| it.span.clone()).collect();
    found.retain(|Detection { kind, span, .. }| {
        let before = &mistyped[..mistyped.partition_point(|iban| iban.start <= span.start)];
        *kind != Kind::Phone || before.last().is_none_or(|iban| iban.end < span.end)
    });
    if with_urls {
        network::urls(text, &mut found);
    }
    found.append(&mut aside);
    found
}

/// `formed`, and the numbers in the gaps between them.
fn with_numbers(text: &str, mut start: usize, formed: Vec<Detection>, knowledge: NumberContext) -> Vec<Detection> {
    let mut found = Vec::new();
    for detection in formed {
        number::find(text, start..detection.span.start.max(start), knowledge, &mut found);
        start = detection.span.end;
        found.push(detection);
    }
    number::find(text, start..text.len(), knowledge, &mut found);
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
    for Detection { kind, span, .. } in found {
        result.push_str(&text[start..span.start]);
        start = span.end;
        result.push_str(&replacement(kind, &text[span]));
    }
    result + &text[start..]
}

/// The text just before byte `at`, where a word may say what the value there is.
pub(crate) fn cue_before(text: &str, at: usize) -> &str {
    &text[text.ceil_char_boundary(at.saturating_sub(CUE_BYTES))..at]
}

/// Whether the text ends in an escape such as `\n`, whose letter is no part of a word. Much of what models read is JSON.
pub(crate) fn ends_in_escape(text: &[u8]) -> bool {
    matches!(text, [.., b'\\', b'n' | b'r' | b't'])
}

pub(crate) fn follows_word(text: &str, at: usize) -> bool {
    let before = &text.as_bytes()[..at];
    before.last().is_some_and(u8::is_ascii_alphanumeric) && !ends_in_escape(before)
}

/// Whether no letter or digit touches the span.
pub(crate) fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    !follows_word(text, span.start) && !text.as_bytes().get(span.end).is_some_and(u8::is_ascii_alphanumeric)
}
