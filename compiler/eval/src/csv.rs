//! Writing rows as CSV, by RFC 4180, so that a spreadsheet runs none of it.

use flow_ir::{Name, Value};
use flow_protocol::FlowError;
use indexmap::IndexSet;

use super::template::{Text, render};
use super::{Evaluator, Res, describe};

impl Evaluator {
    /// Records get a header of all their keys, in order of first appearance. Lists get none.
    pub(super) fn write_csv(&self, rows: &[Value]) -> Res<Value> {
        let mut columns: IndexSet<&Name> = IndexSet::new();
        let has_header = matches!(rows.first(), Some(Value::Record(_)));
        for (index, row) in rows.iter().enumerate() {
            match row {
                Value::Record(fields) if has_header => columns.extend(fields.keys()),
                Value::List(_) if !has_header => {}
                other => {
                    let found = describe(other);
                    let message = format!("`toCsv` needs all records or all lists, and item {index} is {found}");
                    return Err(FlowError::validation(message));
                }
            }
        }
        self.spend(rows.len().saturating_mul(columns.iter().map(|name| 1 + name.len() / 64).sum()))?;
        let mut csv = Text::default();
        if has_header {
            let header = Vec::from_iter(columns.iter().map(|name| Value::String(Name::clone(name))));
            self.write_row(&mut header.iter(), &mut csv)?;
        }
        for row in rows {
            match row {
                Value::Record(fields) => {
                    self.write_row(&mut columns.iter().map(|name| fields.get(name).unwrap_or(&Value::Null)), &mut csv)?
                }
                list => self.write_row(&mut super::lists::items(list)?.iter(), &mut csv)?,
            }
        }
        Ok(csv.finish())
    }

    fn write_row(&self, cells: &mut dyn ExactSizeIterator<Item = &Value>, csv: &mut Text) -> Res<()> {
        let is_alone = cells.len() == 1;
        for (index, cell) in cells.enumerate() {
            let text = match cell {
                Value::Null => String::new(),
                Value::Unreadable(reason) => return Err(FlowError::validation(&**reason)),
                other => render(other)?,
            };
            self.pay_for_encoding(text.len())?;
            // Some spreadsheets divide at `;` or a tab, and most readers skip an empty line.
            let is_quoted = text.contains([',', '"', '\n', '\r', ';', '\t']) || is_alone && text.is_empty();
            let quote = if is_quoted { "\"" } else { "" };
            let guard = if matches!(cell, Value::String(_)) && is_formula(&text) { "'" } else { "" };
            [if index == 0 { "" } else { "," }, quote, guard].into_iter().try_for_each(|mark| csv.push_str(mark))?;
            for (position, part) in text.split('"').enumerate() {
                csv.push_str(if position == 0 { "" } else { "\"\"" }).and_then(|()| csv.push_str(part))?;
            }
            csv.push_str(quote)?;
        }
        csv.push_str("\r\n")
    }
}

fn is_formula(text: &str) -> bool {
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    text.starts_with(['\t', '\r'])
        || start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_negative_number(text)
}

/// Such as `-5`, `-1,234.50`, `-12%` or `-1e-7`.
fn is_negative_number(text: &str) -> bool {
    let Some(size) = text.strip_prefix('-') else { return false };
    let size = size.strip_suffix('%').unwrap_or(size);
    let (digits, exponent) = size.split_once(['e', 'E']).unwrap_or((size, "0"));
    digits.contains(|c: char| c.is_ascii_digit())
        && digits.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ','))
        && exponent.parse::<i16>().is_ok()
}
