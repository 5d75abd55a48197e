//! The written form of a duration, shared by source text and JSON.

const UNITS: [(&str, i64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

/// Milliseconds in a text such as `500ms`, `30s` or `1.5h`.
pub fn parse_duration(text: &str) -> Option<i64> {
    let (amount, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
    let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
    if !amount.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    if let Ok(whole) = amount.parse::<i64>() {
        return whole.checked_mul(*scale);
    }
    let millis = (amount.parse::<f64>().ok()? * *scale as f64).round();
    (millis < i64::MAX as f64).then_some(millis as i64)
}

/// Writes milliseconds in the largest unit that divides them.
pub fn format_duration(millis: i64) -> String {
    match UNITS.iter().find(|(_, scale)| millis != 0 && millis % scale == 0) {
        Some((unit, scale)) => format!("{}{unit}", millis / scale),
        None => "0s".to_owned(),
    }
}
