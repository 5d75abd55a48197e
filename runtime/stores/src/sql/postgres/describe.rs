//! What the server says of a statement that it has prepared and not run.

use flow_ir::sql_tokens::Token;
use flow_ir::{LockedColumn, LockedStatement, SqlType};
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::read::sql_type;
use super::{bind, error};
use crate::Res;
use crate::sql::nulls::{Nulls, calls, without_tests};

/// `NOT NULL` is no promise on a foreign table, on one that others inherit from, or while it is `NOT VALID`.
const ORIGIN: &str = "
    SELECT c.relname::text, pg_catalog.format_type(a.atttypid, a.atttypmod), pg_catalog.col_description(c.oid, a.attnum),
           a.attnotnull AND (c.relkind = 'p' OR c.relkind = 'r' AND NOT c.relhassubclass) AND NOT EXISTS (
               SELECT FROM pg_catalog.pg_constraint n
               WHERE n.conrelid = c.oid AND n.contype = 'n' AND NOT n.convalidated AND a.attnum = ANY (n.conkey))
    FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
    WHERE c.oid = $1 AND a.attnum = $2";

pub(super) async fn statement(client: &Client, sql: &str, code: &[Token<'_>]) -> Res<LockedStatement> {
    let given = bind::first_types(code);
    let prepared = client.prepare_typed(sql, &given).await.map_err(error)?;
    let parameter =
        |(at, ty): (usize, &Type)| if given.get(at) == Some(&Type::TEXT) { SqlType::Unknown } else { sql_type(ty) };
    let parameters = prepared.params().iter().enumerate().map(parameter).collect();
    let code = without_tests(code);
    let (nulls, calls) = (Nulls::of(&code), calls(&code, prepared.columns().len()));
    let mut columns = Vec::new();
    for (column, call) in prepared.columns().iter().zip(calls) {
        let mut nullable = !call.is_some_and(|(function, _)| function.is("count"));
        let mut doc = format!("`{}`", column.type_().name());
        if let (Some(table), Some(number)) = (column.table_oid(), column.column_id())
            && let Some(row) = client.query_opt(ORIGIN, &[&table, &number]).await.map_err(error)?
        {
            let (table, ty, comment, not_null): (String, String, Option<String>, bool) =
                (row.get(0), row.get(1), row.get(2), row.get(3));
            nullable = !not_null || nulls.reach(&table);
            doc = format!("`{ty}` in `{table}`. {}", comment.unwrap_or_default()).trim_end().to_owned();
        }
        columns.push(LockedColumn { name: column.name().to_owned(), ty: sql_type(column.type_()), nullable, doc });
    }
    Ok(LockedStatement { parameters, columns })
}
