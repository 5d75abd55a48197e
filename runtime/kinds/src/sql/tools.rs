//! The two tools that an agent gets with a database. Both only read.

use flow_ir::{Dialect, Param};
use flow_protocol::{SqlCall, SqlMode, SqlReply, SqlStatement};

use crate::declared::*;
use crate::stores::read_store;

const MAX_ROWS: u64 = 200;
const MAX_TABLES: u64 = 1000;
/// Less than an agent's `maxToolResultChars` by default, so that the model is told which rows it lacks.
const MAX_BYTES: u64 = 40_000;
const TIME_LIMIT_MS: u64 = 30_000;

const POSTGRES_TABLES: &str = "
    SELECT concat(CASE WHEN c.relkind IN ('v', 'm') THEN 'view ' ELSE 'table ' END, c.oid::regclass, ' (',
        concat_ws(', ',
            (SELECT string_agg(concat(quote_ident(a.attname), ' ', format_type(a.atttypid, a.atttypmod),
                    (SELECT ' (' || string_agg(quote_literal(e.enumlabel), ', ' ORDER BY e.enumsortorder) || ')'
                     FROM pg_enum e WHERE e.enumtypid = a.atttypid),
                    CASE WHEN a.attnotnull THEN ' NOT NULL' END,
                    ' /* ' || col_description(c.oid, a.attnum) || ' */'), ', ' ORDER BY a.attnum)
             FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
                AND has_column_privilege(c.oid, a.attnum, 'SELECT')),
            (SELECT string_agg(pg_get_constraintdef(k.oid), ', ' ORDER BY k.conname)
             FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype IN ('p', 'f', 'u'))),
        ')', ' /* ' || obj_description(c.oid, 'pg_class') || ' */')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
        AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND has_any_column_privilege(c.oid, 'SELECT')
        AND strpos(lower(c.oid::regclass::text), lower($1)) > 0
    ORDER BY n.nspname, c.relname";
const SQLITE_TABLES: &str = "
    SELECT sql FROM sqlite_schema
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' AND instr(lower(name), lower(?1)) ORDER BY name";

pub(crate) struct DatabaseTool {
    pub database: Arc<Resource>,
    dialect: Dialect,
    reads_schema: bool,
}

impl DatabaseTool {
    pub fn all(database: &Arc<Resource>, dialect: Dialect) -> [DatabaseTool; 2] {
        [true, false].map(|reads_schema| DatabaseTool { database: database.clone(), dialect, reads_schema })
    }

    /// Its name in a mock, and after the database's name in its own.
    pub fn operation(&self) -> &'static str {
        if self.reads_schema { "schema" } else { "query" }
    }

    /// It ends in the database's doc comment.
    pub fn description(&self) -> String {
        let system = if self.dialect == Dialect::Postgres { "PostgreSQL" } else { "SQLite" };
        let name = &self.database.name;
        let own = match self.reads_schema {
            true => format!("Lists the tables and views of the {system} database `{name}`, with their columns."),
            false => format!(
                "Runs one read-only statement on the {system} database `{name}`, and gives at most {MAX_ROWS} rows. \
                 Read the schema first."
            ),
        };
        Vec::from_iter([Some(&*own), self.database.doc.as_deref()].into_iter().flatten()).join("\n")
    }

    pub fn params(&self) -> Vec<Param> {
        vec![match self.reads_schema {
            true => optional_param("table", Type::String, "Only the tables whose names contain this."),
            false => param("sql", Type::String, "One `select`, with its values written out."),
        }]
    }

    pub async fn call(&self, cx: &Cx, arguments: &Record) -> Res<Value> {
        if self.reads_schema {
            let sql = if self.dialect == Dialect::Postgres { POSTGRES_TABLES } else { SQLITE_TABLES };
            let part = Value::string(field::<Option<&str>>(arguments, "table")?.unwrap_or_default());
            let reply = self.ask(cx, sql, vec![part], MAX_TABLES).await?;
            let mut lines = Vec::from_iter(reply.rows.iter().filter_map(|row| row.first()?.as_str()));
            lines.extend(reply.is_cut.then_some("There are more. Ask for them with `table`."));
            return Ok(Value::string(if lines.is_empty() {
                "There is no such table.".into()
            } else {
                lines.join("\n")
            }));
        }
        let reply = self.ask(cx, field(arguments, "sql")?, Vec::new(), MAX_ROWS).await?;
        let columns = Vec::from_iter(reply.columns.iter().map(|(name, _)| name));
        let mut result = json!({ "columns": columns, "rows": reply.rows });
        if reply.is_cut {
            let shown = reply.rows.len();
            result["note"] = format!("Only the first {shown} rows are shown. Ask for less, or aggregate.").into();
        }
        Ok(Value::from_json(&result))
    }

    async fn ask(&self, cx: &Cx, sql: &str, values: Vec<Value>, max_rows: u64) -> Res<SqlReply> {
        let statements = vec![SqlStatement { sql: sql.to_owned(), values }];
        let call = SqlCall::new(read_store(Some(&self.database))?, SqlMode::Query, statements, TIME_LIMIT_MS);
        cx.call(SqlCall { max_rows, cut_at_bytes: Some(MAX_BYTES), ..call }).await
    }
}
