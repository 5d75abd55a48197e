//! The glyphs of one line as words, in the order in which they are read.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

// Each is in heights of the font.
const WORD_GAP: f64 = 0.15;
/// More than this between letters sets columns apart, and not letters.
const MOST_LETTER_SPACING: f64 = 0.5;
const MOST_PITCH: f64 = 0.8;

/// Each as a glyph of its own, and as a combining mark.
const ACCENTS: [(&str, char); 12] = [
    ("`", '\u{300}'),
    ("´", '\u{301}'),
    ("ˆ", '\u{302}'),
    ("˜", '\u{303}'),
    ("¯", '\u{304}'),
    ("˘", '\u{306}'),
    ("˙", '\u{307}'),
    ("¨", '\u{308}'),
    ("˚", '\u{30a}'),
    ("˝", '\u{30b}'),
    ("ˇ", '\u{30c}'),
    ("¸", '\u{327}'),
];
const BRACKETS: [[&str; 2]; 3] = [["(", ")"], ["[", "]"], ["{", "}"]];

/// A glyph, and how far along the line it starts and ends.
pub(super) struct LineGlyph {
    pub text: String,
    pub start: f64,
    pub end: f64,
    pub height: f64,
    pub letter_spacing: f64,
}

#[derive(Default)]
pub(super) struct Line(Vec<LineGlyph>);

impl LineGlyph {
    fn is_mark(&self) -> bool {
        !self.text.is_ascii() && self.text.chars().all(|it| bidi_class(it) == BidiClass::NSM)
    }

    /// TeX draws an accent and its letter as two glyphs in one place.
    fn with_accent(&self, accent: &LineGlyph) -> Option<String> {
        let is_over = (self.start..self.end).contains(&accent.start.midpoint(accent.end));
        let (_, mark) = is_over.then(|| ACCENTS.iter().find(|(glyph, _)| *glyph == accent.text))??;
        let letter = Some(self.text.replace('ı', "i")).filter(|text| text.starts_with(char::is_alphabetic))?;
        Some(letter.chars().chain([*mark]).nfc().collect())
    }
}

impl Line {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, glyph: LineGlyph) {
        match self.0.last_mut() {
            Some(last) if let Some(text) = glyph.with_accent(last) => *last = LineGlyph { text, ..glyph },
            Some(last) if let Some(text) = last.with_accent(&glyph) => last.text = text,
            _ => self.0.push(glyph),
        }
    }

    pub fn text(self) -> String {
        let has_right_to_left = self.0.iter().any(|glyph| glyph.text.chars().any(is_right_to_left));
        let pieces =
            if has_right_to_left { in_reading_order(spaced(from_left_to_right(self.0))) } else { spaced(self.0) };
        let mut text = String::new();
        for character in pieces.iter().flat_map(|piece| piece.chars()) {
            if character != ' ' || text.ends_with(|last| last != ' ') {
                text.push(character);
            }
        }
        text
    }
}

/// The glyphs' texts, with a space for each gap between words.
fn spaced(glyphs: Vec<LineGlyph>) -> Vec<String> {
    let mut reach = 0.0;
    let gaps = Vec::from_iter(glyphs.iter().enumerate().map(|(index, glyph)| {
        if index > 0 && glyph.is_mark() {
            reach = glyph.end.max(reach);
            return 0.0;
        }
        let gap = glyph.start - std::mem::replace(&mut reach, glyph.end);
        index.checked_sub(1).map_or(0.0, |last| gap / glyph.height.max(glyphs[last].height))
    }));
    let is_wide = |index: usize| gaps.get(index).is_some_and(|gap| *gap >= WORD_GAP);
    let has_fixed_pitch = has_fixed_pitch(&glyphs);
    let (mut pieces, mut spacing) = (Vec::new(), 0.0);
    for (index, glyph) in glyphs.into_iter().enumerate() {
        // Some programs make the gap between two words with letter spacing, so a lone one is that.
        let is_spaced_out = spacing < MOST_LETTER_SPACING && (is_wide(index.wrapping_sub(1)) || is_wide(index + 1));
        let gap = gaps[index] - if is_spaced_out { spacing } else { 0.0 };
        // In a font of no size the gap is not a number.
        if !has_fixed_pitch && !gap.is_nan() && !(-1.0..WORD_GAP).contains(&gap) {
            pieces.push(" ".to_owned());
        }
        spacing = (glyph.letter_spacing / glyph.height).max(0.0);
        pieces.push(glyph.text);
    }
    pieces
}

/// It draws its spaces, and gives every letter the same room. A narrow one then has a gap after it.
fn has_fixed_pitch(glyphs: &[LineGlyph]) -> bool {
    let letters = glyphs.windows(2).filter(|pair| pair[0].text != " ");
    let mut pitches = letters.map(|pair| (pair[1].start - pair[0].start) / pair[0].height);
    let Some(first) = pitches.next().filter(|pitch| (0.0..MOST_PITCH).contains(pitch)) else { return false };
    let inner = glyphs.get(1..glyphs.len() - 1).unwrap_or_default();
    inner.iter().any(|glyph| glyph.text == " ") && pitches.all(|pitch| (pitch - first).abs() < 0.01)
}

fn is_right_to_left(character: char) -> bool {
    !character.is_ascii() && matches!(bidi_class(character), BidiClass::R | BidiClass::AL)
}

/// Programs draw such a line from either end. Each vowel mark joins the letter that it stands on.
fn from_left_to_right(glyphs: Vec<LineGlyph>) -> Vec<LineGlyph> {
    let (marks, mut letters): (Vec<_>, Vec<_>) = glyphs.into_iter().partition(LineGlyph::is_mark);
    letters.sort_by(|one, other| one.start.total_cmp(&other.start));
    for mark in marks {
        let after = letters.partition_point(|letter| letter.start <= mark.start + mark.height / 20.0);
        if let Some(letter) = letters.get_mut(after.saturating_sub(1)) {
            letter.text += &mark.text;
        }
    }
    letters
}

/// Unicode's rules turn the order of reading into that on the page, and serve for the way back too. A glyph of
/// several letters moves as one.
fn in_reading_order(mut pieces: Vec<String>) -> Vec<String> {
    pieces.retain(|piece| !piece.is_empty());
    let letters = || pieces.iter().flat_map(|piece| piece.chars()).filter(|it| it.is_alphabetic());
    let is_mostly_right_to_left = letters().filter(|it| is_right_to_left(*it)).count() * 2 >= letters().count();
    let is_letter = |it: &char| bidi_class(*it) == BidiClass::L || is_right_to_left(*it);
    let samples = pieces.iter().filter_map(|piece| piece.chars().rfind(is_letter).or(piece.chars().next()));
    let samples = String::from_iter(samples);
    let base = if is_mostly_right_to_left { Level::rtl() } else { Level::ltr() };
    let levels = ParagraphBidiInfo::new(&samples, Some(base)).reordered_levels_per_char(0..samples.len());
    let order = ParagraphBidiInfo::reorder_visual(&levels);
    let mut pieces = Vec::from_iter(order.into_iter().map(|index| std::mem::take(&mut pieces[index])));
    // Some fonts say what a mirrored bracket looks like, and others what it means.
    for [open, close] in BRACKETS {
        let mut brackets = Vec::from_iter(pieces.iter_mut().filter(|piece| **piece == open || **piece == close));
        if matches!(&brackets[..], [first, .., last] if **first == close && **last == open) {
            brackets.iter_mut().for_each(|it| **it = if **it == open { close } else { open }.to_owned());
        }
    }
    pieces
}
