//! Finds phone, card and social security numbers among the digits of a text.

use std::ops::Range;

use crate::detect::{Known, cue_before, stands_alone};
use crate::plans::Regions;
use crate::{Coverage, Detection, Evidence, Kind, card, phone};

const MIN_DIGITS: usize = 7;
const MAX_DIGITS: usize = 19;
/// The most characters between two groups of a card's number.
pub(crate) const MAX_GAP: usize = 6;
const SPACES: [char; 4] = [' ', '\u{a0}', '\u{2009}', '\u{202f}'];
const DASHES: [char; 5] = ['-', '\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}'];

patterns! {
    // Digits joined without a space. A value is one or more whole pieces, so it is never a part of a decimal or an id.
    PIECE = format!(r"\+?(?:\(\+?[0-9]+\)|[0-9]+)(?:[.{}]?(?:\([0-9]+\)|[0-9]+))*", escaped(&DASHES));
    SSN = r"^[0-9]{3}(?:-[0-9]{2}-| [0-9]{2} |\.[0-9]{2}\.)[0-9]{4}$";
    SSN_CUE = r"(?i-u)(?:ssn|social[ _-]?security)(?u:[^0-9])*$";
}

/// What tells a number's kind, besides the text.
#[derive(Clone, Copy)]
pub(crate) struct NumberContext<'a> {
    pub known: Known<'a>,
    /// With none, no numbering plan is read.
    pub regions: Option<&'a Regions>,
    pub coverage: Coverage,
}

pub(crate) struct Number<'a> {
    /// As written, but with plain spaces and hyphens.
    pub shape: &'a str,
    pub digits: &'a str,
    /// The text just before it.
    pub cue: &'a str,
}

fn escaped(chars: &[char]) -> String {
    regex::escape(&String::from_iter(chars))
}

pub(crate) fn is_space(c: char) -> bool {
    SPACES.contains(&c)
}

pub(crate) fn may_be_in_gap(c: char) -> bool {
    is_space(c) || DASHES.contains(&c) || matches!(c, '\r' | '\n')
}

pub(crate) fn is_punctuation(c: char) -> bool {
    DASHES.contains(&c) || matches!(c, '(' | ')' | '+' | '.')
}

/// The best way to read the pieces from one of them on.
#[derive(Clone, Default)]
struct Reading {
    /// The digits that it hides, and those weighed by their evidence.
    merit: (usize, usize),
    /// The value that starts at this piece, and the piece after it.
    value: Option<(Detection, usize)>,
}

/// Adds detections in order. Numbers side by side can be cut in many ways, and a phone number that took the start of
/// the next would leave the rest of it in plain. So this takes the cut that hides the most digits.
pub(crate) fn find(text: &str, within: Range<usize>, knowledge: NumberContext, found: &mut Vec<Detection>) {
    let part = &text[within.clone()];
    if digit_count(part) < MIN_DIGITS {
        return;
    }
    let pieces: Vec<_> = PIECE.find_iter(part).map(|m| within.start + m.start()..within.start + m.end()).collect();
    let mut best = vec![Reading::default(); pieces.len() + 1];
    for first in (0..pieces.len()).rev() {
        best[first].merit = best[first + 1].merit;
        let mut has_sure_phone = false;
        let joined = first..first + joinable(text, &pieces[first..]);
        let close = joined.map(|last| (last, classify(text, pieces[first].start..pieces[last].end, knowledge)));
        let close = close.filter_map(|(last, value)| Some((last, value?)));
        let spread = spread_card(text, &pieces[first..], knowledge).map(|(last, value)| (first + last, value));
        for (last, value) in spread.into_iter().chain(close) {
            // What follows a whole, valid phone number is no part of it.
            if has_sure_phone && value.kind == Kind::Phone && value.evidence < Evidence::Sure {
                continue;
            }
            has_sure_phone |= value.kind == Kind::Phone && value.evidence == Evidence::Sure;
            let digits = digit_count(&text[value.span.clone()]);
            let is_hidden = knowledge.regions.is_none() || value.evidence > Evidence::Doubtful;
            let (hidden, weighed) = best[last + 1].merit;
            let merit = (hidden + digits * usize::from(is_hidden), weighed + digits * (value.evidence as usize + 1));
            if merit >= best[first].merit {
                best[first] = Reading { merit, value: Some((value, last + 1)) };
            }
        }
    }
    let mut next = 0;
    while let Some(reading) = best.get_mut(next) {
        next += 1;
        if let Some((value, after)) = reading.value.take() {
            found.push(value);
            next = after;
        }
    }
}

fn digit_count(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}

/// How many pieces, from the first, are one space apart and short enough to be one value. As in `030/901820`, a slash
/// may follow an area code.
fn joinable(text: &str, pieces: &[Range<usize>]) -> usize {
    let mut digits = 0;
    let joins = |&(index, piece): &(usize, &Range<usize>)| {
        digits += digit_count(&text[piece.clone()]);
        let follows = |before: &Range<usize>| match &text[before.end..piece.start] {
            "/" => index == 1 && (3..=5).contains(&before.len()) && text[before.start..].starts_with('0'),
            gap => gap.strip_prefix(is_space) == Some(""),
        };
        digits <= MAX_DIGITS && (index == 0 || follows(&pieces[index - 1]) && !text[piece.start..].starts_with('+'))
    };
    pieces.iter().enumerate().take_while(joins).count()
}

/// A card in the first pieces, and the last of them, also where they are several spaces or a spaced dash apart. Only the
/// field `pii`, which hides what is doubtful, takes one across a line break: the next line may be a table's next row.
fn spread_card(text: &str, pieces: &[Range<usize>], knowledge: NumberContext) -> Option<(usize, Detection)> {
    if knowledge.coverage == Coverage::Basic {
        return None;
    }
    let (mut shape, mut longest) = (String::new(), None);
    let mut breaks_left = usize::from(knowledge.regions.is_none());
    for (index, piece) in pieces.iter().enumerate() {
        if index > 0 {
            let gap = &text[pieces[index - 1].end..piece.start];
            let breaks = gap.chars().take(MAX_GAP).filter(|c| *c == '\n').count();
            if gap.chars().nth(MAX_GAP).is_some() || !gap.chars().all(may_be_in_gap) || breaks > breaks_left {
                break;
            }
            breaks_left -= breaks;
            shape.push(' ');
        }
        shape.extend(text[piece.clone()].chars().map(|c| if DASHES.contains(&c) { '-' } else { c }));
        let digits: String = shape.chars().filter(char::is_ascii_digit).collect();
        if digits.len() > MAX_DIGITS {
            break;
        }
        if index > 0 && card::judge(&Number { shape: &shape, digits: &digits, cue: "" }) == Some(Evidence::Sure) {
            let span = pieces[0].start..piece.end;
            longest = Some((index, Detection { kind: Kind::Card, span, evidence: Evidence::Sure }));
        }
    }
    longest
}

fn classify(text: &str, mut span: Range<usize>, knowledge: NumberContext) -> Option<Detection> {
    let enclosed = text[span.clone()].strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    if enclosed.is_some_and(|inner| !inner.contains('(')) {
        span = span.start + 1..span.end - 1;
    }
    let written = &text[span.clone()];
    let count = digit_count(written);
    if count < MIN_DIGITS || count == written.len() && !stands_alone(text, &span) {
        return None;
    }
    let plain = |c| match c {
        _ if c == '/' || is_space(c) => ' ',
        _ if DASHES.contains(&c) => '-',
        _ => c,
    };
    let shape: String = written.chars().map(plain).collect();
    let digits: String = shape.chars().filter(char::is_ascii_digit).collect();
    let number = Number { shape: &shape, digits: &digits, cue: cue_before(text, span.start) };
    let readings = [
        (Kind::Card, card::judge(&number)),
        (Kind::Ssn, judge_ssn(&number)),
        (Kind::Phone, phone::judge(&number, knowledge.regions)),
    ];
    let mut readings = readings.into_iter().filter_map(|(kind, evidence)| Some((kind, evidence?)));
    let (kind, evidence) = (readings.clone().find(|(_, evidence)| *evidence > Evidence::Doubtful))
        .or_else(|| readings.next())
        .or_else(|| Some(((knowledge.known)(written)?, Evidence::Cue)))?;
    Some(Detection { kind, span, evidence })
}

fn judge_ssn(&Number { shape, digits, cue }: &Number) -> Option<Evidence> {
    // No part of an issued number is all zeros.
    if digits.len() != 9 || matches!(&digits[..3], "000" | "666") || &digits[3..5] == "00" || &digits[5..] == "0000" {
        return None;
    }
    SSN_CUE.is_match(cue).then_some(Evidence::Cue).or_else(|| SSN.is_match(shape).then_some(Evidence::Form))
}
