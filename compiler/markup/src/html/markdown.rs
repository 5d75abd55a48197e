//! Writing Markdown. Marks and breaks wait for the text that follows them, so an empty element leaves nothing.

use std::ops::Range;

use crate::{Res, check_output};

/// What comes before the next text.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    #[default]
    Nothing,
    Space,
    Break,
    Line,
    Paragraph,
}

/// A quote, an item of a list or a heading: what stands before its first line, and before its others.
struct Block {
    first: String,
    others: String,
    is_begun: bool,
}

/// Emphasis or a link. One that holds several blocks is written again in each.
struct Span {
    open: &'static str,
    close: String,
    is_begun: bool,
}

#[derive(Default)]
pub(super) struct Markdown {
    text: String,
    gap: Gap,
    blocks: Vec<Block>,
    spans: Vec<Span>,
    /// Where the last span ended, and how it had opened.
    closed: (usize, &'static str),
    /// The last marks that opened spans.
    opened: Range<usize>,
    /// The last run of words with no mark among them.
    plain: Range<usize>,
    /// Where the last line's own text begins, after the marks of its blocks.
    line_start: usize,
    /// In a heading or a table's cell, every gap is a space.
    pub is_one_line: bool,
}

impl Markdown {
    pub fn finish(self) -> String {
        self.text
    }

    pub fn gap(&mut self, gap: Gap) {
        if self.blocks.last().is_none_or(|block| block.is_begun) {
            self.gap = self.gap.max(if self.is_one_line { gap.min(Gap::Space) } else { gap });
        }
    }

    pub fn open_block(&mut self, gap: Gap, first: String, others: String) {
        self.gap(gap);
        self.blocks.push(Block { first, others, is_begun: false });
    }

    pub fn close_block(&mut self, gap: Gap) {
        if self.blocks.pop().is_some_and(|block| block.is_begun) {
            self.gap = gap;
        }
    }

    pub fn is_in_span(&self, open: &str) -> bool {
        self.spans.iter().any(|span| span.open == open)
    }

    pub fn open_span(&mut self, open: &'static str, close: String) {
        self.spans.push(Span { open, close, is_begun: false });
    }

    pub fn close_span(&mut self) {
        if let Some(span) = self.spans.pop().filter(|span| span.is_begun) {
            self.text.push_str(&span.close);
            self.closed = (self.text.len(), span.open);
        }
    }

    /// Writes text so that none of it is read as a mark.
    pub fn words(&mut self, text: &str) -> Res<()> {
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.gap(if index > 0 { Gap::Space } else { Gap::Nothing });
            if !word.is_empty() {
                let begins_line = self.begin()?;
                if word.starts_with(char::is_alphanumeric) {
                    self.close_before_punctuation();
                }
                if !matches!(self.text.get(self.plain.end..), Some("" | " ")) || self.plain.is_empty() {
                    self.plain.start = self.text.len();
                }
                if self.ends_list_marker(word) {
                    let (digits, mark) = word.split_at(word.len() - 1);
                    self.text.extend([digits, "\\", mark]);
                } else if self.is_one_line && word.bytes().all(|byte| byte == b'#') {
                    // It would be read as the end of a heading.
                    self.text.extend(["\\", word]);
                } else {
                    escape(word, begins_line, &mut self.text);
                }
                self.plain.end = self.text.len();
            }
        }
        Ok(())
    }

    /// Whether the line so far is a number, of at most the nine digits that a list allows, which the word ends.
    fn ends_list_marker(&self, word: &str) -> bool {
        let line = self.text.get(self.line_start..).unwrap_or_default();
        (1..=9).contains(&line.len())
            && line.bytes().all(|byte| byte.is_ascii_digit())
            && matches!(word.trim_start_matches(|c: char| c.is_ascii_digit()), "." | ")")
    }

    /// Emphasis cannot end between punctuation and a letter or digit, so `**a:**b` becomes `**a**:b`.
    fn close_before_punctuation(&mut self) {
        let is_emphasis = |marks: &str| marks.bytes().all(|byte| matches!(byte, b'*' | b'~'));
        let (Some(plain), Some(closers)) = (self.text.get(self.plain.clone()), self.text.get(self.plain.end..)) else {
            return;
        };
        if self.closed.0 != self.text.len() || closers.is_empty() || !is_emphasis(closers) {
            return;
        }
        let cut = self.plain.start + plain.trim_end_matches(|c: char| c == ' ' || is_punctuation(c)).len();
        if cut == self.plain.end {
            return;
        }
        if cut == self.plain.start && cut == self.opened.end {
            // Nothing would be left to emphasize.
            if self.text.get(self.opened.clone()).is_some_and(|openers| openers.chars().rev().eq(closers.chars())) {
                self.text.truncate(self.plain.end);
                self.text.replace_range(self.opened.clone(), "");
                (self.plain, self.opened, self.closed) = Default::default();
            }
        } else if cut > self.plain.start || self.text[..cut].ends_with(['`', ')', '*', '~']) {
            let closers = self.text.split_off(self.plain.end);
            self.text.insert_str(cut, &closers);
            (self.plain, self.opened, self.closed) = Default::default();
        }
    }

    /// Writes Markdown that has no new line in it.
    pub fn marks(&mut self, marks: &str) -> Res<()> {
        self.begin()?;
        // Two spans of code would run together.
        if marks.starts_with('`') && self.text.ends_with('`') {
            self.text.push(' ');
        }
        self.text.push_str(marks);
        Ok(())
    }

    /// Writes lines that stand alone, to which no emphasis or link applies.
    pub fn lines<'a>(&mut self, lines: impl IntoIterator<Item = &'a str>) -> Res<()> {
        self.gap(Gap::Paragraph);
        for line in lines {
            self.end_spans();
            self.begin_line();
            self.text.push_str(line);
            check_output(self.text.len())?;
            self.gap = Gap::Line;
        }
        self.gap(Gap::Paragraph);
        Ok(())
    }

    /// Writes all that waits, and says whether the next text is the first of its line.
    fn begin(&mut self) -> Res<bool> {
        let mut begins_line = self.gap >= Gap::Break || self.text.is_empty();
        match self.gap {
            _ if self.text.is_empty() => self.begin_line(),
            Gap::Nothing => {}
            Gap::Space => self.text.push(' '),
            Gap::Break => {
                self.text.push_str("  ");
                self.begin_line();
            }
            Gap::Line | Gap::Paragraph => {
                self.end_spans();
                self.begin_line();
            }
        }
        self.gap = Gap::Nothing;
        for span in self.spans.iter_mut().filter(|span| !span.is_begun) {
            (span.is_begun, begins_line) = (true, false);
            if span.open == span.close && std::mem::take(&mut self.closed) == (self.text.len(), span.open) {
                // `**a****b**` would not be read as two.
                self.text.truncate(self.text.len() - span.close.len());
                continue;
            }
            if span.open == "[" && self.text.ends_with('!') {
                self.text.insert(self.text.len() - 1, '\\');
            }
            if self.opened.end != self.text.len() {
                self.opened.start = self.text.len();
            }
            self.text.push_str(span.open);
            self.opened.end = self.text.len();
        }
        check_output(self.text.len()).map(|()| begins_line)
    }

    fn end_spans(&mut self) {
        for span in self.spans.iter_mut().rev().filter(|span| span.is_begun) {
            self.text.push_str(&span.close);
            span.is_begun = false;
        }
    }

    fn begin_line(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
            if self.gap == Gap::Paragraph {
                self.text.extend(self.blocks.iter().filter(|block| block.is_begun).map(|block| &*block.others));
                self.text.truncate(self.text.trim_end_matches(' ').len());
                self.text.push('\n');
            }
        }
        for block in &mut self.blocks {
            self.text.push_str(if std::mem::replace(&mut block.is_begun, true) { &block.others } else { &block.first });
        }
        self.line_start = self.text.len();
    }
}

/// Of ASCII, and the common marks and currency signs beyond it.
fn is_punctuation(character: char) -> bool {
    character.is_ascii_punctuation()
        || !character.is_alphanumeric()
            && matches!(character, '¡'..='¿' | '‐'..='⁞' | '₠'..='₿' | '、'..='〟' | '！'..='･')
}

pub(super) fn escape(word: &str, begins_line: bool, text: &mut String) {
    let digits = word.bytes().take_while(u8::is_ascii_digit).count();
    for (at, character) in word.char_indices() {
        let after = &word[at + character.len_utf8()..];
        let is_mark = match character {
            '\\' | '*' | '`' | '[' | ']' | '<' | '~' => true,
            '_' => !(word[..at].ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            '&' => after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#').starts_with(';'),
            '#' | '-' | '+' | '=' => begins_line && at == 0 && !after.starts_with(char::is_alphanumeric),
            '>' => begins_line && at == 0,
            '.' | ')' => begins_line && at > 0 && at == digits && after.is_empty(),
            _ => false,
        };
        text.extend(is_mark.then_some('\\'));
        text.push(character);
    }
}
