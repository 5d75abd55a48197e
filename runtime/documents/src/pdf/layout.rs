//! A PDF only places glyphs. Spaces, lines and paragraphs are told from the gaps between them.

use unicode_normalization::UnicodeNormalization;

// Each is in heights of the font.
const WORD_GAP: f32 = 0.15;
const LINE_GAP: f32 = 0.6;
const PARAGRAPH_GAP: f32 = 1.7;

/// `[a, b, c, d, e, f]`, as a PDF writes it.
#[derive(Clone, Copy)]
pub(super) struct Matrix(pub [f32; 6]);

impl Matrix {
    pub const IDENTITY: Matrix = Matrix([1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);

    pub fn then(self, Matrix([a, b, c, d, e, f]): Matrix) -> Matrix {
        let [g, h, i, j, k, l] = self.0;
        Matrix([g * a + h * c, g * b + h * d, i * a + j * c, i * b + j * d, k * a + l * c + e, k * b + l * d + f])
    }

    pub fn moved(self, x: f32, y: f32) -> Matrix {
        Matrix([1.0, 0.0, 0.0, 1.0, x, y]).then(self)
    }
}

#[derive(Default)]
pub(super) struct Page {
    pub text: String,
    pub unknown_glyphs: usize,
    pub has_image: bool,
    pub damaged: bool,
    /// Where the last text ended, and its height.
    pen: Option<(f32, f32, f32)>,
}

impl Page {
    /// Adds text that is drawn from `start` to `end`, in a font of this size.
    pub fn write(&mut self, text: &str, Matrix(start): Matrix, Matrix(end): Matrix, size: f32) {
        let [a, b, c, d, x, y] = start;
        let height = (size * c.hypot(d)).abs();
        if let Some((last_x, last_y, last_height)) = self.pen.replace((end[4], end[5], height)) {
            // Measured along the text and across it, so that a turned page reads the same.
            let (dx, dy, unit) = (x - last_x, y - last_y, a.hypot(b) * height.max(last_height));
            let (along, across) = ((dx * a + dy * b) / unit, ((dy * a - dx * b) / unit).abs());
            if across > LINE_GAP {
                self.end_line(across * height.max(last_height) > PARAGRAPH_GAP * height.min(last_height), text);
            } else if !(-1.0..WORD_GAP).contains(&along) {
                self.space();
            }
        }
        for character in text.chars() {
            match character {
                _ if character.is_whitespace() => self.space(),
                '\u{fb00}'..='\u{fb06}' => self.text.extend(character.nfkc()),
                _ if character == char::REPLACEMENT_CHARACTER || character.is_control() => self.unknown_glyphs += 1,
                _ => self.text.push(character),
            }
        }
    }

    fn space(&mut self) {
        if self.text.ends_with(|last: char| !last.is_whitespace()) {
            self.text.push(' ');
        }
    }

    fn end_line(&mut self, ends_paragraph: bool, next: &str) {
        match self.text.strip_suffix(['-', '\u{ad}', '\u{2010}']) {
            Some(rest) if rest.ends_with(char::is_lowercase) && next.starts_with(char::is_lowercase) => {
                self.text.truncate(rest.len());
            }
            _ => self.text.push_str(if ends_paragraph { "\n\n" } else { "\n" }),
        }
    }
}
