//! `checkRow`: what is wrong with a row, what of that can be put right by computing, and whether a model's changes hold.

mod cells;

use self::cells::Reading;
use crate::declared::*;

/// The last words of the names that are taken for numeric columns.
const NUMERIC_NAMES: &str = "amount balance cost price qty quantity subtotal total";
/// What people type for no value.
const PLACEHOLDERS: [&str; 8] = ["-", "–", "—", "n/a", "na", "nan", "none", "null"];
/// Only a row that was split at the wrong character has these inside a cell.
const SEPARATORS: [char; 3] = [';', '|', '\t'];

type Row<'a> = IndexMap<&'a str, String>;

#[derive(Clone, Copy, PartialEq)]
enum CellType {
    Date,
    Number,
}

struct Rules<'a> {
    types: IndexMap<&'a str, CellType>,
    day_first: Option<bool>,
    decimal_mark: Option<char>,
    /// What may name the amounts' currency: the field for that, and the cells of other columns.
    currencies: Vec<String>,
    strict: bool,
}

struct Issue<'a> {
    column: &'a str,
    kind: &'static str,
    message: String,
    /// What the cell is in its standard form.
    fixed: Option<String>,
}

pub(crate) async fn check_row(_: &Cx, args: args::CheckRow<'_>) -> Res<results::CheckRow> {
    let given: Row = args.row.iter().map(|(column, cell)| (&**column, cell.to_owned())).collect();
    let rules = Rules::of(args.row_rules, args.strict, &given)?;
    let mut row = given.clone();
    for change in args.changes {
        if let Some(cell) = row.get_mut(change.column) {
            change.value.clone_into(cell);
        }
    }
    let objections = rules.objections(&given, &row);
    let issues = rules.issues(&row);
    for Issue { column, fixed, .. } in &issues {
        row.extend(fixed.clone().map(|fixed| (*column, fixed)));
    }
    let columns = |ty| rules.types.iter().filter(|(_, own)| **own == ty).map(|(column, _)| (*column).into()).collect();
    Ok(results::CheckRow {
        row: row.into_iter().map(|(column, cell)| (column.into(), cell.into())).collect(),
        found: issues.iter().map(Issue::to_result).collect(),
        left: issues.iter().filter(|issue| issue.fixed.is_none()).map(Issue::to_result).collect(),
        objections: objections.into_iter().map(Into::into).collect(),
        date_columns: columns(CellType::Date),
        numeric_columns: columns(CellType::Number),
    })
}

impl Issue<'_> {
    fn to_result(&self) -> results::RowIssue {
        results::RowIssue {
            column: self.column.into(),
            r#type: self.kind.into(),
            message: self.message.as_str().into(),
        }
    }
}

impl CellType {
    fn noun(self) -> &'static str {
        if self == CellType::Date { "a date" } else { "a number" }
    }

    fn is_named_by(self, name: &str) -> bool {
        let mut spaced = String::new();
        for c in name.chars() {
            spaced.extend((c.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
            spaced.push(c);
        }
        let spaced = spaced.to_lowercase();
        let words = Vec::from_iter(words(&spaced));
        match self {
            CellType::Date => words.first() == Some(&"date") || words.last() == Some(&"date"),
            CellType::Number => NUMERIC_NAMES.split(' ').any(|name| words.last() == Some(&name)),
        }
    }
}

impl<'a> Rules<'a> {
    fn of(given: args::RowRules<'a>, strict: bool, row: &Row<'a>) -> Res<Rules<'a>> {
        let mappings = given.mappings;
        let column_of = |name: &str| {
            let found = row.get_key_value(name).or_else(|| row.get_key_value(mappings?.get(name)?));
            found.map(|(column, _)| *column)
        };
        let mut types = IndexMap::new();
        let lists = [
            ("dateColumns", given.date_columns, CellType::Date),
            ("numericColumns", given.numeric_columns, CellType::Number),
        ];
        for (list, names, ty) in lists {
            for name in names.unwrap_or_default() {
                let refuse = |why: String| FlowError::validation(format!("`{list}` names {name:?}, {why}"));
                let columns = || refuse(format!("and the row has only {:?}", Vec::from_iter(row.keys())));
                if types.insert(column_of(name).ok_or_else(columns)?, ty).is_some_and(|other| other != ty) {
                    return Err(refuse("and so does `dateColumns`".to_owned()));
                }
            }
        }
        for (.., ty) in lists.into_iter().filter(|(_, names, _)| names.is_none()) {
            let targets = mappings.unwrap_or_default().record().keys().map(|target| &**target);
            for column in row.keys().copied().chain(targets).filter(|name| ty.is_named_by(name)).filter_map(column_of) {
                types.entry(column).or_insert(ty);
            }
        }
        let others = row.iter().filter(|(column, _)| !types.contains_key(**column)).map(|(_, cell)| cell.clone());
        Ok(Rules {
            currencies: others.chain(given.currency.map(str::to_owned)).collect(),
            strict,
            types,
            day_first: given.date_order.map(|order| order == args::RowRulesDateOrder::DayFirst),
            decimal_mark: given.decimal_mark.and_then(|mark| mark.chars().next()),
        })
    }

    fn read(&self, ty: CellType, text: &str) -> Reading {
        match ty {
            CellType::Date => cells::date(text, self.day_first),
            CellType::Number => match cells::number(text, self.decimal_mark, self.strict) {
                Reading::None => Reading::None,
                reading => self.unnamed_currency(text).map_or(reading, Reading::Money),
            },
        }
    }

    /// The currency in a cell, if nothing else says that the amounts are in it.
    fn unnamed_currency(&self, text: &str) -> Option<&'static str> {
        let is_named = |sign| self.currencies.iter().any(|name| cells::names_currency(name, sign));
        cells::currency(text).filter(|sign| self.strict && !is_named(*sign))
    }

    fn is(&self, ty: CellType, text: &str) -> bool {
        self.read(ty, text) != Reading::None
    }

    fn issues(&self, row: &Row<'a>) -> Vec<Issue<'a>> {
        row.iter().enumerate().filter_map(|(index, (column, cell))| self.issue(row, index, column, cell)).collect()
    }

    fn issue(&self, row: &Row, index: usize, column: &'a str, cell: &str) -> Option<Issue<'a>> {
        let issue = |kind, what: String| Some(Issue { column, kind, message: format!("{cell:?} {what}"), fixed: None });
        let fix = |what, fixed| Some(Issue { fixed: Some(fixed), ..issue("format", what)? });
        let Some(&ty) = self.types.get(column) else {
            let is_stray = is_extra(column) && !cell.trim().is_empty();
            return issue("shifted", "is past the last column.".to_owned()).filter(|_| is_stray);
        };
        let (noun, text) = (ty.noun(), cell.trim());
        let mut beside = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|index| row.get_index(index));
        match self.read(ty, text) {
            Reading::One(standard) if standard == cell => None,
            Reading::One(standard) => fix(format!("is {standard} in its standard form."), standard),
            Reading::Two(first, second) => {
                let option = if ty == CellType::Date { "dateOrder" } else { "decimalMark" };
                issue("ambiguous", format!("may be {first} or {second}. Give `{option}`."))
            }
            Reading::Money(sign) => issue(
                "ambiguous",
                format!("would lose its currency as a plain number. Give `currency` if all are in {sign}."),
            ),
            Reading::None if cell.is_empty() => {
                let holds_it =
                    |cell: &str| cell.contains(SEPARATORS) && cell.split(SEPARATORS).any(|it| self.is(ty, it));
                let (other, _) = beside.find(|(_, cell)| holds_it(cell))?;
                issue("merged", format!("is empty, and {other} holds {noun} beside its own value."))
            }
            _ if text.is_empty() || PLACEHOLDERS.contains(&&*text.to_lowercase()) => {
                fix("stands for no value.".to_owned(), String::new())
            }
            _ if is_spreadsheet_error(text) => {
                issue("missing", "is a spreadsheet's error, so the value is lost.".to_owned())
            }
            _ if self.is_merged(ty, text) => issue("merged", format!("holds {noun} and something else.")),
            _ => match beside.find(|(other, cell)| self.types.get(**other) != Some(&ty) && self.is(ty, cell)) {
                Some((other, _)) => issue("shifted", format!("is not {noun}, and {other} holds one.")),
                None if [CellType::Date, CellType::Number].into_iter().any(|other| self.is(other, text)) => {
                    issue("shifted", format!("is not {noun}, and may belong in another column."))
                }
                None => issue("mistyped", format!("is not {noun}.")),
            },
        }
    }

    fn is_merged(&self, ty: CellType, text: &str) -> bool {
        let has_it = |marks: &[char]| text.contains(marks) && text.split(marks).any(|piece| self.is(ty, piece));
        has_it(&SEPARATORS) || has_it(&[' ']) || ty == CellType::Date && has_it(&[','])
    }

    /// A model may move, split, join and respell what the row holds. It may not add to that, or drop from it.
    fn objections(&self, old: &Row, new: &Row) -> Vec<String> {
        let (old_text, new_text) = (squashed(old.values()), squashed(new.values()));
        let means = |cell: &str, standard: &str| {
            [CellType::Date, CellType::Number]
                .into_iter()
                .any(|ty| self.read(ty, cell) == Reading::One(standard.to_owned()))
        };
        let mut objections = Vec::new();
        for ((column, before), after) in old.iter().zip(new.values()).filter(|((_, before), after)| before != after) {
            let lower = before.to_lowercase();
            let keeps_currency = self
                .unnamed_currency(before)
                .is_none_or(|sign| new.values().any(|cell| cells::currency(cell) == Some(sign)));
            let is_kept = match self.types.get(column).map(|ty| (*ty, self.read(*ty, before))) {
                _ if !keeps_currency => false,
                Some((ty, Reading::None)) if self.is(ty, after) && is_respelling(ty, before, after) => continue,
                Some((_, Reading::Two(first, second))) if [&first, &second].contains(&after) => {
                    objections.push(format!("Leave {before:?} in {column} as it is."));
                    continue;
                }
                // A number's sign and point count too.
                Some((_, Reading::One(_) | Reading::Money(_))) => new_text.contains(&squashed([before])),
                _ => PLACEHOLDERS.contains(&lower.trim()) || words(&lower).all(|word| new_text.contains(word)),
            };
            if !old_text.contains(&squashed([after])) && !old.values().any(|cell| means(cell, after)) {
                objections.push(format!("{after:?} in {column} is not in the row."));
            }
            if !is_kept && !new.values().any(|cell| means(before, cell)) {
                objections.push(format!("{before:?} from {column} would be lost."));
            }
        }
        objections
    }
}

/// The column in which `readTable` puts a cell that is past the header.
fn is_extra(column: &str) -> bool {
    column.strip_prefix("extra").is_some_and(|number| number.parse::<u32>().is_ok())
}

fn is_spreadsheet_error(text: &str) -> bool {
    text.starts_with('#') && (text == "#N/A" || text.ends_with(['!', '?']) || text.bytes().all(|byte| byte == b'#'))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// In lower case, and without what may stand between two cells.
fn squashed<'a>(cells: impl IntoIterator<Item = &'a String>) -> String {
    let characters = cells.into_iter().flat_map(|cell| cell.chars()).flat_map(char::to_lowercase);
    characters.filter(|c| !c.is_whitespace() && *c != ',' && !SEPARATORS.contains(c)).collect()
}

/// As from `1O5.00` to `105.00`, or from `3. März 2026` to `2026-03-03`: it had digits, and all of them are kept.
/// A number's letters must become digits, so `5 million` is never `5`.
fn is_respelling(ty: CellType, before: &str, after: &str) -> bool {
    let mut runs = before.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).peekable();
    let size = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
    runs.peek().is_some()
        && runs.all(|run| after.contains(run))
        && (ty == CellType::Date || size(after) >= size(before))
}
