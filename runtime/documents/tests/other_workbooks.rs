//! XLS and ODS.

use std::io::{Cursor, Write};

use flow_documents::{TableOptions, Unreadable, read_table};
use flow_protocol::Table;

use crate::office::archive;
use crate::tables::lines;

fn ods(rows: &str) -> Result<Table, Unreadable> {
    let content = format!(
        r#"<office:document-content><style:style style:name="off"><style:table-properties table:display="false"/></style:style>
        <office:body><office:spreadsheet><table:table table:name="Hidden" table:style-name="off"/>
        <table:table table:name="Orders">{rows}</table:table></office:spreadsheet></office:body></office:document-content>"#
    );
    read_table("a.ods", &archive(&[("content.xml", &content)]), TableOptions::default())
}

fn cell(attributes: &str, shown: &str) -> String {
    format!("<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>")
}

fn row(times: u32, cells: &str) -> String {
    format!(r#"<table:table-row table:number-rows-repeated="{times}">{cells}</table:table-row>"#)
}

#[test]
fn an_ods_cell_is_the_text_that_it_means() {
    let header = ["Id", "Sum", "Day", "At", "Paid", "Note"].map(|name| cell("", name)).concat();
    let cells = [
        cell(r#"office:value-type="float" office:value="7""#, "007"),
        cell(r#"office:value-type="currency" office:value="1234.5""#, "1.234,50 €"),
        cell(r#"office:value-type="date" office:date-value="2026-01-31""#, "31.01.26"),
        cell(r#"office:value-type="time" office:time-value="PT09H30M00S""#, "9:30"),
        cell(r#"office:value-type="boolean" office:boolean-value="true""#, "WAHR"),
        cell("", r#"a<text:s text:c="2"/><text:span>b</text:span>"#),
    ];
    let blank = cell(r#"table:number-columns-repeated="16384""#, "");
    let table =
        ods(&[row(1, &header), row(3, &blank), row(2, &cells.concat()), row(1_048_000, &blank)].concat()).unwrap();
    let line = "007|1234.5|2026-01-31|09:30:00|TRUE|a  b";
    assert_eq!(lines(&table), ["Id|Sum|Day|At|Paid|Note", line, line]);
    assert_eq!((table.lines, table.sheets), (vec![5, 6], vec!["Orders".to_owned()]));
}

#[test]
fn a_repeated_ods_cell_counts_each_time() {
    let cells = cell(r#"table:number-columns-repeated="16384""#, &("x".to_owned() + &" ".repeat(30_000) + "x"));
    assert_eq!(ods(&row(1_000_000, &cells)), Err(Unreadable::TooManyCells));
}

fn record(kind: u16, parts: &[&[u8]]) -> Vec<u8> {
    let data = parts.concat();
    [&kind.to_le_bytes()[..], &(data.len() as u16).to_le_bytes(), &data].concat()
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_le_bytes()[..], &[0], text.as_bytes()].concat()
}

/// One sheet, whose styles are plain, `000` and a date.
fn xls(first: &[u8], strings: &[&str], cells: &[u8]) -> Result<Table, Unreadable> {
    let begin = |kind: u8| record(0x809, &[&[0, 6, kind, 0], &[0; 12]]);
    let styles = [0u16, 164, 14].map(|format| record(0xE0, &[&[0, 0], &format.to_le_bytes(), &[0; 16]])).concat();
    let (count, texts) =
        ((strings.len() as u32).to_le_bytes(), Vec::from_iter(strings.iter().flat_map(|it| string(it))));
    let format = record(0x41E, &[&[164, 0], &string("000")]);
    let globals = [begin(5), first.to_vec(), format, styles, record(0xFC, &[&count, &count, &texts])].concat();
    let sheet = |start: usize| record(0x85, &[&(start as u32).to_le_bytes(), &[0, 0, 6, 0], b"Orders"]);
    let end = record(0x0A, &[]);
    let start = globals.len() + sheet(0).len() + end.len();
    let stream = [globals, sheet(start), end.clone(), begin(0x10), cells.to_vec(), end].concat();
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream("Workbook").unwrap().write_all(&stream).unwrap();
    file.flush().unwrap();
    read_table("a.xls", &file.into_inner().into_inner(), TableOptions::default())
}

fn shared(row: u16, column: u8, index: u32) -> Vec<u8> {
    record(0xFD, &[&row.to_le_bytes(), &[column, 0, 0, 0], &index.to_le_bytes()])
}

#[test]
fn an_xls_cell_is_the_text_that_it_means() {
    let number =
        |column: u8, style: u8, value: f64| record(0x203, &[&[2, 0, column, 0, style, 0], &value.to_le_bytes()]);
    let header = [shared(1, 1, 0), shared(1, 2, 1), shared(1, 3, 2)].concat();
    let cells = [header, number(1, 1, 7.0), number(2, 0, 2.5), number(3, 2, 46053.0)].concat();
    let table = xls(&[], &["Id", "Sum", "Day"], &cells).unwrap();
    assert_eq!(lines(&table), ["Id|Sum|Day", "007|2.5|2026-01-31"]);
    assert_eq!((table.lines, table.sheet.as_deref()), (vec![3], Some("Orders")));
}

#[test]
fn an_xls_that_is_locked_or_would_fill_memory_is_refused() {
    assert_eq!(xls(&record(0x2F, &[&[0; 6]]), &[], &[]), Err(Unreadable::LockedWorkbook));
    let cells = Vec::from_iter((0..40_000).flat_map(|row| shared(row, 0, 1)));
    assert_eq!(xls(&[], &["a", &"x".repeat(8000)], &cells), Err(Unreadable::WorkbookTooLarge));
}
