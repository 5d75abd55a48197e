//! The reference pages, made from the standard library's declarations and the diagnostics' own examples.

use std::fmt::Write;

use flow_grammar::ast::ItemKind;
use flow_ir::{Field, Function, Sort, Type};

use crate::check::{GROUPS, SPECIAL, sort_of, standard_header};
use crate::db::{Compiler, Db, ItemId};
use crate::diagnostic::suggest::nearest;
use crate::diagnostic::{Code, Style};
use crate::known::Known;
use crate::resolve::{item_ast, items, parse};
use crate::{stdlib, types};

const NO_FILE: &str = "there is no such file";

fn library() -> Compiler {
    Compiler::new(|_: &str| Err(NO_FILE.to_owned()))
}

pub(crate) fn functions() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    Function::ALL.iter().map(|function| (function.name(), function.signature(), function.doc())).chain(SPECIAL)
}

/// The signature and the doc of a built-in function.
pub(crate) fn function(name: &str) -> Option<(&'static str, &'static str)> {
    functions().find_map(|(own, signature, doc)| (own == name).then_some((signature, doc)))
}

fn names() -> [(&'static str, Vec<&'static str>); 4] {
    [
        ("Diagnostics", Code::ALL.iter().map(|code| code.name()).collect()),
        ("Kinds", GROUPS.iter().map(|(name, _)| *name).chain(stdlib::names(&["kind", "flow"])).collect()),
        ("Types", stdlib::names(&["type"]).collect()),
        ("Functions", functions().map(|(name, ..)| name).collect()),
    ]
}

/// Every name that [`explain`] takes.
pub fn index() -> String {
    names().map(|(title, names)| format!("{title}: {}\n", names.join(", "))).join("\n")
}

/// The entry for a diagnostic, a kind, a type or a function, in Markdown.
pub fn explain(name: &str) -> Result<String, String> {
    let db = library();
    let group = GROUPS.iter().find(|(shown, _)| *shown == name).map(|(_, group)| *group);
    match (Code::from_name(name), functions().find(|(own, ..)| *own == name), stdlib::keyword_of(name)) {
        (Some(code), ..) => Ok(diagnostic(code, false)),
        (_, Some((_, signature, doc)), _) => Ok(format!("`{signature}`\n\n{doc}\n")),
        (_, _, Some("kind" | "flow")) => Ok(kind(&db, name, name)),
        (_, _, Some("type")) => Ok(named_type(&db, name)),
        _ if let Some(group) = group => Ok(kind(&db, name, group)),
        _ => Err(match nearest(name, names().into_iter().flat_map(|(_, names)| names)) {
            Some(meant) => format!("nothing is named `{name}`; did you mean `{meant}`?"),
            None => format!("nothing is named `{name}`; `flow explain` lists the names"),
        }),
    }
}

/// With `marked`, the example says where its diagnostic is, as the manual's snippets do.
fn diagnostic(code: Code, marked: bool) -> String {
    const PATH: &str = "main.flow";
    let compiler =
        Compiler::new(move |path: &str| if path == PATH { Ok(code.example().into()) } else { Err(NO_FILE.to_owned()) });
    let found = compiler.diagnostics(PATH);
    let rendered: String =
        found.iter().map(|found| compiler.render(PATH, found, Style::PLAIN, &str::to_owned)).collect();
    let line = found.first().map(|found| compiler.lines(PATH).line_of(found.span.start)).filter(|_| marked);
    let mark = |number| if line == Some(number) { format!(" //~ {}", code.name()) } else { String::new() };
    let example: String =
        code.example().lines().enumerate().map(|(number, text)| format!("{text}{}\n", mark(number))).collect();
    let severity = if found.iter().all(crate::Diagnostic::is_error) { "" } else { "A warning. " };
    format!(
        "## {}\n\n{severity}{}\n\n```flow\n{example}```\n\n```text\n{rendered}```\n",
        code.name(),
        code.explanation()
    )
}

pub fn diagnostics_page() -> String {
    let entries: Vec<String> = Code::ALL.iter().map(|code| diagnostic(*code, true)).collect();
    format!(
        "# Diagnostics\n\n{GENERATED}\n\nEach diagnostic has a stable name, and `flow explain NAME` prints its entry. \
         `// allow(name)` silences a warning on the next line.\n\n{}",
        entries.join("\n")
    )
}

const GENERATED: &str =
    "<!-- Generated. To update it: UPDATE_DOCS=1 cargo test --workspace --test compiler reference -->";

pub fn nodes_page() -> String {
    let db = library();
    let mut page = format!(
        "# The standard library\n\n{GENERATED}\n\nEvery kind is in scope without `use`, and `flow explain NAME` prints its \
         entry. A field shown with `<-` is a connector. The declarations are in `compiler/std/`.\n"
    );
    GROUPS.iter().for_each(|(name, group)| page += &format!("\n{}", kind(&db, name, group)));
    stdlib::names(&["kind", "flow"]).for_each(|name| page += &format!("\n{}", kind(&db, name, name)));
    page += "\n# Types\n";
    stdlib::names(&["type"]).for_each(|name| page += &format!("\n{}", named_type(&db, name)));
    page += "\n# Functions\n\n| function | |\n|---|---|\n";
    functions().for_each(|(_, signature, doc)| page += &format!("| {} | {} |\n", code(signature), cell(doc)));
    page
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}

fn code(text: impl ToString) -> String {
    format!("`{}`", cell(&text.to_string()))
}

fn kind(db: &Compiler, shown: &str, name: &str) -> String {
    let header = standard_header(db, name);
    let signature = &header.signature;
    let role = match (sort_of(header), stdlib::keyword_of(name), name.split_once('.')) {
        (Some(sort), ..) => format!("A resource of type `{}`. ", Sort::name(sort)),
        (_, Some("flow"), _) => "A node, written in Flow. ".to_owned(),
        (_, _, Some((owner, _))) => format!("An operation of any `{owner}` resource. "),
        _ => String::new(),
    };
    let generic = if header.generic { "\\<T>" } else { "" };
    let mut text = format!("## {shown}{generic}\n\n{role}{}\n", signature.doc.as_deref().unwrap_or_default());
    if !signature.params.is_empty() {
        text += "\n| field | type | default | |\n|---|---|---|---|\n";
    }
    for (param, detail) in header.params() {
        let default = match (&param.default, &detail.default) {
            (None, _) => "required".to_owned(),
            (_, Known::Value(flow_ir::Value::Null)) => String::new(),
            _ => written_default(db, &detail.declared_in, &param.name).map(code).unwrap_or_default(),
        };
        let key = code(format!("{}{}", param.name, if param.ty.connector_sort().is_some() { " <-" } else { "" }));
        let doc = cell(param.doc.as_deref().unwrap_or_default());
        writeln!(text, "| {key} | {} | {default} | {doc} |", code(param.ty.required())).ok();
    }
    if !signature.rules.is_empty() {
        writeln!(text, "\n{}", signature.rules.iter().map(|rule| &*rule.message).collect::<Vec<_>>().join(" ")).ok();
    }
    match &signature.result {
        Type::Record(fields) if !fields.is_empty() => text += &fields_table("result", fields),
        Type::Record(_) | Type::Resource(_) | Type::Null | Type::Never => {}
        other => text += &format!("\nIts result is {}.\n", code(other)),
    }
    text
}

pub(crate) fn written_default<'db>(db: &'db Compiler, item: &str, param: &str) -> Option<&'db str> {
    let item = ItemId::from_key(db, item);
    let placed = items(db, item.file(db)).get(item.name(db))?;
    let default = placed.item.header()?.own_params().find(|own| *own.name.text == *param)?.default.as_ref()?;
    parse(db as &dyn Db, item.file(db)).tree.text().get(default.span.shifted(placed.offset).range())
}

fn fields_table(title: &str, fields: &[Field]) -> String {
    let row = |field: &Field| {
        format!(
            "| {} | {} | {} |\n",
            code(&field.name),
            code(&field.ty),
            cell(field.doc.as_deref().unwrap_or_default())
        )
    };
    format!("\n| {title} | type | |\n|---|---|---|\n{}", fields.iter().map(row).collect::<String>())
}

fn named_type(db: &Compiler, name: &str) -> String {
    let ty = stdlib::named(name);
    let item =
        item_ast(db, ItemId::from_key(db, &stdlib::key(name))).filter(|item| matches!(item.kind, ItemKind::Type(_)));
    let doc = item.and_then(|item| item.doc.as_ref()).map(|doc| format!("\n{doc}\n")).unwrap_or_default();
    match types::shape(db, &ty) {
        Type::Record(fields) => format!("## {name}\n{doc}{}", fields_table("field", fields)),
        other => format!("## {name}\n{doc}\n`{other}`\n"),
    }
}
