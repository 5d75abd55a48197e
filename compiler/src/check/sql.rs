//! The statements of `query` and `execute`: their holes become parameters, and `flow.lock` gives their types.

use flow_grammar::Span;
use flow_grammar::ast::{self, Entry, ExprKind, Part};
use flow_ir::sql_tokens::{self, Token, TokenKind};
use flow_ir::{Arguments, Dialect, Expr, Field, ListItem, LockedColumn, LockedStatement, Type, Value};

use super::bind::{BoundFields, wrong_separator};
use super::sql_times::compared_column;
use super::{Checker, Header, Typed};
use crate::diagnostic::{Code, Diagnostic};
use crate::known::KnownResource;
use crate::types::sql::{binds_as, reads_as, takes};
use crate::{lock, types};

/// The field that holds the statements, and the one that the compiler fills with their values.
pub(super) const SQL: &str = "sql";
pub(super) const VALUES: &str = "values";
/// What a model can call when a database is connected as a tool.
pub(super) const TOOLS: [&str; 2] = ["schema", "query"];
/// What a test can mock of a database.
pub(super) const MOCKED: [&str; 3] = ["query", "execute", "schema"];

struct Statement<'a> {
    /// With a placeholder for each hole.
    text: String,
    span: Span,
    holes: Vec<Hole<'a>>,
}

struct Hole<'a> {
    written: &'a ast::Expr,
    value: Typed,
    /// Of its placeholder in the text.
    place: std::ops::Range<usize>,
}

impl KnownResource {
    pub fn dialect(&self) -> Option<Dialect> {
        Dialect::of(&self.kind)
    }
}

impl<'a> Checker<'a> {
    /// Gives the node's `sql` and `values`. `row` is its `<T>`, or becomes the type of the locked columns.
    pub(super) fn statements(
        &mut self,
        entry: &'a Entry,
        call: &'a ast::Call,
        (header, receiver): (&Header, &Expr),
        row: &mut Option<Type>,
    ) -> Arguments {
        let known = self.known(receiver);
        let Some((database, dialect)) = known.resource().and_then(|it| Some((it, it.dialect()?))) else {
            return Vec::new();
        };
        self.refuse_embedded(database, call.path[0].span);
        if entry.connects {
            self.report(wrong_separator(entry));
        }
        let takes_list = header.signature.params.first().is_some_and(|param| param.ty != Type::String);
        let written: Vec<Option<&ast::Expr>> = match &entry.value.kind {
            ExprKind::List(items) if takes_list && !items.is_empty() => {
                items.iter().map(|item| if let ast::ListItem::One(one) = item { Some(one) } else { None }).collect()
            }
            _ => vec![Some(&entry.value)],
        };
        let mut statements = Vec::new();
        for one in &written {
            match one {
                Some(one) => statements.extend(self.statement(one, dialect)),
                None => drop(self.report(not_in_place(entry.value.span))),
            }
        }
        let type_span = call.type_argument.as_ref().map(|written| written.span);
        if let Some((ty, span)) = row.as_ref().zip(type_span)
            && !matches!(
                types::shape(self.db, ty),
                Type::Record(_) | Type::Map(_) | Type::Json | Type::Param | Type::Any
            )
        {
            let problem = Code::TypeMismatch.at(span, format!("a row is a record, not {}", types::shown(ty)));
            *row = Some(self.report(problem.help("Name its columns, as in `<{ id: int, name: string }>`.")).ty);
        }
        if statements.len() < written.len() {
            row.get_or_insert(Type::Any);
        } else {
            self.hold_to_lock(database, dialect, &statements, row, type_span);
        }

        let text = |statement: &Statement| Value::string(statement.text.as_str());
        let sql = match (&entry.value.kind, &statements[..]) {
            (ExprKind::String(_), [only]) => text(only),
            _ => Value::list(statements.iter().map(text)),
        };
        let values = statements.into_iter().flat_map(|it| it.holes).map(|hole| ListItem::One(hole.value.expr));
        vec![(SQL.into(), Expr::Literal(sql)), (VALUES.into(), Expr::List(values.collect()))]
    }

    /// Whether a node in reach has a statement and no `<T>`, so that only `flow.lock` can type its rows.
    pub(super) fn has_untyped_statement(&self) -> bool {
        let mut nodes = self.frames.iter().filter_map(|frame| frame.body).flat_map(|body| body.nodes.iter());
        nodes.any(|node| match &node.action {
            ast::Action::Call(call) if call.type_argument.is_none() => {
                call.fields.entries().any(|entry| *entry.key.text == *SQL)
            }
            _ => false,
        })
    }

    /// The node's other fields, which `sql` was taken from.
    pub(super) fn refuse_bound_sql(&mut self, binding: &BoundFields, node: Span) {
        if binding.get(SQL).is_some() {
            self.report(not_in_place(node));
        }
        if let Some(values) = binding.get(VALUES) {
            let problem = Code::InvalidConfig.at(values.entry.map_or(node, |it| it.key.span), "Flow fills in `values`");
            self.report(problem.help("Write each in the statement, as `{{ value }}`."));
        }
    }

    pub(super) fn refuse_embedded(&mut self, database: &KnownResource, at: Span) {
        if database.dialect() == Some(Dialect::Sqlite) && database.fields.field("path").is_null() == Some(true) {
            let problem = Code::InvalidConfig.at(at, format!("`{}` needs a `path` for SQL", database.name));
            self.report(problem.help("With no `path`, it is the file where Flow keeps its memories."));
        }
    }

    fn statement(&mut self, written: &'a ast::Expr, dialect: Dialect) -> Option<Statement<'a>> {
        let ExprKind::String(parts) = &written.kind else {
            if !self.infer(written).is_error() {
                self.report(not_in_place(written.span));
            }
            return None;
        };
        if parts.iter().any(|part| matches!(part, Part::If { .. } | Part::For { .. })) {
            self.infer(written);
            let help = "Test a value in SQL, as in `({{ name }} is null or name = {{ name }})`, or bind a whole list.";
            self.report(Code::InvalidConfig.at(written.span, "a `{% %}` would vary the statement").help(help));
            return None;
        }
        self.check_placeholders(parts, written.span);
        let (mut text, mut holes) = (String::new(), Vec::new());
        for part in parts {
            match part {
                Part::Value(written) => {
                    let start = text.len();
                    text += &dialect.placeholder(holes.len() + 1).to_string();
                    holes.push(Hole { written, value: self.bindable(written), place: start..text.len() });
                }
                Part::Text(plain) => text += plain,
                Part::If { .. } | Part::For { .. } => {}
            }
        }
        let statement = Statement { text, span: written.span, holes };
        let problems = self.misplaced_holes(&statement, dialect);
        let is_sound = problems.is_empty();
        self.diagnostics.extend(problems);
        is_sound.then_some(statement)
    }

    /// One that is absent is `NULL`.
    fn bindable(&mut self, written: &'a ast::Expr) -> Typed {
        let value = self.infer(written);
        let value = self.with_all_fields(value);
        self.note_use(&value.ty);
        if types::holds_secret(self.db, &value.ty) {
            self.report(Code::SecretLeak.at(written.span, "a secret cannot go in a statement"))
        } else if types::holds(self.db, &value.ty, |part| matches!(part, Type::File | Type::Resource(_))) {
            let problem = Code::TypeMismatch.at(written.span, "a file or a resource cannot go in a statement");
            self.report(problem.help("Use its `.name`, or a `readText` node."))
        } else {
            value
        }
    }

    fn misplaced_holes(&self, statement: &Statement, dialect: Dialect) -> Vec<Diagnostic> {
        let code = sql_tokens::code(&statement.text, dialect);
        let mut problems = Vec::new();
        for hole in &statement.holes {
            let problem = |message: &str, help: &str| Code::InvalidConfig.at(hole.written.span, message).help(help);
            let at = code.partition_point(|token| token.start < hole.place.start);
            let is_own = |token: &Token| token.start == hole.place.start && token.text.len() == hole.place.len();
            let (before, after) = (&code[..at], code.get(at + 1));
            let is_list = matches!(types::shape(self.db, &hole.value.ty), Type::List(_));
            let is_time = matches!(types::shape(self.db, types::shape(self.db, &hole.value.ty).required()), Type::Time);
            problems.push(match before {
                _ if !code.get(at).is_some_and(is_own) => problem(
                    "this value is inside quotes, a comment or a word, so it cannot be bound",
                    "Leave out the quotes. Join it to other text with `||`, as in `like '%' || {{ part }} || '%'`.",
                ),
                _ if stands_for_name(before, after) => problem(
                    "a bound value cannot name a table or a column",
                    "Write the name. To choose among several, use `case`, or a node for each.",
                ),
                [.., word, open] if is_list && word.is("in") && open.is("(") => problem(
                    "`in (…)` would take this list for one value",
                    match dialect {
                        Dialect::Postgres => "Write `= any({{ list }})`.",
                        Dialect::Sqlite => "Write `in (select value from json_each({{ list }}))`.",
                    },
                ),
                _ if is_time && dialect == Dialect::Sqlite => match compared_column(&code, at) {
                    Some(column) => problem(
                        &format!(
                            "SQLite would compare this time with `{column}` as text, and could pick the wrong rows"
                        ),
                        &format!(
                            "Compare `julianday({column})` with `julianday({{{{ value }}}})`. If the column holds \
                             seconds since 1970, compare it with `unixepoch({{{{ value }}}})`."
                        ),
                    ),
                    None => continue,
                },
                _ => continue,
            });
        }
        let is_hole = |token: &Token| statement.holes.binary_search_by_key(&token.start, |it| it.place.start).is_ok();
        if let Some(own) = code.iter().find(|token| token.kind == TokenKind::Placeholder && !is_hole(token)) {
            let problem =
                Code::InvalidConfig.at(statement.span, format!("the placeholder `{}` has no value", own.text));
            problems.push(problem.help("Write `{{ value }}` in its place."));
        }
        if code.is_empty() && problems.is_empty() {
            problems.push(Code::InvalidConfig.at(statement.span, "this statement is empty"));
        }
        problems
    }

    fn hold_to_lock(
        &mut self,
        database: &KnownResource,
        dialect: Dialect,
        statements: &[Statement],
        row: &mut Option<Type>,
        type_span: Option<Span>,
    ) {
        let key = lock::database_key(&self.key, &database.key);
        let described = sql_tokens::describable(statements.iter().map(|it| it.text.as_str()), dialect);
        // `None` where they are not known.
        let mut columns: Option<(Vec<LockedColumn>, Span)> = Some((Vec::new(), statements[0].span));
        for (statement, is_described) in statements.iter().zip(described) {
            let locked = if is_described { lock::statement(self.db, &key, &statement.text) } else { Ok(None) };
            let problem = match locked {
                Ok(Some(locked)) => {
                    self.check_values(statement, &locked, dialect);
                    if !locked.columns.is_empty() {
                        columns = Some((locked.columns, statement.span));
                    }
                    continue;
                }
                Ok(None) if !is_described || !lock::has_database(self.db, &key) => None,
                Ok(None) => Some(
                    Code::InvalidConfig
                        .at(statement.span, "this statement is not in `flow.lock`")
                        .help("Run `flow lock`, which has the database check it."),
                ),
                Err(error) => Some(
                    Code::InvalidConfig
                        .at(statement.span, format!("cannot read `flow.lock`: {}", error.reason()))
                        .help(error.help()),
                ),
            };
            columns = None;
            if let Some(problem) = problem {
                row.get_or_insert(self.report(problem).ty);
            }
        }
        let Some((columns, statement)) = columns else { return };
        match row.as_ref().map(|ty| types::shape(self.db, ty)) {
            Some(Type::Record(fields)) => self.check_row(fields, &columns, dialect, type_span.unwrap_or(statement)),
            Some(_) => {}
            None if columns.is_empty() => {}
            None => {
                let field = |column: &LockedColumn| Field {
                    name: column.name.as_str().into(),
                    ty: if column.nullable { column.ty.read_or_null() } else { column.ty.read_as() },
                    doc: Some(column.doc.as_str()).filter(|doc| !doc.is_empty()).map(Into::into),
                };
                let twice = columns.iter().find(|column| is_repeated(&column.name, &columns));
                *row = Some(match twice {
                    Some(column) => self.report(repeated(&column.name, statement)).ty,
                    None => Type::record(columns.iter().map(field)),
                });
            }
        }
    }

    fn check_values(&mut self, statement: &Statement, locked: &LockedStatement, dialect: Dialect) {
        for (hole, wanted) in statement.holes.iter().zip(&locked.parameters) {
            if binds_as(self.db, &hole.value.ty, wanted, dialect) {
                continue;
            }
            let found = types::shown(&types::widen(self.db, &hole.value.ty));
            let message = format!("the database takes {} here, but this is {found}", takes(wanted, dialect));
            self.report(Code::TypeMismatch.at(hole.written.span, message).help(match dialect {
                _ if *types::shape(self.db, &hole.value.ty) == Type::Json => super::mismatch::CAST_HELP,
                Dialect::Postgres => "Convert the value, or give it another type in SQL, as in `{{ value }}::int`.",
                Dialect::Sqlite => "Convert the value, in Flow or in SQL, as in `cast({{ value }} as text)`.",
            }));
        }
    }

    /// A field may be stricter than its column, about `NULL` too. The run then checks each row.
    fn check_row(&mut self, fields: &[Field], columns: &[LockedColumn], dialect: Dialect, at: Span) {
        for Field { name, ty, .. } in fields {
            let problem = match columns.iter().find(|column| *column.name == **name) {
                None => {
                    Code::UnknownField.at(at, format!("the statement gives no column `{name}`")).help(match columns {
                        [] => "It gives no rows. Add a `returning`.".to_owned(),
                        _ => format!(
                            "It gives {}.",
                            crate::diagnostic::suggest::listed(columns.iter().map(|it| &it.name), "and")
                        ),
                    })
                }
                Some(_) if is_repeated(name, columns) => repeated(name, at),
                Some(column) if !reads_as(self.db, &column.ty, ty, dialect) => {
                    let (own, wanted) = (types::shown(&column.ty.read_as()), types::shown(ty.required()));
                    let problem = Code::TypeMismatch.at(at, format!("the column `{name}` is {own}, not {wanted}"));
                    problem.help("Change the field's type, or cast the column in SQL.")
                }
                Some(_) => continue,
            };
            self.report(problem);
        }
    }
}

fn not_in_place(at: Span) -> Diagnostic {
    Code::InvalidConfig
        .at(at, "`sql` must be a string that is written here, or for `execute` a list of them")
        .help("Only then is each `{{ value }}` bound, so that no value can change the statement.")
}

fn is_repeated(name: &str, columns: &[LockedColumn]) -> bool {
    columns.iter().filter(|column| column.name == name).count() > 1
}

fn repeated(name: &str, at: Span) -> Diagnostic {
    Code::DuplicateField.at(at, format!("two columns are named `{name}`")).help("Rename one with `as`.")
}

/// To order by a value is no error to the database, and does nothing.
fn stands_for_name(before: &[Token], after: Option<&Token>) -> bool {
    match before {
        [.., first, word] if word.is("from") => word.depth == 0 && !first.is("distinct"),
        [.., word] if word.is("by") => after.is_none_or(|it| it.is_any(&["asc", "desc", "limit", ",", ")", ";"])),
        [.., word] => word.is_any(&["join", "into", "update", "table", "."]),
        [] => false,
    }
}
