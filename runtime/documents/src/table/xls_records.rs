//! A first pass over the records of an `.xls`, for two things that calamine lacks: the format of each number, and a
//! limit on memory. It copies a shared string or formula for each cell, so a small file could take gigabytes.

use std::collections::HashMap;

use super::workbook::SHEET_LIMIT;
use crate::Unreadable;
use crate::archive::UNPACKED_LIMIT;

const FORMULA: u16 = 0x06;
const END: u16 = 0x0A;
const PASSWORD: u16 = 0x2F;
const CONTINUE: u16 = 0x3C;
const SHEET: u16 = 0x85;
const NUMBERS: u16 = 0xBD;
const STYLE: u16 = 0xE0;
const STRINGS: u16 = 0xFC;
const STRING_CELL: u16 = 0xFD;
const NUMBER: u16 = 0x203;
const ARRAY_FORMULA: u16 = 0x221;
const SHORT_NUMBER: u16 = 0x27E;
const FORMAT: u16 = 0x41E;
const SHARED_FORMULA: u16 = 0x4BC;
const BEGIN: u16 = 0x809;
/// The version of Excel 97 and later.
const BIFF8: usize = 0x600;

#[derive(Default)]
pub(super) struct Formats {
    codes: HashMap<usize, String>,
    /// The format of each style.
    styles: Vec<usize>,
    /// The format of each number that has one, by its sheet, row and column.
    cells: HashMap<(usize, u32, u32), usize>,
}

impl Formats {
    pub fn of(&self, sheet: usize, row: u32, column: u32) -> &str {
        self.cells.get(&(sheet, row, column)).and_then(|format| self.codes.get(format)).map_or("", String::as_str)
    }

    fn note(&mut self, sheet: usize, row: usize, column: usize, style: usize) {
        if let Some(format) = self.styles.get(style).filter(|format| self.codes.contains_key(*format)) {
            self.cells.insert((sheet, row as u32, column as u32), *format);
        }
    }
}

/// 0 past the end.
fn number(data: &[u8], at: usize, bytes: usize) -> usize {
    data.get(at..at + bytes).map_or(0, |bytes| bytes.iter().rev().fold(0, |sum, byte| (sum << 8) | usize::from(*byte)))
}

fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (kind, end) = (number(stream, 0, 2) as u16, 4 + number(stream, 2, 2));
        let data = stream.get(4..end)?;
        stream = &stream[end..];
        Some((kind, data))
    })
}

pub(super) fn survey(stream: &[u8]) -> Result<Formats, Unreadable> {
    // Of the built-in formats, these show zeros.
    let codes = HashMap::from([2, 4, 7, 8, 39, 40, 43, 44].map(|format| (format, "0.00".to_owned())));
    let (mut formats, mut starts) = (Formats { codes, ..Formats::default() }, Vec::new());
    let (mut strings, mut previous, mut version) = (Vec::new(), 0, BIFF8);
    for (kind, data) in records(stream).take_while(|(kind, _)| *kind != END) {
        match kind {
            PASSWORD => return Err(Unreadable::LockedWorkbook),
            BEGIN => version = number(data, 0, 2),
            SHEET => starts.push(number(data, 0, 4)),
            STYLE => formats.styles.push(number(data, 2, 2)),
            FORMAT => {
                let (start, width) = if version == BIFF8 { (5, 1 + (number(data, 4, 1) & 1)) } else { (3, 1) };
                let units = data.get(start..).unwrap_or_default().chunks(width).take(255);
                let code = units.filter_map(|unit| char::from_u32(number(unit, 0, width) as u32)).collect();
                formats.codes.insert(number(data, 0, 2), code);
            }
            STRINGS => strings = vec![data.get(8..).unwrap_or_default()],
            CONTINUE if previous == STRINGS => strings.push(data),
            _ => {}
        }
        previous = if kind == CONTINUE { previous } else { kind };
    }
    if starts.len() > SHEET_LIMIT {
        return Err(Unreadable::WorkbookTooLarge);
    }
    let (lengths, mut bytes) = (string_lengths(&strings), 0usize);
    let longest = lengths.iter().copied().max().unwrap_or(0);
    for (sheet, start) in starts.into_iter().enumerate() {
        let (mut depth, mut formulas, mut longest_shared) = (0, 0usize, 0);
        for (kind, data) in records(stream.get(start..).unwrap_or_default()) {
            let (row, column) = (number(data, 0, 2), number(data, 2, 2));
            // A cell takes about this much beside its text.
            bytes += 32 + data.len();
            match kind {
                BEGIN => depth += 1,
                END if depth <= 1 => break,
                END => depth -= 1,
                _ if depth > 1 => {}
                STRING_CELL => bytes += lengths.get(number(data, 6, 4)).unwrap_or(&longest),
                SHARED_FORMULA | ARRAY_FORMULA => longest_shared = data.len().max(longest_shared),
                NUMBER | SHORT_NUMBER | FORMULA => {
                    formulas += usize::from(kind == FORMULA);
                    formats.note(sheet, row, column, number(data, 4, 2));
                }
                NUMBERS => {
                    for (cell, column) in
                        data.get(4..).unwrap_or_default().chunks(6).filter(|it| it.len() == 6).zip(column..)
                    {
                        bytes += 32;
                        formats.note(sheet, row, column, number(cell, 0, 2));
                    }
                }
                _ => {}
            }
            if bytes.saturating_add(formulas.saturating_mul(longest_shared)) as u64 > UNPACKED_LIMIT {
                return Err(Unreadable::WorkbookTooLarge);
            }
        }
        bytes += formulas * longest_shared;
    }
    Ok(formats)
}

/// The characters of each shared string. Where one goes on in the next record, that says again how wide they are.
fn string_lengths(records: &[&[u8]]) -> Vec<usize> {
    let (mut lengths, mut records, mut data): (_, _, &[u8]) = (Vec::new(), records.iter(), &[]);
    loop {
        while data.is_empty() {
            let Some(next) = records.next() else { return lengths };
            data = next;
        }
        let (length, flags) = (number(data, 0, 2), number(data, 2, 1));
        let (runs, extras) = (if flags & 8 == 0 { 0 } else { 2 }, if flags & 4 == 0 { 0 } else { 4 });
        let mut trailing = 4 * number(data, 3, runs) + number(data, 3 + runs, extras);
        data = data.get(3 + runs + extras..).unwrap_or_default();
        lengths.push(length);
        let (mut left, mut width) = (length, 1 + (flags & 1));
        while left * width > data.len() {
            left -= data.len() / width;
            let Some(next) = records.next() else { return lengths };
            (width, data) = (1 + (number(next, 0, 1) & 1), next.get(1..).unwrap_or_default());
        }
        data = &data[left * width..];
        while trailing > data.len() {
            trailing -= data.len();
            let Some(next) = records.next() else { return lengths };
            data = next;
        }
        data = &data[trailing..];
    }
}
