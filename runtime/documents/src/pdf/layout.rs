//! A PDF only places glyphs. Lines and paragraphs are told from the gaps between them.

use std::collections::HashMap;

use hayro_font::kurbo::{Point, Vec2};
use unicode_normalization::UnicodeNormalization;

use super::font_file::NO_TEXT;
use super::line::{Line, LineGlyph};

// Each is in heights of the font.
const LINE_GAP: f64 = 0.6;
const PARAGRAPH_GAP: f64 = 1.7;
/// Text that is drawn again within this, to look bold or to cast a shadow, is the same text.
const OVERPRINT: f64 = 0.1;
/// A superscript is nearer than this to the glyph before it, is raised by more than this, and is smaller than this.
const SUPERSCRIPT_GAP: f64 = 0.15;
const SUPERSCRIPT_RISE: f64 = 0.2;
const SUPERSCRIPT_HEIGHT: f64 = 0.85;

const SUPERSCRIPTS: [&str; 10] = ["⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"];

// These bound the memory for a page, and no real one reaches them.
const LINE_GLYPHS: usize = 10_000;
const REMEMBERED_STRINGS: usize = 100_000;

/// Where a glyph is on its page.
#[derive(Clone, Copy)]
pub(super) struct GlyphBox {
    pub start: Point,
    pub end: Point,
    /// In which the text runs. Its length is 1.
    pub direction: Vec2,
    pub height: f64,
    /// What the file adds after each letter.
    pub letter_spacing: f64,
}

#[derive(Default)]
pub(super) struct Page {
    text: String,
    /// The bytes of text so far.
    pub length: usize,
    pub unknown_glyphs: usize,
    pub has_image: bool,
    pub damaged: bool,
    line: Line,
    /// Between `text` and `line`.
    line_break: &'static str,
    /// The last glyph, and how far along its line it ends.
    last: Option<(GlyphBox, f64)>,
    /// The last digit, while only superscripts have followed it.
    digit: Option<GlyphBox>,
    /// Where each string began, by its hash and a square of the page.
    strings: HashMap<(u64, i64, i64), Point>,
}

impl Page {
    /// Whether a string with this hash has been drawn at this place before.
    pub fn repeats(&mut self, hash: u64, GlyphBox { start, height, .. }: GlyphBox) -> bool {
        let near = OVERPRINT * height;
        let square = |x: f64, y: f64| (hash, (x / near / 2.0).floor() as i64, (y / near / 2.0).floor() as i64);
        let corners = [(-near, -near), (-near, near), (near, -near), (near, near)];
        let mut earlier = corners.iter().filter_map(|(x, y)| self.strings.get(&square(start.x + x, start.y + y)));
        if earlier.any(|earlier| earlier.distance(start) < near) {
            return true;
        }
        if self.strings.len() == REMEMBERED_STRINGS {
            self.strings.clear();
        }
        self.strings.insert(square(start.x, start.y), start);
        false
    }

    /// Adds a glyph. One whose letters are unknown is U+FFFD.
    pub fn write(&mut self, text: Option<&str>, place: GlyphBox) {
        let GlyphBox { direction, height, letter_spacing, .. } = place;
        let mut start = 0.0;
        if let Some((last, end)) = self.last {
            // Measured along the text and across it, so that a turned page reads the same.
            let gap = place.start - last.end;
            let across = direction.cross(gap).abs();
            self.digit.take_if(|digit| direction.dot(gap).abs() > SUPERSCRIPT_GAP * digit.height);
            if across > LINE_GAP * height.max(last.height) || self.line.len() == LINE_GLYPHS {
                self.end_line();
                self.line_break = if across > PARAGRAPH_GAP * height.min(last.height) { "\n\n" } else { "\n" };
            } else {
                start = end + direction.dot(gap);
            }
        }
        let end = start + direction.dot(place.end - place.start);
        self.last = Some((place, end));
        let text = self.superscript(text.unwrap_or("\u{fffd}"), place);
        let text = self.plain(text);
        self.length += text.len();
        self.line.push(LineGlyph { text, start, end, height, letter_spacing });
    }

    pub fn finish(&mut self) -> String {
        self.end_line();
        std::mem::take(&mut self.text)
    }

    /// A power, or the mark of a footnote, must not become one more digit of the number before it.
    fn superscript<'a>(&mut self, text: &'a str, place: GlyphBox) -> &'a str {
        let &[digit @ b'0'..=b'9'] = text.as_bytes() else {
            self.digit = None;
            return text;
        };
        let is_raised = self.digit.is_some_and(|base| {
            let rise = base.direction.cross(place.start - base.end) / base.height;
            (SUPERSCRIPT_RISE..LINE_GAP).contains(&rise) && place.height < SUPERSCRIPT_HEIGHT * base.height
        });
        if is_raised {
            return SUPERSCRIPTS[usize::from(digit - b'0')];
        }
        self.digit = Some(place);
        text
    }

    fn plain(&mut self, text: &str) -> String {
        let mut plain = String::new();
        for character in text.chars() {
            match character {
                NO_TEXT => {}
                _ if character.is_whitespace() => plain.push(' '),
                // Ligatures, and the shapes that Hebrew and Arabic letters take.
                '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => plain.extend(character.nfkc()),
                _ if character == char::REPLACEMENT_CHARACTER || character.is_control() => {
                    self.unknown_glyphs += 1;
                    plain.push(char::REPLACEMENT_CHARACTER);
                }
                _ => plain.push(character),
            }
        }
        plain
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line).text();
        match self.text.strip_suffix(['-', '\u{ad}', '\u{2010}']) {
            Some(rest) if rest.ends_with(char::is_lowercase) && line.starts_with(char::is_lowercase) => {
                self.text.truncate(rest.len());
            }
            _ => self.text.push_str(self.line_break),
        }
        self.text.push_str(&line);
    }
}
