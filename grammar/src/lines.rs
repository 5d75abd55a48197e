//! From byte offsets to lines.

use crate::Span;

#[derive(Debug, PartialEq, Eq)]
pub struct LineIndex {
    starts: Vec<u32>,
    length: u32,
}

impl LineIndex {
    /// The first line starts after the byte order mark, if there is one.
    pub fn new(text: &str) -> LineIndex {
        let first = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        let later = text.match_indices('\n').map(|(offset, _)| offset + 1);
        LineIndex { starts: std::iter::once(first).chain(later).map(|o| o as u32).collect(), length: text.len() as u32 }
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    /// Counted from 0.
    pub fn line_of(&self, offset: u32) -> usize {
        self.starts.partition_point(|start| *start <= offset).saturating_sub(1)
    }

    /// With its line break. Past the last line, it is the end of the text.
    pub fn line(&self, line: usize) -> Span {
        let start_of = |line: usize| self.starts.get(line).copied().unwrap_or(self.length);
        Span { start: start_of(line), end: start_of(line.saturating_add(1)) }
    }

    /// The line, and the characters before `offset` on it, both counted from 0.
    pub fn position(&self, text: &str, offset: u32) -> (usize, usize) {
        let line = self.line_of(offset);
        let before = text.get(self.line(line).start as usize..offset as usize).unwrap_or_default();
        (line, before.chars().count())
    }
}
