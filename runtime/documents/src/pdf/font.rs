//! What a font says of its glyphs: which letters they are, and how wide.

use std::collections::BTreeMap;

use lopdf::{Dictionary, Document, Encoding, Object};

use super::STREAM_LIMIT;

/// For the standard fonts, whose widths are not in the file.
const USUAL_WIDTH: f32 = 0.5;
const BYTES_A_WIDTH: usize = 64;

pub(super) struct Font<'a> {
    encoding: Option<Encoding<'a>>,
    /// The length of a glyph's code.
    pub code_bytes: usize,
    /// From a range's first code to its last one and their width, at a size of 1.
    widths: BTreeMap<u32, (u32, f32)>,
    other_width: f32,
    /// About the height of a line, at a size of 1.
    pub em: f32,
}

impl<'a> Font<'a> {
    pub fn load(pdf: &'a Document, font: &'a Dictionary) -> Font<'a> {
        let get = |from: &'a Dictionary, key: &str| from.get_deref(key.as_bytes(), pdf).ok();
        let list = |from, key| get(from, key).and_then(|list| list.as_array().ok()).map_or(&[][..], Vec::as_slice);
        let follow = |object: &'a Object| pdf.dereference(object).map_or(object, |(_, object)| object);
        let number = |object: &'a Object| follow(object).as_float().unwrap_or(0.0);
        let own_scale = list(font, "FontMatrix").first().map(number);
        let scale = own_scale.unwrap_or(0.001);
        let each = |first: f32, widths: &'a [Object]| {
            let codes = first as u32..=u16::MAX.into();
            codes.zip(widths).map(move |(code, width)| (code, (code, number(width) * scale)))
        };
        let encoding = font.get_font_encoding_with_limit(pdf, STREAM_LIMIT).ok();

        let Some(composite) = list(font, "DescendantFonts").first().and_then(|it| follow(it).as_dict().ok()) else {
            let widths = BTreeMap::from_iter(each(get(font, "FirstChar").map_or(0.0, number), list(font, "Widths")));
            // A font with a scale of its own may be of any size.
            let widest = widths.values().map(|(_, width)| *width).fold(0.0, f32::max);
            let em = if own_scale.is_some() && widest > 0.0 { widest } else { 1.0 };
            return Font { encoding, code_bytes: 1, widths, other_width: USUAL_WIDTH, em };
        };
        let (mut widths, mut rest) = (BTreeMap::new(), list(composite, "W"));
        loop {
            rest = match rest {
                [first, next, rest @ ..] if let Ok(listed) = follow(next).as_array() => {
                    widths.extend(each(number(first), listed));
                    rest
                }
                [first, last, width, rest @ ..] => {
                    widths.insert(number(first) as u32, (number(last) as u32, number(width) * scale));
                    rest
                }
                _ => break,
            };
        }
        // lopdf falls back on a one-byte table, which would turn these codes into nonsense.
        let encoding = encoding.filter(|encoding| !matches!(encoding, Encoding::OneByteEncoding(_)));
        let other_width = get(composite, "DW").map_or(1.0, |width| number(width) * scale);
        Font { encoding, code_bytes: 2, widths, other_width, em: 1.0 }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.widths.len() * BYTES_A_WIDTH
    }

    /// `None` if the font does not say.
    pub fn text(&self, codes: &[u8]) -> Option<String> {
        self.encoding.as_ref()?.bytes_to_string(codes).ok()
    }

    pub fn width(&self, code: &[u8]) -> f32 {
        let code = code.iter().fold(0, |code, byte| code << 8 | u32::from(*byte));
        let range = self.widths.range(..=code).next_back().filter(|(_, (last, _))| code <= *last);
        range.map_or(self.other_width, |(_, (_, width))| *width)
    }
}
