//! A text with its letter case, its white space or its characters' forms evened out, and the way back to the original's positions.

use std::borrow::Cow;
use std::ops::Range;

use crate::Coverage;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

/// The zero of each script whose digits are in common use.
const ZEROS: [u32; 19] = [
    0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66, 0xde6, 0xe50, 0xed0, 0xf20,
    0x1040, 0x17e0, 0x1810,
];

/// The ASCII form of a full-width character or of another script's digit, or else the character itself.
pub(crate) fn in_ascii(c: char) -> char {
    let (code, digit) = (u32::from(c), |value| char::from_digit(value, 10));
    let form = match code {
        0x660..=0x1819 => ZEROS.iter().find_map(|zero| digit(code.checked_sub(*zero)?)),
        // Japanese input methods write a minus sign or a long vowel for a hyphen.
        0x2212 | 0x30fc | 0xff70 => Some('-'),
        0x3000 => Some(' '),
        0xff01..=0xff5e => char::from_u32(code - 0xfee0),
        0x1d7ce..=0x1d7ff => digit((code - 0x1d7ce) % 10),
        _ => None,
    };
    form.unwrap_or(c)
}

/// A soft hyphen, a character of no width or a mark of direction. Text that is copied from a page or a phone has them.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(u32::from(c), 0xad | 0x61c | 0x200b..=0x200f | 0x202a..=0x202e | 0x2060 | 0x2066..=0x2069 | 0xfeff)
}

impl Folding {
    pub(crate) fn apply(self, original: &str) -> Folded<'_> {
        self.apply_for(Coverage::Basic, original)
    }

    /// With full coverage, characters take their ASCII forms too, and invisible ones are left out.
    pub(crate) fn apply_for(self, coverage: Coverage, original: &str) -> Folded<'_> {
        let mut shifts = Vec::new();
        let has_forms = coverage == Coverage::Full
            && !original.is_ascii()
            && original.chars().any(|c| in_ascii(c) != c || is_invisible(c));
        if !self.case && !self.whitespace && !has_forms {
            return Folded { text: original.into(), shifts };
        }
        let mut text = String::with_capacity(original.len());
        let mut chars = original.char_indices().peekable();
        while let Some((start, c)) = chars.next() {
            if has_forms && is_invisible(c) {
                shifts.push((text.len(), start + c.len_utf8()));
                continue;
            }
            let c = if has_forms { in_ascii(c) } else { c };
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
    /// Where a position of the original is here.
    pub fn position(&self, at: usize) -> usize {
        let before = &self.shifts[..self.shifts.partition_point(|(_, there)| *there <= at)];
        before.last().map_or(at, |(here, there)| here + (at - there))
    }

    pub fn original(&self, span: Range<usize>) -> Range<usize> {
        let back = |at: usize| {
            let before = &self.shifts[..self.shifts.partition_point(|(here, _)| *here <= at)];
            before.last().map_or(at, |(here, there)| there + (at - here))
        };
        back(span.start)..back(span.end)
    }
}
