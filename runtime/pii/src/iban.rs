//! Finds international bank account numbers.

use crate::detect::{follows_word, stands_alone};
use crate::number::is_space;
use crate::{Detection, Evidence, Kind};

/// Each length, and the countries whose numbers have it.
const LENGTHS: [(usize, &str); 18] = [
    (15, "NO"),
    (16, "BE"),
    (18, "DK FI FK FO GL NL SD"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE IE ME RS VA"),
    (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "LY PT ST"),
    (26, "IS TR"),
    (27, "BI DJ FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"),
    (31, "MT SC"),
    (32, "LC"),
    (33, "RU"),
];

patterns! {
    START = "[A-Za-z]{2}[0-9]{2}";
}

pub(crate) fn find(text: &str, found: &mut Vec<Detection>) {
    let starts = START.find_iter(text).map(|start| start.start()).filter(|start| !follows_word(text, *start));
    found.extend(starts.filter_map(|start| read(text, start)));
}

fn read(text: &str, start: usize) -> Option<Detection> {
    let country = text[start..start + 2].to_ascii_uppercase();
    let (length, _) = LENGTHS.iter().find(|(_, countries)| countries.contains(&country))?;
    let (mut values, mut rest) = (Vec::with_capacity(*length), &text[start..]);
    while values.len() < *length {
        let mut chars = rest.strip_prefix(|c| is_space(c) || c == '-').unwrap_or(rest).chars();
        values.push(chars.next()?.to_digit(36)?);
        rest = chars.as_str();
    }
    // `00`, `01` and `99` can fit the checksum too, but are never issued.
    let is_issued = (2..=98).contains(&(values[2] * 10 + values[3]));
    values.rotate_left(4);
    let remainder = values.iter().fold(0, |sum, value| (sum * if *value < 10 { 10 } else { 100 } + value) % 97);
    let span = start..text.len() - rest.len();
    let is_mostly_digits = values.iter().filter(|value| **value < 10).count() * 2 > *length;
    let evidence = Evidence::Sure.provided(remainder == 1 && is_issued);
    let is_iban = stands_alone(text, &span) && (remainder == 1 || is_mostly_digits);
    is_iban.then_some(Detection { kind: Kind::Iban, span, evidence })
}
