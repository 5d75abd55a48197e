//! Reads text, Markdown, HTML and PDF as sections of text, and splits those into passages.

mod folder;
mod html;
mod markdown;
mod outline;
mod pdf;
mod split;

pub use folder::documents_in;
pub use split::{Passage, Splitter};

/// The largest file that is read.
pub const FILE_LIMIT: usize = 64 << 20;
/// The most text in one document: about 5,000 pages.
const TEXT_LIMIT: usize = 16 << 20;
const SECTION_LIMIT: usize = 50_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub sections: Vec<Section>,
    /// The pages of a PDF that are scanned or damaged, or whose fonts do not say which letters they draw.
    pub unread_pages: Vec<u32>,
}

/// What stands under one heading, or on one page.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    /// From the outermost to its own.
    pub headings: Vec<String>,
    /// From 1.
    pub page: Option<u32>,
    /// Paragraphs, lists, tables and code.
    pub blocks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("It is larger than the limit of {} MiB.", FILE_LIMIT >> 20)]
    TooLarge,
    #[error("It has more than {} MiB of text. Divide it into several files.", TEXT_LIMIT >> 20)]
    TooMuchText,
    #[error("It has more than {SECTION_LIMIT} headings. Divide it into several files.")]
    TooManySections,
    #[error("Only text, Markdown, HTML and PDF can be read. Save it as one of those.")]
    Unsupported,
    #[error("It is not UTF-8 text. Save it as UTF-8.")]
    NotText,
    #[error("It needs a password. Save a copy that has none.")]
    Encrypted,
    #[error("No page has text that can be read, as in a scan. Run OCR on it first.")]
    Scanned,
    #[error("It is a damaged PDF: {0}.")]
    Damaged(String),
    #[error("Its pages are too complex to read.")]
    TooComplex,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Markdown,
    Html,
    Pdf,
    /// A document all the same, so that one in a folder is reported and not passed over.
    Office,
}

impl Format {
    fn of(name: &str) -> Option<Format> {
        Some(match &*name.rsplit_once('.')?.1.to_ascii_lowercase() {
            "txt" | "text" | "rst" | "adoc" | "csv" | "tsv" => Format::Text,
            "md" | "markdown" | "mdx" => Format::Markdown,
            "html" | "htm" | "xhtml" => Format::Html,
            "pdf" => Format::Pdf,
            "doc" | "docx" | "odt" | "rtf" | "epub" | "ppt" | "pptx" | "odp" | "xls" | "xlsx" | "ods" => Format::Office,
            _ => return None,
        })
    }
}

/// The end of `name` says what the bytes are. With an unknown one, they are text.
pub fn read(name: &str, bytes: &[u8]) -> Result<Document, Unreadable> {
    if bytes.len() > FILE_LIMIT {
        return Err(Unreadable::TooLarge);
    }
    let sections = match Format::of(name).unwrap_or(Format::Text) {
        Format::Pdf => return pdf::read(bytes),
        Format::Office => return Err(Unreadable::Unsupported),
        Format::Html => html::sections(&decode(bytes, FILE_LIMIT)?),
        Format::Markdown => markdown::sections(&decode(bytes, TEXT_LIMIT)?),
        Format::Text => vec![Section { blocks: paragraphs(&decode(bytes, TEXT_LIMIT)?), ..Section::default() }],
    };
    if sections.len() > SECTION_LIMIT {
        return Err(Unreadable::TooManySections);
    }
    if sections.iter().flat_map(|section| &section.blocks).map(String::len).sum::<usize>() > TEXT_LIMIT {
        return Err(Unreadable::TooMuchText);
    }
    Ok(Document { sections, unread_pages: Vec::new() })
}

fn decode(bytes: &[u8], limit: usize) -> Result<String, Unreadable> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, malformed) if malformed || text.contains('\0') => Err(Unreadable::NotText),
        (text, ..) if text.len() > limit => Err(Unreadable::TooMuchText),
        (text, ..) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}

/// The runs of lines between blank ones.
fn paragraphs(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).collect()
}
