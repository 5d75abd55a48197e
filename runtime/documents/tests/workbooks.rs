//! Excel workbooks. `orders.xlsx` was written by XlsxWriter.

use std::io::{Cursor, Write};

use flow_documents::{TableOptions, Unreadable, read_table};
use flow_protocol::Table;
use zip::write::SimpleFileOptions;

use crate::tables::lines;
use crate::{read, read_text};

const ORDERS: &[u8] = include_bytes!("files/orders.xlsx");
const SHEET: &str = "xl/worksheets/sheet1.xml";

fn sheet(bytes: &[u8], sheet: Option<&str>) -> Result<Table, Unreadable> {
    read_table("a.XLSX", bytes, TableOptions { sheet, ..TableOptions::default() })
}

/// The workbook with these rows on its first sheet, which is the archive's last part.
fn with_rows(rows: &str) -> Vec<u8> {
    let mut original = zip::ZipArchive::new(Cursor::new(ORDERS)).unwrap();
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..original.len() {
        let part = original.by_index(index).unwrap();
        if part.name_raw() != SHEET.as_bytes() {
            archive.raw_copy_file(part).unwrap();
        }
    }
    archive.start_file(SHEET, SimpleFileOptions::default()).unwrap();
    write!(archive, r#"<worksheet><dimension ref="A1:XFD1048576"/><sheetData>{rows}</sheetData></worksheet>"#).unwrap();
    archive.finish().unwrap().into_inner()
}

#[test]
fn cells_are_the_text_that_they_mean() {
    let table = sheet(ORDERS, None).unwrap();
    let expected = [
        "Id|Zip|Ordered|Amount|Paid|Card|At|Took|Share",
        "007|02134|2026-01-31|1234.50|TRUE|4111111111111111111|09:30:00|36:00:00|0.125",
        "123456789012|012-34-5678|2026-02-01T14:05:09|0.3|#DIV/0!||||0.00000012",
    ];
    assert_eq!(lines(&table), expected);
    assert_eq!((table.title.as_deref(), &table.lines[..]), (Some("Orders in January"), &[4, 6][..]));
}

#[test]
fn the_first_sheet_with_a_table_is_read_and_the_others_are_named() {
    let first = sheet(ORDERS, None).unwrap();
    assert_eq!((first.sheet.as_deref(), first.sheets.join(" ")), (Some("Orders"), "Blank Orders Staff".to_owned()));
    assert!(first.warnings[0].contains("only \"Orders\" was read"), "{:?}", first.warnings);
    let covered = with_rows(r#"<row><c t="str"><v>Exported</v></c></row><row><c><v>1</v></c></row>"#);
    assert_eq!(sheet(&covered, None).unwrap().rows, first.rows);
    let staff = sheet(ORDERS, Some("staff")).unwrap();
    assert_eq!((lines(&staff).join("/"), staff.warnings.len()), ("name|city/Zoë|Köln, Süd".to_owned(), 0));
    assert_eq!(sheet(ORDERS, Some("Blank")), Err(Unreadable::Empty));
    assert!(sheet(ORDERS, Some("Stuff")).unwrap_err().to_string().contains("\"Staff\""));
}

#[test]
fn as_a_document_it_is_every_sheet_that_is_not_hidden() {
    let sections = read("a.xlsx", ORDERS).unwrap().sections;
    assert_eq!(Vec::from_iter(sections.iter().map(|section| section.headings.concat())), ["Orders", "Staff"]);
    assert_eq!(sections[1].blocks, ["name: Zoë | city: Köln, Süd"]);
    let text = read_text("a.xlsx", ORDERS).unwrap();
    assert!(
        text.starts_with("Orders\nOrders in January,,") && text.ends_with("\n\nStaff\nname,city\nZoë,\"Köln, Süd\"\n")
    );
}

#[test]
fn what_excel_has_lost_or_not_computed_gets_a_warning() {
    let rows = r#"<row><c t="str"><v>a</v></c></row><row><c><v>4.11111111111111E+18</v></c></row><row><c><f>1+1</f><v/></c></row>"#;
    let table = sheet(&with_rows(rows), Some("Blank")).unwrap();
    assert_eq!(table.rows, [["4111111111111110000"]]);
    assert!(table.warnings[0].starts_with("Row 2 has a number of more than 15 digits"));
    assert!(table.warnings[1].starts_with("Row 3 has a formula with no saved result"));
}

#[test]
fn a_sparse_sheet_costs_only_its_cells_and_is_refused_if_its_table_is_huge() {
    let corners = r#"<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>2</v></c></row>"#;
    assert_eq!(sheet(&with_rows(corners), Some("Blank")).unwrap().lines, [1_048_576]);
    let column = |index: u8| char::from(b'A' + index % 26);
    let places =
        (0..3).flat_map(|a| (0..26).flat_map(move |b| (0..26).map(move |c| String::from_iter([a, b, c].map(column)))));
    let diagonal =
        String::from_iter(places.zip(1..).map(|(at, row)| format!(r#"<row><c r="{at}{row}"><v>1</v></c></row>"#)));
    assert_eq!(sheet(&with_rows(&diagonal), Some("Blank")), Err(Unreadable::TooManyCells));
    assert_eq!(read_text("a.xlsx", &with_rows(&diagonal)), Err(Unreadable::TooManyCells));
}

#[test]
fn an_archive_is_held_to_the_sizes_that_it_states() {
    let stating = |size: u32| {
        let mut bytes = with_rows(&"<row/>".repeat(1000));
        let entry = bytes.windows(4).rposition(|mark| mark == b"PK\x01\x02").unwrap();
        bytes[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
        sheet(&bytes, None).unwrap_err()
    };
    assert_eq!(stating(1 << 30), Unreadable::WorkbookTooLarge);
    assert!(matches!(stating(100), Unreadable::DamagedWorkbook(_)));
}

#[test]
fn what_is_no_workbook_says_why() {
    assert_eq!(sheet(b"", None), Err(Unreadable::Empty));
    assert_eq!(sheet(b"\xd0\xcf\x11\xe0\xa1\xb1", None), Err(Unreadable::LockedWorkbook));
    for bytes in [b"a,b\n1,2", &ORDERS[..ORDERS.len() / 2]] {
        assert!(matches!(sheet(bytes, None), Err(Unreadable::DamagedWorkbook(_))));
    }
}
