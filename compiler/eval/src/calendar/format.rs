//! `strftime` patterns: checking one, and writing a time by it. Where jiff and Python differ, these follow Python.

use flow_ir::Time;
use flow_protocol::FlowError;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;

use super::{timestamp, wall_clock};
use crate::Res;

/// It also bounds the result, which is at most some twenty times as long.
const MAX_FORMAT_BYTES: usize = 1000;
const LETTERS: &str = "%AaBbCcDdeFfGgHhIjklMmNnPpQqRrSsTtUuVWwXxYyZz";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FormatUse {
    Reading,
    Writing,
}

/// Plain text, or one directive such as `%-d`.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub text: &'a str,
    /// The last character of a directive.
    pub letter: Option<char>,
}

pub(super) fn pieces(mut format: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (end, letter) = match format.strip_prefix('%') {
            Some(rest) => match rest.char_indices().find(|(_, c)| !c.is_ascii_digit() && !"_-^#:.".contains(*c)) {
                Some((at, letter)) => (1 + at + letter.len_utf8(), Some(letter)),
                None => (format.len(), Some(' ')),
            },
            None => (format.find('%').unwrap_or(format.len()), None),
        };
        let (text, rest) = format.split_at(end);
        format = rest;
        (end > 0).then_some(Piece { text, letter })
    })
}

/// What a directive of the locale stands for, which is always the C locale here.
pub(super) fn spelt_out(letter: char) -> Option<&'static str> {
    match letter {
        'c' => Some("%a %b %e %H:%M:%S %Y"),
        'D' | 'x' => Some("%m/%d/%y"),
        'r' => Some("%I:%M:%S %p"),
        'X' => Some("%H:%M:%S"),
        _ => None,
    }
}

fn is_directive(text: &str, letter: char) -> bool {
    let Some(options) = text[1..].strip_suffix(letter).filter(|_| LETTERS.contains(letter)) else { return false };
    match letter {
        'z' => ["", ":", "::", ":::"].contains(&options),
        'Q' | 'Z' | 's' | '%' | 'n' | 't' | 'c' | 'D' | 'F' | 'R' | 'r' | 'T' | 'X' | 'x' => options.is_empty(),
        'f' => matches!(options.strip_prefix('.').unwrap_or(options).as_bytes(), [] | [b'1'..=b'9']),
        'N' => matches!(options.as_bytes(), [] | [b'1'..=b'9']),
        _ => {
            matches!(options.strip_prefix(['_', '-', '0', '^', '#']).unwrap_or(options).as_bytes(), [] | [b'1'..=b'9'])
        }
    }
}

/// Says why the text cannot serve as a format.
pub fn check_time_format(format: &str, purpose: FormatUse) -> Result<(), String> {
    if format.len() > MAX_FORMAT_BYTES {
        return Err(format!("it is longer than {MAX_FORMAT_BYTES} bytes"));
    }
    let mut letters = 0u128;
    for Piece { text, letter } in pieces(format) {
        match letter {
            Some(letter) if is_directive(text, letter) => letters |= 1 << u32::from(letter),
            Some(_) => return Err(format!("`{}` is no directive; a percent sign is `%%`", text.trim_end())),
            None => {}
        }
    }
    let has = |any: &str| any.bytes().any(|letter| letters & (1 << letter) != 0);
    let (month, hour) = (has("mbBhFDxc"), has("HkIlRTXrc"));
    Err(match purpose {
        _ if letters == 0 => "it has no directive, such as `%Y`",
        FormatUse::Writing => return Ok(()),
        _ if has("Z") => {
            "`%Z` cannot be read, since a name such as CST stands for several zones; use `%z`, or give `zone`"
        }
        _ if has("qC") => "`%q` and `%C` cannot be read",
        _ if has("s") => return Ok(()),
        _ if format.contains("%H:%m") || format.contains("%I:%m") => "`%m` is the month; the minutes are `%M`",
        _ if !has("YyFDxcGg") => "it has no year, which would have to be guessed",
        _ if has("de") && !month => "it has a day and no month, which is `%m`",
        _ if has("Gg") != has("V") => "the ISO week `%V` and its year `%G` go together",
        _ if has("UWV") && !has("aAuw") => "it has a week and no day of the week, such as `%u`",
        _ if hour && !has("deFDxcjUWV") => "it has an hour and no day",
        _ if has("M") && !hour => "it has minutes and no hour; the month is `%m`",
        _ if has("S") && !has("MRTXrc") => "it has seconds and no minutes, which are `%M`",
        _ if has("Il") && !has("pP") => "its hour is from 1 to 12, so it needs `%p`; the hour from 0 to 23 is `%H`",
        _ => return Ok(()),
    }
    .to_owned())
}

/// The format has been checked.
pub(super) fn write(time: Time, format: &str, zone: &TimeZone) -> Res<String> {
    let (local, info) = (wall_clock(time, zone)?, zone.to_offset_info(timestamp(time)));
    let mut fields = BrokenDownTime::from(local);
    fields.set_offset(Some(info.offset()));
    let mut written = String::with_capacity(format.len() + 16);
    for Piece { text, letter } in pieces(format) {
        let directive = match letter {
            Some('f') if text == "%f" => "%6f",
            Some('s' | 'Z' | 'Q') | None => {
                match letter {
                    Some('s') => written += &time.micros().div_euclid(1_000_000).to_string(),
                    Some('Z') => written += info.abbreviation(),
                    Some(_) => written += zone.iana_name().unwrap_or("UTC"),
                    None => written += text,
                }
                continue;
            }
            Some(letter) => spelt_out(letter).unwrap_or(text),
        };
        fields.format(directive, &mut written).map_err(|error| FlowError::validation(error.to_string()))?;
    }
    Ok(written)
}
