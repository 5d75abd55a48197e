//! The built-in kinds for documents, tables and function calls.

mod cache;
mod calls;
mod cells;
mod inquire;
mod mentions;
mod parts;
mod read;
mod row;

use std::sync::Arc;

use flow_ir::{Record, Type, Value};

pub(crate) use self::read::{Text, encoding_of, text_file, text_of};
use crate::eval::int;
use crate::model::Fields;
use crate::{Cx, Res};

/// Gives `None` for a kind that is declared elsewhere.
pub(crate) async fn run(cx: &Cx, kind: &str, input: &Record, ty: Option<&Type>) -> Res<Option<Value>> {
    let fields = Fields(input);
    Ok(Some(match kind {
        "documentText" => {
            let Text { name, text } = text_of(cx, input).await?;
            Value::record([("text", Value::string(text)), ("name", Value::string(name))])
        }
        "splitInParts" => parts::split(fields),
        "findMentions" => mentions::find(fields),
        "mergeMentions" => mentions::merge(fields),
        "inquire" => inquire::run(cx, fields, ty).await?,
        "labelsOfType" => inquire::labels(cx.program(), ty)?,
        "fieldsOfType" => inquire::fields(cx.program(), ty)?,
        "readTable" => read::table(cx, fields).await?,
        "mappingKey" => cache::key(fields),
        "readMapping" => cache::read(cx, fields, ty).await?,
        "writeMapping" => cache::write(cx, fields).await?,
        "checkRow" => row::check(fields)?,
        "functionCalls" => calls::run(fields)?,
        _ => return Ok(None),
    }))
}

fn optional(text: Option<impl Into<Arc<str>>>) -> Value {
    text.map(Value::string).unwrap_or_default()
}

fn strings(texts: impl IntoIterator<Item = impl Into<Arc<str>>>) -> Value {
    Value::list(texts.into_iter().map(Value::string))
}
