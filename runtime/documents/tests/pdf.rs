//! PDFs. In `files`, Chromium printed `browser.pdf`; ReportLab drew the others, and pypdf encrypted two of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flow_documents::{Options, Unreadable};
use lopdf::{Dictionary, Document, Object, Stream, dictionary};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::read;

const BROWSER: &[u8] = include_bytes!("files/browser.pdf");

pub fn pages(bytes: &[u8]) -> Vec<(u32, String)> {
    let sections = read("a.pdf", bytes).unwrap().sections;
    sections.iter().map(|section| (section.page.unwrap(), section.blocks.join(" ¶ "))).collect()
}

/// A page for each of `contents`. They can use the fonts `/F` and `/Unmapped`, and the drawing `/D`.
pub fn pdf(contents: &[&str], drawing: &str) -> Vec<u8> {
    pdf_with(contents, drawing, |_| Dictionary::new(), &[])
}

/// Each page also has the font `/G` and these annotations.
pub fn pdf_with(
    contents: &[&str],
    drawing: &str,
    own_font: impl FnOnce(&mut Document) -> Dictionary,
    annotations: &[Object],
) -> Vec<u8> {
    let mut pdf = Document::with_version("1.5");
    let (tree, drawing) = (pdf.new_object_id(), Stream::new(dictionary! { "Subtype" => "Form" }, drawing.into()));
    let font = dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" };
    let unmapped = dictionary! {
        "Type" => "Font", "Subtype" => "Type0", "Encoding" => "Identity-H",
        "DescendantFonts" => vec![dictionary! { "Type" => "Font" }.into()],
    };
    let resources = dictionary! {
        "Font" => dictionary! { "F" => font, "Unmapped" => unmapped, "G" => own_font(&mut pdf) },
        "XObject" => dictionary! { "D" => pdf.add_object(drawing) },
    };
    let page = |content: &&str| {
        let mut content = Stream::new(dictionary! {}, content.as_bytes().to_vec());
        content.compress().unwrap();
        let content = pdf.add_object(content);
        let annotations = annotations.to_vec();
        let page = dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content, "Annots" => annotations };
        Object::from(pdf.add_object(page))
    };
    let (pages, count) = (Vec::from_iter(contents.iter().map(page)), contents.len() as i64);
    pdf.set_object(
        tree,
        dictionary! { "Type" => "Pages", "Kids" => pages, "Count" => count, "Resources" => resources },
    );
    let root = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    pdf.trailer.set("Root", root);
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_page_printed_by_a_browser_has_its_words_lines_and_paragraphs() {
    let first = "Returns ¶ The office refunds a fine\ncafé table within 30 days. ¶ Keep the receipt.";
    assert_eq!(pages(BROWSER), [(1, first.into()), (2, "Доставка: 2 дня".into())]);
}

#[test]
fn gaps_become_spaces_and_a_word_that_a_line_breaks_is_joined() {
    let text = "BT /F 10 Tf 12 TL [(Ke) 20 (rned) -300 (wo)] TJ (rds and hy-) Tj (phens) ' (Mid-) ' (Atlantic) ' \
                0 -30 Td (Next) Tj ET";
    for turn in ["", "0 1 -1 0 0 0 cm ", "20 0 0 -20 5 5 cm "] {
        let expected = "Kerned words and hyphens\nMid-\nAtlantic ¶ Next";
        assert_eq!(pages(&pdf(&[&format!("{turn}{text}")], "")), [(1, expected.into())]);
    }
}

#[test]
fn text_inside_a_drawing_is_read() {
    assert_eq!(pages(&pdf(&["", "/D Do"], "BT /F 10 Tf (Stamped) Tj ET")), [(2, "Stamped".into())]);
}

#[test]
fn a_password_stops_it_and_mere_restrictions_do_not() {
    assert_eq!(read("a.pdf", include_bytes!("files/locked.pdf")), Err(Unreadable::Encrypted));
    assert_eq!(pages(include_bytes!("files/restricted.pdf")), [(1, "Salaries are paid monthly.".into())]);
}

#[test]
fn pages_without_readable_text_are_reported() {
    assert_eq!(read("a.pdf", include_bytes!("files/scan.pdf")), Err(Unreadable::Scanned));
    let mixed = read("a.pdf", include_bytes!("files/partly-scanned.pdf")).unwrap();
    assert_eq!((mixed.sections.len(), mixed.unread_pages), (1, vec![2]));
    let unmapped = pdf(&["BT /F 10 Tf (Fine) Tj ET", "", "BT /Unmapped 10 Tf <00410042> Tj ET"], "");
    assert_eq!(pages(&unmapped), [(1, "Fine".into())]);
    assert_eq!(read("a.pdf", &unmapped).unwrap().unread_pages, [3]);
}

#[test]
fn a_drawing_that_holds_itself_is_refused() {
    assert_eq!(read("a.pdf", &pdf(&["/D Do"], "/D Do /D Do")), Err(Unreadable::TooComplex));
}

#[test]
fn reading_stops_as_soon_as_it_is_told_to() {
    let bytes = pdf(&[&"/D Do ".repeat(100)], &"q Q ".repeat(100));
    // Its time limit is asked about at the same places.
    let read_for = |checks: usize| {
        let asked = Arc::new(AtomicUsize::new(0));
        let counter = asked.clone();
        let is_cancelled = move || counter.fetch_add(1, Ordering::Relaxed) >= checks;
        let options = Options { is_cancelled: Some(Arc::new(is_cancelled)), ..Options::default() };
        (flow_documents::read("a.pdf", &bytes, &options), asked.load(Ordering::Relaxed))
    };
    assert!(read_for(usize::MAX).1 > 20_000);
    assert_eq!(read_for(500), (Err(Unreadable::TooComplex), 501));
    let (while_loading, asked) = read_for(1);
    assert!(while_loading == Err(Unreadable::TooComplex) && asked < 10, "{while_loading:?} {asked}");
}

#[test]
fn a_wrong_index_of_objects_is_rebuilt() {
    let mut bytes = pdf(&["BT /F 10 Tf (Found) Tj ET"], "");
    let (right, wrong) = (b"\n1 0 obj", b"\n%\n%moved\n1 0 obj");
    let at = bytes.windows(right.len()).position(|part| part == right).unwrap();
    bytes.splice(at..at + right.len(), *wrong);
    assert_eq!(pages(&bytes), [(1, "Found".into())]);
}

#[test]
fn a_damaged_file_never_fails_the_parser() {
    for bytes in [&b""[..], b"<html>Not found</html>", &BROWSER[..200]] {
        assert!(matches!(read("a.pdf", bytes), Err(Unreadable::Damaged(_))));
    }
    let mut random = StdRng::seed_from_u64(6);
    for original in [BROWSER.to_vec(), pdf(&["q 2 0 0 2 0 0 cm /D Do Q"], "BT /F 9 Tf [(a) -400 (b)] TJ ET")] {
        for _ in 0..150 {
            let mut bytes = original.clone();
            for _ in 0..5 {
                bytes[random.random_range(0..original.len())] = b"09 -/<[(\xff"[random.random_range(0..9)];
            }
            assert_ne!(read("a.pdf", &bytes), Err(Unreadable::Damaged("the parser failed on it".into())));
        }
    }
}
