//! Cuts a text into pieces for a model, which overlap so that no value is seen only in halves.

const MAX_OVERLAP: usize = 200;

/// Pieces of at most `size` characters. Each stretch of up to a quarter of `size`, or of 200 characters if that is
/// less, lies whole in one of them. They begin and end at white space where there is some near.
pub fn chunks(text: &str, size: usize) -> impl Iterator<Item = &str> {
    let size = size.max(8);
    let overlap = (size / 4).min(MAX_OVERLAP);
    let mut rest = Some(text);
    let pieces = std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some((full, _)) = text.char_indices().nth(size) else { return Some(text) };
        let end = back_to_space(text, full, overlap);
        rest = Some(&text[back_to_space(text, back(text, end, overlap), overlap)..]);
        Some(&text[..end])
    });
    pieces.filter(|piece| !piece.trim().is_empty())
}

fn back(text: &str, from: usize, chars: usize) -> usize {
    text[..from].char_indices().rev().take(chars).last().map_or(from, |(at, _)| at)
}

fn back_to_space(text: &str, from: usize, most_chars: usize) -> usize {
    let mut before = text[..from].char_indices().rev().take(most_chars);
    before.find(|(_, c)| c.is_whitespace()).map_or(from, |(at, c)| at + c.len_utf8())
}
