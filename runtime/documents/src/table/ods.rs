//! OpenDocument spreadsheets, read row by row. A run of equal cells or rows is stored once, so an empty one costs nothing.

use std::collections::HashSet;

use super::workbook::{SHEET_LIMIT, Sheet, check_names, damaged, refused};
use super::{Grid, Tally, cell_text};
use crate::Unreadable;
use crate::archive::Archive;
use crate::xml::{self, Element};

pub(super) const CONTENT: &str = "content.xml";
const MANIFEST: &str = "META-INF/manifest.xml";
/// The most spaces that one element stands for.
const MAX_SPACES: u32 = 100;

#[derive(Default)]
struct Reader {
    sheets: Vec<Sheet>,
    hidden_styles: HashSet<String>,
    grid: Grid,
    rows: u32,
    tally: Tally,
}

pub(super) fn sheets(archive: &mut Archive) -> Result<Vec<Sheet>, Unreadable> {
    if archive.has(MANIFEST) && archive.text(MANIFEST).map_err(refused)?.contains("encryption-data") {
        return Err(Unreadable::LockedWorkbook);
    }
    let (mut reader, mut read) = (Reader::default(), Ok(()));
    let root = xml::stream(&archive.text(CONTENT).map_err(refused)?, &mut |element| {
        if read.is_ok() {
            read = reader.take(element);
        }
        matches!(&*element.name, "style" | "table" | "table-row")
    });
    read?;
    root.map_err(refused)?.at(&["body", "spreadsheet"]).ok_or_else(|| damaged("it holds no spreadsheet"))?;
    check_names(reader.sheets)
}

impl Reader {
    fn take(&mut self, element: &Element) -> Result<(), Unreadable> {
        match &*element.name {
            "style" if element.at(&["table-properties"]).and_then(|it| it.attribute("display")) == Some("false") => {
                self.hidden_styles.extend(element.attribute("name").map(str::to_owned));
            }
            "table" if self.sheets.len() == SHEET_LIMIT => return Err(Unreadable::WorkbookTooLarge),
            "table" => {
                let unnamed = || format!("Sheet{}", self.sheets.len() + 1);
                let name = element.attribute("name").map_or_else(unnamed, str::to_owned);
                let is_visible = element.attribute("style-name").is_none_or(|it| !self.hidden_styles.contains(it));
                self.sheets.push(Sheet { name, is_visible, grid: std::mem::take(&mut self.grid) });
                self.rows = 0;
            }
            "table-row" => return self.row(element),
            _ => {}
        }
        Ok(())
    }

    fn row(&mut self, row: &Element) -> Result<(), Unreadable> {
        let (mut cells, mut column) = (Vec::new(), 0u32);
        for cell in row.children.iter().filter(|cell| cell.is("table-cell") || cell.is("covered-table-cell")) {
            let end = column.saturating_add(cell.number("number-columns-repeated").unwrap_or(1));
            let text = if cell.is("table-cell") { text(cell) } else { String::new() };
            if !text.trim().is_empty() && column < end {
                cells.push((column..end, text));
            }
            column = end;
        }
        let first = self.rows;
        self.rows = first.saturating_add(row.number("number-rows-repeated").unwrap_or(1));
        for line in (first..self.rows).take_while(|_| !cells.is_empty()) {
            for (columns, text) in &cells {
                columns.clone().try_for_each(|column| self.grid.add(line + 1, column, text, &mut self.tally))?;
            }
        }
        Ok(())
    }
}

/// As [`cell_text`] writes Excel's.
fn text(cell: &Element) -> String {
    let mut shown = String::new();
    for paragraph in cell.all("p") {
        write(paragraph, &mut shown);
        shown.push('\n');
    }
    let (shown, value) = (shown.trim(), |name: &str| cell.attribute(name));
    let typed = match value("value-type") {
        Some("float" | "percentage" | "currency") => {
            value("value").and_then(|it| it.parse().ok()).map(|number: f64| {
                // What is shown has the format's zeros, as in `007` and `2.50`.
                let is_plain = shown.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
                if is_plain && shown.parse::<f64>() == Ok(number) {
                    shown.to_owned()
                } else {
                    cell_text::digits(number)
                }
            })
        }
        Some("date") => value("date-value").map(|date| date.strip_suffix("T00:00:00").unwrap_or(date).to_owned()),
        Some("time") => value("time-value").and_then(clock),
        Some("boolean") => value("boolean-value").map(str::to_uppercase),
        _ => value("string-value").filter(|text| !text.is_empty()).map(str::to_owned),
    };
    typed.unwrap_or_else(|| shown.to_owned())
}

fn write(parent: &Element, text: &mut String) {
    for child in &parent.children {
        match &*child.name {
            "" => text.push_str(&child.text),
            "s" => text.push_str(&" ".repeat(child.number("c").unwrap_or(1).min(MAX_SPACES) as usize)),
            "tab" => text.push('\t'),
            "line-break" => text.push('\n'),
            "annotation" => {}
            _ => write(child, text),
        }
    }
}

/// `PT09H05M00S` is `09:05:00`.
fn clock(duration: &str) -> Option<String> {
    let (hours, rest) = duration.strip_prefix("PT")?.split_once('H')?;
    let (minutes, seconds) = rest.strip_suffix('S')?.split_once('M')?;
    let [hours, minutes, seconds] = [hours, minutes, seconds].map(|part| part.parse::<f64>().ok());
    let total = (hours? * 3600.0 + minutes? * 60.0 + seconds?).round() as u64;
    Some(format!("{:02}:{:02}:{:02}", total / 3600, total / 60 % 60, total % 60))
}
