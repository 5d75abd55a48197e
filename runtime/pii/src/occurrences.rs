//! Finds every occurrence of many values in one pass.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::detect::ends_in_escape;
use crate::finder::{MAX_PLACES, too_many};
use crate::fold::in_ascii;
use crate::{Coverage, Folding};

/// A shorter value is not looked for inside words, where it would be in many.
const MIN_CHARS_INSIDE_WORDS: usize = 4;
/// Values that each hold the last one would otherwise take more than linear time.
const MAX_MATCHES_A_BYTE: usize = 16;

/// The spans of each value where it is not a part of a longer word or number. For one that never stands so, they are
/// those inside words.
pub(crate) fn find(
    text: &str,
    values: &[&str],
    folding: Folding,
    coverage: Coverage,
) -> Result<Vec<Vec<Range<usize>>>, String> {
    if values.is_empty() {
        return Ok(Vec::new());
    }
    let folded = folding.apply_for(coverage, text);
    // A value of invisible characters alone would fold to nothing, which is found everywhere.
    let needles = values.iter().map(|value| match folding.apply_for(coverage, value).text {
        needle if needle.is_empty() => (*value).to_owned(),
        needle => needle.into_owned(),
    });
    let mut builder = AhoCorasick::builder();
    let search = builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(needles).map_err(|e| e.to_string())?;
    let (mut whole, mut inside) = (vec![Vec::new(); values.len()], vec![Vec::new(); values.len()]);
    let mut places = 0;
    for (count, found) in search.find_overlapping_iter(&*folded.text).enumerate() {
        if count > MAX_MATCHES_A_BYTE * text.len() {
            return Err("the values that were found overlap too often; narrow `patterns`".to_owned());
        }
        let (index, span) = (found.pattern().as_usize(), folded.original(found.range()));
        if is_edge(text, span.start) && is_edge(text, span.end) {
            whole[index].push(span);
        } else if whole[index].is_empty() && values[index].chars().nth(MIN_CHARS_INSIDE_WORDS - 1).is_some() {
            inside[index].push(span);
        } else {
            continue;
        }
        places += 1;
        if places > MAX_PLACES {
            return Err(too_many());
        }
    }
    Ok(whole.into_iter().zip(inside).map(|(whole, inside)| if whole.is_empty() { inside } else { whole }).collect())
}

/// Only letters that have a case count as a word's: other scripts have no spaces, or join particles to names.
fn is_edge(text: &str, at: usize) -> bool {
    let (Some(before), Some(after)) = (text[..at].chars().next_back(), text[at..].chars().next()) else { return true };
    let is_one_word = before.is_uppercase() && (after.is_uppercase() || after.is_lowercase())
        || before.is_lowercase() && after.is_lowercase()
        || in_ascii(before).is_ascii_digit() && in_ascii(after).is_ascii_digit();
    !is_one_word || ends_in_escape(&text.as_bytes()[..at])
}
