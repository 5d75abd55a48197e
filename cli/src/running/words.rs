//! Times, amounts and values as people read and write them.

use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str};
use flow_machine::Spend;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::exit::printable;

pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let millis = flow_ir::parse_duration(text).ok_or("write a duration such as 25s, 5m, 12h or 30d")?;
    Ok(Duration::from_millis(millis.unsigned_abs()))
}

pub fn elapsed(millis: u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 => format!("{millis}ms"),
        1..60 => format!("{:.1}s", millis as f64 / 1000.0),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn cost(usd: f64) -> String {
    if usd < 0.01 { format!("${usd:.6}") } else { format!("${usd:.4}") }
}

/// The time, and then the tokens and the cost where there are any.
pub fn measures(millis: Option<u64>, spend: Spend) -> String {
    let tokens = Some(spend.usage.total()).filter(|tokens| *tokens > 0).map(|tokens| format!("{tokens} tokens"));
    let parts = [millis.map(elapsed), tokens, spend.cost_usd.filter(|usd| *usd > 0.0).map(cost)];
    parts.into_iter().flatten().collect::<Vec<_>>().join("  ")
}

pub fn local_time(unix_ms: i64) -> String {
    let time = Timestamp::from_millisecond(unix_ms).unwrap_or(Timestamp::MAX);
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// The start of the text, on one line that is safe to print.
pub fn excerpt(text: &str, characters: usize) -> String {
    let end = text.char_indices().nth(characters).map_or(text.len(), |(end, _)| end);
    printable(&text[..end]).replace(['\n', '\t'], " ") + if end < text.len() { "…" } else { "" }
}

pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
