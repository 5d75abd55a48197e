//! Follows a page's drawing operations, as far as they place text.

use std::hash::BuildHasher;
use std::rc::Rc;

use hayro_font::kurbo::{Affine, Point, Rect, Vec2};
use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Object, ObjectId, decode_text_string};
use rustc_hash::FxBuildHasher;

use super::budget::Budget;
use super::font::{Font, Fonts};
use super::layout::{GlyphBox, Page};
use super::{STREAM_LIMIT, inherited};
use crate::{TEXT_LIMIT, Unreadable};

/// What even an empty drawing counts for.
const LEAST_WORK: usize = 1024;
/// Of drawings inside one another, and of saved states.
const DEPTH_LIMIT: usize = 256;

pub(super) struct Reader<'a> {
    pdf: &'a Document,
    fonts: Fonts,
    budget: &'a Budget,
    page: Page,
    /// Of the page, if it gives them.
    edges: Option<Rect>,
}

/// What `q` saves and `Q` restores.
#[derive(Clone)]
struct State {
    transform: Affine,
    font: Option<Rc<Font>>,
    size: f64,
    letter_spacing: f64,
    word_spacing: f64,
    stretch: f64,
    leading: f64,
    rise: f64,
}

/// A page, or a drawing on it, as it is being read.
struct Canvas<'a> {
    /// Its own, and then those that it inherits.
    resources: Vec<&'a Dictionary>,
    depth: usize,
    state: State,
    saved: Vec<State>,
    line: Affine,
    pen: Affine,
    /// Text that the file gives in place of the glyphs that follow, as for a ligature, and how many marked
    /// sequences are open within its own.
    replacement: Option<(String, usize)>,
}

impl<'a> Reader<'a> {
    pub fn new(pdf: &'a Document, budget: &'a Budget) -> Reader<'a> {
        Reader { pdf, fonts: Fonts::default(), budget, page: Page::default(), edges: None }
    }

    pub fn page(&mut self, id: ObjectId) -> Result<Page, Unreadable> {
        let pdf = self.pdf;
        let (own, outer) = pdf.get_page_resources(id).unwrap_or_default();
        let resources = own.into_iter().chain(outer.into_iter().filter_map(|id| pdf.get_dictionary(id).ok()));
        let state = State {
            transform: Affine::IDENTITY,
            font: None,
            size: 1.0,
            letter_spacing: 0.0,
            word_spacing: 0.0,
            stretch: 1.0,
            leading: 0.0,
            rise: 0.0,
        };
        let sheet = pdf.get_dictionary(id).ok().and_then(|page| inherited(pdf, page, "MediaBox")?.as_array().ok());
        let sheet = sheet.filter(|corners| corners.iter().all(|corner| corner.as_float().is_ok()));
        let edges = sheet.map(|corners| numbers(corners)).map(|[x0, y0, x1, y1, ..]| Rect::new(x0, y0, x1, y1).abs());
        self.edges = edges.filter(|edges| edges.area() > 0.0);
        self.draw(pdf.get_page_content_with_limit(id, STREAM_LIMIT), resources.collect(), state, 0)?;
        Ok(std::mem::take(&mut self.page))
    }

    fn draw(
        &mut self,
        content: lopdf::Result<Vec<u8>>,
        resources: Vec<&'a Dictionary>,
        state: State,
        depth: usize,
    ) -> Result<(), Unreadable> {
        self.budget.spend(match &content {
            Ok(content) => content.len().max(LEAST_WORK),
            Err(_) => STREAM_LIMIT / 8,
        })?;
        if depth > DEPTH_LIMIT {
            return Err(Unreadable::TooComplex);
        }
        self.page.damaged |= content.is_err();
        let (line, pen) = (Affine::IDENTITY, Affine::IDENTITY);
        let mut canvas = Canvas { resources, depth, state, saved: Vec::new(), line, pen, replacement: None };
        for operation in Content::decode_iter(&content.unwrap_or_default()) {
            self.budget.check()?;
            match operation {
                Ok(operation) => self.operate(&mut canvas, &operation)?,
                Err(_) => self.page.damaged = true,
            }
        }
        Ok(())
    }

    fn operate(&mut self, canvas: &mut Canvas<'a>, operation: &Operation) -> Result<(), Unreadable> {
        let (operands, state) = (&operation.operands[..], &mut canvas.state);
        let numbers @ [first, second, ..] = numbers(operands);
        match (&*operation.operator, operands) {
            ("q", _) if canvas.saved.len() < DEPTH_LIMIT => canvas.saved.push(state.clone()),
            ("Q", _) if let Some(saved) = canvas.saved.pop() => *state = saved,
            ("cm", _) => state.transform *= Affine::new(numbers),
            ("Tc", _) => state.letter_spacing = first,
            ("Tw", _) => state.word_spacing = first,
            ("Tz", _) => state.stretch = first / 100.0,
            ("TL", _) => state.leading = first,
            ("Ts", _) => state.rise = first,
            ("Tf", [name, ..]) => {
                let font = self.resource(&canvas.resources, "Font", name).and_then(|font| font.as_dict().ok());
                state.font = font.map(|font| self.fonts.get(self.pdf, font, self.budget)).transpose()?.flatten();
                state.size = second;
            }
            ("BT", _) => canvas.start_line(Affine::IDENTITY),
            ("Tm", _) => canvas.start_line(Affine::new(numbers)),
            ("Td", _) => canvas.next_line(first, second),
            ("TD", _) => {
                state.leading = -second;
                canvas.next_line(first, second);
            }
            ("T*" | "'" | "\"", _) => {
                if operands.len() == 3 {
                    (state.word_spacing, state.letter_spacing) = (first, second);
                }
                canvas.next_line(0.0, -canvas.state.leading);
                operands.last().into_iter().try_for_each(|text| self.show(canvas, text))?;
            }
            ("Tj", [text]) => self.show(canvas, text)?,
            ("TJ", [Object::Array(parts)]) => parts.iter().try_for_each(|part| self.show(canvas, part))?,
            ("BDC" | "BMC", _) if let Some((_, open)) = &mut canvas.replacement => *open += 1,
            ("BDC", [_, Object::Dictionary(marks)]) => {
                canvas.replacement = marks.get(b"ActualText").and_then(decode_text_string).ok().map(|text| (text, 0));
            }
            ("EMC", _)
                if let Some((_, open)) = &mut canvas.replacement
                    && *open > 0 =>
            {
                *open -= 1
            }
            ("EMC", _) => canvas.replacement = None,
            ("BI", _) => self.page.has_image = true,
            ("Do", [name]) => self.include(canvas, name)?,
            _ => {}
        }
        Ok(())
    }

    /// Draws a string, or moves the pen back by a number.
    fn show(&mut self, canvas: &mut Canvas<'a>, part: &Object) -> Result<(), Unreadable> {
        let state = &canvas.state;
        let Ok(mut codes) = part.as_str() else {
            let back = f64::from(part.as_float().unwrap_or(0.0)) / 1000.0 * state.size;
            canvas.pen *= Affine::translate(state.along(-back));
            return Ok(());
        };
        let Some(font) = &state.font else {
            self.page.unknown_glyphs += codes.len();
            return Ok(());
        };
        let hash = FxBuildHasher.hash_one((codes, Rc::as_ptr(font)));
        let mut is_repeat = None;
        while let Some(glyph) = font.next_glyph(&mut codes) {
            self.budget.check()?;
            let length = if font.is_vertical { glyph.advance.y } else { glyph.advance.x } * state.size;
            let place = state.place(canvas.pen, font, length);
            let replacement = canvas.replacement.as_mut().map(|(text, _)| std::mem::take(text));
            // A line that begins on the page is kept whole, since a font's widths may be wrong.
            let is_on_page = self.edges.is_none_or(|edges| {
                let edges = edges.inflate(place.height / 2.0, place.height / 2.0);
                edges.contains(place.start) || edges.contains(state.transform * canvas.line * Point::ZERO)
            });
            if is_on_page && !*is_repeat.get_or_insert_with(|| self.page.repeats(hash, place)) {
                self.page.write(replacement.as_deref().or(glyph.text.as_deref()), place);
            }
            if self.page.length > TEXT_LIMIT {
                return Err(Unreadable::TooMuchText);
            }
            let spacing = state.letter_spacing + if glyph.is_space { state.word_spacing } else { 0.0 };
            canvas.pen *= Affine::translate(state.along(length + spacing));
        }
        Ok(())
    }

    /// Draws an image, or a drawing that has operations of its own.
    fn include(&mut self, canvas: &Canvas<'a>, name: &Object) -> Result<(), Unreadable> {
        let Some(Object::Stream(stream)) = self.resource(&canvas.resources, "XObject", name) else { return Ok(()) };
        let get = |key: &str| stream.dict.get_deref(key.as_bytes(), self.pdf);
        if !get("Subtype").and_then(Object::as_name).is_ok_and(|name| name == b"Form") {
            self.page.has_image = true;
            return Ok(());
        }
        let own = get("Resources").and_then(Object::as_dict).ok();
        let resources = own.into_iter().chain(canvas.resources.iter().copied()).collect();
        let matrix = get("Matrix").and_then(Object::as_array).map_or(Affine::IDENTITY, |it| Affine::new(numbers(it)));
        let state = State { transform: canvas.state.transform * matrix, ..canvas.state.clone() };
        self.draw(stream.get_plain_content_with_limit(STREAM_LIMIT), resources, state, canvas.depth + 1)
    }

    fn resource(&self, resources: &[&'a Dictionary], sort: &str, name: &Object) -> Option<&'a Object> {
        let (pdf, name) = (self.pdf, name.as_name().ok()?);
        resources
            .iter()
            .find_map(|&all| all.get_deref(sort.as_bytes(), pdf).ok()?.as_dict().ok()?.get_deref(name, pdf).ok())
    }
}

impl State {
    /// A move of the pen to the right, or up in a font that is written downwards.
    fn along(&self, length: f64) -> Vec2 {
        match &self.font {
            Some(font) if font.is_vertical => Vec2::new(0.0, length),
            _ => Vec2::new(length * self.stretch, 0.0),
        }
    }

    /// Of a glyph that moves the pen by `length`.
    fn place(&self, pen: Affine, font: &Font, length: f64) -> GlyphBox {
        let to_page = self.transform * pen * Affine::translate((0.0, self.rise));
        let start = to_page * Point::ZERO;
        let on_page = |vector: Vec2| to_page * vector.to_point() - start;
        let (forwards, up) = match font.is_vertical {
            true => (self.along(-self.size), Vec2::new(self.size * font.em, 0.0)),
            false => (self.along(self.size), Vec2::new(0.0, self.size * font.em)),
        };
        let direction = Some(on_page(forwards).normalize()).filter(|it| it.is_finite()).unwrap_or(Vec2::new(1.0, 0.0));
        let letter_spacing = direction.dot(on_page(self.along(self.letter_spacing)));
        GlyphBox {
            start,
            end: start + on_page(self.along(length)),
            direction,
            height: on_page(up).hypot(),
            letter_spacing,
        }
    }
}

impl Canvas<'_> {
    fn next_line(&mut self, x: f64, y: f64) {
        self.start_line(self.line * Affine::translate((x, y)));
    }

    fn start_line(&mut self, line: Affine) {
        (self.line, self.pen) = (line, line);
    }
}

/// Whatever is missing or no number is 0.
fn numbers(operands: &[Object]) -> [f64; 6] {
    std::array::from_fn(|index| operands.get(index).and_then(|operand| operand.as_float().ok()).map_or(0.0, f64::from))
}
