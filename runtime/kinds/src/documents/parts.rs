//! Cuts a text into parts that overlap, and that each know where they begin.

use crate::declared::*;

/// The most characters that a part repeats. Whatever is no longer than its overlap is whole in at least one part.
const OVERLAP: usize = 400;
/// From the best place for a cut to the worst.
const BREAKS: [&str; 5] = ["\n\n", "\n", ". ", "。", " "];

pub(crate) async fn split_in_parts(_: &Cx, args: args::SplitInParts<'_>) -> Res<results::SplitInParts> {
    let size = args.size as usize;
    let overlap = OVERLAP.min(size / 4);
    let (mut parts, mut rest, mut start) = (Vec::new(), args.text, 0);
    loop {
        let part = first_part(rest, size);
        if !part.trim().is_empty() {
            parts.push(results::DocumentPart { text: part.into(), start: start as i64 });
        }
        if part.len() == rest.len() {
            return Ok(results::SplitInParts { parts });
        }
        let passed = before_overlap(part, overlap);
        (rest, start) = (&rest[passed.len()..], start + passed.chars().count());
    }
}

fn byte_at(text: &str, characters: usize) -> usize {
    text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at)
}

/// Ends at the best break in its last third.
fn first_part(text: &str, size: usize) -> &str {
    let most = &text[..byte_at(text, size)];
    if most.len() == text.len() {
        return text;
    }
    let least = byte_at(most, size - size / 3);
    let end = BREAKS.iter().find_map(|mark| Some(least + most[least..].rfind(mark)? + mark.len()));
    &most[..end.unwrap_or(most.len())]
}

/// All but the last `overlap` characters, and less if that would halve a word.
fn before_overlap(part: &str, overlap: usize) -> &str {
    let length = part.chars().count().saturating_sub(overlap).max(1);
    let (least, most) = (byte_at(part, length.saturating_sub(overlap / 4).max(1)), byte_at(part, length));
    &part[..part[least..most].rfind([' ', '\n']).map_or(most, |at| least + at + 1)]
}
