//! A workbook's cell as text: dates in ISO 8601, and numbers in full, with the zeros that their format shows.

use std::borrow::Cow;

use calamine::{DataRef, ExcelDateTime};

/// Excel keeps 15 digits.
const EXACT_BELOW: f64 = 1e15;
/// The day after 9999-12-31.
const END_OF_DAYS: f64 = 2_958_466.0;

pub(super) fn text<'a>(value: &'a DataRef, format: &str) -> Cow<'a, str> {
    match value {
        DataRef::Empty => "".into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::DateTimeIso(text) => text.strip_suffix("T00:00:00").unwrap_or(text).into(),
        DataRef::Bool(truth) => if *truth { "TRUE" } else { "FALSE" }.into(),
        DataRef::Int(number) => with_zeros(number.to_string(), format).into(),
        DataRef::Float(number) => with_zeros(digits(*number), format).into(),
        DataRef::DateTime(moment) => time(moment).into(),
        DataRef::Error(error) => error.to_string().into(),
    }
}

pub(super) fn may_be_rounded(value: &DataRef) -> bool {
    matches!(value, DataRef::Float(number) if number.abs() >= EXACT_BELOW)
}

/// A fraction has the 15 digits that Excel shows, so that 0.1 + 0.2 is 0.3.
pub(super) fn digits(number: f64) -> String {
    if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) }.to_string()
}

/// 7 in the format `000` is `007`, and 2.5 in `#,##0.00` is `2.50`. Nothing is rounded.
fn with_zeros(number: String, format: &str) -> String {
    let format = format.split(';').next().unwrap_or_default().replace(['\\', '"'], "");
    let (sign, unsigned) = number.split_at(usize::from(number.starts_with('-')));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if format.starts_with("00") && format.chars().all(|c| "0- ".contains(c)) && fraction.is_empty() {
        let places = format.matches('0').count();
        let padded = format!("{}{whole}", "0".repeat(places.saturating_sub(whole.len())));
        let (surplus, placed) = padded.split_at(padded.len() - places);
        let mut placed = placed.chars();
        let masked = String::from_iter(format.chars().filter_map(|c| if c == '0' { placed.next() } else { Some(c) }));
        return format!("{sign}{surplus}{masked}");
    }
    let shown = format.split_once("0.").filter(|_| !format.contains('%') && !format.contains("E+"));
    match shown.map_or(0, |(_, decimals)| decimals.bytes().take_while(|byte| *byte == b'0').count()) {
        places if places > fraction.len() => format!("{sign}{whole}.{fraction}{}", "0".repeat(places - fraction.len())),
        _ => number,
    }
}

fn time(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if !(0.0..END_OF_DAYS).contains(&days) {
        return digits(days);
    }
    if moment.is_duration() || days < 1.0 {
        let seconds = (days * 86_400.0).round() as u64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, millis) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, millis) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}.{millis:03}"),
    }
}
