//! Between byte offsets and the protocol's positions, which count UTF-16 units and end a line at LF, CRLF or CR.

use std::sync::Arc;

use flow_compiler::Span;
use tower_lsp_server::ls_types::{Position, Range};

pub struct Text {
    text: Arc<str>,
    /// Where each line starts.
    starts: Vec<u32>,
    /// The end of each character that is not ASCII, in bytes and in units, so that a long line is not scanned.
    wide: Vec<(u32, u32)>,
}

impl Text {
    /// An editor hides the byte order mark of a file on disk, but counts one that it has sent.
    pub fn new(text: Arc<str>, from_editor: bool) -> Text {
        let mut starts = vec![if !from_editor && text.starts_with('\u{feff}') { 3 } else { 0 }];
        let ends = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
        starts.extend(ends.map(|(at, _)| at as u32 + 1));
        let (mut wide, mut saved) = (Vec::new(), 0);
        if !text.is_ascii() {
            for (at, c) in text.char_indices().filter(|(_, c)| !c.is_ascii()) {
                saved += c.len_utf8() - c.len_utf16();
                wide.push(((at + c.len_utf8()) as u32, (at + c.len_utf8() - saved) as u32));
            }
        }
        Text { text, starts, wide }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn units_before(&self, offset: u32) -> u32 {
        let passed = &self.wide[..self.wide.partition_point(|(end, _)| *end <= offset)];
        passed.last().map_or(offset, |(end, units)| units + offset - end)
    }

    pub fn position(&self, offset: u32) -> Position {
        let offset = (self.text.floor_char_boundary(offset as usize) as u32).max(self.starts[0]);
        let line = self.starts.partition_point(|start| *start <= offset) - 1;
        Position::new(
            line as u32,
            self.units_before(offset.min(self.end_of(line))) - self.units_before(self.starts[line]),
        )
    }

    /// Before the line's break.
    fn end_of(&self, line: usize) -> u32 {
        let next = self.starts.get(line + 1).map_or(self.text.len(), |next| *next as usize);
        let start = self.starts[line];
        start + self.text[start as usize..next].trim_end_matches(['\n', '\r']).len() as u32
    }

    /// A position past the end of its line means that end, and one inside a character means its start.
    pub fn offset(&self, Position { line, character }: Position) -> u32 {
        let Some(start) = self.starts.get(line as usize) else { return self.text.len() as u32 };
        let units = self.units_before(*start).saturating_add(character);
        let passed = &self.wide[..self.wide.partition_point(|(_, end)| *end <= units)];
        let offset = passed.last().map_or(units, |(end, before)| end.saturating_add(units - before));
        self.text.floor_char_boundary(offset.min(self.end_of(line as usize)) as usize) as u32
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    pub fn span(&self, range: Range) -> Span {
        let (a, b) = (self.offset(range.start), self.offset(range.end));
        Span { start: a.min(b), end: a.max(b) }
    }

    pub fn whole(&self) -> Range {
        self.range(Span::new(0, self.text.len()))
    }
}
