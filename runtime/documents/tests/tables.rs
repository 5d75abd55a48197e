//! CSV, as spreadsheets and people save it.

use flow_documents::{TableOptions, Unreadable, read_table};
use flow_protocol::Table;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::{read, read_text};

const CLEAN: &str = "id,name,amount\n007,\"Müller, Zoë\",1.50\n12345678901234567890,\"5\"\" pipe\",-3\n";

fn table(content: impl AsRef<[u8]>) -> Table {
    read_table("a.csv", content.as_ref(), TableOptions::default()).unwrap()
}

/// The header and each row, with `|` between cells.
pub fn lines(table: &Table) -> Vec<String> {
    [&table.headers].into_iter().chain(&table.rows).map(|row| row.join("|")).collect()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let expected = ["id|name|amount", "007|Müller, Zoë|1.50", "12345678901234567890|5\" pipe|-3"];
    let with = |separator: &str| CLEAN.replace(", ", "¸").replace(',', separator).replace('¸', ", ");
    let mut forms = vec![CLEAN.trim_end().to_owned(), format!("```csv\n{CLEAN}```\n"), CLEAN.replace('ü', "u\u{308}")];
    for separator in [",", ";", "\t", "|", ", ", " ; "] {
        let (text, bare) = (with(separator), separator.trim_matches(' '));
        forms.extend(["\r\n", "\r", "\n\n", "\n \n"].map(|end| text.replace('\n', end)));
        forms.extend([format!("{bare}\n"), format!("\n{bare}{bare}\n")].map(|end| text.replace('\n', &end)));
        let tops = ["\u{feff}", "Orders\n", "Orders; all, by id\nJanuary, 2026\n\n", "Orders¦¦\n¦¦\n", "sep=¦\r\n"];
        let notes = ["Shop¦Main\nExported¦2026-01-31\n", "Account:¦12\n\n"];
        forms.extend(tops.iter().chain(&notes).map(|top| top.replace('¦', bare) + &text));
    }
    for form in &forms {
        assert_eq!(lines(&table(form)), expected, "{form:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", with("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(lines(&table(utf16)), expected);
}

#[test]
fn a_separator_inside_cells_is_not_taken_for_the_table_s() {
    assert_eq!(lines(&table("a;b\n1,5;2,5\n3,5;4,5")), ["a|b", "1,5|2,5", "3,5|4,5"]);
    assert_eq!(lines(&table("id,tags\n1,a;b;c\n2,d;e;f")), ["id|tags", "1|a;b;c", "2|d;e;f"]);
    assert_eq!(lines(&table("Name;Price, net\nA;1,5")), ["Name|Price, net", "A|1,5"]);
    assert_eq!(lines(&table("name\nAl\nLi, Bo\nCy")), ["name", "Al", "Li, Bo", "Cy"]);
    assert_eq!(lines(&table("name\nLi, Bo\nNg, Al\nOh, Cy")), ["name", "Li, Bo", "Ng, Al", "Oh, Cy"]);
    assert_eq!(lines(&table("amount\n1,5\n2,5")), ["amount", "1,5", "2,5"]);
    let options = TableOptions { separator: Some(b';'), ..TableOptions::default() };
    assert_eq!(lines(&read_table("a.csv", b"a,b;c\n1,2;3\n4,5", options).unwrap()), ["a,b|c", "1,2|3", "4,5|"]);
}

#[test]
fn rows_keep_their_line_numbers_and_the_title_is_given() {
    let table = table("sep=;\r\nOrders\r\n\r\nid;note\r\n1;\"a\r\nb\"\r\n\r\n\r\n2;c\r\nTotal;2");
    assert_eq!((table.title.as_deref(), &table.lines[..]), (Some("Orders"), &[5, 9, 10][..]));
    assert_eq!(table.rows[0], ["1", "a\nb"]);
    assert_eq!(table.warnings, ["Row 10 looks like a total. It is among the rows."]);
}

#[test]
fn every_column_gets_a_name_of_its_own() {
    assert_eq!(table("a,a,,a_2,\"x\n y\"\n1,2,3,4,5\n1,2,3,4,5").headers, ["a", "a_3", "column3", "a_2", "x y"]);
    assert_eq!(lines(&table(",a,b\n0,x,y\n1,z,w")), ["column1|a|b", "0|x|y", "1|z|w"]);
    assert_eq!(lines(&table("a,,c\nx,y,z\nu,v,w")), ["a|column2|c", "x|y|z", "u|v|w"]);
    assert_eq!(table("a,b\n1,2,3\n4,5,6").headers, ["a", "b", "column3"]);
}

#[test]
fn ragged_rows_lose_nothing() {
    let table = table("a,b\nx,y,z\nu\nv,w");
    assert_eq!(lines(&table), ["a|b|extra1", "x|y|z", "u||", "v|w|"]);
    assert_eq!(table.warnings, ["Row 2 has more cells than the header. They are in `extra` columns."]);
}

#[test]
fn a_header_that_is_a_guess_is_named_and_can_be_given() {
    let text = "Who,,What,\nname,city,item,price\nAl,Rome,pen,2\nBo,Oslo,ink,3";
    let guessed = table(text);
    assert_eq!(guessed.headers, ["name", "city", "item", "price"]);
    assert_eq!(guessed.warnings, ["Row 2 was taken for the header. If it is another, give `headerRow`."]);
    assert_eq!(table("1,2\n3,4").warnings.len(), 1);
    assert!(table("item,weight\n,kg\npen,2").warnings[0].starts_with("Row 2 looks like units"));
    let at = |row| read_table("a.csv", text.as_bytes(), TableOptions { header_row: Some(row), ..Default::default() });
    assert_eq!(at(1).unwrap().headers, ["Who", "column2", "What", "column4"]);
    assert_eq!(at(9), Err(Unreadable::NoHeader(9)));
}

#[test]
fn labels_and_values_above_the_header_are_its_title() {
    let beside =
        "导出人：,于,,,\n导出时间：,2023年03月04日,,,\n周期,2023-03-01-2023-03-31,,,\n,,领域,范围,人数\n,,平台,,9\n";
    let many = "By:,Al\nShop:,Main\nFrom:,May\nTo:,June\nSort:,up\nKind:,all\nid,item,qty\n1,pen,2\n";
    let narrow = "Account:,Main\nOwner:,Al\nitem,qty\npen,2\n";
    for (text, expected) in [
        (beside, ["领域|范围|人数", "平台||9"]),
        (&beside.replace(",,,\n", "\n"), ["领域|范围|人数", "平台||9"]),
        (many, ["id|item|qty", "1|pen|2"]),
        (&many.replace(':', ""), ["id|item|qty", "1|pen|2"]),
        (narrow, ["item|qty", "pen|2"]),
        (&narrow.replace(':', "："), ["item|qty", "pen|2"]),
    ] {
        let table = table(text);
        assert_eq!(lines(&table), expected, "{text:?}");
        assert!(table.warnings[0].contains("was taken for the header"), "{text:?}");
    }
    assert_eq!(table("Item:,Qty:\npen,none\nink,2").headers, ["Item:", "Qty:"]);
}

#[test]
fn stray_quotes_are_text_and_an_open_one_is_refused() {
    assert_eq!(table("a\tb\n\"Al\" Smith\t5\" pipe").rows, [["\"Al\" Smith", "5\" pipe"]]);
    for text in ["a,b\n1,\"x\n2,y\n", "a,b\n1,\"x\n2,\"y\"\n"] {
        assert_eq!(read_table("a.csv", text.as_bytes(), TableOptions::default()), Err(Unreadable::OpenQuote(2)));
    }
}

#[test]
fn what_is_no_table_says_why() {
    let refusal = |name, bytes: &[u8]| read_table(name, bytes, TableOptions::default()).unwrap_err();
    assert_eq!(refusal("a.csv", b""), Unreadable::Empty);
    assert_eq!(refusal("a.csv", b",,\n \n"), Unreadable::Empty);
    assert_eq!(refusal("a.csv", b"K\xf6ln"), Unreadable::NotText);
    assert_eq!(refusal("a.pdf", b"a,b"), Unreadable::NoTable);
    let wide_and_long = "h,".repeat(2000) + &"\nx".repeat(1001);
    assert_eq!(refusal("a.csv", wide_and_long.as_bytes()), Unreadable::TooManyCells);
    let long_header = "h".repeat(1 << 17) + &"\nx".repeat(1025);
    assert_eq!(refusal("a.csv", long_header.as_bytes()), Unreadable::LongHeaders);
    assert_eq!(lines(&table("a,b")), ["a|b"]);
}

#[test]
fn whatever_a_csv_writer_wrote_is_read_back_and_no_text_panics() {
    let mut random = StdRng::seed_from_u64(7);
    let pieces = ["a", "é", "0", "1", ",", ";", "\t", "|", "\"", "\n", " ", "=", "sep="];
    let mut text =
        |most| String::from_iter((0..random.random_range(0..most)).map(|_| *pieces.choose(&mut random).unwrap()));
    for round in 0..200 {
        let rows = Vec::from_iter((0..4).map(|_| [(); 3].map(|()| format!("x{}y", text(5)))));
        let mut writer = csv::WriterBuilder::new().delimiter(b",;\t"[round % 3]).from_writer(Vec::new());
        writer.write_record(["p", "q", "r"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let written = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        assert_eq!(table(&written).rows, rows, "{written:?}");
        if let Ok(table) = read_table("a.csv", text(30).as_bytes(), TableOptions::default()) {
            assert!(table.rows.iter().all(|row| row.len() == table.headers.len()));
        }
    }
}

#[test]
fn as_a_document_each_row_names_its_columns_and_as_text_it_is_unchanged() {
    let text = "Staff\nname;city;note\nAl;Rome;\nBo;;\n";
    let sections = read("a.csv", text.as_bytes()).unwrap().sections;
    assert_eq!(sections[0].blocks, ["Staff", "note", "name: Al | city: Rome", "name: Bo"]);
    assert_eq!(read_text("a.csv", format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()).unwrap(), text);
}
