//! Word and PowerPoint files. Each is written as simple HTML, which `flow_markup` turns into Markdown.

mod chart;
mod docx;
mod numbering;
mod package;
mod page;
mod pptx;
mod styles;
mod symbols;

use self::package::Package;
use crate::archive::{Archive, COMPOUND_FILE, Fault};
use crate::{Options, TEXT_LIMIT, Unreadable, markdown};

/// A `.docx` as Markdown.
pub(crate) fn document(bytes: &[u8], options: &Options) -> Result<String, Unreadable> {
    markdown::from_html(&docx::html(&mut open(bytes)?).map_err(refused)?, options)
}

/// Each slide of a `.pptx` that is not hidden, as its number and its Markdown.
pub(crate) fn slides(bytes: &[u8], options: &Options) -> Result<Vec<(u32, String)>, Unreadable> {
    let (mut slides, mut size) = (Vec::new(), 0);
    for (number, html) in pptx::slides(&mut open(bytes)?).map_err(refused)? {
        let slide = markdown::from_html(&html, options)?;
        size += slide.len();
        if size > TEXT_LIMIT {
            return Err(Unreadable::TooMuchText);
        }
        slides.push((number, slide));
    }
    Ok(slides)
}

fn open(bytes: &[u8]) -> Result<Package<'_>, Unreadable> {
    match bytes {
        [] => Err(Unreadable::Empty),
        _ if bytes.starts_with(COMPOUND_FILE) => Err(Unreadable::LockedDocument),
        _ => Archive::open(bytes).map(Package).map_err(refused),
    }
}

fn refused(fault: Fault) -> Unreadable {
    match fault {
        Fault::TooLarge => Unreadable::DocumentTooLarge,
        Fault::Damaged(reason) => Unreadable::DamagedDocument(reason),
    }
}
