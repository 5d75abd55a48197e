//! The letters of a PDF's fonts, and their order.

use flow_documents::Unreadable;
use lopdf::{Dictionary, Document, Object, Stream, dictionary};

use crate::pdf::{pages, pdf, pdf_with};
use crate::read;

/// What `operations` write, all of which must be readable. They begin with the font `/G`.
fn written(operations: &str, font: impl FnOnce(&mut Document) -> Dictionary) -> String {
    let bytes = pdf_with(&[&format!("BT /G 10 Tf {operations} ET")], "", font, &[]);
    assert_eq!(read("a.pdf", &bytes).unwrap().unread_pages, [0; 0]);
    pages(&bytes).remove(0).1
}

fn helvetica(_: &mut Document) -> Dictionary {
    dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" }
}

fn composite(encoding: &str, collection: &str) -> Dictionary {
    let (registry, ordering) = (Object::string_literal("Adobe"), Object::string_literal(collection));
    let descendant = dictionary! {
        "Type" => "Font", "Subtype" => "CIDFontType0",
        "CIDSystemInfo" => dictionary! { "Registry" => registry, "Ordering" => ordering, "Supplement" => 2 },
    };
    dictionary! {
        "Type" => "Font", "Subtype" => "Type0", "Encoding" => encoding, "DescendantFonts" => vec![descendant.into()],
    }
}

/// A font whose glyphs from 1 on have these texts, and are each as wide as they are high.
fn mapped(pdf: &mut Document, texts: &[&str]) -> Dictionary {
    let hex = |text: &str| String::from_iter(text.encode_utf16().map(|unit| format!("{unit:04x}")));
    let entries =
        String::from_iter(texts.iter().zip(1..).map(|(text, code)| format!("<{code:04x}> <{}>\n", hex(text))));
    let map = format!(
        "/CIDInit /ProcSet findresource begin\n12 dict begin\nbegincmap\n/CMapName /Own def\n/CMapType 2 def\n\
         1 begincodespacerange\n<0000> <ffff>\nendcodespacerange\n{} beginbfchar\n{entries}endbfchar\nendcmap\n\
         CMapName currentdict /CMap defineresource pop\nend\nend",
        texts.len()
    );
    let mut font = composite("Identity-H", "Identity");
    font.set("ToUnicode", pdf.add_object(Stream::new(dictionary! {}, map.into_bytes())));
    font
}

/// Of glyphs that are drawn from left to right.
fn line(glyphs: &[&str]) -> String {
    let codes = String::from_iter((1..=glyphs.len()).map(|code| format!("{code:04x}")));
    written(&format!("<{codes}> Tj"), |pdf| mapped(pdf, glyphs))
}

/// As pdfTeX embeds Computer Modern: only the program says which glyph a code is.
fn type_1(pdf: &mut Document) -> Dictionary {
    let encrypt = |plain: &[u8], mut key: u16| {
        Vec::from_iter(b"zzzz".iter().chain(plain).map(|byte| {
            let cipher = byte ^ (key >> 8) as u8;
            key = key.wrapping_add(cipher.into()).wrapping_mul(52845).wrapping_add(22719);
            cipher
        }))
    };
    let glyphs = [(14, "ffi"), (79, "O"), (97, "a"), (99, "c"), (105, "i"), (108, "l")];
    let codes = String::from_iter(glyphs.map(|(code, name)| format!("dup {code} /{name} put\n")));
    let mut program = format!(
        "%!PS-AdobeFont-1.0: Own 1.0\n11 dict begin\n/FontType 1 def\n/FontName /Own def\n\
         /FontMatrix [0.001 0 0 0.001 0 0] readonly def\n/FontBBox {{0 0 500 500}} readonly def\n\
         /Encoding 256 array\n0 1 255 {{1 index exch /.notdef put}} for\n{codes}readonly def\n\
         currentdict end\ncurrentfile eexec\n"
    )
    .into_bytes();
    let mut private = b"dup /Private 2 dict dup begin\n2 index /CharStrings 7 dict dup begin\n".to_vec();
    // `0 100 hsbw endchar`
    let outline = encrypt(&[139, 239, 13, 14], 4330);
    for name in [".notdef"].into_iter().chain(glyphs.map(|(_, name)| name)) {
        private.extend([format!("/{name} {} RD ", outline.len()).as_bytes(), &outline, b" ND\n"].concat());
    }
    private.extend(b"end\nend\nreadonly put\nnoaccess put\nmark currentfile closefile\n");
    program.extend(encrypt(&private, 55665));
    let descriptor = dictionary! { "Flags" => 4, "FontFile" => pdf.add_object(Stream::new(dictionary! {}, program)) };
    dictionary! {
        "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "ABCDEF+Own", "FontDescriptor" => descriptor,
        "FirstChar" => 0, "LastChar" => 127, "Widths" => vec![Object::from(500); 128],
    }
}

#[test]
fn a_ligature_that_only_the_font_s_program_names_is_its_letters() {
    assert_eq!(written(r"(O\016cial) Tj", type_1), "Official");
}

#[test]
fn a_glyph_with_no_letter_leaves_a_mark() {
    assert_eq!(written(r"(O\017cial, and more words) Tj", helvetica), "O\u{fffd}cial, and more words");
}

#[test]
fn an_accent_that_is_drawn_over_a_letter_is_part_of_it() {
    let text = written(r"[(caf) -111 (\302) 444 (e na) (\310) 333 (\365ve \302 a)] TJ", helvetica);
    assert_eq!(text, "café naïve ´ a");
}

#[test]
fn text_that_is_drawn_twice_to_look_bold_is_read_once() {
    let twice = |text: &str, x: usize| format!("1 0 0 1 {x} 0 Tm ({text}) Tj 1 0 0 1 {x}.3 0.2 Tm ({text}) Tj ");
    let letters = String::from_iter("BOLD fillings".split("").skip(1).zip(0..).map(|(it, n)| twice(it, n * 6)));
    assert_eq!(written(&letters, helvetica), "BOLD fillings");
    assert_eq!(written(&twice("All well", 0), helvetica), "All well");
    assert_eq!(written("(A) Tj (l) Tj (l) Tj", helvetica), "All");
}

#[test]
fn spaced_letters_are_one_word_and_a_spaced_pair_is_two() {
    assert_eq!(written("3 Tc (WIDE TITLE) Tj", helvetica), "WIDE TITLE");
    assert_eq!(written("(th) Tj 3 Tc [(ew) 300] TJ 0 Tc (ord) Tj", helvetica), "the word");
    assert_eq!(written("[(1) -300 (2) -300 (3) -300 (4) -300 (5) -300 (6)] TJ", helvetica), "1 2 3 4 5 6");
}

#[test]
fn a_raised_digit_is_no_part_of_the_number_before_it() {
    assert_eq!(written("(45) Tj 4 Ts /G 7 Tf (12) Tj 0 Ts /G 10 Tf ( or 45) Tj", helvetica), "45¹² or 45");
    assert_eq!(written("(10) Tj 11 4 Td /G 7 Tf (6) Tj", helvetica), "10⁶");
    assert_eq!(written("(10) Tj 30 4 Td /G 7 Tf (6) Tj", helvetica), "10 6");
}

#[test]
fn text_outside_the_page_is_left_out() {
    let mut file =
        Document::load_mem(&pdf(&["BT /F 10 Tf (Runs past the edge) Tj 0 90 Td (Above) Tj ET"], "")).unwrap();
    let tree = file.catalog().unwrap().get(b"Pages").unwrap().as_reference().unwrap();
    file.get_dictionary_mut(tree).unwrap().set("MediaBox", [0, 0, 20, 20].map(Object::from).to_vec());
    let mut bytes = Vec::new();
    file.save_to(&mut bytes).unwrap();
    assert_eq!(pages(&bytes), [(1, "Runs past the edge".into())]);
}

#[test]
fn chinese_and_japanese_fonts_need_no_map_of_their_own() {
    assert_eq!(written("<d6d0cec4 41> Tj", |_| composite("GBK-EUC-H", "GB1")), "中文A");
    let columns = "<938c8b9e> Tj -12 0 Td <91e58de3> Tj";
    assert_eq!(written(columns, |_| composite("90ms-RKSJ-V", "Japan1")), "東京\n大阪");
}

#[test]
fn a_map_may_give_a_glyph_several_letters_or_none() {
    assert_eq!(line(&["o", "ffi", "", "", "c", "e"]), "office");
}

#[test]
fn right_to_left_text_is_in_reading_order() {
    assert_eq!(line(&["م", "لا", "س"]), "سلام");
    assert_eq!(line(&["\u{fee1}", "\u{fefc}", "\u{feb3}"]), "سلام");
    assert_eq!(line(&["ם", "ו", "י", " ", "3", "0", " ", "ד", "ו", "ע"]), "עוד 30 יום");
    assert_eq!(line(&["S", "a", "y", " ", "ן", "כ", " ", "n", "o", "w"]), "Say כן now");
    for (left, right) in [("(", ")"), (")", "(")] {
        assert_eq!(line(&[left, "א", "ל", right, " ", "ן", "כ"]), "כן (לא)");
    }
    let glyphs = |pdf: &mut Document| mapped(pdf, &["ح", "ب", "\u{64e}"]);
    assert_eq!(written("<0001> Tj -10 0 Td <0002> Tj", glyphs), "حب");
    assert_eq!(written("<0002> Tj 12 2 Td <0003> Tj -2 -2 Td <0001> Tj", glyphs), "حَب");
}

#[test]
fn text_that_the_file_gives_in_place_of_glyphs_replaces_them_all() {
    let marked = "/Span <</ActualText (one)>> BDC /X BMC (1) Tj EMC (st) Tj EMC ( more) Tj";
    assert_eq!(written(marked, helvetica), "one more");
}

#[test]
fn what_was_typed_into_a_form_is_read() {
    let text = |text: &str| Object::string_literal(text);
    let choice = dictionary! { "T" => text("Size"), "V" => "Large" };
    let annotations = [
        dictionary! { "Subtype" => "Widget", "T" => text("f1"), "TU" => text("Name"), "V" => text("Ann") },
        dictionary! { "Subtype" => "Widget", "T" => text("Empty"), "V" => text("") },
        dictionary! { "Subtype" => "Widget", "Parent" => choice.clone(), "AS" => "Off" },
        dictionary! { "Subtype" => "Widget", "Parent" => choice, "AS" => "Large" },
        dictionary! { "Subtype" => "Widget", "T" => text("Hidden"), "V" => text("x"), "F" => 2 },
        dictionary! { "Subtype" => "Widget", "T" => text("Password"), "V" => text("x"), "Ff" => 8192 },
        dictionary! { "Subtype" => "FreeText", "Contents" => text("Paid") },
    ];
    let bytes = pdf_with(&["BT /F 10 Tf (Order) Tj ET"], "", helvetica, &annotations.map(Object::from));
    assert_eq!(pages(&bytes), [(1, "Order ¶ Name: Ann ¶ Size: Large ¶ Paid".into())]);
}

#[test]
fn a_font_cannot_ask_for_more_than_the_limits() {
    let far = |pdf: &mut Document| {
        let mut font = helvetica(pdf);
        font.extend(
            &dictionary! { "FirstChar" => 1_i64 << 40, "LastChar" => 1_i64 << 41, "Widths" => Vec::<Object>::new() },
        );
        font
    };
    assert_eq!(written("(Fine) Tj", far), "Fine");
    let endless = |pdf: &mut Document| {
        let id = pdf.new_object_id();
        pdf.set_object(id, vec![Object::from(id), Object::string_literal(vec![b'a'; 8 << 20]), id.into()]);
        dictionary! { "Type" => "Font", "Subtype" => "Type1", "Widths" => id }
    };
    assert_eq!(read("a.pdf", &pdf_with(&["/G 10 Tf"], "", endless, &[])), Err(Unreadable::TooComplex));
    assert_eq!(pages(&pdf(&["BT /F 0 Tf (No) Tj 0 0 0 0 0 0 Tm ( size) Tj ET"], "")), [(1, "No size".into())]);
}
