//! Files as text.

use flow_protocol::{ReadText, TextFile, WriteText};

use crate::args::TextEncoding;
use crate::declared::*;

pub(crate) async fn read_text(cx: &Cx, args: args::ReadText<'_>) -> Res<results::ReadText> {
    Ok(results::ReadText { text: cx.call(ReadText(text_file(args.file, args.encoding))).await?.into() })
}

pub(crate) async fn write_text(cx: &Cx, args: args::WriteText<'_>) -> Res<results::WriteText> {
    let file = cx.call(WriteText { name: args.name.to_owned(), text: args.text.to_owned() }).await?;
    Ok(results::WriteText { file: Arc::new(file) })
}

/// `None` for UTF-8.
pub(crate) fn encoding_of(encoding: TextEncoding) -> Option<String> {
    (encoding != TextEncoding::Utf8).then(|| encoding.as_str().to_owned())
}

pub(crate) fn text_file(file: &FileRef, encoding: TextEncoding) -> TextFile {
    TextFile { file: file.clone(), encoding: encoding_of(encoding) }
}
