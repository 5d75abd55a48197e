//! Finds phone, card and social security numbers.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::detect::{Detection, Kind, Known, ends_in_escape};

/// How far before a bare number a word such as "phone" is looked for.
pub(crate) const CUE_BYTES: usize = 32;
const MIN_DIGITS: usize = 7;
const MAX_DIGITS: usize = 19;
const SPACES: [char; 4] = [' ', '\u{a0}', '\u{2009}', '\u{202f}'];
const DASHES: [char; 5] = ['-', '\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}'];

macro_rules! patterns {
    ($($name:ident = $pattern:expr;)*) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new(&$pattern).expect("a fixed pattern"));)*
    };
}

patterns! {
    // Digits joined without a space. A value is one or more whole pieces, so it is never a part of a decimal or an id.
    PIECE = format!(r"\+?(?:\(\+?[0-9]+\)|[0-9]+)(?:[.{}]?(?:\([0-9]+\)|[0-9]+))*", escaped(&DASHES));
    CARD = r"^(?:2[2-7]|[3-6][0-9])(?:[0-9]{11,17}|[0-9]{2}(?:[ .-][0-9]{4,6}){2,3}(?:[ .-][0-9]{1,3})?)$";
    SSN = r"^[0-9]{3}(?:-[0-9]{2}-| [0-9]{2} |\.[0-9]{2}\.)[0-9]{4}$";
    NORTH_AMERICAN = r"^(?:1[ .-]?)?(?:\([0-9]{3}\)[ .-]?[0-9]{3}[ .-]?|[0-9]{3}[ .-][0-9]{3}[ .-])[0-9]{4}$";
    NATIONAL = r"^(?:\(0[0-9]{1,4}\)|0[0-9]{1,4}[ .-])";
    DATE_OR_AMOUNT = r"^(?:(?:[0-9]{4}[.-][0-9]{2}[.-][0-9]{2}|[0-9]{2}[.-][0-9]{2}[.-][0-9]{4})(?: |$)|\+?[0-9]+\.[0-9]{1,2}$)";
    PHONE_CUE = r"(?i-u)(?:phone|mobile|whatsapp|\b(?:tel|cell|fax|call|dial|sms|text me|reach me)\b)(?u:[^0-9])*$";
    SSN_CUE = r"(?i-u)(?:ssn|social[ _-]?security)(?u:[^0-9])*$";
}

fn escaped(chars: &[char]) -> String {
    regex::escape(&String::from_iter(chars))
}

pub(crate) fn is_space(c: char) -> bool {
    SPACES.contains(&c)
}

pub(crate) fn is_punctuation(c: char) -> bool {
    DASHES.contains(&c) || matches!(c, '(' | ')' | '+' | '.')
}

pub(crate) fn find(text: &str, within: Range<usize>, known: Known, found: &mut Vec<Detection>) {
    let part = &text[within.clone()];
    if digit_count(part) < MIN_DIGITS {
        return;
    }
    let pieces: Vec<_> = PIECE.find_iter(part).map(|m| within.start + m.start()..within.start + m.end()).collect();
    let mut first = 0;
    while first < pieces.len() {
        let longest = (first..first + joinable(text, &pieces[first..])).rev().find_map(|last| {
            let span = pieces[first].start..pieces[last].end;
            Some((last, classify(text, span, known)?))
        });
        first = longest.as_ref().map_or(first, |(last, _)| *last) + 1;
        found.extend(longest.map(|(_, detection)| detection));
    }
}

fn digit_count(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}

/// How many pieces, from the first, are one space apart and short enough to be one value.
fn joinable(text: &str, pieces: &[Range<usize>]) -> usize {
    let mut digits = 0;
    let joins = |&(index, piece): &(usize, &Range<usize>)| {
        digits += digit_count(&text[piece.clone()]);
        let follows = |before: &Range<usize>| text[before.end..piece.start].strip_prefix(is_space) == Some("");
        digits <= MAX_DIGITS && (index == 0 || follows(&pieces[index - 1]) && !text[piece.start..].starts_with('+'))
    };
    pieces.iter().enumerate().take_while(joins).count()
}

fn classify(text: &str, mut span: Range<usize>, known: Known) -> Option<Detection> {
    let enclosed = text[span.clone()].strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    if enclosed.is_some_and(|inner| !inner.contains('(')) {
        span = span.start + 1..span.end - 1;
    }
    let written = &text[span.clone()];
    if digit_count(written) < MIN_DIGITS {
        return None;
    }
    let digits: String = written.chars().filter(char::is_ascii_digit).collect();
    let bare = digits.len() == written.len();
    let (before, after) = (&text.as_bytes()[..span.start], &text.as_bytes()[span.end..]);
    let follows_word = before.last().is_some_and(u8::is_ascii_alphabetic) && !ends_in_escape(before);
    if bare && (follows_word || after.first().is_some_and(u8::is_ascii_alphabetic)) {
        return None;
    }
    let shape = written.replace(SPACES, " ").replace(DASHES, "-");
    let cue = &text[text.ceil_char_boundary(span.start.saturating_sub(CUE_BYTES))..span.start];
    let kind = if digits.len() >= 13 && CARD.is_match(&shape) && passes_luhn(&digits) {
        Kind::Card
    } else if digits.len() == 9 && could_be_ssn(&digits) && (SSN.is_match(&shape) || SSN_CUE.is_match(cue)) {
        Kind::Ssn
    } else if is_phone(&shape, digits.len(), cue) {
        Kind::Phone
    } else {
        known(written)?
    };
    Some(Detection { kind, span })
}

fn passes_luhn(digits: &str) -> bool {
    const DOUBLED: [u32; 10] = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let weigh = |(index, digit): (usize, u8)| if index % 2 == 1 { DOUBLED[usize::from(digit)] } else { digit.into() };
    digits.bytes().rev().map(|byte| byte - b'0').enumerate().map(weigh).sum::<u32>() % 10 == 0
}

/// No part of an issued number is all zeros.
fn could_be_ssn(digits: &str) -> bool {
    !matches!(&digits[..3], "000" | "666") && &digits[3..5] != "00" && &digits[5..] != "0000"
}

fn is_phone(shape: &str, digits: usize, cue: &str) -> bool {
    let international = digits >= 8 && shape.trim_start_matches('(').starts_with('+');
    let national = (10..=13).contains(&digits) && NATIONAL.is_match(shape);
    digits <= 15
        && (international || national || NORTH_AMERICAN.is_match(shape) || PHONE_CUE.is_match(cue))
        && !DATE_OR_AMOUNT.is_match(shape)
}
