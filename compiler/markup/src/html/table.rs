//! A table of HTML as one of Markdown, with each cell under its heading.

use scraper::ElementRef;

use super::{attribute, is_hidden};
use crate::{Meter, Res, check_output};

/// As in browsers.
const MAX_COLSPAN: usize = 1000;

/// A table that lays out a page has one column, or other tables in it.
pub(super) fn holds_data(table: ElementRef) -> bool {
    attribute(table, "role") != Some("presentation")
        && rows_of(table).any(|row| cells_of(row).nth(1).is_some())
        && !table.descendent_elements().skip(1).any(|inner| inner.value().name() == "table")
}

/// The lines of the table. A cell that spans several is written in the first of them.
pub(super) fn rows(table: ElementRef, meter: Meter, write: &dyn Fn(ElementRef) -> Res<String>) -> Res<Vec<String>> {
    // For each column, the first row that no cell from above reaches.
    let mut free_from: Vec<usize> = Vec::new();
    let (mut lines, mut bytes, mut group) = (Vec::new(), 0, None);
    for (number, row) in rows_of(table).enumerate() {
        let own_group = row.parent().map(|parent| parent.id());
        if std::mem::replace(&mut group, own_group) != own_group {
            meter(free_from.len() / 8)?;
            free_from.fill(0);
        }
        let (mut line, mut written, mut column) = ("|".to_owned(), 0, 0);
        for cell in cells_of(row) {
            column += free_from[column..].iter().take_while(|free| **free > number).count();
            let span = |name| attribute(cell, name).and_then(|span| span.trim().parse::<usize>().ok()).unwrap_or(1);
            let end = column + span("colspan").clamp(1, MAX_COLSPAN);
            meter(4 * (end - written))?;
            free_from.resize(free_from.len().max(end), 0);
            free_from[column..end].fill(number.saturating_add(span("rowspan")));
            line += &format!("{} {} |", " |".repeat(column - written), write(cell)?.replace('|', "\\|"));
            (written, column) = (column + 1, end);
            check_output(bytes + line.len())?;
        }
        bytes += line.len();
        lines.push((line, written));
    }
    let has_heading = rows_of(table).find(|row| cells_of(*row).next().is_some()).is_some_and(|row| {
        let is_in_head = row.parent().and_then(ElementRef::wrap).is_some_and(|group| group.value().name() == "thead");
        is_in_head || cells_of(row).last().is_some_and(|cell| cell.value().name() == "th")
    });
    let mut lines = lines.into_iter().filter(|(_, written)| *written > 0);
    // Markdown has no table without headings, and drops the cells that have none.
    let (heading, written) = has_heading.then(|| lines.next()).flatten().unwrap_or(("|".to_owned(), 0));
    let head = [heading + &" |".repeat(free_from.len() - written), format!("|{}", " --- |".repeat(free_from.len()))];
    Ok(head.into_iter().chain(lines.map(|(line, _)| line)).collect())
}

fn rows_of(table: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    let groups = table.child_elements().filter(|group| matches!(group.value().name(), "thead" | "tbody" | "tfoot"));
    groups
        .filter(|group| !is_hidden(*group))
        .flat_map(|group| group.child_elements())
        .filter(|row| row.value().name() == "tr" && !is_hidden(*row))
}

fn cells_of(row: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    row.child_elements().filter(|cell| matches!(cell.value().name(), "td" | "th") && !is_hidden(*cell))
}
