//! Restores or redacts text that arrives in chunks, with the same result as for the whole text.

use std::sync::Arc;

use flow_protocol::Markers;

use crate::detect::CUE_BYTES;
use crate::fold::{in_ascii, is_invisible};
use crate::mask::MARKER_BYTES;
use crate::{Coverage, Folding, Redactor, email, number, restore};

/// A cue in characters of the widest form.
const CONTEXT_BYTES: usize = 4 * CUE_BYTES;

patterns! {
    // The beginnings of the values that go on after a word and a space: an IBAN, a private key, and those after a cue.
    UNFINISHED = r"(?x)(?:
        [A-Za-z]{2}[0-9]{2}(?:[\s-]?[A-Za-z0-9]){0,28}\s
        | -----BEGIN[\ A-Z]*(?:-----[0-9A-Za-z+/=\\\ \t\r\n]*(?:-----END[\ A-Z]*)?)?
        | (?i-u:passport|birth|born|d\.?o\.?b).{0,64}
    )$";
}

/// Holds back only the end that may be the start of a marker or of a value.
#[derive(Debug)]
pub struct StreamFilter {
    markers: Option<Arc<Markers>>,
    redactor: Option<Redactor>,
    /// The last bytes that were released, which say what a bare number is, and then those held back.
    buffer: String,
    released: usize,
}

impl StreamFilter {
    /// With no markers and no redaction, text passes unchanged.
    pub fn new(markers: Option<Arc<Markers>>, redact: bool) -> StreamFilter {
        StreamFilter { markers, redactor: redact.then(Redactor::default), buffer: String::new(), released: 0 }
    }

    /// The text that is now safe to show, which may be empty.
    pub fn push(&mut self, chunk: &str) -> String {
        if self.markers.is_none() && self.redactor.is_none() {
            return chunk.to_owned();
        }
        let old_length = self.buffer.len();
        self.buffer.push_str(chunk);
        let end = if self.redactor.is_some() { self.last_break(old_length) } else { Some(self.open_marker()) };
        end.map(|end| self.release(end)).unwrap_or_default()
    }

    /// What was still held back. Do not call it for a stream that broke: its end may be half of a value.
    pub fn finish(mut self) -> String {
        self.release(self.buffer.len())
    }

    /// The last place after byte `from` that no value can span.
    fn last_break(&self, from: usize) -> Option<usize> {
        let end = self.buffer[from..].char_indices().rev().find_map(|(offset, written)| {
            let c = in_ascii(written);
            let follows_digits = || {
                let before = self.buffer[..from + offset].chars().rev().filter(|c| !is_invisible(*c)).map(in_ascii);
                matches!(before.take(number::MAX_GAP).find(|c| !number::may_be_in_gap(*c)), Some('0'..='9' | ')'))
            };
            let inside = c == '@'
                || is_invisible(c)
                || email::is_local_char(c)
                || number::is_punctuation(c)
                || (number::may_be_in_gap(c) || c == '/') && follows_digits();
            (!inside).then_some(from + offset + written.len_utf8())
        })?;
        let held = Folding::default().apply_for(Coverage::Full, &self.buffer[self.released..end]);
        (!UNFINISHED.is_match(&held.text)).then_some(end)
    }

    /// Where an unfinished marker starts, or else the end.
    fn open_marker(&self) -> usize {
        let name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        let before = self.buffer.trim_end_matches(name).strip_suffix('[');
        before.map(str::len).filter(|start| self.buffer.len() - start < MARKER_BYTES).unwrap_or(self.buffer.len())
    }

    fn release(&mut self, end: usize) -> String {
        let text = &self.buffer[..end];
        let (shown, kept) = match (&mut self.redactor, &self.markers) {
            (Some(redactor), _) => (redactor.redact_from(text, self.released), CONTEXT_BYTES),
            (None, Some(markers)) => (restore(text, markers), 0),
            (None, None) => (text.to_owned(), 0),
        };
        let dropped = text.floor_char_boundary(end.saturating_sub(kept));
        self.buffer.drain(..dropped);
        self.released = end - dropped;
        shown
    }
}
