//! Names that every provider accepts.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

const NAME_BYTES: usize = 64;
/// OpenAI's limit, which is the tightest.
const CALL_ID_BYTES: usize = 40;

/// A tool's name on the wire. It depends on no other tool, so it stays the same all through a conversation.
pub fn tool_name(name: &str) -> Cow<'_, str> {
    // Gemini also wants a letter or `_` first.
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if starts_well && is_plain(name, NAME_BYTES) {
        return name.into();
    }
    with_hash(if starts_well { "" } else { "tool_" }, name, NAME_BYTES).into()
}

/// A call's id, for a provider that may not be the one that made it.
pub(crate) fn foreign_call_id(id: &str) -> Cow<'_, str> {
    if is_plain(id, CALL_ID_BYTES) { id.into() } else { with_hash("", id, CALL_ID_BYTES).into() }
}

/// A call's id as Mistral wants it: nine letters and digits.
pub(crate) fn short_call_id(id: &str) -> Cow<'_, str> {
    if id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return id.into();
    }
    Sha256::digest(id)[..9].iter().filter_map(|byte| char::from_digit(u32::from(*byte) % 36, 36)).collect()
}

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn is_plain(text: &str, limit: usize) -> bool {
    (1..=limit).contains(&text.len()) && text.chars().all(is_allowed)
}

/// What can be kept of `text`, made distinct by a hash of all of it.
fn with_hash(prefix: &str, text: &str, limit: usize) -> String {
    let hash = format!("{:012x}", Sha256::digest(text)[..6].iter().fold(0, |hash, &byte| hash << 8 | u64::from(byte)));
    let words: Vec<&str> = text.split(|character| !is_allowed(character)).filter(|word| !word.is_empty()).collect();
    let mut kept = format!("{prefix}{}", words.join("_"));
    kept.truncate(limit - hash.len() - 1);
    format!("{}_{hash}", kept.trim_end_matches('_'))
}
