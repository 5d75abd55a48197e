//! Tells a table's header from the title and the notes above it.

use std::collections::HashMap;

use super::Row;

const SAMPLED_ROWS: usize = 60;
/// The most lines of notes that are as wide as the table itself.
const WIDE_NOTES: usize = 10;
const COLONS: [char; 2] = [':', '：'];

/// The header's index in `rows`, of which there is at least one.
pub(super) fn find(rows: &[Row]) -> usize {
    let rows = &rows[..rows.len().min(SAMPLED_ROWS)];
    // Notes above a wider table say nothing of its width, and may stand in other columns.
    let narrow = rows.iter().take_while(|row| row.cells.len() <= 2).count();
    let are_notes = narrow <= WIDE_NOTES
        && (rows[..narrow].iter().any(is_labelled)
            || narrow > 0 && rows[narrow..].iter().all(|row| row.cells.len() > 2))
        && matches!(&rows[narrow..], [header, next, ..] if !has_figures(header) && next.cells.len() > 1);
    let width = if are_notes { width(&rows[narrow..]).max(3) } else { width(rows) };
    let width = width.min(rows.iter().map(|row| row.cells.len()).max().unwrap_or_default());
    let is_full = |index: &usize| rows[*index].cells.len() >= width;
    let follows_gap = |index: usize| rows[index].line > rows[index - 1].line.saturating_add(1);
    let mut full = (0..rows.len()).find(is_full).unwrap_or_default();
    if is_note(&rows[full]) {
        let ends_labels = |index: usize| {
            rows[full..index].iter().all(is_labelled)
                && !is_note(&rows[index])
                && rows.get(index + 1).is_some_and(has_figures)
        };
        let mut later = (full + 1..rows.len()).take(WIDE_NOTES).filter(is_full);
        let header = later.find(|index| (follows_gap(*index) || ends_labels(*index)) && !has_figures(&rows[*index]));
        full = header.unwrap_or(full);
    }
    // The widest row above the first full one is a title, or else a header with some blank cells.
    let Some(rival) = (0..full).rev().max_by_key(|index| rows[*index].cells.len()) else { return full };
    let (above, row) = (&rows[rival], &rows[full]);
    let is_title = match &above.cells[..] {
        [(column, _)] if *column <= row.cells[0].0 => true,
        _ if has_figures(row) => is_note(above) && follows_gap(full),
        cells => {
            cells.len() * 2 <= row.cells.len()
                || follows_gap(full)
                || is_note(above)
                || rows.get(full + 1).is_some_and(has_figures)
        }
    };
    if is_title { full } else { rival }
}

/// How many columns are in common use.
fn width(rows: &[Row]) -> usize {
    let mut uses: HashMap<u32, usize> = HashMap::new();
    rows.iter().flat_map(|row| &row.cells).for_each(|(column, _)| *uses.entry(*column).or_default() += 1);
    uses.values().filter(|uses| **uses >= 2 && **uses * 4 > rows.len()).count()
}

/// Such as `Account:,Main` or `Exported,2026-01-31`.
fn is_note(row: &Row) -> bool {
    let is_date = |text: &str| is_figure(text) && text.matches(['-', '/', '.']).count() == 2;
    is_labelled(row) || matches!(&row.cells[..], [(_, label), (_, value)] if !is_figure(label) && is_date(value))
}

fn is_labelled(row: &Row) -> bool {
    matches!(&row.cells[..], [(_, label), (_, value)] if label.ends_with(COLONS) && !value.ends_with(COLONS))
}

pub(super) fn has_figures(row: &Row) -> bool {
    row.texts().any(is_figure)
}

/// A number, a date or a time.
fn is_figure(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && !text.contains(|c: char| c.is_alphabetic() && c != 'T')
}
