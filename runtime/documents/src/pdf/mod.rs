//! PDF, a section for each page. lopdf reads the file within limits, hayro its fonts, and `page` places their glyphs.

mod budget;
mod font;
mod font_file;
mod form;
mod layout;
mod line;
mod page;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use lopdf::{Dictionary, LoadOptions, Object};

use self::budget::Budget;
use self::page::Reader;
use crate::{Document, Options, Section, TEXT_LIMIT, Unreadable, paragraphs};

/// The most bytes that one compressed stream may stand for.
const STREAM_LIMIT: usize = 64 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(120);
const STACK_BYTES: usize = 64 << 20;
const PARENTS_LIMIT: usize = 16;

thread_local! {
    /// For lopdf's filter of objects, which cannot be a closure.
    static BUDGET: OnceCell<Rc<Budget>> = const { OnceCell::new() };
}

/// Works on a thread of its own, so that a fault in the parser costs only this document.
pub(crate) fn read(bytes: &[u8], options: &Options) -> Result<Document, Unreadable> {
    let budget = Budget::new(Instant::now() + TIME_LIMIT, options);
    let (bytes, (sender, result)) = (bytes.to_vec(), mpsc::channel());
    let thread = std::thread::Builder::new().name("pdf".into()).stack_size(STACK_BYTES);
    thread.spawn(move || drop(sender.send(pages(&bytes, budget)))).map_err(|_| Unreadable::TooComplex)?;
    result.recv_timeout(TIME_LIMIT).map_err(|error| match error {
        RecvTimeoutError::Timeout => Unreadable::TooComplex,
        RecvTimeoutError::Disconnected => Unreadable::Damaged("the parser failed on it".into()),
    })?
}

/// Past the budget, objects are dropped and so not unpacked.
fn load(bytes: &[u8], force_reconstruct: bool, budget: &Budget) -> Result<lopdf::Document, Unreadable> {
    let options = LoadOptions {
        max_decompressed_size: Some(STREAM_LIMIT),
        filter: Some(|id, object| BUDGET.with(|budget| budget.get()?.check().ok()).map(|()| (id, object.clone()))),
        force_reconstruct,
        ..LoadOptions::default()
    };
    let loaded = lopdf::Document::load_mem_with_options(bytes, options);
    budget.check()?;
    match loaded {
        // A file that opens with no password is decrypted by now.
        Ok(pdf) if pdf.is_encrypted() => Err(Unreadable::Encrypted),
        // With a filter, lopdf does not look for the pages that a wrong index leaves out.
        Ok(pdf) if !force_reconstruct && pdf.page_iter().next().is_none() => load(bytes, true, budget),
        Ok(pdf) => Ok(pdf),
        Err(lopdf::Error::InvalidPassword | lopdf::Error::Decryption(_)) => Err(Unreadable::Encrypted),
        Err(error) => Err(Unreadable::Damaged(error.to_string())),
    }
}

fn pages(bytes: &[u8], budget: Budget) -> Result<Document, Unreadable> {
    let budget = BUDGET.with(|shared| shared.get_or_init(|| Rc::new(budget)).clone());
    let pdf = load(bytes, false, &budget)?;
    let (mut document, mut reader, mut length) = (Document::default(), Reader::new(&pdf, &budget), 0);
    let (pages, mut damaged) = (pdf.get_pages(), 0);
    for (&number, &id) in &pages {
        let mut page = reader.page(id)?;
        let text = page.finish();
        let is_illegible = page.unknown_glyphs * 10 > text.chars().count();
        let mut blocks = paragraphs(&if is_illegible { text.replace(char::REPLACEMENT_CHARACTER, "") } else { text });
        damaged += usize::from(page.damaged);
        if page.damaged || is_illegible || page.has_image && blocks.is_empty() {
            document.unread_pages.push(number);
        }
        length += blocks.iter().map(String::len).sum::<usize>();
        for annotation in pdf.get_page_annotations(id).unwrap_or_default() {
            let typed = form::typed(&pdf, annotation);
            let bytes = typed.as_ref().map_or(0, String::len);
            budget.spend(bytes)?;
            length += bytes;
            blocks.extend(typed);
        }
        if length > TEXT_LIMIT {
            return Err(Unreadable::TooMuchText);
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

/// An entry of a page or a field, or else of the nearest parent that has it.
fn inherited<'a>(pdf: &'a lopdf::Document, child: &'a Dictionary, key: &str) -> Option<&'a Object> {
    let family = std::iter::successors(Some(child), |it| it.get_deref(b"Parent", pdf).ok()?.as_dict().ok());
    family.take(PARENTS_LIMIT).find_map(|it| it.get_deref(key.as_bytes(), pdf).ok())
}
