//! Tells a payment card's number by its checksum, its issuer and its length.

use crate::Evidence;
use crate::number::Number;

patterns! {
    GROUPS = r"^(?:[0-9]+|[0-9]{4}(?:[ .-][0-9]{4,6}){2,3}(?:[ .-][0-9]{1,4})?)$";
    CUE = r"(?i-u)(?:card|\b(?:visa|amex|maestro|diners|jcb|cc|pan)\b)(?u:[^0-9])*$";
}

pub(crate) fn judge(&Number { shape, digits, cue }: &Number) -> Option<Evidence> {
    if digits.len() < 12 || !passes_luhn(digits) || !GROUPS.is_match(shape) {
        return None;
    }
    let prefix: u32 = digits[..4].parse().ok()?;
    match (prefix, digits.len()) {
        // Visa; Mastercard and Mir; American Express; Diners; JCB; Discover, UnionPay, RuPay and Maestro.
        (4000..=4999, 13 | 16 | 19)
        | (5100..=5599 | 2200..=2720, 16)
        | (3400..=3499 | 3700..=3799, 15)
        | (3000..=3059 | 3600..=3699 | 3800..=3999, 14 | 16)
        | (3500..=3599, 16..=19)
        | (5000..=5099 | 5600..=6999, 16..=19) => Some(Evidence::Sure),
        _ if CUE.is_match(cue) => Some(Evidence::Cue),
        // Older JCB and short Maestro numbers.
        (1800 | 2131, 15) | (5018 | 5020 | 5038 | 5600..=5899 | 6304 | 6390 | 6759..=6763, _) => Some(Evidence::Form),
        (2200..=2799 | 3000..=6999, 13..) => Some(Evidence::Doubtful),
        _ => None,
    }
}

fn passes_luhn(digits: &str) -> bool {
    const DOUBLED: [u32; 10] = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let weigh = |(index, digit): (usize, u8)| if index % 2 == 1 { DOUBLED[usize::from(digit)] } else { digit.into() };
    digits.bytes().rev().map(|byte| byte - b'0').enumerate().map(weigh).sum::<u32>() % 10 == 0
}
