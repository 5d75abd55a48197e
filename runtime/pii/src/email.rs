//! Finds email addresses.

use crate::detect::ends_in_escape;
use crate::{Detection, Evidence, Kind};

/// As in `logo@2x.png`. None is a top-level domain.
const FILE_ENDINGS: [&str; 8] = [".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".css", ".js"];

/// Latin, Greek and Cyrillic only: in scripts without spaces, the words around an address would be taken with it.
fn is_letter_or_digit(c: char) -> bool {
    c.is_alphanumeric() && (c < '\u{530}' || ('\u{1e00}'..'\u{2000}').contains(&c))
}

pub(crate) fn is_local_char(c: char) -> bool {
    is_letter_or_digit(c) || matches!(c, '.' | '_' | '%' | '+' | '-' | '\'')
}

pub(crate) fn find(text: &str, mut floor: usize) -> Vec<Detection> {
    let mut found = Vec::new();
    let offset = floor;
    for at in text[offset..].match_indices('@').map(|(at, _)| offset + at) {
        let mut start = floor + text[floor..at].trim_end_matches(is_local_char).len();
        if start < at && ends_in_escape(&text.as_bytes()[..=start]) {
            start += 1;
        }
        let local = text[start..at].trim_start_matches(['.', '\'', '-']);
        if let Some(length) = domain_length(&text[at + 1..]).filter(|_| !local.is_empty()) {
            floor = at + 1 + length;
            let is_file = FILE_ENDINGS.iter().any(|ending| text[..floor].ends_with(ending));
            let evidence = Evidence::Sure.provided(!is_file && local != "git");
            found.push(Detection { kind: Kind::Email, span: at - local.len()..floor, evidence });
        }
    }
    found
}

/// The length of the longest domain that begins `text`: two labels or more, the last of them starting with letters.
fn domain_length(text: &str) -> Option<usize> {
    let end = text.find(|c| !is_letter_or_digit(c) && c != '.' && c != '-').unwrap_or(text.len());
    let (mut offset, mut longest) = (0, None);
    for label in text[..end].split('.').take_while(|label| !label.is_empty()) {
        let letters = &label[..label.find(|c: char| !c.is_alphabetic()).unwrap_or(label.len())];
        if offset > 0 && letters.chars().count() >= 2 {
            longest = Some(offset + if label.starts_with("xn--") { label.len() } else { letters.len() });
        }
        offset += label.len() + 1;
    }
    longest
}
