//! Files as text and as tables.

use std::sync::Arc;

use flow_ir::{FileRef, Name, Record, Value};
use flow_protocol::{ReadDocument, TableCall, TextFile};

use super::{optional, strings};
use crate::eval::unexpected;
use crate::model::Fields;
use crate::{Cx, Res};

pub(crate) struct Text {
    pub name: String,
    pub text: String,
}

/// `None` for UTF-8.
pub(crate) fn encoding_of(fields: Fields) -> Option<String> {
    fields.text("encoding").filter(|name| *name != "utf-8").map(str::to_owned)
}

pub(crate) fn text_file(file: FileRef, input: &Record) -> TextFile {
    TextFile { file, encoding: encoding_of(Fields(input)) }
}

/// The document in the field `file`, or else in `text`.
pub(crate) async fn text_of(cx: &Cx, input: &Record) -> Res<Text> {
    let Value::File(file) = Fields(input).get("file") else {
        return Ok(Text { name: "text".to_owned(), text: Fields(input).string("text") });
    };
    Ok(Text { name: file.name.clone(), text: cx.call(ReadDocument(text_file(FileRef::clone(file), input))).await? })
}

pub(super) async fn table(cx: &Cx, fields: Fields<'_>) -> Res<Value> {
    let Value::File(file) = fields.get("file") else { return Err(unexpected(fields.get("file"), "a file")) };
    let call = TableCall {
        file: FileRef::clone(file),
        sheet: fields.text("sheet").map(str::to_owned),
        header_row: fields.number("headerRow"),
        separator: fields.text("separator").map(str::to_owned),
        encoding: encoding_of(fields),
    };
    let table = cx.call(call).await?;
    // A flow may never read its `warnings`.
    table.warnings.iter().for_each(|warning| cx.warn(&format!("{}: {warning}", file.name)));
    let headers: Vec<Name> = table.headers.into_iter().map(Arc::from).collect();
    let row = |cells: Vec<String>| Value::record(headers.iter().cloned().zip(cells.into_iter().map(Value::string)));
    Ok(Value::record([
        ("headers", strings(headers.iter().cloned())),
        ("rows", Value::list(table.rows.into_iter().map(row))),
        ("rowNumbers", Value::list(table.lines.into_iter().map(|line| Value::Int(line.into())))),
        ("title", optional(table.title)),
        ("sheet", optional(table.sheet)),
        ("sheets", strings(table.sheets)),
        ("warnings", strings(table.warnings)),
    ]))
}
