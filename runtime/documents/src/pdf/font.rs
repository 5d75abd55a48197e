//! What a font says of its glyphs: which letters they are, and how far each moves the pen. hayro works that out from
//! its maps, its encoding and its program.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hayro_cmap::BfString;
use hayro_font::hayro_syntax::Pdf;
use hayro_font::hayro_syntax::object::{Dict, ObjectIdentifier};
use hayro_font::kurbo::Vec2;
use hayro_font::{CMapResolverFn, CharCode, FontCache, FontGlyph, FontQuery, FontResolverFn, GlyphId, UNITS_PER_EM};
use lopdf::{Dictionary, Document};

use super::budget::Budget;
use super::font_file::{self, FONT_ID};
use crate::Unreadable;

/// About how much larger one of the standard maps of Chinese, Japanese and Korean is in memory.
const MAP_GROWTH: usize = 16;

pub(super) struct Font {
    glyphs: Glyphs,
    /// About the height of a line, at a size of 1.
    pub em: f64,
    pub is_vertical: bool,
}

enum Glyphs {
    /// One for each byte.
    Simple(Vec<Glyph>),
    Composite(Composite),
}

#[derive(Clone)]
pub(super) struct Glyph {
    /// `None` if the font does not say.
    pub text: Option<Rc<str>>,
    /// At a size of 1.
    pub advance: Vec2,
    /// Word spacing applies to it.
    pub is_space: bool,
}

type Parsed<'a> = hayro_font::Font<'a>;

self_cell::self_cell!(
    struct Composite {
        owner: Pdf,
        #[not_covariant]
        dependent: Parsed,
    }
);

/// The fonts of a document, each loaded once. `None` stands for one that is damaged.
#[derive(Default)]
pub(super) struct Fonts {
    by_place: HashMap<*const Dictionary, Option<Rc<Font>>>,
    /// Merged documents repeat a font on every page.
    composite_by_file: HashMap<Vec<u8>, Option<Rc<Font>>>,
}

impl Fonts {
    pub fn get(&mut self, pdf: &Document, font: &Dictionary, budget: &Budget) -> Result<Option<Rc<Font>>, Unreadable> {
        let place = std::ptr::from_ref(font);
        if let Some(known) = self.by_place.get(&place) {
            return Ok(known.clone());
        }
        let is_composite = font.has(b"DescendantFonts");
        let file = font_file::write(pdf, font, budget)?;
        let loaded = match self.composite_by_file.get(&file) {
            Some(known) => known.clone(),
            None if is_composite => {
                budget.spend(file.len() * 2)?;
                let loaded = Font::load(file.clone(), true, budget)?;
                self.composite_by_file.insert(file, loaded.clone());
                loaded
            }
            None => Font::load(file, false, budget)?,
        };
        self.by_place.insert(place, loaded.clone());
        Ok(loaded)
    }
}

impl Font {
    fn load(file: Vec<u8>, is_composite: bool, budget: &Budget) -> Result<Option<Rc<Font>>, Unreadable> {
        let Ok(file) = Pdf::new(file) else { return Ok(None) };
        let map_bytes = Arc::new(AtomicUsize::new(0));
        let font = if is_composite {
            Composite::try_new(file, |file| parse(file, map_bytes.clone()).ok_or(())).ok().map(Font::composite)
        } else {
            parse(&file, map_bytes.clone()).map(|font| Font::simple(&font))
        };
        budget.spend(map_bytes.load(Ordering::Relaxed) * MAP_GROWTH + 256 * size_of::<Glyph>())?;
        Ok(font.map(Rc::new))
    }

    fn composite(font: Composite) -> Font {
        let is_vertical = font.with_dependent(|_, font| !font.is_horizontal());
        Font { glyphs: Glyphs::Composite(font), em: 1.0, is_vertical }
    }

    fn simple(font: &Parsed) -> Font {
        let code = |byte: u8| CharCode { value: byte.into(), len: 1 };
        let glyphs = Vec::from_iter((0..=u8::MAX).map(|byte| {
            let mut glyph = glyph(font, code(byte));
            // TeX's bitmap fonts name no letters, and keep to ASCII.
            if glyph.text.is_none() && (byte.is_ascii_graphic() || byte == b' ') {
                glyph.text = Some(char::from(byte).to_string().into());
            }
            glyph
        }));
        // A Type 3 font has a scale of its own, so it may be of any size.
        let is_type_3 = matches!(font.glyph(GlyphId::NOTDEF, code(0)), FontGlyph::Type3(_));
        let widest = glyphs.iter().map(|glyph| glyph.advance.x).fold(0.0, f64::max);
        Font {
            glyphs: Glyphs::Simple(glyphs),
            em: if is_type_3 && widest > 0.0 { widest } else { 1.0 },
            is_vertical: false,
        }
    }

    /// Takes the first glyph off a string.
    pub fn next_glyph(&self, codes: &mut &[u8]) -> Option<Glyph> {
        let all = *codes;
        let first = *all.first()?;
        let (glyph, length) = match &self.glyphs {
            Glyphs::Simple(glyphs) => (glyphs[usize::from(first)].clone(), 1),
            Glyphs::Composite(font) => font.with_dependent(|_, font| {
                let code = font.read_code(all, 0);
                (glyph(font, code), usize::from(code.len))
            }),
        };
        *codes = &all[length..];
        Some(glyph)
    }
}

fn parse(file: &Pdf, map_bytes: Arc<AtomicUsize>) -> Option<Parsed<'_>> {
    let programs: FontResolverFn = Arc::new(|query| match query {
        FontQuery::Standard(font) => Some(font.get_font_data()),
        FontQuery::Fallback(font) => Some(font.pick_standard_font().get_font_data()),
    });
    let maps: CMapResolverFn = Arc::new(move |name| {
        let map = hayro_cmap::load_embedded(name)?;
        map_bytes.fetch_add(map.len(), Ordering::Relaxed);
        Some(map)
    });
    let font: Dict = file.xref().get(ObjectIdentifier::new(FONT_ID.0, FONT_ID.1.into()))?;
    FontCache::new().font(&font, &programs, &maps)
}

fn glyph(font: &Parsed, code: CharCode) -> Glyph {
    // Its letters follow from the code, so which outline it has is not looked up.
    let text = match font.glyph(GlyphId::NOTDEF, code) {
        FontGlyph::Outline(glyph) => glyph.as_unicode(),
        FontGlyph::Type3(glyph) => glyph.as_unicode(),
    };
    let text = text.map(|text| match text {
        BfString::Char(letter) => letter.to_string().into(),
        BfString::String(letters) => letters.into(),
    });
    let is_space = code == CharCode { value: b' '.into(), len: 1 };
    Glyph { text, advance: font.code_advance(code) / f64::from(UNITS_PER_EM), is_space }
}
