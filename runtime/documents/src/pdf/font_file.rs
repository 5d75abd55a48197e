//! A font as a PDF of its own, decrypted and unpacked, for hayro to read. hayro sets no limit to what it unpacks, so it
//! is never given the document itself.

use lopdf::{Dictionary, Document, Object, ObjectId, Stream, dictionary};

use super::STREAM_LIMIT;
use super::budget::Budget;
use crate::Unreadable;

pub(super) const FONT_ID: ObjectId = (1, 0);
/// Stands for a glyph that has no text, which hayro would not tell from one whose text is unknown.
pub(super) const NO_TEXT: char = '\u{2060}';

/// What only drawing needs, and how a stream was packed.
const UNUSED: [&[u8]; 8] =
    [b"CharProcs", b"Resources", b"CIDToGIDMap", b"CIDSet", b"Metadata", b"F", b"Filter", b"DecodeParms"];
const DEPTH_LIMIT: usize = 8;
/// What a number or a name counts for.
const OBJECT_BYTES: usize = 64;
/// A stream is let go of once its font is read, so this many of its bytes count as one.
const STREAM_DISCOUNT: usize = 8;

struct Copier<'a> {
    from: &'a Document,
    to: Document,
    budget: &'a Budget,
    /// A composite font's program says nothing of its letters, and may be very large.
    with_program: bool,
    bytes: usize,
}

pub(super) fn write(pdf: &Document, font: &Dictionary, budget: &Budget) -> Result<Vec<u8>, Unreadable> {
    let mut to = Document::with_version("1.7");
    to.max_id = FONT_ID.0;
    let mut copier = Copier { from: pdf, to, budget, with_program: !font.has(b"DescendantFonts"), bytes: 0 };
    let (mut font, mut file) = (copier.dictionary(font, 0)?, copier.to);
    // hayro makes room for every code below the first.
    if !font.get(b"FirstChar").and_then(Object::as_float).is_ok_and(|first| (0.0..256.0).contains(&first)) {
        font.remove(b"FirstChar");
    }
    file.set_object(FONT_ID, font);
    let pages = file.add_object(dictionary! { "Type" => "Pages", "Kids" => Vec::<Object>::new(), "Count" => 0 });
    let root = file.add_object(dictionary! { "Type" => "Catalog", "Pages" => pages });
    file.trailer.set("Root", root);
    let mut bytes = Vec::new();
    file.save_to(&mut bytes).map_err(|error| Unreadable::Damaged(error.to_string()))?;
    Ok(bytes)
}

impl Copier<'_> {
    fn dictionary(&mut self, from: &Dictionary, depth: usize) -> Result<Dictionary, Unreadable> {
        let mut copy = Dictionary::new();
        for (key, value) in from {
            self.count(key.len(), key.len())?;
            if !UNUSED.contains(&&key[..]) && (self.with_program || !key.starts_with(b"FontFile")) {
                copy.set(key.clone(), self.object(value, key == b"ToUnicode", depth + 1)?);
            }
        }
        Ok(copy)
    }

    fn object(&mut self, from: &Object, is_map: bool, depth: usize) -> Result<Object, Unreadable> {
        self.count(OBJECT_BYTES, OBJECT_BYTES)?;
        let pdf = self.from;
        let Some((_, from)) = pdf.dereference(from).ok().filter(|_| depth <= DEPTH_LIMIT) else {
            return Ok(Object::Null);
        };
        Ok(match from {
            Object::Dictionary(entries) => self.dictionary(entries, depth)?.into(),
            Object::Array(items) => {
                Object::Array(items.iter().map(|item| self.object(item, false, depth + 1)).collect::<Result<_, _>>()?)
            }
            Object::Stream(stream) => {
                let Ok(content) = stream.get_plain_content_with_limit(STREAM_LIMIT) else {
                    self.budget.spend(stream.content.len())?;
                    return Ok(Object::Null);
                };
                self.count(content.len(), content.len() / STREAM_DISCOUNT)?;
                let content = if is_map { with_no_text_marked(&content) } else { content };
                let stream = Stream::new(self.dictionary(&stream.dict, depth)?, content);
                self.to.add_object(stream).into()
            }
            Object::String(bytes, _) | Object::Name(bytes) => {
                self.count(bytes.len(), bytes.len())?;
                from.clone()
            }
            _ => from.clone(),
        })
    }

    fn count(&mut self, bytes: usize, work: usize) -> Result<(), Unreadable> {
        self.bytes += bytes;
        if self.bytes > STREAM_LIMIT { Err(Unreadable::TooComplex) } else { self.budget.spend(work) }
    }
}

fn with_no_text_marked(map: &[u8]) -> Vec<u8> {
    let (mut marked, mark) = (Vec::with_capacity(map.len()), format!("{:04x}", u32::from(NO_TEXT)));
    for &byte in map {
        if byte == b'>' && marked.ends_with(b"<") && !marked.ends_with(b"<<") {
            marked.extend(mark.bytes());
        }
        marked.push(byte);
    }
    marked
}
