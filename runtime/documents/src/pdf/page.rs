//! Follows a page's drawing operations, as far as they place text.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Object, ObjectId, decode_text_string};

use super::STREAM_LIMIT;
use super::budget::Budget;
use super::font::Font;
use super::layout::{Matrix, Page};
use crate::{TEXT_LIMIT, Unreadable};

/// What even an empty drawing counts for.
const LEAST_WORK: usize = 1024;
/// Of drawings inside one another, and of saved states.
const DEPTH_LIMIT: usize = 256;

pub(super) struct Reader<'a> {
    pdf: &'a Document,
    fonts: HashMap<*const Dictionary, Rc<Font<'a>>>,
    budget: &'a Budget,
    page: Page,
}

/// What `q` saves and `Q` restores.
#[derive(Clone)]
struct State<'a> {
    transform: Matrix,
    font: Option<Rc<Font<'a>>>,
    size: f32,
    letter_spacing: f32,
    word_spacing: f32,
    stretch: f32,
    leading: f32,
}

/// A page, or a drawing on it, as it is being read.
struct Canvas<'a> {
    /// Its own, and then those that it inherits.
    resources: Vec<&'a Dictionary>,
    depth: usize,
    state: State<'a>,
    saved: Vec<State<'a>>,
    line: Matrix,
    pen: Matrix,
    /// Text that the file gives in place of the glyphs that follow, as for a ligature.
    replacement: Option<String>,
}

impl<'a> Reader<'a> {
    pub fn new(pdf: &'a Document, budget: &'a Budget) -> Reader<'a> {
        Reader { pdf, fonts: HashMap::new(), budget, page: Page::default() }
    }

    pub fn page(&mut self, id: ObjectId) -> Result<Page, Unreadable> {
        let pdf = self.pdf;
        let (own, inherited) = pdf.get_page_resources(id).unwrap_or_default();
        let resources = own.into_iter().chain(inherited.into_iter().filter_map(|id| pdf.get_dictionary(id).ok()));
        let state = State {
            transform: Matrix::IDENTITY,
            font: None,
            size: 1.0,
            letter_spacing: 0.0,
            word_spacing: 0.0,
            stretch: 1.0,
            leading: 0.0,
        };
        self.draw(pdf.get_page_content_with_limit(id, STREAM_LIMIT), resources.collect(), state, 0)?;
        Ok(std::mem::take(&mut self.page))
    }

    fn draw(
        &mut self,
        content: lopdf::Result<Vec<u8>>,
        resources: Vec<&'a Dictionary>,
        state: State<'a>,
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
        let (line, pen) = (Matrix::IDENTITY, Matrix::IDENTITY);
        let mut canvas = Canvas { resources, depth, state, saved: Vec::new(), line, pen, replacement: None };
        for operation in Content::decode_iter(&content.unwrap_or_default()) {
            self.budget.check()?;
            match operation {
                Ok(operation) => self.operate(&mut canvas, &operation)?,
                Err(_) => self.page.damaged = true,
            }
            if self.page.text.len() > TEXT_LIMIT {
                return Err(Unreadable::TooMuchText);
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
            ("cm", _) => state.transform = Matrix(numbers).then(state.transform),
            ("Tc", _) => state.letter_spacing = first,
            ("Tw", _) => state.word_spacing = first,
            ("Tz", _) => state.stretch = first / 100.0,
            ("TL", _) => state.leading = first,
            ("Tf", [name, ..]) => {
                let font = self.resource(&canvas.resources, "Font", name).and_then(|font| font.as_dict().ok());
                (state.font, state.size) = (font.map(|font| self.font(font)).transpose()?, second);
            }
            ("BT", _) => canvas.start_line(Matrix::IDENTITY),
            ("Tm", _) => canvas.start_line(Matrix(numbers)),
            ("Td", _) => canvas.start_line(canvas.line.moved(first, second)),
            ("TD", _) => {
                state.leading = -second;
                canvas.start_line(canvas.line.moved(first, second));
            }
            ("T*" | "'" | "\"", _) => {
                if operands.len() == 3 {
                    (state.word_spacing, state.letter_spacing) = (first, second);
                }
                canvas.start_line(canvas.line.moved(0.0, -canvas.state.leading));
                operands.last().into_iter().for_each(|text| self.show(canvas, text));
            }
            ("Tj", [text]) => self.show(canvas, text),
            ("TJ", [Object::Array(parts)]) => parts.iter().for_each(|part| self.show(canvas, part)),
            ("BDC", [_, Object::Dictionary(marks)]) => {
                canvas.replacement = marks.get(b"ActualText").and_then(decode_text_string).ok();
            }
            ("EMC", _) => canvas.replacement = None,
            ("BI", _) => self.page.has_image = true,
            ("Do", [name]) => self.include(canvas, name)?,
            _ => {}
        }
        Ok(())
    }

    fn font(&mut self, font: &'a Dictionary) -> Result<Rc<Font<'a>>, Unreadable> {
        let loaded = match self.fonts.entry(font as _) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let loaded = Font::load(self.pdf, font);
                self.budget.spend(loaded.bytes())?;
                new.insert(loaded.into())
            }
        };
        Ok(loaded.clone())
    }

    /// Draws a string, or moves the pen back by a number.
    fn show(&mut self, canvas: &mut Canvas<'a>, part: &Object) {
        let (state, start) = (&canvas.state, canvas.pen);
        let Ok(codes) = part.as_str() else {
            canvas.pen = start.moved(-part.as_float().unwrap_or(0.0) / 1000.0 * state.size * state.stretch, 0.0);
            return;
        };
        let Some(font) = &state.font else { return self.page.unknown_glyphs += codes.len() };
        let advance = |code: &[u8]| {
            font.width(code) * state.size + state.letter_spacing + if code == b" " { state.word_spacing } else { 0.0 }
        };
        canvas.pen = start.moved(codes.chunks(font.code_bytes).map(advance).sum::<f32>() * state.stretch, 0.0);
        let (start, end) = (start.then(state.transform), canvas.pen.then(state.transform));
        match canvas.replacement.as_mut().map(std::mem::take).or_else(|| font.text(codes)) {
            Some(text) => self.page.write(&text, start, end, state.size * font.em),
            None => self.page.unknown_glyphs += codes.len(),
        }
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
        let matrix = get("Matrix").and_then(Object::as_array).map_or(Matrix::IDENTITY, |it| Matrix(numbers(it)));
        let state = State { transform: matrix.then(canvas.state.transform), ..canvas.state.clone() };
        self.draw(stream.get_plain_content_with_limit(STREAM_LIMIT), resources, state, canvas.depth + 1)
    }

    fn resource(&self, resources: &[&'a Dictionary], sort: &str, name: &Object) -> Option<&'a Object> {
        let (pdf, name) = (self.pdf, name.as_name().ok()?);
        resources
            .iter()
            .find_map(|&all| all.get_deref(sort.as_bytes(), pdf).ok()?.as_dict().ok()?.get_deref(name, pdf).ok())
    }
}

impl Canvas<'_> {
    fn start_line(&mut self, line: Matrix) {
        (self.line, self.pen) = (line, line);
    }
}

/// Whatever is missing or no number is 0.
fn numbers(operands: &[Object]) -> [f32; 6] {
    std::array::from_fn(|index| operands.get(index).and_then(|operand| operand.as_float().ok()).unwrap_or(0.0))
}
