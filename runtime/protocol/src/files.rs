//! The stored files that calls read and make, for hosts that keep or move them.

use flow_ir::FileRef;

use crate::{Answer, Audio, Call, DocumentCall, HttpBody, MediaOutput, MediaTask, TableCall, TextFile, Transcription};

impl Call {
    /// Every file that the call reads.
    pub fn files(&self) -> Vec<&FileRef> {
        match self {
            Call::Model(call) => call.messages.iter().flat_map(|message| message.files()).collect(),
            Call::Http(call) => match &call.body {
                Some(HttpBody::Upload(file)) => vec![file],
                Some(HttpBody::Multipart(parts)) => parts.iter().filter_map(crate::FormPart::file).collect(),
                _ => Vec::new(),
            },
            Call::ReadText(TextFile { file, .. }) => vec![file],
            Call::Mail(call) => call.mail.attachments.iter().collect(),
            Call::Split(call) => vec![&call.file],
            Call::Document(call) => match &**call {
                DocumentCall::Text(TextFile { file, .. })
                | DocumentCall::Markdown(TextFile { file, .. })
                | DocumentCall::Table(TableCall { file, .. }) => vec![file],
            },
            Call::Media(call) => match &call.task {
                MediaTask::Transcribe(Transcription { audio: Audio::File(file), .. }) => vec![file],
                _ => Vec::new(),
            },
            Call::Embed(_)
            | Call::Exec(_)
            | Call::ListTools(_)
            | Call::CallTool(_)
            | Call::WriteText(_)
            | Call::Store(_)
            | Call::Sql(_)
            | Call::Browser(_) => Vec::new(),
        }
    }
}

impl Answer {
    /// Every file that the call made.
    pub fn files(&self) -> Vec<&FileRef> {
        match self {
            Answer::File(file) => vec![file],
            Answer::Media(reply) => match &reply.output {
                MediaOutput::Images { files, .. } => files.iter().collect(),
                MediaOutput::Speech { audio, .. } => vec![audio],
                _ => Vec::new(),
            },
            Answer::Http(reply) => reply.file.iter().collect(),
            Answer::Browser(reply) => reply.screenshot.iter().collect(),
            Answer::Model(_)
            | Answer::Embed(_)
            | Answer::Exec(_)
            | Answer::Mail(_)
            | Answer::Tools(_)
            | Answer::Tool(_)
            | Answer::Text(_)
            | Answer::Store(_)
            | Answer::Sql(_)
            | Answer::Split(_)
            | Answer::Document(_) => Vec::new(),
        }
    }
}
