//! Finds a secret's value in text, however each of its characters is escaped.

use std::fmt::Write;

/// One secret to hide.
pub(crate) struct Pattern {
    value: String,
    replacement: String,
    characters: Vec<Spellings>,
}

/// The ways to write one character.
struct Spellings {
    exact: Vec<String>,
    /// Percent-encoded and `\u`-escaped, in either letter case.
    hex: [String; 2],
}

enum Match {
    None,
    /// The text ends in what may be the start of the value.
    Partial,
    Whole(usize),
}

impl Spellings {
    fn of(character: char) -> Spellings {
        let mut exact = vec![character.to_string()];
        exact.extend(match character {
            ' ' => Some("+".into()),
            '"' | '\\' | '/' => Some(format!("\\{character}")),
            '\n' | '\r' | '\t' => Some(character.escape_default().to_string()),
            _ => None,
        });
        let mut hex = [String::new(), String::new()];
        exact[0].bytes().for_each(|byte| _ = write!(hex[0], "%{byte:02x}"));
        character.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(hex[1], "\\u{unit:04x}"));
        Spellings { exact, hex }
    }

    /// The length of each that `text` starts with, or would if it went on.
    fn at_start_of(&self, text: &[u8]) -> impl Iterator<Item = usize> {
        let exact = self.exact.iter().map(|spelling| (spelling.as_bytes(), false));
        exact.chain(self.hex.iter().map(|hex| (hex.as_bytes(), true))).filter_map(move |(spelling, any_case)| {
            let is_same =
                |(found, wanted): (&u8, &u8)| found == wanted || any_case && found.eq_ignore_ascii_case(wanted);
            text.iter().zip(spelling).all(is_same).then_some(spelling.len())
        })
    }
}

impl Pattern {
    pub fn new(name: &str, value: &str) -> Pattern {
        let characters = value.chars().map(Spellings::of).collect();
        Pattern { value: value.into(), replacement: format!("[secret {name}]"), characters }
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    fn at_start_of(&self, text: &[u8]) -> Match {
        // Nearly all text differs from the value before any other spelling could begin.
        let turn =
            text.iter().zip(self.value.bytes()).find(|&(&found, wanted)| found != wanted || may_open_spelling(found));
        if turn.is_some_and(|(&found, _)| !may_open_spelling(found))
            || self.characters.first().is_some_and(|first| first.at_start_of(text).next().is_none())
        {
            return Match::None;
        }
        // `%` and `\` stand for themselves and also open escapes, so several readings can be open at once.
        let (mut ends, mut next) = (vec![0], Vec::new());
        let mut partial = false;
        for spellings in &self.characters {
            for &end in &ends {
                for length in spellings.at_start_of(&text[end..]) {
                    if end + length > text.len() {
                        partial = true;
                    } else if !next.contains(&(end + length)) {
                        next.push(end + length);
                    }
                }
            }
            std::mem::swap(&mut ends, &mut next);
            next.clear();
            if ends.is_empty() {
                break;
            }
        }
        match ends.iter().max() {
            Some(&end) => Match::Whole(end),
            None if partial => Match::Partial,
            None => Match::None,
        }
    }
}

fn may_open_spelling(byte: u8) -> bool {
    matches!(byte, b'%' | b'\\' | b'+')
}

/// Replaces each value in `text` by its name. With `more_to_come`, an ending that may be the start of a value is
/// taken off and returned.
pub(crate) fn scrub(text: &mut String, patterns: &[&Pattern], more_to_come: bool) -> String {
    let mut clean = String::new();
    let (mut copied, mut position) = (0, 0);
    let mut may_open = [false; 256];
    for byte in patterns.iter().filter_map(|pattern| pattern.value.bytes().next()) {
        may_open[usize::from(byte)] = true;
    }
    while position < text.len() && !patterns.is_empty() {
        let byte = text.as_bytes()[position];
        if !may_open[usize::from(byte)] && !may_open_spelling(byte) {
            position += 1;
            continue;
        }
        let (mut longest, mut partial) = (None, false);
        for pattern in patterns {
            match pattern.at_start_of(&text.as_bytes()[position..]) {
                Match::Whole(length) => longest = longest.max(Some((length, &pattern.replacement))),
                Match::Partial => partial = true,
                Match::None => {}
            }
        }
        if partial && more_to_come {
            break;
        }
        if let Some((length, replacement)) = longest {
            clean.push_str(&text[copied..position]);
            clean.push_str(replacement);
            copied = position + length;
        }
        position = copied.max(position + 1);
    }
    let held = if patterns.is_empty() { String::new() } else { text.split_off(position) };
    if copied > 0 {
        *text = clean + &text[copied..];
    }
    held
}
