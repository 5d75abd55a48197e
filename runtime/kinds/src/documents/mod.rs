//! The kinds of `documents.flow`.

mod inquire;
mod mentions;
mod parts;

use flow_protocol::{ReadDocument, ReadMarkdown};

pub(crate) use self::inquire::inquire;
pub(crate) use self::mentions::{Folded, find_mentions};
pub(crate) use self::parts::split_in_parts;
use crate::control::text_file;
use crate::declared::*;

pub(crate) async fn read_document(cx: &Cx, args: args::ReadDocument<'_>) -> Res<results::ReadDocument> {
    Ok(results::ReadDocument { text: cx.call(ReadMarkdown(text_file(args.file, args.encoding))).await?.into() })
}

pub(crate) async fn document_text(cx: &Cx, args: args::DocumentText<'_>) -> Res<results::DocumentText> {
    let (name, text) = match args.file {
        Some(file) => (file.name.as_str(), cx.call(ReadDocument(text_file(file, args.encoding))).await?.into()),
        None => ("text", args.text.unwrap_or_default().into()),
    };
    Ok(results::DocumentText { text, name: name.into() })
}
