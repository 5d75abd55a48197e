//! Word and PowerPoint files, and any document as Markdown.

use std::io::{Cursor, Write};

use flow_documents::{Options, Unreadable};
use zip::write::SimpleFileOptions;

use crate::read;

pub fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn markdown(name: &str, bytes: &[u8]) -> Result<String, Unreadable> {
    flow_documents::read_markdown(name, bytes, &Options::default())
}

/// Each is an id, a kind and a target.
fn links(all: &[(&str, &str, &str)]) -> String {
    let each = all.iter().map(|(id, kind, target)| {
        let mode = if *kind == "hyperlink" { r#" TargetMode="External""# } else { "" };
        format!(r#"<Relationship Id="{id}" Type="http://example.com/{kind}" Target="{target}"{mode}/>"#)
    });
    format!("<Relationships>{}</Relationships>", String::from_iter(each))
}

fn docx(body: &str) -> Vec<u8> {
    let styles = r#"<w:styles>
      <w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>
      <w:style w:styleId="B2"><w:name w:val="List Bullet 2"/><w:pPr><w:numPr><w:numId w:val="2"/></w:numPr></w:pPr></w:style>
      <w:style w:styleId="Unseen"><w:rPr><w:vanish/></w:rPr></w:style>
      <w:style w:styleId="Aside"><w:basedOn w:val="Unseen"/></w:style>
      <w:style w:styleId="Mine"><w:basedOn w:val="Outlined"/></w:style>
      <w:style w:styleId="Outlined"><w:basedOn w:val="Mine"/><w:pPr><w:outlineLvl w:val="1"/></w:pPr></w:style>
    </w:styles>"#;
    let numbering = r#"<w:numbering>
      <w:abstractNum w:abstractNumId="0">
        <w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl>
        <w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/></w:lvl>
      </w:abstractNum>
      <w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0"><w:numFmt w:val="bullet"/></w:lvl></w:abstractNum>
      <w:abstractNum w:abstractNumId="2"><w:styleLink w:val="Legal"/>
        <w:lvl w:ilvl="0"><w:numFmt w:val="upperRoman"/><w:lvlText w:val="Article %1"/></w:lvl>
        <w:lvl w:ilvl="1"><w:numFmt w:val="decimalZero"/><w:isLgl/><w:lvlText w:val="Section %1.%2"/></w:lvl>
      </w:abstractNum>
      <w:abstractNum w:abstractNumId="3"><w:numStyleLink w:val="Legal"/></w:abstractNum>
      <w:num w:numId="4"><w:abstractNumId w:val="3"/></w:num>
      <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
      <w:num w:numId="2"><w:abstractNumId w:val="1"/></w:num>
      <w:num w:numId="3"><w:abstractNumId w:val="0"/>
        <w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>
    </w:numbering>"#;
    archive(&[
        ("word/styles.xml", styles),
        ("word/numbering.xml", numbering),
        (
            "word/footnotes.xml",
            &format!(r#"<w:footnotes><w:footnote w:id="7">{}</w:footnote></w:footnotes>"#, p("", "Net.")),
        ),
        ("word/_rels/document.xml.rels", &links(&[("a", "hyperlink", "https://example.com/?a&amp;b")])),
        ("word/document.xml", &format!("\u{feff}<w:document><w:body>{body}</w:body></w:document>")),
    ])
}

fn p(properties: &str, text: &str) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>")
}

fn styled(style: &str, text: &str) -> String {
    p(&format!(r#"<w:pStyle w:val="{style}"/>"#), text)
}

fn item(list: u32, level: u32, text: &str) -> String {
    p(&format!(r#"<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list}"/></w:numPr>"#), text)
}

#[test]
fn a_word_document_keeps_its_headings_and_tables() {
    let cell = |text: &str| format!("<w:tc>{}</w:tc>", p("", text));
    let wide = format!(r#"<w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>{}</w:tc>"#, p("", "All"));
    let rows = [cell("A") + &cell("B") + &cell("C"), wide + &cell("x|y")].map(|row| format!("<w:tr>{row}</w:tr>"));
    let table = format!("<w:tbl>{}</w:tbl>", rows.concat());
    let file = docx(&[styled("berschrift1", "Terms"), p("", "# R&amp;D"), styled("Mine", "Prices"), table].concat());
    let expected = "# Terms\n\n\\# R&D\n\n## Prices\n\n| A | B | C |\n| --- | --- | --- |\n| All | | x\\|y |";
    assert_eq!(markdown("a.DOCX", &file).unwrap(), expected);
    assert_eq!(read("a.docx", &file).unwrap().sections[1].headings, ["Terms", "Prices"]);
}

#[test]
fn lists_are_numbered_as_word_shows_them() {
    let first = [item(1, 0, "One"), item(1, 1, "Sub"), item(1, 1, "Next"), item(1, 0, "Two"), p("", "Break")];
    let second = [item(1, 0, "Three"), item(2, 0, "Dot"), styled("B2", "Inner"), item(3, 0, "Anew")];
    let expected = "1. One\n   - 1(a) Sub\n   - 1(b) Next\n2. Two\n\nBreak\n\n3. Three\n\n- Dot\n  - Inner\n\n1. Anew";
    assert_eq!(markdown("a.docx", &docx(&(first.concat() + &second.concat()))).unwrap(), expected);
}

#[test]
fn a_list_style_numbers_a_contracts_clauses() {
    let file = docx(&[item(4, 0, "Terms"), item(4, 1, "Price")].concat());
    assert_eq!(markdown("a.docx", &file).unwrap(), "- Article I Terms\n  - Section 1.01 Price");
}

#[test]
fn each_series_of_a_scatter_chart_keeps_its_own_x_values() {
    let series = |name: &str, x: u32, y: u32| {
        let [x, y] = [x, y].map(|value| format!(r#"<c:pt idx="0"><c:v>{value}</c:v></c:pt>"#));
        format!("<c:ser><c:tx><c:v>{name}</c:v></c:tx><c:xVal>{x}</c:xVal><c:yVal>{y}</c:yVal></c:ser>")
    };
    let frame =
        r#"<p:graphicFrame><a:graphic><a:graphicData><c:chart r:id="c"/></a:graphicData></a:graphic></p:graphicFrame>"#;
    let file = archive(&[
        ("ppt/presentation.xml", r#"<p:presentation><p:sldIdLst><p:sldId r:id="a"/></p:sldIdLst></p:presentation>"#),
        ("ppt/_rels/presentation.xml.rels", &links(&[("a", "slide", "1.xml")])),
        ("ppt/1.xml", &format!("<p:sld>{frame}</p:sld>")),
        ("ppt/_rels/1.xml.rels", &links(&[("c", "chart", "chart.xml")])),
        ("ppt/chart.xml", &format!("<c:chartSpace>{}{}</c:chartSpace>", series("A", 1, 10), series("B", 5, 50))),
    ]);
    let text = markdown("a.pptx", &file).unwrap();
    assert!(text.contains("| 1 | 10 |") && text.contains("| 5 | 50 |"), "{text}");
}

#[test]
fn what_is_deleted_or_hidden_is_left_out_and_nothing_comes_twice() {
    let text_box = format!("<w:txbxContent>{}</w:txbxContent>", p("", "Boxed"));
    let body = format!(
        r#"<w:p><w:del><w:r><w:delText>Old</w:delText></w:r></w:del><w:ins><w:r><w:t>New</w:t><w:tab/></w:r></w:ins>
        <w:r><w:rPr><w:vanish/></w:rPr><w:t>Hidden</w:t></w:r><w:r><w:instrText>PAGE</w:instrText></w:r>
        <w:hyperlink r:id="a"><w:r><w:t>price</w:t></w:r></w:hyperlink><w:r><w:footnoteReference w:id="7"/>
        <mc:AlternateContent> <mc:Choice>{text_box}</mc:Choice><mc:Fallback>{text_box}</mc:Fallback></mc:AlternateContent>
        </w:r></w:p>"#
    );
    let expected = "New [price](https://example.com/?a&b)\\[1\\]\n\nBoxed\n\n\\[1\\] Net.";
    assert_eq!(markdown("a.docx", &docx(&body)).unwrap(), expected);
}

#[test]
fn what_a_style_hides_is_left_out_and_symbols_are_kept() {
    let body = r#"<w:p><w:pPr><w:pStyle w:val="Aside"/></w:pPr><w:r><w:t>Hidden</w:t></w:r>
        <w:r><w:rPr><w:vanish w:val="0"/></w:rPr><w:t>Shown</w:t></w:r></w:p>
        <w:p><w:r><w:rPr><w:rStyle w:val="Aside"/></w:rPr><w:t>Hidden</w:t></w:r>
        <w:r><w:sym w:font="Symbol" w:char="F0B3"/><w:t>5</w:t><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t>
        <w:sym w:font="Wingdings" w:char="F0FC"/><w:sym w:font="Webdings" w:char="F021"/></w:r></w:p>"#;
    assert_eq!(markdown("a.docx", &docx(body)).unwrap(), "Shown\n\n≥5μg✓\u{fffd}");
}

#[test]
fn slides_come_in_the_order_of_the_show_with_their_notes() {
    let line = |properties: &str, text: &str| format!("<a:p>{properties}<a:r><a:t>{text}</a:t></a:r></a:p>");
    let shape = |kind: &str, lines: &str| {
        format!(
            r#"<p:sp><p:nvSpPr><p:nvPr><p:ph type="{kind}"/></p:nvPr></p:nvSpPr><p:txBody>{lines}</p:txBody></p:sp>"#
        )
    };
    let bullets = line("", "Up") + &line(r#"<a:pPr lvl="1"><a:buAutoNum/></a:pPr>"#, "North");
    let first = [shape("body", &bullets), shape("title", &line("", "Sales")), shape("sldNum", &line("", "1"))].concat();
    let rows = [["A", "B"], ["1", "2"]].map(|row| row.map(|text| format!("<a:tc>{}</a:tc>", line("", text))).concat());
    let table = format!("<a:tbl><a:tr>{}</a:tr><a:tr>{}</a:tr></a:tbl>", rows[0], rows[1]);
    let last =
        format!("<p:graphicFrame><a:graphic><a:graphicData>{table}</a:graphicData></a:graphic></p:graphicFrame>");
    let order = r#"<p:sldId id="1" r:id="c"/><p:sldId id="2" r:id="b"/><p:sldId id="3" r:id="a"/>"#;
    let slides = [("a", "slide", "slides/1.xml"), ("b", "slide", "slides/2.xml"), ("c", "slide", "/ppt/slides/3.xml")];
    let file = archive(&[
        ("ppt/presentation.xml", &format!("<p:presentation><p:sldIdLst>{order}</p:sldIdLst></p:presentation>")),
        ("ppt/_rels/presentation.xml.rels", &links(&slides)),
        ("ppt/slides/1.xml", &format!("<p:sld>{last}</p:sld>")),
        ("ppt/slides/2.xml", &format!(r#"<p:sld show="0">{}</p:sld>"#, shape("title", &line("", "Hidden")))),
        ("ppt/slides/3.xml", &format!("<p:sld><p:grpSp>{first}</p:grpSp></p:sld>")),
        ("ppt/slides/_rels/3.xml.rels", &links(&[("n", "notesSlide", "../notes/1.xml")])),
        ("ppt/notes/1.xml", &format!("<p:notes>{}</p:notes>", shape("body", &line("", "Smile.")))),
    ]);
    let expected =
        "# Sales\n\n- Up\n  1. North\n\n## Notes\n\nSmile.\n\n# Slide 3\n\n| A | B |\n| --- | --- |\n| 1 | 2 |";
    assert_eq!(markdown("a.pptx", &file).unwrap(), expected);
    let pages = read("a.pptx", &file).unwrap().sections.into_iter().map(|section| section.page);
    assert_eq!(Vec::from_iter(pages), [Some(1), Some(1), Some(3)]);
}

#[test]
fn a_bomb_or_a_damaged_file_is_refused() {
    let stating = |size: u32| {
        let mut bytes = docx(&p("", "a").repeat(100));
        let entry = bytes.windows(4).rposition(|mark| mark == b"PK\x01\x02").unwrap();
        bytes[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
        bytes
    };
    assert_eq!(markdown("a.docx", &stating(1 << 30)), Err(Unreadable::DocumentTooLarge));
    assert_eq!(markdown("a.pptx", b"\xd0\xcf\x11\xe0"), Err(Unreadable::LockedDocument));
    assert_eq!(markdown("a.docx", &docx("")), Err(Unreadable::Empty));
    for bytes in [stating(100), docx(&"<w:sdt>".repeat(10_000)), docx(&p("", "&own;")), archive(&[]), b"text".to_vec()]
    {
        assert!(matches!(markdown("a.docx", &bytes), Err(Unreadable::DamagedDocument(_))));
    }
    assert!(matches!(markdown("a.pptx", &docx("")), Err(Unreadable::DamagedDocument(_))));
}

#[test]
fn every_other_format_is_markdown_too() {
    assert_eq!(markdown("a.md", b"# A\r\n\r\n* b").unwrap(), "# A\n\n* b");
    assert_eq!(markdown("a.html", b"<h2>A</h2><ul><li>b</ul>").unwrap(), "## A\n\n- b");
    assert_eq!(markdown("a.csv", b"a,b\n\"x\ny\",1|2").unwrap(), "| a | b |\n| --- | --- |\n| x<br>y | 1\\|2 |");
    let orders = markdown("a.xlsx", include_bytes!("files/orders.xlsx")).unwrap();
    assert!(orders.contains("# Orders\n\nOrders in January\n\n| Id | Zip |"), "{orders}");
    assert_eq!(markdown("a.pdf", include_bytes!("files/scan.pdf")), Err(Unreadable::Scanned));
}
