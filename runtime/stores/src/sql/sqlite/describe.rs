//! What SQLite's schema says of a statement that is prepared and not run.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use flow_ir::sql_tokens::{Token, verb};
use flow_ir::{LockedColumn, LockedStatement, SqlType};
use flow_os::locked;
use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use super::parameters::{self, Table};
use super::{error, values};
use crate::Res;
use crate::sql::nulls::{Nulls, calls, without_tests};

/// A primary key takes `NULL` unless it is the row id, which has no index of its own.
const NOT_NULL: &str = r#"
    SELECT count(*) FROM pragma_table_xinfo(?1) AS c, pragma_table_list(?1) AS t
    WHERE c.name = ?2 AND t.type = 'table'
      AND (c."notnull" OR c.pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'))"#;

pub(super) fn statement(db: &mut Connection, sql: &str, code: &[Token]) -> Res<LockedStatement> {
    describe(db, sql, code).map_err(error)
}

fn describe(db: &mut Connection, sql: &str, code: &[Token]) -> rusqlite::Result<LockedStatement> {
    let tables = tables_of(db, sql)?;
    let prepared = db.prepare(sql)?;
    let outer = without_tests(code);
    let nulls = if hides_nulls(db, &outer)? { Nulls::ANYWHERE } else { Nulls::of(&outer) };
    let mut columns = Vec::new();
    let each = prepared.columns().zip(prepared.columns_with_metadata()).zip(calls(&outer, prepared.column_count()));
    for ((column, origin), call) in each {
        let declared = column.decl_type().unwrap_or_default();
        let (ty, nullable, doc) = match (origin.table_name().zip(origin.origin_name()), call) {
            (Some((table, name)), _) => {
                let not_null: bool = db.query_row(NOT_NULL, [table, name], |row| row.get(0))?;
                let doc = format!("`{}` in `{table}`.", if declared.is_empty() { "any" } else { declared });
                (values::sql_type(Some(declared)), !not_null || nulls.reach(table), doc)
            }
            (_, Some((function, _))) if function.is("count") => (SqlType::Int, false, String::new()),
            (_, Some((function, [.., word, ty]))) if function.is("cast") && word.is("as") => {
                let ty = values::sql_type(Some(ty.text));
                let is_stored_so = matches!(ty, SqlType::Int | SqlType::Float | SqlType::Text | SqlType::Bytes);
                (if is_stored_so { ty } else { SqlType::Unknown }, true, String::new())
            }
            _ => (SqlType::Unknown, true, String::new()),
        };
        columns.push(LockedColumn { name: column.name().to_owned(), ty, nullable, doc });
    }
    Ok(LockedStatement { parameters: parameters::types(code, &tables), columns })
}

/// The type of each placeholder. It leaves an authorizer that allows everything.
pub(super) fn parameter_types(db: &mut Connection, sql: &str, code: &[Token]) -> Res<Vec<SqlType>> {
    Ok(parameters::types(code, &tables_of(db, sql).map_err(error)?))
}

/// The tables and views that the statement itself names.
fn tables_of(db: &mut Connection, sql: &str) -> rusqlite::Result<Vec<Table>> {
    let names: Arc<Mutex<BTreeSet<String>>> = Arc::default();
    let seen = Arc::clone(&names);
    db.authorizer(Some(move |context: AuthContext<'_>| {
        if let AuthAction::Read { table_name, .. }
        | AuthAction::Insert { table_name }
        | AuthAction::Update { table_name, .. } = context.action
            && context.accessor.is_none()
        {
            locked(&seen).insert(table_name.to_lowercase());
        }
        Authorization::Allow
    }))?;
    db.prepare(sql)?;
    let names = std::mem::take(&mut *locked(&names));
    let mut columns_of = db.prepare("SELECT name, type FROM pragma_table_info(?1) ORDER BY cid")?;
    let mut tables = Vec::new();
    for name in names {
        let columns = columns_of.query_map([&name], |row| {
            Ok((row.get::<_, String>(0)?.to_lowercase(), values::sql_type(Some(&row.get::<_, String>(1)?))))
        })?;
        let columns = columns.collect::<rusqlite::Result<_>>()?;
        tables.push(Table { name, columns });
    }
    Ok(tables)
}

/// SQLite follows a column through views and through subqueries that may find no row. It also gives a row of `NULL`
/// beside an aggregate of no rows.
fn hides_nulls(db: &Connection, code: &[Token]) -> rusqlite::Result<bool> {
    let names = |sql: &str| -> rusqlite::Result<BTreeSet<String>> {
        db.prepare(sql)?.query_map([], |row| Ok(row.get::<_, String>(0)?.to_lowercase()))?.collect()
    };
    let views = names("SELECT name FROM sqlite_schema WHERE type = 'view'")?;
    let aggregates = names("SELECT name FROM pragma_function_list WHERE type != 's'")?;
    let name_of = |token: &Token| token.name().unwrap_or_else(|| token.text.trim_matches('\'').to_lowercase());
    let has_aggregate = code.windows(2).any(|pair| pair[1].is("(") && aggregates.contains(&name_of(&pair[0])));
    let is_grouped = code.iter().any(|token| token.depth == 0 && token.is("group"));
    let selects = code.iter().filter(|token| token.is("select")).count();
    Ok(selects > usize::from(verb(code) == Some("select"))
        || has_aggregate && !is_grouped
        || code.iter().any(|token| views.contains(&name_of(token))))
}
