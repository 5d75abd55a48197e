//! Reading a time from text. What has no reading, or two, gives none.

use flow_ir::Time;
use jiff::civil::{Date, DateTime};
use jiff::fmt::rfc2822;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::find_zone;
use super::format::{Piece, pieces, spelt_out};

/// The names that RFC 2822 defines, and `UTC`. jiff would take any other for UTC.
const MAIL_ZONES: [&str; 12] = ["UT", "UTC", "GMT", "Z", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];

/// `zone` is for text with no offset. The format has been checked.
pub(crate) fn parse_time(text: &str, format: Option<&str>, zone: &TimeZone) -> Option<Time> {
    let text = text.trim();
    match format {
        Some(format) => by_format(text, format.trim(), zone),
        None => iso_8601(text, zone).or_else(|| rfc_2822(text)),
    }
}

fn in_zone(local: DateTime, zone: &TimeZone) -> Option<Time> {
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => Time::at(local, offset),
        AmbiguousOffset::Gap { .. } | AmbiguousOffset::Fold { .. } => None,
    }
}

/// A date alone stands for the start of its day, which exists even where midnight does not.
fn day_in_zone(day: DateTime, zone: &TimeZone) -> Option<Time> {
    let start = super::first_instant(day.date(), zone)?;
    (super::wall_clock(start, zone).ok()?.date() == day.date()).then_some(start)
}

fn iso_8601(text: &str, zone: &TimeZone) -> Option<Time> {
    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    match (pieces.to_numeric_offset(), pieces.time()) {
        (Some(offset), _) => Time::at(local, offset),
        // The text names a zone of its own, in brackets.
        _ if pieces.time_zone_annotation().is_some() => None,
        (None, Some(_)) => in_zone(local, zone),
        (None, None) => day_in_zone(local, zone),
    }
}

fn rfc_2822(text: &str) -> Option<Time> {
    let zone = text.split('(').next()?.split_whitespace().next_back()?;
    if !zone.starts_with(['+', '-']) && !MAIL_ZONES.iter().any(|known| known.eq_ignore_ascii_case(zone)) {
        return None;
    }
    Time::from_micros(rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?.as_microsecond())
}

/// The directive with its hour from 1 to 12, if it has one from 0 to 23.
fn in_twelve_hours(letter: char) -> Option<&'static str> {
    match letter {
        'H' | 'k' => Some("%I"),
        'R' => Some("%I:%M"),
        'T' | 'X' => Some("%I:%M:%S"),
        'c' => Some("%a %b %e %I:%M:%S %Y"),
        _ => None,
    }
}

/// jiff makes a date from the first fields that give one, and checks only the weekday against it.
fn all_agree(fields: &BrokenDownTime, date: Date) -> bool {
    let week = date.iso_week_date();
    let monday_week = (date.day_of_year() + 6 - i16::from(date.weekday().to_monday_zero_offset())) / 7;
    let sunday_week = (date.day_of_year() + 6 - i16::from(date.weekday().to_sunday_zero_offset())) / 7;
    let pairs = [
        (fields.year(), date.year()),
        (fields.month().map(i16::from), date.month().into()),
        (fields.day().map(i16::from), date.day().into()),
        (fields.day_of_year(), date.day_of_year()),
        (fields.iso_week_year(), week.year()),
        (fields.iso_week().map(i16::from), week.week().into()),
        (fields.monday_based_week().map(i16::from), monday_week),
        (fields.sunday_based_week().map(i16::from), sunday_week),
    ];
    pairs.into_iter().all(|(read, own)| read.is_none_or(|read| read == own))
}

/// Whether numbers that touch in the format lack digits: `2026111` is 1 November or 11 January.
fn has_short_run(fields: &BrokenDownTime, format: &str, text: &str) -> bool {
    let pieces: Vec<Piece> = pieces(format).collect();
    let is_number = |piece: &Piece| piece.text.len() == 2 && piece.letter.is_some_and(|it| "YymdHMS".contains(it));
    pieces.split(|piece| !is_number(piece)).filter(|run| run.len() > 1).any(|run| {
        let run: String = run.iter().map(|piece| piece.text).collect();
        fields.to_string(&run).is_ok_and(|padded| !text.contains(&padded))
    })
}

fn by_format(text: &str, format: &str, zone: &TimeZone) -> Option<Time> {
    let has = |any: &str| pieces(format).any(|piece| piece.letter.is_some_and(|letter| any.contains(letter)));
    // jiff has a directive for each way to write an offset, where Python's `%z` reads them all.
    let offsets: &[&str] = if has("z") { &["%z", "%:z", "%:::z", "Z"] } else { &[""] };
    let read = |respelt: fn(char) -> Option<&'static str>| {
        offsets.iter().find_map(|&offset| {
            let spell = |Piece { text, letter }| match letter {
                Some('z') => offset,
                _ => letter.and_then(respelt).unwrap_or(text),
            };
            let mut fields = BrokenDownTime::parse(String::from_iter(pieces(format).map(spell)), text).ok()?;
            if offset == "Z" {
                fields.set_offset(Some(Offset::UTC));
            }
            Some(fields)
        })
    };
    let mut fields = read(spelt_out)?;
    if let Some(seconds) = fields.timestamp().map(|instant| instant.as_second()) {
        let fraction = i64::from(fields.subsec_nanosecond().unwrap_or(0) / 1000);
        // The seconds of `-0.5` have lost their sign.
        let is_negative = seconds < 0 || seconds == 0 && text.contains("-0");
        return Time::from_micros(seconds * 1_000_000 + if is_negative { -fraction } else { fraction });
    }
    // To `%Y`, the end of `1/2/26` is not the year 26.
    let is_short = |year: i16| year < 1000 && !text.contains(&format!("{year:04}"));
    if fields.year().is_some_and(is_short) || fields.iso_week_year().is_some_and(is_short) {
        return None;
    }
    if has_short_run(&fields, format, text) {
        return None;
    }
    // jiff would read `15:00 AM` as 03:00, and `00:30 PM` as 12:30.
    if fields.meridiem().is_some() && matches!(fields.hour(), Some(1..=12)) {
        read(|letter| in_twelve_hours(letter).or_else(|| spelt_out(letter)))?;
    }
    if !has("deFDxcjUWV") {
        fields.set_month(fields.month().or(Some(1))).and_then(|()| fields.set_day(Some(1))).ok()?;
    }
    let local = fields.to_datetime().ok().filter(|local| all_agree(&fields, local.date()))?;
    if let Some(offset) = fields.offset() {
        return Time::at(local, offset);
    }
    let zone = fields.iana_time_zone().map_or_else(|| Some(zone.clone()), find_zone)?;
    if fields.hour().is_some() { in_zone(local, &zone) } else { day_in_zone(local, &zone) }
}
