//! Reads text, Markdown, HTML, PDF, Office and CSV files: as one text, as Markdown, as a table, or as sections to split into passages.

mod archive;
mod folder;
mod html;
mod markdown;
mod office;
mod outline;
mod pdf;
mod split;
mod table;
mod text;
mod xml;

use std::sync::Arc;

pub use folder::documents_in;
pub use split::Splitter;
pub use table::{TableOptions, read_table};
pub use text::decode;

/// The largest file that is read.
pub const FILE_LIMIT: usize = 64 << 20;
/// The most text in one document: about 5,000 pages.
const TEXT_LIMIT: usize = 16 << 20;
const SECTION_LIMIT: usize = 50_000;
const LISTED_PAGES: usize = 20;

#[derive(Clone, Default)]
pub struct Options<'a> {
    /// Of text that is not UTF-8, such as `windows-1252`.
    pub encoding: Option<&'a str>,
    /// Asked all through the reading of a PDF or the writing of Markdown, which ends once it gives `true`.
    pub is_cancelled: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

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
    #[error(
        "Only text, Markdown, HTML, PDF, CSV, .docx, .pptx, .xlsx, .xls and .ods can be read. Save it as one of those."
    )]
    Unsupported,
    #[error(
        "It is not UTF-8 text. Give its `encoding`, such as \"windows-1252\" (Excel's plain CSV in Western Europe and \
         the Americas) or \"shift_jis\", or save it as UTF-8."
    )]
    NotText,
    #[error("It is neither UTF-8 nor {0} text. Give another `encoding`, or save it as UTF-8.")]
    OtherEncoding(String),
    #[error(
        "It has NUL characters, so it is binary, or UTF-16 with no byte order mark. Give its `encoding`, such as \
         \"utf-16le\", or save it as UTF-8."
    )]
    HasNul,
    #[error("It needs a password. Save a copy that has none.")]
    Encrypted,
    #[error("No page has text that can be read, as in a scan. Run OCR on it first.")]
    Scanned,
    #[error("It is a damaged PDF: {0}.")]
    Damaged(String),
    #[error("Its pages are too complex to read.")]
    TooComplex,
    #[error("It is empty.")]
    Empty,
    #[error("{0} Run OCR on it first.")]
    PartlyScanned(String),
    #[error("Only CSV, TSV, .xlsx, .xls and .ods can be read as a table. Save it as one of those.")]
    NoTable,
    #[error("It has more than {} cells, or {} MiB in them. Divide it into several files.", table::CELL_LIMIT, FILE_LIMIT >> 20)]
    TooManyCells,
    #[error(
        "Its headers, which each row repeats, come to more than {} MiB. Shorten them, or give `headerRow`.",
        table::REPEATED_HEADERS_LIMIT >> 20
    )]
    LongHeaders,
    #[error("The quote that opens a cell in line {0} is not closed. Close it, and double each quote inside the cell.")]
    OpenQuote(usize),
    #[error("`headerRow` is {0}, and that row is empty.")]
    NoHeader(u32),
    #[error("It is no workbook, so it has no sheets. Leave out `sheet`.")]
    NoSheets,
    #[error("It has no sheet {0:?}. Its sheets are {1:?}.")]
    NoSuchSheet(String, Vec<String>),
    #[error("It needs a password, or is damaged. Save a copy as .xlsx, with no password.")]
    LockedWorkbook,
    #[error("It is damaged, or is no workbook: {0}.")]
    DamagedWorkbook(String),
    #[error(
        "It unpacks to more than {} MiB, or has more than {} sheets or too many styles. Divide it into several files.",
        archive::UNPACKED_LIMIT >> 20,
        table::SHEET_LIMIT
    )]
    WorkbookTooLarge,
    #[error(
        "It needs a password, or is in the old .doc or .ppt format. Save a copy as .docx or .pptx, with no password."
    )]
    LockedDocument,
    #[error("It is damaged, or is not what its name says: {0}.")]
    DamagedDocument(String),
    #[error(
        "It unpacks to more than {} MiB, or has more than {} elements. Divide it into several files.",
        archive::UNPACKED_LIMIT >> 20,
        xml::ELEMENT_LIMIT
    )]
    DocumentTooLarge,
    #[error("It cannot be turned into Markdown: {0}.")]
    NoMarkdown(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Markdown,
    Html,
    Pdf,
    Delimited,
    Workbook,
    Word,
    Slides,
    /// A document all the same, so that one in a folder is reported and not passed over.
    Other,
}

impl Format {
    fn of(name: &str) -> Option<Format> {
        Some(match &*name.rsplit_once('.')?.1.to_ascii_lowercase() {
            "txt" | "text" | "rst" | "adoc" => Format::Text,
            "csv" | "tsv" => Format::Delimited,
            "xlsx" | "xlsm" | "xls" | "ods" => Format::Workbook,
            "docx" => Format::Word,
            "pptx" => Format::Slides,
            "md" | "markdown" | "mdx" => Format::Markdown,
            "html" | "htm" | "xhtml" => Format::Html,
            "pdf" => Format::Pdf,
            "doc" | "odt" | "rtf" | "epub" | "ppt" | "odp" => Format::Other,
            _ => return None,
        })
    }
}

/// The end of `name` says what the bytes are. With an unknown one, they are text.
pub fn read(name: &str, bytes: &[u8], options: &Options) -> Result<Document, Unreadable> {
    if bytes.len() > FILE_LIMIT {
        return Err(Unreadable::TooLarge);
    }
    let sections = match Format::of(name).unwrap_or(Format::Text) {
        Format::Pdf => return pdf::read(bytes, options),
        Format::Other => return Err(Unreadable::Unsupported),
        Format::Word => markdown::sections(&office::document(bytes, options)?),
        Format::Slides => {
            let of_slide = |(page, slide): (u32, String)| {
                markdown::sections(&slide).into_iter().map(move |section| Section { page: Some(page), ..section })
            };
            office::slides(bytes, options)?.into_iter().flat_map(of_slide).collect()
        }
        format @ (Format::Delimited | Format::Workbook) => table::sections(format, bytes, options.encoding)?,
        Format::Html => html::sections(&text::lines(bytes, options.encoding, FILE_LIMIT)?),
        Format::Markdown => markdown::sections(&text::lines(bytes, options.encoding, TEXT_LIMIT)?),
        Format::Text => vec![Section {
            blocks: paragraphs(&text::lines(bytes, options.encoding, TEXT_LIMIT)?),
            ..Section::default()
        }],
    };
    if sections.len() > SECTION_LIMIT {
        return Err(Unreadable::TooManySections);
    }
    if sections.iter().flat_map(|section| &section.blocks).map(String::len).sum::<usize>() > TEXT_LIMIT {
        return Err(Unreadable::TooMuchText);
    }
    Ok(Document { sections, unread_pages: Vec::new() })
}

/// A whole document as one text. What is text already stays as it was written, but for its line ends.
pub fn read_text(name: &str, bytes: &[u8], options: &Options) -> Result<String, Unreadable> {
    let text = match Format::of(name).unwrap_or(Format::Text) {
        _ if bytes.len() > FILE_LIMIT => return Err(Unreadable::TooLarge),
        _ if bytes.is_empty() => String::new(),
        Format::Text | Format::Markdown | Format::Delimited => text::lines(bytes, options.encoding, TEXT_LIMIT)?,
        Format::Workbook => table::workbook_text(bytes)?,
        Format::Word | Format::Slides => return read_markdown(name, bytes, options),
        Format::Html | Format::Pdf | Format::Other => {
            let document = read(name, bytes, options)?;
            document.unread().map_or(Ok(()), |pages| Err(Unreadable::PartlyScanned(pages)))?;
            document.text(false)
        }
    };
    if text.trim().is_empty() { Err(Unreadable::Empty) } else { Ok(text) }
}

/// A whole document as Markdown. Text and Markdown stay as they were written, but for their line ends.
pub fn read_markdown(name: &str, bytes: &[u8], options: &Options) -> Result<String, Unreadable> {
    let text = match Format::of(name).unwrap_or(Format::Text) {
        _ if bytes.len() > FILE_LIMIT => return Err(Unreadable::TooLarge),
        _ if bytes.is_empty() => String::new(),
        Format::Text | Format::Markdown => text::lines(bytes, options.encoding, TEXT_LIMIT)?,
        Format::Html => markdown::from_html(&text::lines(bytes, options.encoding, FILE_LIMIT)?, options)?,
        format @ (Format::Delimited | Format::Workbook) => table::markdown(format, bytes, options.encoding)?,
        Format::Word => office::document(bytes, options)?,
        Format::Slides => {
            Vec::from_iter(office::slides(bytes, options)?.into_iter().map(|(_, slide)| slide)).join("\n\n")
        }
        Format::Pdf | Format::Other => {
            let document = read(name, bytes, options)?;
            document.unread().map_or(Ok(()), |pages| Err(Unreadable::PartlyScanned(pages)))?;
            document.text(true)
        }
    };
    if text.trim().is_empty() { Err(Unreadable::Empty) } else { Ok(text) }
}

impl Document {
    /// A sentence that names the pages that were not read.
    pub fn unread(&self) -> Option<String> {
        let listed = Vec::from_iter(self.unread_pages.iter().take(LISTED_PAGES).map(u32::to_string)).join(", ");
        let which = match self.unread_pages.len() {
            0 => return None,
            1 => format!("Page {listed} is"),
            2..=LISTED_PAGES => format!("Pages {listed} are"),
            all => format!("Pages {listed} and {} more are", all - LISTED_PAGES),
        };
        Some(format!("{which} scanned, damaged or in a font that cannot be read."))
    }

    fn text(&self, marks_headings: bool) -> String {
        let (mut blocks, mut open): (Vec<String>, &[String]) = (Vec::new(), &[]);
        for Section { headings, blocks: own, .. } in &self.sections {
            // A section's own heading is new even if it repeats the last one.
            let outer = &headings[..headings.len().saturating_sub(1)];
            let written = outer.iter().zip(open).take_while(|(heading, earlier)| heading == earlier).count();
            blocks.extend(headings.iter().zip(1..).skip(written).map(|(heading, level): (_, usize)| {
                if marks_headings { format!("{} {heading}", "#".repeat(level.min(6))) } else { heading.clone() }
            }));
            blocks.extend_from_slice(own);
            open = headings;
        }
        blocks.join("\n\n")
    }
}

/// The runs of lines between blank ones.
fn paragraphs(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).collect()
}
