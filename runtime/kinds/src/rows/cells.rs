//! Reads a cell as a number or a date, in the ways that people write them, and never guesses between two readings.

use std::sync::LazyLock;

use regex::Regex;

const CODES: &str = "USD EUR GBP CHF JPY CNY CAD AUD NZD INR SEK NOK DKK PLN CZK BRL MXN";
/// Each with the currencies that it may stand for.
const SIGNS: [(&str, &str); 6] = [
    ("US$", "USD"),
    ("$", "USD CAD AUD NZD MXN SGD HKD TWD ARS CLP COP"),
    ("€", "EUR"),
    ("£", "GBP"),
    ("¥", "JPY CNY"),
    ("₹", "INR"),
];
const MONTHS: &str = "january february march april may june july august september october november december";

static PLAIN_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?$"));
/// In threes, or in twos and a three as in India.
static GROUPED: LazyLock<Regex> =
    LazyLock::new(|| pattern("^[1-9][0-9]{0,2}(_[0-9]{3})+$|^[1-9][0-9]?(_[0-9]{2})+_[0-9]{3}$"));
static TIMED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(.+)([T ])((?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?(?:Z|[-+][0-9]{2}:[0-9]{2})?)$")
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

#[derive(PartialEq)]
pub(super) enum Reading {
    /// In its standard form.
    One(String),
    Two(String, String),
    /// An amount whose currency, given here, its standard form would lose.
    Money(&'static str),
    None,
}

impl Reading {
    fn of(first: Option<String>, second: Option<String>) -> Reading {
        match (first, second) {
            (Some(first), Some(second)) if first != second => Reading::Two(first, second),
            (first, second) => first.or(second).map_or(Reading::None, Reading::One),
        }
    }
}

/// Full-width digits and signs, a typographic minus and any space become ASCII.
fn in_ascii(text: &str) -> String {
    let plain = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        '−' | '–' => '-',
        '’' => '\'',
        _ if c.is_whitespace() => ' ',
        _ => c,
    };
    text.trim().chars().map(plain).collect()
}

/// Its digits are kept as they are: no float comes between. If `strict`, `1.234` may be a thousand and more.
pub(super) fn number(text: &str, decimal_mark: Option<char>, strict: bool) -> Reading {
    let text = in_ascii(text);
    let may_be_grouped = || strict && GROUPED.is_match(&text.trim_start_matches('-').replace('.', "_"));
    if decimal_mark != Some(',') && PLAIN_NUMBER.is_match(&text) && !may_be_grouped() {
        return Reading::One(text);
    }
    let (sign, rest) = unsigned(&text);
    let (sign, digits) = match sign {
        "" => unsigned(without_currency(rest)),
        _ => (sign, without_currency(rest)),
    };
    let with = |mark| with_decimal_mark(digits, mark).map(|number| format!("{sign}{number}"));
    match decimal_mark {
        Some(mark) => Reading::of(with(mark), None),
        None => Reading::of(with('.'), with(',')),
    }
}

/// Accountants write `(5)` and `5-` for `-5`.
fn unsigned(text: &str) -> (&str, &str) {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    match bracketed.or(text.strip_prefix('-')).or(text.strip_suffix('-').filter(|rest| !rest.ends_with([',', '.']))) {
        Some(rest) => ("-", rest.trim()),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    }
}

fn without_currency(text: &str) -> &str {
    currencies().find_map(|sign| text.strip_prefix(sign).or(text.strip_suffix(sign))).unwrap_or(text).trim()
}

fn currencies() -> impl Iterator<Item = &'static str> {
    SIGNS.into_iter().map(|(sign, _)| sign).chain(CODES.split(' '))
}

/// The sign or the code of a currency in the text.
pub(super) fn currency(text: &str) -> Option<&'static str> {
    let text = in_ascii(text);
    currencies().find(|sign| text.contains(sign))
}

/// Whether `name` is this sign, or the code of a currency that is written with it.
pub(super) fn names_currency(name: &str, sign: &str) -> bool {
    let codes = SIGNS.into_iter().filter(|(own, _)| *own == sign).flat_map(|(_, codes)| codes.split(' '));
    codes.chain([sign]).any(|code| code.eq_ignore_ascii_case(name.trim()))
}

fn with_decimal_mark(text: &str, mark: char) -> Option<String> {
    let (whole, fraction) = text.split_once(mark).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let whole = if whole.is_empty() && fraction.is_some() { "0" } else { whole };
    let is_grouped = |by: char| !whole.contains('_') && GROUPED.is_match(&whole.replace(by, "_"));
    if !(is_digits(whole) || ['.', ',', ' ', '\''].into_iter().any(is_grouped)) || !fraction.is_none_or(is_digits) {
        return None;
    }
    let whole = whole.replace(|c: char| !c.is_ascii_digit(), "");
    Some(fraction.map_or(whole.clone(), |fraction| format!("{whole}.{fraction}")))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// In ISO 8601. A year of two digits is not read, since its century would be a guess.
pub(super) fn date(text: &str, day_first: Option<bool>) -> Reading {
    let text = in_ascii(text);
    let (day, time) = match TIMED.captures(&text).map(|found| found.extract()) {
        Some((_, [day, mark, time])) => (day, format!("{mark}{time}")),
        None => (text.as_str(), String::new()),
    };
    let on = |year: &str, month: &str, day: &str| {
        let is_written_so = year.len() == 4 && [year, month, day].into_iter().all(is_digits);
        let date = jiff::civil::Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()?;
        is_written_so.then(|| format!("{date}{time}"))
    };
    let day = day.to_lowercase();
    let pieces =
        Vec::from_iter(day.split(['-', '/', '.', ' ', ',', '年', '月', '日']).filter(|piece| !piece.is_empty()));
    let one = |date| Reading::of(date, None);
    match pieces[..] {
        [all] if all.len() == 8 && is_digits(all) && ("19".."22").contains(&all) => {
            one(on(&all[..4], &all[4..6], &all[6..]))
        }
        [day, name, year] if let Some(month) = month(name) => one(on(year, &month, without_ordinal(day))),
        [name, day, year] if let Some(month) = month(name) => one(on(year, &month, without_ordinal(day))),
        [year, month, day] if year.len() == 4 => one(on(year, month, day)),
        // No country writes the month first with dots.
        [first, second, year] => match day_first.or(day.contains('.').then_some(true)) {
            Some(true) => one(on(year, second, first)),
            Some(false) => one(on(year, first, second)),
            None => Reading::of(on(year, second, first), on(year, first, second)),
        },
        _ => Reading::None,
    }
}

/// The number of a month, from its English name or at least three letters of that.
fn month(name: &str) -> Option<String> {
    let index = MONTHS.split(' ').position(|month| name.len() >= 3 && month.starts_with(name))?;
    Some((index + 1).to_string())
}

fn without_ordinal(day: &str) -> &str {
    ["st", "nd", "rd", "th"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day)
}
