//! Excel workbooks, read cell by cell so that the size of a sheet's range costs nothing.

use std::fmt::Display;
use std::io::{self, Cursor, Read};
use std::time::{Duration, Instant};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::{Grid, Tally, cell_text};
use crate::Unreadable;

pub(crate) const UNPACKED_LIMIT: u64 = 256 << 20;
pub(crate) const SHEET_LIMIT: usize = 1000;
/// A style takes many times its size in memory.
const STYLES_LIMIT: u64 = 16 << 20;
/// Many sheets may be one large part of the archive, read again for each.
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// How an encrypted workbook and an `.xls` both begin.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub(super) struct Workbook<'a> {
    xlsx: Xlsx<Cursor<&'a [u8]>>,
    tally: Tally,
    opened: Instant,
}

impl<'a> Workbook<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Workbook<'a>, Unreadable> {
        match bytes {
            [] => return Err(Unreadable::Empty),
            _ if bytes.starts_with(COMPOUND_FILE) => return Err(Unreadable::LockedWorkbook),
            _ => check_unpacked_size(bytes)?,
        }
        let xlsx = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
        if xlsx.sheets_metadata().len() > SHEET_LIMIT {
            return Err(Unreadable::WorkbookTooLarge);
        }
        Ok(Workbook { xlsx, tally: Tally::default(), opened: Instant::now() })
    }

    pub fn visible_sheets(&self) -> Vec<String> {
        let sheets = self.xlsx.sheets_metadata().iter();
        let sheets = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
        sheets.map(|sheet| sheet.name.clone()).collect()
    }

    /// As in Excel, a sheet's name may be in any letter case.
    pub fn grid(&mut self, sheet: &str) -> Result<Grid, Unreadable> {
        if self.opened.elapsed() > TIME_LIMIT {
            return Err(Unreadable::WorkbookTooLarge);
        }
        let sheets = self.xlsx.sheet_names();
        let Some(sheet) = sheets.iter().find(|name| name.to_lowercase() == sheet.to_lowercase()) else {
            return Err(Unreadable::NoSuchSheet(sheet.to_owned(), sheets));
        };
        let mut grid = Grid { sheet: Some(sheet.clone()), ..Grid::default() };
        let (mut has_blanks, mut rounded) = (false, None);
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).map_err(damaged)?;
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let ((row, column), value) = (cell.get_position(), cell.get_value());
            let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
            let text = cell_text::text(value, format.map_or("", |format| &format.format_code));
            has_blanks |= *value == DataRef::Empty;
            rounded = rounded.or(cell_text::may_be_rounded(value).then_some(row.saturating_add(1)));
            grid.add(row.saturating_add(1), column, &text, &mut self.tally)?;
        }
        drop(cells);
        if let Some(row) = rounded {
            let warning = format!("Row {row} has a number of more than 15 digits, and Excel keeps only 15.");
            grid.warnings.push(warning + " Store such a column as text.");
        }
        if has_blanks && let Some(row) = self.first_formula_without_result(sheet)? {
            let warning = format!("Row {row} has a formula with no saved result, and such cells are empty.");
            grid.warnings.push(warning + " Open the file in a spreadsheet and save it.");
        }
        Ok(grid)
    }

    /// Programs that write workbooks often leave the computing to Excel.
    fn first_formula_without_result(&mut self, sheet: &str) -> Result<Option<u32>, Unreadable> {
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).map_err(damaged)?;
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            if cell.formula.is_some() && cell.value == DataRef::Empty {
                return Ok(Some(cell.pos.0.saturating_add(1)));
            }
        }
        Ok(None)
    }
}

/// An archive states the size of each part, and is then held to it.
fn check_unpacked_size(bytes: &[u8]) -> Result<(), Unreadable> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut total: u64 = 0;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        total = total.saturating_add(part.size());
        let is_styles = part.name_raw().to_ascii_lowercase().ends_with(b"styles.xml");
        if total > UNPACKED_LIMIT || is_styles && part.size() > STYLES_LIMIT {
            return Err(Unreadable::WorkbookTooLarge);
        }
    }
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let stated = part.size();
        if io::copy(&mut part.take(stated + 1), &mut io::sink()).map_err(damaged)? > stated {
            return Err(damaged("a part is larger than it says"));
        }
    }
    Ok(())
}

pub(super) fn damaged(reason: impl Display) -> Unreadable {
    Unreadable::DamagedWorkbook(reason.to_string())
}
