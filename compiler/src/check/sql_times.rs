//! SQLite has no type for times, and compares them as text. A column may spell them otherwise than a bound `time`.

use flow_ir::sql_tokens::{Token, TokenKind};

const MARKS: [&str; 4] = ["<", ">", "=", "!"];
const NOT_COLUMNS: [&str; 6] = ["null", "case", "end", "current_timestamp", "current_date", "current_time"];

/// The bare column that the placeholder `code[at]` is compared with.
pub(super) fn compared_column<'a>(code: &[Token<'a>], at: usize) -> Option<&'a str> {
    let (before, after) = match (&code[..at], code.get(at + 1..)?) {
        // That gives text again, and leaves the column as it is.
        ([before @ .., name, open], [close, after @ ..]) if name.is("datetime") && open.is("(") && close.is(")") => {
            (before, after)
        }
        sides => sides,
    };
    column_before(before).or_else(|| column_after(after))
}

fn column_before<'a>(before: &[Token<'a>]) -> Option<&'a str> {
    let last = before.last()?;
    let operator = if last.is_any(&MARKS) {
        before.iter().rposition(|token| !token.is_any(&MARKS))? + 1
    } else if last.is("and") {
        let others = &before[..before.len() - 1];
        let found = others.iter().rposition(|it| it.depth <= last.depth && it.is_any(&["and", "between"]))?;
        (others[found].is("between") && others[found].depth == last.depth).then_some(found)?
    } else if last.is_any(&["between", "is"]) {
        before.len() - 1
    } else {
        return None;
    };
    let operand = match &before[..operator] {
        [operand @ .., word] if word.is("not") => operand,
        operand => operand,
    };
    let (column, rest) = operand.split_last()?;
    (is_column(column) && !is_assigned(column, rest)).then_some(column.text)
}

fn column_after<'a>(after: &[Token<'a>]) -> Option<&'a str> {
    let start = after.iter().position(|token| !token.is_any(&MARKS) && !token.is_any(&["not", "between", "is"]))?;
    let mut operand = &after[start..];
    while let [_, dot, rest @ ..] = operand
        && dot.is(".")
    {
        operand = rest;
    }
    let column = operand.first()?;
    let is_keyword = column.is_any(&["in", "like", "glob", "distinct"]);
    let is_called = operand.get(1).is_some_and(|next| next.is("("));
    (start > 0 && is_column(column) && !is_keyword && !is_called).then_some(column.text)
}

fn is_column(token: &Token) -> bool {
    match token.kind {
        TokenKind::QuotedName => true,
        TokenKind::Word => !token.text.starts_with(|c: char| c.is_ascii_digit()) && !token.is_any(&NOT_COLUMNS),
        _ => false,
    }
}

/// The `=` of `set a = …, b = …` compares nothing.
fn is_assigned(column: &Token, before: &[Token]) -> bool {
    let mut level = before.iter().rev().take_while(|token| token.depth >= column.depth);
    before.last().is_some_and(|token| token.is_any(&["set", ","]))
        && level
            .find(|token| token.depth == column.depth && token.is_any(&["set", "select", "returning", "by"]))
            .is_some_and(|clause| clause.is("set"))
}
