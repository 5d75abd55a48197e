//! An instant, and its written form in JSON.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

/// An instant of the years 1 to 9999, in microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub struct Time(i64);

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const FIRST: i64 = -62_135_596_800_000_000;
const LAST: i64 = 253_402_300_799_999_999;

impl Time {
    pub const UNIX_EPOCH: Time = Time(0);
    /// For messages and schemas.
    pub const EXAMPLE: &'static str = "2026-03-01T09:30:00Z";

    pub fn from_micros(micros: i64) -> Option<Time> {
        (FIRST..=LAST).contains(&micros).then_some(Time(micros))
    }

    pub fn from_millis(millis: i64) -> Option<Time> {
        Time::from_micros(millis.checked_mul(1000)?)
    }

    pub fn micros(self) -> i64 {
        self.0
    }

    /// When a clock that is `offset` ahead of UTC shows `local`.
    pub fn at(local: DateTime, offset: Offset) -> Option<Time> {
        let micros = i64::try_from(local.duration_since(EPOCH).as_nanos().div_euclid(1000)).ok()?;
        Time::from_micros(micros - i64::from(offset.seconds()) * 1_000_000)
    }

    /// What that clock shows. `None` past the year 9999.
    pub fn local(self, offset: Offset) -> Option<DateTime> {
        EPOCH.checked_add(SignedDuration::from_micros(self.0 + i64::from(offset.seconds()) * 1_000_000)).ok()
    }

    /// Reads RFC 3339, whose offset is not optional. Digits past the microsecond are dropped.
    pub fn parse(text: &str) -> Option<Time> {
        // jiff also reads the other forms of ISO 8601, and a zone in brackets.
        let is_rfc_3339 = matches!(text.as_bytes().get(4..17), Some([b'-', _, _, b'-', .., b':', _, _, b':']));
        let pieces = Pieces::parse(text).ok().filter(|_| is_rfc_3339 && !text.ends_with(']'))?;
        Time::at(pieces.date().to_datetime(pieces.time()?), pieces.to_numeric_offset()?)
    }
}

impl TryFrom<i64> for Time {
    type Error = &'static str;

    fn try_from(micros: i64) -> Result<Time, &'static str> {
        Time::from_micros(micros).ok_or("a time outside the years 1 to 9999")
    }
}

/// RFC 3339 in UTC, with milliseconds or microseconds where it has them.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = match self.0 {
            micros if micros % 1_000_000 == 0 => 0,
            micros if micros % 1000 == 0 => 3,
            _ => 6,
        };
        write!(f, "{:.digits$}Z", self.local(Offset::UTC).ok_or(fmt::Error)?)
    }
}
