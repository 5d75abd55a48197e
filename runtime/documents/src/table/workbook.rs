//! Workbooks. An `.xlsx` is read cell by cell so that the size of a sheet's range costs nothing.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Cursor;
use std::time::{Duration, Instant};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::{Grid, Tally, cell_text, ods, xls};
use crate::Unreadable;
use crate::archive::{Archive, COMPOUND_FILE, Fault};

pub(crate) const SHEET_LIMIT: usize = 1000;
/// A style takes many times its size in memory.
const STYLES_LIMIT: u64 = 16 << 20;
/// Many sheets may be one large part of the archive, read again for each.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Its content says which it is, since many a file has another format's name.
pub(super) enum Workbook<'a> {
    Streamed(Box<Streamed<'a>>),
    /// XLS and ODS have all their sheets in one part, and are read at once.
    Whole(Vec<Sheet>),
}

pub(super) struct Sheet {
    pub name: String,
    pub is_visible: bool,
    pub grid: Grid,
}

pub(super) struct Streamed<'a> {
    xlsx: Xlsx<Cursor<&'a [u8]>>,
    tally: Tally,
    opened: Instant,
}

impl<'a> Workbook<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Workbook<'a>, Unreadable> {
        let mut archive = match bytes {
            [] => return Err(Unreadable::Empty),
            _ if bytes.starts_with(COMPOUND_FILE) => return xls::sheets(bytes).map(Workbook::Whole),
            _ => Archive::open(bytes).map_err(refused)?,
        };
        if archive.has(ods::CONTENT) && !archive.has("[Content_Types].xml") {
            return ods::sheets(&mut archive).map(Workbook::Whole);
        }
        if archive.largest_ending_in("styles.xml") > STYLES_LIMIT {
            return Err(Unreadable::WorkbookTooLarge);
        }
        let xlsx = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
        if xlsx.sheets_metadata().len() > SHEET_LIMIT {
            return Err(Unreadable::WorkbookTooLarge);
        }
        Ok(Workbook::Streamed(Box::new(Streamed { xlsx, tally: Tally::default(), opened: Instant::now() })))
    }

    pub fn visible_sheets(&self) -> Vec<String> {
        match self {
            Workbook::Streamed(it) => {
                it.xlsx.sheets_metadata().iter().filter(|sheet| is_visible(sheet)).map(|it| it.name.clone()).collect()
            }
            Workbook::Whole(sheets) => sheets.iter().filter(|it| it.is_visible).map(|it| it.name.clone()).collect(),
        }
    }

    /// As in Excel, a sheet's name may be in any letter case.
    pub fn grid(&mut self, sheet: &str) -> Result<Grid, Unreadable> {
        let names = match self {
            Workbook::Streamed(it) => it.xlsx.sheet_names(),
            Workbook::Whole(sheets) => sheets.iter().map(|sheet| sheet.name.clone()).collect(),
        };
        let Some(index) = names.iter().position(|name| name.to_lowercase() == sheet.to_lowercase()) else {
            return Err(Unreadable::NoSuchSheet(sheet.to_owned(), names));
        };
        match self {
            Workbook::Streamed(it) => it.grid(&names[index]),
            Workbook::Whole(sheets) => Ok(Grid { sheet: Some(names[index].clone()), ..sheets[index].grid.clone() }),
        }
    }
}

pub(super) fn is_visible(sheet: &calamine::Sheet) -> bool {
    sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
}

/// Two sheets of one name would have the same cells counted once and copied twice.
pub(super) fn check_names(sheets: Vec<Sheet>) -> Result<Vec<Sheet>, Unreadable> {
    let names: HashSet<String> = sheets.iter().map(|sheet| sheet.name.to_lowercase()).collect();
    if names.len() == sheets.len() { Ok(sheets) } else { Err(damaged("two sheets have the same name")) }
}

impl Streamed<'_> {
    fn grid(&mut self, sheet: &str) -> Result<Grid, Unreadable> {
        if self.opened.elapsed() > TIME_LIMIT {
            return Err(Unreadable::WorkbookTooLarge);
        }
        let mut grid = Grid { sheet: Some(sheet.to_owned()), ..Grid::default() };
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
        grid.warnings.extend(rounded.map(rounding_warning));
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

/// The error for a workbook whose archive or XML cannot be read.
pub(super) fn refused(fault: Fault) -> Unreadable {
    match fault {
        Fault::TooLarge => Unreadable::WorkbookTooLarge,
        Fault::Damaged(reason) => damaged(reason),
    }
}

pub(super) fn rounding_warning(row: u32) -> String {
    format!("Row {row} has a number of more than 15 digits, and Excel keeps only 15. Store such a column as text.")
}

pub(super) fn damaged(reason: impl Display) -> Unreadable {
    Unreadable::DamagedWorkbook(reason.to_string())
}
