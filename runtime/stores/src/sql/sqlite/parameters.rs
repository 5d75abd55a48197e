//! SQLite's parameters have no types. One that stands alone beside a column, or goes into one, is given the column's.

use flow_ir::SqlType;
use flow_ir::sql_tokens::{Token, TokenKind};

/// Its names are in lower case.
pub(super) struct Table {
    pub name: String,
    pub columns: Vec<(String, SqlType)>,
}

pub(super) fn types(code: &[Token], tables: &[Table]) -> Vec<SqlType> {
    let inserted = inserted(code, tables).unwrap_or_default();
    let type_at = |at: usize| {
        let is_whole =
            code.get(at + 1).is_none_or(|next| next.kind == TokenKind::Word || next.is_any(&[")", ",", ";"]));
        match inserted.iter().find(|(place, _)| *place == code[at].start) {
            Some((_, ty)) => Some(ty.clone()),
            None if !is_whole => None,
            None if code[..at].last()?.is_any(&["limit", "offset"]) => Some(SqlType::Int),
            None => column_type(&compared(&code[..at])?, code, tables),
        }
    };
    let places = (0..code.len()).filter(|at| code[*at].kind == TokenKind::Placeholder);
    places.map(|at| type_at(at).unwrap_or(SqlType::Unknown)).collect()
}

/// The column in `name =`, `t.name <=` and the like, at the end of `before`.
fn compared(before: &[Token]) -> Option<String> {
    let marks = before.iter().rev().take_while(|token| token.is_any(&["=", "<", ">", "!"])).count();
    let (name, mut rest) = before[..before.len() - marks].split_last().filter(|_| marks > 0)?;
    while let [start @ .., _, dot] = rest
        && dot.is(".")
    {
        rest = start;
    }
    let first = rest.last()?;
    let starts_operand = first.is_any(&["where", "and", "or", "not", "on", "set", "having", "when", "(", ","]);
    name.name().filter(|_| starts_operand)
}

/// Only if the name can mean nothing but columns of one type.
fn column_type(name: &str, code: &[Token], tables: &[Table]) -> Option<SqlType> {
    let ends_value = |token: &Token| token.is_any(&["as", ")"]) || token.kind == TokenKind::String;
    let is_alias = code.windows(2).any(|pair| ends_value(&pair[0]) && pair[1].name().as_deref() == Some(name));
    let has_query = code.iter().any(|token| token.is("with"))
        || code.windows(2).any(|pair| pair[0].is_any(&["from", "join"]) && pair[1].is("("));
    let mut found = tables.iter().flat_map(|table| &table.columns).filter(|(own, _)| own == name).map(|(_, ty)| ty);
    let first = found.next().filter(|_| !is_alias && !has_query)?;
    found.all(|other| other == first).then(|| first.clone())
}

/// The placeholders in the rows of `insert into t (…) values (…)`, each by where it starts.
fn inserted(code: &[Token], tables: &[Table]) -> Option<Vec<(usize, SqlType)>> {
    let outside = |word: &str| code.iter().position(|token| token.depth == 0 && token.is(word));
    let (into, values) = (outside("into")?, outside("values")?);
    let target = code.get(into + 1..values)?;
    let name = target.first()?.name()?;
    let table = tables.iter().find(|table| table.name == name)?;
    let listed = Vec::from_iter(target.iter().filter(|token| token.depth > 0).filter_map(Token::name));
    let column = |position: usize| match listed.is_empty() {
        true => table.columns.get(position),
        false => table.columns.iter().find(|(own, _)| Some(own) == listed.get(position)),
    };
    let rows = code[values + 1..].split(|token| token.depth == 0 && token.kind == TokenKind::Word).next()?;
    let mut found = Vec::new();
    for row in rows.split(|token| token.depth == 0) {
        for (position, item) in row.split(|token| token.depth == 1 && token.is(",")).enumerate() {
            if let ([only], Some((_, ty))) = (item, column(position)) {
                found.push((only.start, ty.clone()));
            }
        }
    }
    Some(found)
}
