//! Which reply belongs to which call.

use flow_ir::{FileRef, LockedTool};
use serde::{Deserialize, Serialize};

use crate::*;

/// One sort of [`Call`]. Callers use these types, and only hosts see `Call` and [`Answer`].
pub trait Effect {
    type Reply;

    fn into_call(self) -> Call;

    /// Fails if the host answered another sort of call.
    fn reply(answer: Answer) -> Result<Self::Reply, FlowError>;
}

pub struct ListTools(pub McpServer);

/// Gives a file's text as it is.
pub struct ReadText(pub TextFile);

/// Gives the text in a document of any format.
pub struct ReadDocument(pub TextFile);

/// Gives a document of any format as Markdown.
pub struct ReadMarkdown(pub TextFile);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WriteText {
    pub name: String,
    pub text: String,
}

macro_rules! effects {
    ($($effect:ty => $reply:ty: |$it:ident| $call:expr, |$answer:pat_param| $taken:expr;)*) => {$(
        impl Effect for $effect {
            type Reply = $reply;

            fn into_call(self) -> Call {
                let $it = self;
                $call
            }

            fn reply(answer: Answer) -> Result<$reply, FlowError> {
                if let $answer = answer { Ok($taken) } else { Err(FlowError::wrong_outcome()) }
            }
        }
    )*};
}

effects! {
    ModelCall => ModelReply: |it| Call::Model(it.into()), |Answer::Model(it)| *it;
    EmbedCall => EmbedReply: |it| Call::Embed(it.into()), |Answer::Embed(it)| it;
    HttpCall => HttpReply: |it| Call::Http(it.into()), |Answer::Http(it)| it;
    ExecCall => ExecReply: |it| Call::Exec(it.into()), |Answer::Exec(it)| it;
    ListTools => Vec<LockedTool>: |it| Call::ListTools(it.0), |Answer::Tools(it)| it;
    McpCall => McpReply: |it| Call::CallTool(it.into()), |Answer::Tool(it)| it;
    ReadText => String: |it| Call::ReadText(it.0), |Answer::Text(it)| it;
    WriteText => FileRef: |it| Call::WriteText(it), |Answer::File(it)| it;
    StoreCall => StoreReply: |it| Call::Store(it.into()), |Answer::Store(it)| it;
    SqlCall => SqlReply: |it| Call::Sql(it.into()), |Answer::Sql(it)| it;
    SplitCall => SplitReply: |it| Call::Split(it.into()), |Answer::Split(it)| it;
    ReadDocument => String:
        |it| Call::Document(DocumentCall::Text(it.0).into()), |Answer::Document(DocumentReply::Text(it))| it;
    TableCall => Table:
        |it| Call::Document(DocumentCall::Table(it).into()), |Answer::Document(DocumentReply::Table(it))| it;
    MailCall => MailReply: |it| Call::Mail(it.into()), |Answer::Mail(it)| it;
    ReadMarkdown => String:
        |it| Call::Document(DocumentCall::Markdown(it.0).into()), |Answer::Document(DocumentReply::Text(it))| it;
    MediaCall => MediaReply: |it| Call::Media(it.into()), |Answer::Media(it)| *it;
    BrowserCall => BrowserReply: |it| Call::Browser(it.into()), |Answer::Browser(it)| *it;
}
