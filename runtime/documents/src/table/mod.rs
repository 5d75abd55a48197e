//! Tables from CSV files and workbooks. Every cell is text, and stays the text that it was.

mod cell_text;
mod delimited;
mod header;
mod ods;
mod separator;
mod shape;
mod workbook;
mod xls;
mod xls_records;

use flow_protocol::Table;
use unicode_normalization::UnicodeNormalization;

use crate::{FILE_LIMIT, Format, Section, TEXT_LIMIT, Unreadable, text};

/// The most cells in a file, and the most rows times columns in a table.
pub(crate) const CELL_LIMIT: usize = 2_000_000;
/// A flow gets each row as a map, which holds every header.
pub(crate) const REPEATED_HEADERS_LIMIT: usize = 128 << 20;
pub(crate) use workbook::SHEET_LIMIT;

/// What is left out is worked out from the file.
#[derive(Clone, Copy, Debug, Default)]
pub struct TableOptions<'a> {
    pub sheet: Option<&'a str>,
    /// From 1.
    pub header_row: Option<u32>,
    pub separator: Option<u8>,
    /// Of CSV that is not UTF-8.
    pub encoding: Option<&'a str>,
}

/// The rows of a file or a sheet that hold anything.
#[derive(Clone, Default)]
struct Grid {
    sheet: Option<String>,
    rows: Vec<Row>,
    warnings: Vec<String>,
}

#[derive(Clone)]
struct Row {
    line: u32,
    /// Those that are not empty, each with its column from 0. A sparse sheet so takes little room.
    cells: Vec<(u32, String)>,
}

/// What has been read of a file so far.
#[derive(Default)]
struct Tally {
    cells: usize,
    bytes: usize,
}

impl Grid {
    fn add(&mut self, line: u32, column: u32, text: &str, tally: &mut Tally) -> Result<(), Unreadable> {
        tally.bytes += text.len();
        let text = text.trim();
        tally.cells += usize::from(!text.is_empty());
        if tally.cells > CELL_LIMIT || tally.bytes > FILE_LIMIT {
            return Err(Unreadable::TooManyCells);
        }
        let cell = (column, if text.is_ascii() { text.to_owned() } else { text.nfc().collect() });
        match self.rows.last_mut() {
            _ if text.is_empty() => {}
            Some(row) if row.line == line => row.cells.push(cell),
            _ => self.rows.push(Row { line, cells: vec![cell] }),
        }
        Ok(())
    }
}

impl Row {
    fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|(_, text)| text.as_str())
    }
}

/// A name that ends in `xlsx`, `xlsm`, `xls` or `ods` is a workbook, and any other that is no document's is CSV.
pub fn read_table(name: &str, bytes: &[u8], options: TableOptions) -> Result<Table, Unreadable> {
    if bytes.len() > FILE_LIMIT {
        return Err(Unreadable::TooLarge);
    }
    let table = match Format::of(name).unwrap_or(Format::Delimited) {
        Format::Workbook => from_workbook(bytes, options),
        Format::Delimited | Format::Text if options.sheet.is_some() => Err(Unreadable::NoSheets),
        Format::Delimited | Format::Text => {
            let text = text::lines(bytes, options.encoding, FILE_LIMIT)?;
            shape::table(delimited::grid(&text, options.separator)?, options.header_row)
        }
        _ => Err(Unreadable::NoTable),
    }?;
    let repeated = table.headers.iter().map(String::len).sum::<usize>().saturating_mul(table.rows.len());
    if repeated > REPEATED_HEADERS_LIMIT { Err(Unreadable::LongHeaders) } else { Ok(table) }
}

fn from_workbook(bytes: &[u8], options: TableOptions) -> Result<Table, Unreadable> {
    let mut workbook = workbook::Workbook::open(bytes)?;
    let sheets = workbook.visible_sheets();
    let mut grid = match options.sheet {
        Some(sheet) => workbook.grid(sheet)?,
        None => first_table(&mut workbook, &sheets)?,
    };
    if let (None, Some(read), 2..) = (options.sheet, &grid.sheet, sheets.len()) {
        grid.warnings.push(format!("Of the sheets {sheets:?}, only {read:?} was read. Choose one with `sheet`."));
    }
    Ok(Table { sheets, ..shape::table(grid, options.header_row)? })
}

/// A cover sheet of a few lines is passed over, unless no sheet has more.
fn first_table(workbook: &mut workbook::Workbook, sheets: &[String]) -> Result<Grid, Unreadable> {
    let mut first = None;
    for sheet in sheets {
        let grid = workbook.grid(sheet)?;
        if grid.rows.iter().filter(|row| row.cells.len() > 1).nth(1).is_some() {
            return Ok(grid);
        }
        first = first.or(Some(grid).filter(|grid| !grid.rows.is_empty()));
    }
    first.ok_or(Unreadable::Empty)
}

fn grids(format: Format, bytes: &[u8], encoding: Option<&str>) -> Result<Vec<Grid>, Unreadable> {
    let mut grids = match format {
        Format::Workbook => {
            let mut workbook = workbook::Workbook::open(bytes)?;
            workbook.visible_sheets().iter().map(|sheet| workbook.grid(sheet)).collect::<Result<_, _>>()?
        }
        _ => vec![delimited::grid(&text::lines(bytes, encoding, TEXT_LIMIT)?, None)?],
    };
    grids.retain(|grid| !grid.rows.is_empty());
    Ok(grids)
}

/// A section for each sheet. Each row is a block that names its columns, so that any passage can be understood alone.
pub(crate) fn sections(format: Format, bytes: &[u8], encoding: Option<&str>) -> Result<Vec<Section>, Unreadable> {
    let (mut sections, mut size) = (Vec::new(), 0);
    for grid in grids(format, bytes, encoding)? {
        let Table { headers, rows, title, sheet, .. } = shape::table(grid, None)?;
        let mut blocks = Vec::from_iter(title);
        // A header with nothing under it would otherwise be lost.
        let unused = headers.iter().enumerate().filter(|(column, _)| rows.iter().all(|row| row[*column].is_empty()));
        let unused = Vec::from_iter(unused.map(|(_, header)| header.as_str()));
        blocks.extend((!unused.is_empty()).then(|| unused.join(" | ")));
        for row in rows {
            let cells = headers.iter().zip(&row).filter(|(_, cell)| !cell.is_empty());
            let block = Vec::from_iter(cells.map(|(header, cell)| format!("{header}: {cell}"))).join(" | ");
            size += block.len();
            if size > TEXT_LIMIT {
                return Err(Unreadable::TooMuchText);
            }
            blocks.push(block);
        }
        sections.push(Section { headings: Vec::from_iter(sheet), page: None, blocks });
    }
    Ok(sections)
}

/// A Markdown table for each sheet, under the sheet's name.
pub(crate) fn markdown(format: Format, bytes: &[u8], encoding: Option<&str>) -> Result<String, Unreadable> {
    let escaped =
        |cell: &String| cell.replace('\\', "\\\\").replace('|', "\\|").replace('\r', "").replace('\n', "<br>");
    let line = |cells: &[String]| format!("| {} |\n", Vec::from_iter(cells.iter().map(escaped)).join(" | "));
    let mut text = String::new();
    for grid in grids(format, bytes, encoding)? {
        let Table { headers, rows, title, sheet, .. } = shape::table(grid, None)?;
        text.extend(sheet.map(|sheet| format!("# {}\n\n", escaped(&sheet))));
        text.extend(title.map(|title| title + "\n\n"));
        text += &line(&headers);
        text += &format!("|{}\n", " --- |".repeat(headers.len()));
        text.extend(rows.iter().map(|row| line(row)));
        text.push('\n');
        if text.len() > TEXT_LIMIT {
            return Err(Unreadable::TooMuchText);
        }
    }
    text.truncate(text.trim_end().len());
    Ok(text)
}

/// A workbook as CSV. Of several sheets, each is under its name.
pub(crate) fn workbook_text(bytes: &[u8]) -> Result<String, Unreadable> {
    let grids = grids(Format::Workbook, bytes, None)?;
    let (mut sheets, mut size) = (Vec::new(), 0);
    for grid in &grids {
        let columns = shape::used_columns(&grid.rows)?;
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in &grid.rows {
            writer.write_record(shape::spread(row, &columns)).map_err(workbook::damaged)?;
        }
        let text = writer.into_inner().map_err(workbook::damaged)?;
        size += text.len();
        if size > TEXT_LIMIT {
            return Err(Unreadable::TooMuchText);
        }
        let name = grid.sheet.as_ref().filter(|_| grids.len() > 1).map(|name| format!("{name}\n")).unwrap_or_default();
        sheets.push(name + &String::from_utf8_lossy(&text));
    }
    Ok(sheets.join("\n"))
}
