//! Workbooks in Excel's binary format.

use std::io::{Cursor, Read};

use calamine::{Data, DataRef, Reader, Xls, XlsError, XlsOptions};

use super::workbook::{Sheet, check_names, damaged, is_visible, rounding_warning};
use super::{CELL_LIMIT, Grid, Tally, cell_text, xls_records};
use crate::{FILE_LIMIT, Unreadable};

pub(super) fn sheets(bytes: &[u8]) -> Result<Vec<Sheet>, Unreadable> {
    let formats = xls_records::survey(&stream(bytes).ok_or(Unreadable::LockedWorkbook)?)?;
    let mut options = XlsOptions::default();
    // It counts each sheet's whole rectangle, once for the values and once for the formulas.
    options.max_cells = 4 * CELL_LIMIT;
    let mut xls = Xls::new_with_options(Cursor::new(bytes), options).map_err(|error| match error {
        XlsError::CellLimitExceeded { .. } => Unreadable::TooManyCells,
        other => damaged(other),
    })?;
    let (mut sheets, mut tally) = (Vec::new(), Tally::default());
    for (index, sheet) in xls.sheets_metadata().to_vec().into_iter().enumerate() {
        let range = xls.worksheet_range(&sheet.name).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        let (mut grid, mut rounded) = (Grid::default(), None);
        for (row, column, value) in range.used_cells() {
            let (row, column, value) = (top + row as u32, left + column as u32, borrowed(value));
            rounded = rounded.or(cell_text::may_be_rounded(&value).then_some(row + 1));
            grid.add(row + 1, column, &cell_text::text(&value, formats.of(index, row, column)), &mut tally)?;
        }
        grid.warnings.extend(rounded.map(rounding_warning));
        sheets.push(Sheet { is_visible: is_visible(&sheet), name: sheet.name, grid });
    }
    check_names(sheets)
}

/// An encrypted `.xlsx` is a compound file too, but has no such stream.
fn stream(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut file = cfb::CompoundFile::open(Cursor::new(bytes)).ok()?;
    let stream = file.open_stream("Workbook").or_else(|_| file.open_stream("Book")).ok()?;
    let mut content = Vec::new();
    stream.take(FILE_LIMIT as u64).read_to_end(&mut content).ok().filter(|size| *size < FILE_LIMIT)?;
    Some(content)
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Empty => DataRef::Empty,
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => DataRef::SharedString(text),
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::Error(error) => DataRef::Error(error.clone()),
    }
}
