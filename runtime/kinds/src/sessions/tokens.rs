//! Counting tokens, in the encoding `o200k_base`.

/// The encoder is slow on a long run of letters or spaces, so a text is counted in pieces of at most this size.
const PIECE_BYTES: usize = 4096;

pub(super) fn count(text: &str) -> usize {
    pieces(text).map(count_piece).sum()
}

/// As much of the text's beginning as `limit` tokens hold.
pub(super) fn cut(text: &str, limit: usize) -> &str {
    let (mut end, mut left) = (0, limit);
    for piece in pieces(text) {
        let tokens = count_piece(piece);
        if tokens > left {
            let (mut fits, mut too_long) = (0, piece.len());
            while too_long - fits > 1 {
                let middle = fits.midpoint(too_long);
                match count_piece(&piece[..piece.floor_char_boundary(middle)]) <= left {
                    true => fits = middle,
                    false => too_long = middle,
                }
            }
            return &text[..end + piece.floor_char_boundary(fits)];
        }
        (end, left) = (end + piece.len(), left - tokens);
    }
    text
}

fn count_piece(piece: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(piece).len()
}

/// A piece ends before a word's leading space where it can, since no token reaches across that.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = &text[..text.floor_char_boundary(PIECE_BYTES)];
        let before_word = |at: &usize| *at > 0 && text[at + 1..].starts_with(char::is_alphabetic);
        let space = most.rmatch_indices(' ').map(|(at, _)| at).find(before_word).filter(|_| most.len() < text.len());
        let piece;
        (piece, text) = text.split_at(space.unwrap_or(most.len()));
        (!piece.is_empty()).then_some(piece)
    })
}
