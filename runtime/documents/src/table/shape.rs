//! Makes a table of a grid: a header of distinct names, and rows that are all as wide as it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{CELL_LIMIT, Grid, Row, Table, header};
use crate::Unreadable;

const TOTALS: [&str; 4] = ["total", "totals", "sum", "grand total"];

pub(super) fn table(Grid { sheet, rows, mut warnings }: Grid, header_row: Option<u32>) -> Result<Table, Unreadable> {
    let at = match header_row {
        _ if rows.is_empty() => return Err(Unreadable::Empty),
        Some(line) => rows.iter().position(|row| row.line == line).ok_or(Unreadable::NoHeader(line))?,
        None => header::find(&rows),
    };
    let (above, header, body) = (&rows[..at], &rows[at], &rows[at + 1..]);
    let columns = used_columns(&rows[at..])?;
    if header_row.is_none() && (header::has_figures(header) || above.iter().any(|row| row.cells.len() > 1)) {
        warnings.push(format!("Row {} was taken for the header. If it is another, give `headerRow`.", header.line));
    }
    let headers = names(header, body, &columns, &mut warnings);
    if let [first, second, ..] = body
        && first.cells[0].0 > second.cells[0].0
        && !header::has_figures(first)
        && header::has_figures(second)
    {
        warnings.push(format!("Row {} looks like units, or more of the header. It is among the rows.", first.line));
    }
    let is_total = |row: &&Row| TOTALS.contains(&&*row.cells[0].1.trim_end_matches(':').to_lowercase());
    if let Some(row) = body.last().filter(is_total) {
        warnings.push(format!("Row {} looks like a total. It is among the rows.", row.line));
    }
    let title = Vec::from_iter(above.iter().map(|row| Vec::from_iter(row.texts()).join(" "))).join("\n");
    Ok(Table {
        headers,
        rows: body.iter().map(|row| spread(row, &columns).into_iter().map(str::to_owned).collect()).collect(),
        lines: body.iter().map(|row| row.line).collect(),
        title: Some(title).filter(|title| !title.is_empty()),
        sheet,
        sheets: Vec::new(),
        warnings,
    })
}

/// The columns that hold anything, in order.
pub(super) fn used_columns(rows: &[Row]) -> Result<Vec<u32>, Unreadable> {
    let mut columns = BTreeSet::new();
    columns.extend(rows.iter().flat_map(|row| &row.cells).map(|(column, _)| *column));
    if columns.len().saturating_mul(rows.len()) > CELL_LIMIT {
        return Err(Unreadable::TooManyCells);
    }
    Ok(columns.into_iter().collect())
}

/// A cell for each of `columns`.
pub(super) fn spread<'a>(row: &'a Row, columns: &[u32]) -> Vec<&'a str> {
    let mut cells = vec![""; columns.len()];
    for (column, text) in &row.cells {
        if let Ok(index) = columns.binary_search(column) {
            cells[index] = text;
        }
    }
    cells
}

/// A blank header is `column3`. Past the header's end, a column that few rows reach is `extra1`.
fn names(header: &Row, body: &[Row], columns: &[u32], warnings: &mut Vec<String>) -> Vec<String> {
    let end = header.cells.iter().map(|(column, _)| *column).max().unwrap_or_default();
    let long = Vec::from_iter(body.iter().filter(|row| row.cells.iter().any(|(column, _)| *column > end)));
    let are_strays = long.len() < 2 || long.len() * 2 <= body.len();
    if let (Some(first), true) = (long.first(), are_strays) {
        let more = if long.len() > 1 { format!(" (like {} more)", long.len() - 1) } else { String::new() };
        warnings.push(format!("Row {}{more} has more cells than the header. They are in `extra` columns.", first.line));
    }
    let written = spread(header, columns).into_iter().map(|name| Vec::from_iter(name.split_whitespace()).join(" "));
    let written = Vec::from_iter(written);
    let reserved: HashSet<&String> = written.iter().collect();
    let (mut given, mut numbers) = (HashSet::new(), HashMap::new());
    let named = written.iter().zip(columns).map(|(written, column)| {
        let base = match written.as_str() {
            "" if *column > end && are_strays => format!("extra{}", column - end),
            "" => format!("column{}", u64::from(*column) + 1),
            name => name.to_owned(),
        };
        let mut name = base.clone();
        while given.contains(&name) || name != *written && reserved.contains(&name) {
            let number = numbers.entry(base.clone()).or_insert(1);
            *number += 1;
            name = format!("{base}_{number}");
        }
        given.insert(name.clone());
        name
    });
    named.collect()
}
