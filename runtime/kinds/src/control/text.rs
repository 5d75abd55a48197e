//! Files as text.

use std::sync::Arc;

use flow_ir::FileRef;
use flow_machine::{Cx, Res};
use flow_protocol::{ReadDocument, ReadText, TextFile, WriteText};

use crate::args::{self, TextEncoding};
use crate::results;

pub(crate) async fn read_text(cx: &Cx, args: args::ReadText<'_>) -> Res<results::ReadText> {
    Ok(results::ReadText { text: cx.call(ReadText(text_file(args.file, args.encoding))).await?.into() })
}

pub(crate) async fn write_text(cx: &Cx, args: args::WriteText<'_>) -> Res<results::WriteText> {
    let file = cx.call(WriteText { name: args.name.to_owned(), text: args.text.to_owned() }).await?;
    Ok(results::WriteText { file: Arc::new(file) })
}

pub(crate) struct Text {
    pub name: String,
    pub text: String,
}

/// The text of the document in `file`, or else `text`.
pub(crate) async fn text_of(
    cx: &Cx,
    file: Option<&Arc<FileRef>>,
    text: Option<&str>,
    encoding: TextEncoding,
) -> Res<Text> {
    Ok(match file {
        Some(file) => Text { name: file.name.clone(), text: cx.call(ReadDocument(text_file(file, encoding))).await? },
        None => Text { name: "text".to_owned(), text: text.unwrap_or_default().to_owned() },
    })
}

/// `None` for UTF-8.
pub(crate) fn encoding_of(encoding: TextEncoding) -> Option<String> {
    (encoding != TextEncoding::Utf8).then(|| encoding.as_str().to_owned())
}

fn text_file(file: &FileRef, encoding: TextEncoding) -> TextFile {
    TextFile { file: file.clone(), encoding: encoding_of(encoding) }
}
