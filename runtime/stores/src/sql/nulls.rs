//! Where a statement can give `NULL` for a column that its table declares `NOT NULL`.
//!
//! Both databases name the table that a result's column comes from, and neither says what happened to it on the way. So
//! this reads the statement, and takes all that it does not understand for a source of `NULL`.

use flow_ir::sql_tokens::{Token, verb};

const JOIN_WORDS: [&str; 7] = ["natural", "left", "right", "full", "outer", "inner", "cross"];
/// PostgreSQL cuts a longer name.
const NAME_BYTES: usize = 63;

pub(super) struct Nulls {
    /// The tables whose columns may be `NULL`, in lower case. `None` for all tables.
    tables: Option<Vec<String>>,
}

impl Nulls {
    pub const ANYWHERE: Nulls = Nulls { tables: None };

    /// `code` is [`without_tests`].
    pub fn of(code: &[Token]) -> Nulls {
        let has = |words: &[&str]| code.iter().any(|token| token.is_any(words));
        let names_old_or_new = || code.iter().any(|token| matches!(token.name().as_deref(), Some("old" | "new")));
        if has(&["union", "rollup", "cube", "grouping", "merge"]) || has(&["returning"]) && names_old_or_new() {
            return Nulls::ANYWHERE;
        }
        // With a `with`, a name may stand for a query.
        let names_are_tables = !has(&["with"]);
        let mut tables = Vec::new();
        for (at, _) in code.iter().enumerate().filter(|(_, token)| token.is("join")) {
            let mut before = code[..at].iter().rev().take_while(|token| token.is_any(&JOIN_WORDS));
            if before.clone().any(|token| token.is_any(&["right", "full"])) {
                return Nulls::ANYWHERE;
            }
            if before.any(|token| token.is("left")) {
                match joined_table(&code[at + 1..]).filter(|_| names_are_tables) {
                    Some(table) => tables.push(table),
                    None => return Nulls::ANYWHERE,
                }
            }
        }
        Nulls { tables: Some(tables) }
    }

    pub fn reach(&self, table: &str) -> bool {
        self.tables.as_ref().is_none_or(|tables| tables.contains(&table.to_lowercase()))
    }
}

/// The name of the one table that stands between a `join` and its condition.
fn joined_table(mut code: &[Token]) -> Option<String> {
    while code.get(1)?.is(".") {
        code = &code[2..];
    }
    let (table, rest) = code.split_first().filter(|(table, _)| !table.is_any(&["only", "lateral"]))?;
    let is_condition = |token: &Token| token.is_any(&["on", "using"]);
    let is_alone = match rest {
        [next, ..] if is_condition(next) => true,
        [alias, next, ..] if is_condition(next) => alias.name().is_some(),
        [word, _, next, ..] => word.is("as") && is_condition(next),
        _ => false,
    };
    table.name().filter(|name| is_alone && name.len() <= NAME_BYTES)
}

/// Leaves out the inside of each `in (…)` and `exists (…)`, from which no column reaches the result.
pub(super) fn without_tests<'a>(code: &[Token<'a>]) -> Vec<Token<'a>> {
    let (mut kept, mut skipping): (Vec<Token>, Option<usize>) = (Vec::new(), None);
    for token in code {
        if skipping.is_some_and(|depth| token.depth > depth) {
            continue;
        }
        let opens_test = token.is("(") && kept.last().is_some_and(|last| last.is_any(&["in", "exists"]));
        skipping = opens_test.then_some(token.depth);
        kept.push(*token);
    }
    kept
}

/// For each of a `select`'s columns that is one call of a function: its name, and what is between its brackets.
pub(super) fn calls<'c, 'a>(code: &'c [Token<'a>], columns: usize) -> Vec<Option<(Token<'a>, &'c [Token<'a>])>> {
    let outside = |token: &Token, words: &[&str]| token.depth == 0 && token.is_any(words);
    let is_one_select = verb(code) == Some("select") && !code.iter().any(|token| outside(token, &["union"]));
    let start = code.iter().position(|token| outside(token, &["select"])).filter(|_| is_one_select);
    let list = start.and_then(|start| code[start + 1..].split(|token| outside(token, &["from", ";"])).next());
    let items = Vec::from_iter(list.unwrap_or_default().split(|token| outside(token, &[","])));
    let call = |item: &'c [Token<'a>]| {
        let close = item.iter().position(|token| outside(token, &[")"]))?;
        let is_named = match &item[close + 1..] {
            [] => true,
            [alias] => alias.name().is_some(),
            [word, _] => word.is("as"),
            _ => false,
        };
        (is_named && item.get(1)?.is("(")).then(|| (item[0], &item[2..close]))
    };
    // A `*` stands for several.
    if items.len() == columns { items.into_iter().map(call).collect() } else { vec![None; columns] }
}
