//! The kinds of `documents.flow`.

mod inquire;
mod mentions;
mod parts;

use flow_machine::{Cx, Res};

pub(crate) use self::inquire::inquire;
pub(crate) use self::mentions::{Folded, find_mentions};
pub(crate) use self::parts::split_in_parts;
use crate::control::{Text, text_of};
use crate::{args, results};

pub(crate) async fn document_text(cx: &Cx, args: args::DocumentText<'_>) -> Res<results::DocumentText> {
    let Text { name, text } = text_of(cx, args.file, args.text, args.encoding).await?;
    Ok(results::DocumentText { text: text.into(), name: name.into() })
}
