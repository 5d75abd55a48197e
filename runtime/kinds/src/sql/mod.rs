//! `query` and `execute`.

mod rows;
mod tools;

use flow_ir::sql_tokens::{TokenKind, code};
use flow_ir::{Dialect, Target};
use flow_protocol::{SqlCall, SqlMode, SqlStatement};

pub(crate) use self::tools::DatabaseTool;
use crate::declared::results::{PostgresExecute as Executed, PostgresQuery as Queried};
use crate::declared::*;
use crate::stores::read_store;

pub(crate) async fn postgres_query(cx: &Cx, args: args::PostgresQuery<'_>, ty: Option<&Type>) -> Res<Queried> {
    let (_, rows) = run(cx, args.this, SqlMode::Query, &Value::string(args.sql), args.sql_options, ty).await?;
    Ok(Queried { rows })
}

pub(crate) async fn sqlite_query(cx: &Cx, args: args::SqliteQuery<'_>, ty: Option<&Type>) -> Res<Queried> {
    let (_, rows) = run(cx, args.this, SqlMode::Query, &Value::string(args.sql), args.sql_options, ty).await?;
    Ok(Queried { rows })
}

pub(crate) async fn postgres_execute(cx: &Cx, args: args::PostgresExecute<'_>, ty: Option<&Type>) -> Res<Executed> {
    let (count, rows) = run(cx, args.this, SqlMode::Execute, args.sql, args.sql_options, ty).await?;
    Ok(Executed { count, rows })
}

pub(crate) async fn sqlite_execute(cx: &Cx, args: args::SqliteExecute<'_>, ty: Option<&Type>) -> Res<Executed> {
    let (count, rows) = run(cx, args.this, SqlMode::Execute, args.sql, args.sql_options, ty).await?;
    Ok(Executed { count, rows })
}

fn dialect(database: &Resource) -> Res<Dialect> {
    Dialect::of(&database.kind).ok_or_else(|| damaged(&format!("SQL for a `{}`", database.kind)))
}

/// Gives the count and the rows.
async fn run(
    cx: &Cx,
    database: &Arc<Resource>,
    mode: SqlMode,
    sql: &Value,
    options: args::SqlOptions<'_>,
    ty: Option<&Type>,
) -> Res<(i64, Vec<Value>)> {
    let values = options.values.values();
    let given = Record::from_iter([("sql".into(), sql.clone()), ("values".into(), Value::list(values.to_vec()))]);
    let operation = if mode == SqlMode::Query { "query" } else { "execute" };
    if let Some(mock) = cx.mocked(|| Target::McpTool(database.key.clone(), operation.into()), &given) {
        let Value::Record(mock) = mock? else { return Err(damaged("a mock that is not a record")) };
        let rows = field::<List<&Value>>(&mock, "rows")?.values().to_vec();
        return Ok((field::<Option<i64>>(&mock, "count")?.unwrap_or(0), rows::fitted(cx, rows, ty)?));
    }
    let statements = statements(dialect(database)?, sql, values)?;
    let call = SqlCall::new(read_store(Some(database))?, mode, statements, options.request_timeout);
    let reply = cx.call(SqlCall { max_rows: options.max_rows, ..call }).await?;
    let rows = rows::read(cx, &reply, ty).map_err(|error| match mode {
        SqlMode::Execute => FlowError { message: format!("the change was made, but {}", error.message), ..error },
        _ => error,
    })?;
    Ok((reply.count as i64, rows))
}

/// Each takes as many of the values as it has placeholders.
fn statements(dialect: Dialect, sql: &Value, values: &[Value]) -> Res<Vec<SqlStatement>> {
    let texts = if let Value::List(texts) = sql { &texts[..] } else { std::slice::from_ref(sql) };
    let mut values = values.iter().cloned();
    let statement = |text: &Value| {
        let sql = text.as_str().ok_or_else(|| unexpected(text, "a statement"))?.to_owned();
        let count = code(&sql, dialect).iter().filter(|token| token.kind == TokenKind::Placeholder).count();
        Ok(SqlStatement { sql, values: values.by_ref().take(count).collect() })
    };
    texts.iter().map(statement).collect()
}
