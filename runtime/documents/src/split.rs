//! Cuts sections into passages of a number of tokens, at the largest break in the text that is near the limit.

use std::ops::Range;

use flow_protocol::Chunk;

use crate::{Document, Section};

/// More than any tokenizer averages on prose. It bounds how much text is counted at once.
const CHARACTERS_A_TOKEN: usize = 8;
/// Looking back further would make a long run of blank lines slow.
const SPACES_AFTER_A_SENTENCE: usize = 16;

pub struct Splitter<'a> {
    /// The most tokens in a passage.
    pub tokens: usize,
    /// The most tokens that a passage repeats from the one before it in its section.
    pub overlap: usize,
    pub count: &'a dyn Fn(&str) -> usize,
}

/// How much a place in a text separates, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Break {
    Letter,
    Word,
    Line,
    Sentence,
    /// A row of a table, or an item of a list.
    Item,
    Block,
}

/// A section's blocks as one text.
#[derive(Default)]
struct Body {
    text: String,
    block_starts: Vec<usize>,
}

impl Splitter<'_> {
    pub fn split(&self, document: &Document) -> Vec<Chunk> {
        document.sections.iter().flat_map(|section| self.section(section)).collect()
    }

    fn section(&self, Section { headings, page, blocks }: &Section) -> Vec<Chunk> {
        let heading = (!headings.is_empty()).then(|| headings.join(" > "));
        // Headings that would crowd out the text are given once, and not in each passage.
        let repeated =
            heading.as_ref().filter(|heading| !blocks.is_empty() && (self.count)(heading) <= self.tokens / 4);
        let prefix = repeated.map(|heading| format!("{heading}\n\n")).unwrap_or_default();
        let body = Body::of(heading.iter().filter(|_| repeated.is_none()).chain(blocks));
        let mut passages = Vec::new();
        let (mut start, mut done) = (0, 0);
        while done < body.text.len() {
            let end = self.end(&prefix, &body, start);
            if end <= done {
                // The overlap left no room for anything new.
                start = done;
                continue;
            }
            if !body.text[done..end].trim().is_empty() {
                passages.push(Chunk { text: body.passage(&prefix, start..end), heading: heading.clone(), page: *page });
            }
            (start, done) = (self.next_start(&body, start..end), end);
        }
        passages
    }

    /// Where the passage that begins at `start` ends. Each count that is too high gives a nearer guess.
    fn end(&self, prefix: &str, body: &Body, start: usize) -> usize {
        let least = body.text.ceil_char_boundary(start + 1);
        let mut length = bytes_of(body.text[start..].chars(), self.tokens);
        loop {
            let limit = body.text.floor_char_boundary(start.saturating_add(length)).max(least);
            let places = body.breaks((start + length / 3).max(least)..limit);
            let end = places.max_by_key(|(_, size)| *size).filter(|_| limit < body.text.len()).map_or(limit, |it| it.0);
            let tokens = (self.count)(&body.passage(prefix, start..end));
            if tokens <= self.tokens || end == least {
                return end;
            }
            let room = (prefix.len() + end - start) * self.tokens / tokens;
            length = room.saturating_sub(prefix.len()).max((end - start) / 4);
        }
    }

    /// Where the overlap with `last` begins: never in its first half, so that each passage moves on.
    fn next_start(&self, body: &Body, last: Range<usize>) -> usize {
        let mut length = bytes_of(body.text[last.clone()].chars().rev(), self.overlap).min(last.len() / 2);
        // After a clean cut, part of a sentence or a row would only be noise.
        let least = if body.break_at(last.end) >= Break::Item { Break::Sentence } else { Break::Letter };
        while last.end < body.text.len() {
            let places = body.breaks(last.end - length..last.end).rev().filter(|(_, size)| *size >= least);
            let Some((start, _)) = places.max_by_key(|(_, size)| Break::Sentence.min(*size)) else { break };
            let tokens = (self.count)(body.text[start..last.end].trim_end());
            if tokens <= self.overlap {
                return start;
            }
            length = (last.end - start) * self.overlap / tokens;
        }
        last.end
    }
}

/// A first guess, which errs on the long side, at how many bytes of `text` make this many tokens.
fn bytes_of(text: impl Iterator<Item = char>, tokens: usize) -> usize {
    text.take(tokens.saturating_mul(CHARACTERS_A_TOKEN)).map(char::len_utf8).sum()
}

impl Body {
    fn of<'a>(blocks: impl Iterator<Item = &'a String>) -> Body {
        let mut body = Body::default();
        for block in blocks {
            if !body.text.is_empty() {
                body.text.push_str("\n\n");
            }
            body.block_starts.push(body.text.len());
            body.text.push_str(block);
        }
        body
    }

    fn passage(&self, prefix: &str, range: Range<usize>) -> String {
        format!("{prefix}{}", self.text[range].trim_start_matches('\n').trim_end())
    }

    /// The places in `range` at which a passage can begin.
    fn breaks(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, Break)> {
        range.filter(|at| self.text.is_char_boundary(*at)).map(|at| (at, self.break_at(at)))
    }

    fn break_at(&self, at: usize) -> Break {
        let (before, after) = self.text.split_at(at);
        let starts_line = before.ends_with('\n') && !after.starts_with('\n');
        let starts_word = before.ends_with(char::is_whitespace) && !after.starts_with(char::is_whitespace);
        if !starts_line && !starts_word {
            return if before.ends_with(['。', '！', '？']) { Break::Sentence } else { Break::Letter };
        }
        let last = before.chars().rev().take(SPACES_AFTER_A_SENTENCE + 1).find(|last| !last.is_whitespace());
        let ends_sentence = last.is_some_and(|last| ".!?。！？।؟".contains(last));
        let starts_item = starts_line && ["|", "- ", "* "].iter().any(|mark| after.starts_with(mark));
        if starts_line && self.block_starts.binary_search(&at).is_ok() {
            Break::Block
        } else if starts_item {
            Break::Item
        } else if ends_sentence && !after.starts_with(char::is_lowercase) {
            Break::Sentence
        } else if starts_line {
            Break::Line
        } else {
            Break::Word
        }
    }
}
