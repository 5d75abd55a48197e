//! PDF, a section for each page. lopdf reads the file and its encodings, and `page` finds the words and lines.

mod font;
mod layout;
mod page;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use lopdf::LoadOptions;

use self::page::Reader;
use crate::{Document, Section, TEXT_LIMIT, Unreadable, paragraphs};

/// The most bytes that one compressed stream may stand for.
const STREAM_LIMIT: usize = 64 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(120);
const STACK_BYTES: usize = 64 << 20;

/// Works on a thread of its own, so that a fault in the parser, or a file that it is slow on, costs only this document.
pub(crate) fn read(bytes: &[u8]) -> Result<Document, Unreadable> {
    let (bytes, (sender, result)) = (bytes.to_vec(), mpsc::channel());
    let thread = std::thread::Builder::new().name("pdf".into()).stack_size(STACK_BYTES);
    thread.spawn(move || drop(sender.send(pages(&bytes)))).map_err(|_| Unreadable::TooComplex)?;
    result.recv_timeout(TIME_LIMIT).map_err(|error| match error {
        RecvTimeoutError::Timeout => Unreadable::TooComplex,
        RecvTimeoutError::Disconnected => Unreadable::Damaged("the parser failed on it".into()),
    })?
}

fn pages(bytes: &[u8]) -> Result<Document, Unreadable> {
    let pdf = match lopdf::Document::load_mem_with_options(bytes, LoadOptions::with_max_decompressed_size(STREAM_LIMIT))
    {
        // A file that opens with no password is decrypted by now.
        Ok(pdf) if pdf.is_encrypted() => return Err(Unreadable::Encrypted),
        Ok(pdf) => pdf,
        Err(lopdf::Error::InvalidPassword | lopdf::Error::Decryption(_)) => return Err(Unreadable::Encrypted),
        Err(error) => return Err(Unreadable::Damaged(error.to_string())),
    };
    let (mut document, mut reader, mut length) = (Document::default(), Reader::new(&pdf), 0);
    let (pages, mut damaged) = (pdf.get_pages(), 0);
    for (&number, &id) in &pages {
        let page = reader.page(id)?;
        length += page.text.len();
        if length > TEXT_LIMIT {
            return Err(Unreadable::TooMuchText);
        }
        let blocks = paragraphs(&page.text);
        damaged += usize::from(page.damaged);
        if page.damaged || page.unknown_glyphs * 10 > page.text.len() || page.has_image && blocks.is_empty() {
            document.unread_pages.push(number);
        }
        if !blocks.is_empty() {
            document.sections.push(Section { headings: Vec::new(), page: Some(number), blocks });
        }
    }
    match document.sections.is_empty() {
        true if damaged == pages.len() => Err(Unreadable::Damaged("none of its pages can be read".into())),
        true => Err(Unreadable::Scanned),
        false => Ok(document),
    }
}
