//! CSV and its like, as a grid.

use std::borrow::Cow;

use super::{Grid, Tally, separator};
use crate::Unreadable;

/// `text` has LF for its line ends.
pub(super) fn grid(text: &str, separator: Option<u8>) -> Result<Grid, Unreadable> {
    let (text, declared) = without_wrapping(text);
    let separator = separator.or(declared).unwrap_or_else(|| separator::detect(text));
    let text = with_strict_quotes(text, separator.into())?;
    let mut reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut grid, mut tally, mut record) = (Grid::default(), Tally::default(), csv::StringRecord::new());
    while reader.read_record(&mut record).map_err(|_| Unreadable::NotText)? {
        let Some(start) = record.position() else { continue };
        // A record's position is before the empty lines that lead up to it.
        let empty_lines = text.bytes().skip(start.byte() as usize).take_while(|byte| *byte == b'\n').count();
        let line = start.line() as u32 + empty_lines as u32;
        for (cell, column) in record.iter().zip(0..) {
            grid.add(line, column, cell, &mut tally)?;
        }
    }
    Ok(grid)
}

/// Takes off Excel's `sep=;`, or the code fence of a table from a chat. Its line end stays, so that lines keep their numbers.
fn without_wrapping(text: &str) -> (&str, Option<u8>) {
    let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    match first.trim_matches([' ', '"']).as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, more @ ..]
            if more.iter().all(|byte| byte == separator) =>
        {
            (rest, Some(*separator).filter(u8::is_ascii))
        }
        [b'`', b'`', b'`', ..] => (rest.trim_end().strip_suffix("```").unwrap_or(rest), None),
        _ => (text, None),
    }
}

/// The `csv` crate never fails: it takes ` "a, b"` for two cells, drops the quotes of `"Al" Smith`, and lets a quote that
/// is never closed swallow the rows after it. This rewrites the first two, and refuses the last.
fn with_strict_quotes(text: &str, separator: char) -> Result<Cow<'_, str>, Unreadable> {
    if !text.contains('"') {
        return Ok(text.into());
    }
    let ends = [separator, '\n'];
    let (mut strict, mut rest) = (String::with_capacity(text.len()), text);
    while !rest.is_empty() {
        let cell = rest.trim_start_matches(' ');
        let (plain, mut after) = cell.split_at(cell.find(ends).unwrap_or(cell.len()));
        match cell.starts_with('"').then(|| quoted(cell)) {
            None => strict.push_str(plain),
            Some(Some((inside, more))) if more.is_empty() || more.starts_with(ends) => {
                strict.push_str(inside);
                after = more;
            }
            Some(Some((inside, _))) if !inside.contains('\n') => {
                strict.extend(["\"", &plain.replace('"', "\"\""), "\""]);
            }
            Some(_) => return Err(Unreadable::OpenQuote(text[..text.len() - cell.len()].matches('\n').count() + 1)),
        }
        let end;
        (end, rest) = after.split_at(after.len().min(1));
        strict.push_str(end);
    }
    Ok(strict.into())
}

/// The quoted text that `cell` begins with, and what follows it and any spaces.
fn quoted(cell: &str) -> Option<(&str, &str)> {
    let mut end = 0;
    while cell[end..].starts_with('"') {
        end += cell[end + 1..].find('"')? + 2;
    }
    Some((&cell[..end], cell[end..].trim_start_matches(' ')))
}
