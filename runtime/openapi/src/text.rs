//! A document's words, as a lock and a message hold them.

use serde_json::Value as Json;

/// Descriptions are shown on hover and sent to models, and some documents have pages of them.
const MAX_DESCRIPTION: usize = 400;

/// A string, or a number that YAML made of one that had no quotes.
pub(crate) fn scalar(json: &Json) -> Option<String> {
    match json {
        Json::String(text) => Some(text.clone()),
        Json::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The first paragraph, on one line.
pub(crate) fn description(text: Option<&str>) -> String {
    let text = text.unwrap_or_default();
    let start = text[..text.floor_char_boundary(4 * MAX_DESCRIPTION)].trim_start();
    let start = start.split_once("</p>").map_or(start, |(first, _)| first).trim_start_matches("<p>");
    let paragraph = start.lines().skip_while(|line| line.trim().is_empty()).take_while(|line| !line.trim().is_empty());
    let words = paragraph.flat_map(|line| line.split(|c: char| c.is_whitespace() || c.is_control()));
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if line.len() <= MAX_DESCRIPTION {
        return line;
    }
    let kept = &line[..line.floor_char_boundary(MAX_DESCRIPTION)];
    format!("{} …", kept.rsplit_once(' ').map_or(kept, |(whole, _)| whole))
}

/// In backticks, short, and with nothing that a terminal would act on.
pub(crate) fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(200).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    format!("`{shown}`")
}

/// Whether HTTP takes it as the name of a header or a cookie.
pub(crate) fn is_token(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}
