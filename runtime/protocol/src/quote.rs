//! Quoting another program's words in an error.

/// How much of the other side's text an error's message quotes, in characters.
const QUOTED_LIMIT: usize = 1000;

/// The start of the other side's text, on one line and safe for a terminal. Scrub it first: a cut can split a secret.
pub fn quoted(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let mut characters =
        words.filter(|word| !word.is_empty()).flat_map(|word| [" ", word]).flat_map(str::chars).skip(1);
    let start: String = characters.by_ref().take(QUOTED_LIMIT).collect();
    if characters.next().is_some() { start + "…" } else { start }
}
