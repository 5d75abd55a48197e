//! `formatNumber`: a number as people read it.

use flow_ir::Value;
use flow_protocol::FlowError;

use crate::operators::number;
use crate::size::check_bytes;
use crate::{Evaluator, Res, damaged};

/// The most `decimals` of `formatNumber`.
pub const MAX_DECIMALS: i64 = 100;

/// All digits up to the last of `decimals`. As `round` does, it rounds the number as written, and halves away from zero.
fn rounded_digits(written: &str, decimals: usize) -> Vec<u8> {
    let (whole, fraction) = written.split_once('.').unwrap_or((written, ""));
    let mut digits =
        Vec::from_iter(whole.bytes().chain(fraction.bytes().chain(std::iter::repeat(b'0')).take(decimals)));
    if fraction.as_bytes().get(decimals).is_some_and(|next| *next >= b'5') {
        let nines = digits.iter().rposition(|digit| *digit != b'9').map_or(0, |at| at + 1);
        digits[nines..].fill(b'0');
        match nines.checked_sub(1) {
            Some(at) => digits[at] += 1,
            None => digits.insert(0, b'1'),
        }
    }
    digits
}

impl Evaluator {
    pub(crate) fn format_number(&self, value: &Value, decimals: i64, thousands: &str, point: &str) -> Res<Value> {
        if !(0..=MAX_DECIMALS).contains(&decimals) {
            return Err(damaged("a number of decimals that is out of range"));
        }
        if decimals > 0 && thousands == point {
            return Err(FlowError::validation(
                "`formatNumber` has the same mark for `thousands` and `point`: give both, as in `formatNumber(x, 2, \".\", \",\")`",
            ));
        }
        // A float cannot hold every int.
        let written = if let Value::Int(whole) = value { whole.to_string() } else { number(value)?.to_string() };
        let digits = rounded_digits(written.trim_start_matches('-'), decimals as usize);
        let whole = digits.len() - decimals as usize;
        let bytes = 1 + digits.len() + (whole - 1) / 3 * thousands.len() + point.len();
        check_bytes(bytes).and_then(|()| self.spend_on_text(bytes)).and_then(|()| self.spend(digits.len() / 8))?;
        let mut text = String::with_capacity(bytes);
        if written.starts_with('-') && digits.iter().any(|digit| *digit != b'0') {
            text.push('-');
        }
        for (at, digit) in digits.into_iter().enumerate() {
            if at == whole {
                text += point;
            } else if (1..whole).contains(&at) && (whole - at).is_multiple_of(3) {
                text += thousands;
            }
            text.push(char::from(digit));
        }
        Ok(Value::string(text))
    }
}
