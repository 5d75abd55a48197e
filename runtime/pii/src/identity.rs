//! Finds passport numbers and dates of birth, which only the words before them give away.

use crate::detect::stands_alone;
use crate::{Detection, Evidence, Kind};

const MONTH: &str = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?";
const DAY: &str = "[0-9]{1,2}(?:st|nd|rd|th)?";

patterns! {
    PASSPORT = r"(?i-u)passport(?u:[^0-9\n]){0,24}?\b([a-z]{0,2}[0-9][a-z0-9]{5,8})\b";
    BIRTH = format!(
        r"(?ix-u)(?:birth|\bborn\b|\bd\.?o\.?b\b)(?u:[^0-9\n]){{0,24}}?\b
        ( [0-9]{{4}}[./-][0-9]{{1,2}}[./-][0-9]{{1,2}}
        | [0-9]{{1,2}}[./-][0-9]{{1,2}}[./-](?:[0-9]{{4}}|[0-9]{{2}})
        | {DAY}[\ .-]+(?:of\ )?{MONTH}[\ ,-]+[0-9]{{4}}
        | {MONTH}\ {DAY},?\ [0-9]{{4}} )"
    );
}

pub(crate) fn find(text: &str, found: &mut Vec<Detection>) {
    for (kind, pattern) in [(Kind::Passport, &PASSPORT), (Kind::DateOfBirth, &BIRTH)] {
        let values = pattern.captures_iter(text).filter_map(|parts| parts.get(1)).map(|value| value.range());
        let values = values.filter(|span| kind == Kind::DateOfBirth || is_whole(text, span));
        found.extend(values.map(|span| Detection { kind, span, evidence: Evidence::Cue }));
    }
}

/// In `passport office: +4930901820` or `030901-820`, the digits belong to another number.
fn is_whole(text: &str, span: &std::ops::Range<usize>) -> bool {
    let goes_on = matches!(text.as_bytes()[span.end..], [b'-' | b'.' | b' ', b'0'..=b'9', ..]);
    let is_digits = text[span.clone()].bytes().all(|byte| byte.is_ascii_digit());
    stands_alone(text, span) && !text[..span.start].ends_with('+') && !(goes_on && is_digits && span.len() < 9)
}
