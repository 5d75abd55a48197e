//! Reads a stored file as a document: whole, as a table, or split in the tokens of the model that will embed it.

use std::sync::Arc;

use flow_documents::{FILE_LIMIT, Options, Splitter, TableOptions, Unreadable};
use flow_protocol::{DocumentCall, DocumentReply, FlowError, SplitCall, SplitReply, TableCall, TextFile};
use tokio_util::sync::CancellationToken;

use crate::{CallCx, blocking, model};

pub(crate) async fn perform(cx: &CallCx<'_>, call: &SplitCall) -> Result<SplitReply, FlowError> {
    let refused = |reason: Unreadable| SplitReply { chunks: Vec::new(), problem: Some(reason.to_string()) };
    if call.file.size > FILE_LIMIT as u64 {
        return Ok(refused(Unreadable::TooLarge));
    }
    let counter = match &call.counted_by {
        Some(model) => Some(model::token_counter(cx, model).await?),
        None => None,
    };
    let (files, call) = (cx.shared.files.clone(), call.clone());
    cancellable(move |options| {
        let options = Options { encoding: call.encoding.as_deref(), ..options };
        let document = match flow_documents::read(&call.file.name, &files.read(&call.file)?, &options) {
            Ok(document) => document,
            Err(reason) => return Ok(refused(reason)),
        };
        let count = |text: &str| match &counter {
            Some(counter) => counter.count(text),
            None => tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len(),
        };
        let tokens = counter.as_ref().map_or(usize::MAX, |counter| counter.most()).min(call.tokens as usize);
        let chunks = Splitter { tokens, overlap: call.overlap as usize, count: &count }.split(&document);
        Ok(SplitReply { chunks, problem: document.unread() })
    })
    .await
}

/// Here a fault of the document is an error that names it.
pub(crate) async fn document(cx: &CallCx<'_>, call: &DocumentCall) -> Result<DocumentReply, FlowError> {
    let (files, call) = (cx.shared.files.clone(), call.clone());
    cancellable(move |options| {
        let (DocumentCall::Text(TextFile { file, encoding })
        | DocumentCall::Markdown(TextFile { file, encoding })
        | DocumentCall::Table(TableCall { file, encoding, .. })) = &call;
        let encoding = encoding.as_deref();
        let refused = |reason: Unreadable| FlowError::validation(format!("Cannot read {}: {reason}", file.name));
        if file.size > FILE_LIMIT as u64 {
            return Err(refused(Unreadable::TooLarge));
        }
        let bytes = files.read(file)?;
        let DocumentCall::Table(TableCall { sheet, header_row, separator, .. }) = &call else {
            let options = Options { encoding, ..options };
            let text = match &call {
                DocumentCall::Markdown(_) => flow_documents::read_markdown(&file.name, &bytes, &options),
                _ => flow_documents::read_text(&file.name, &bytes, &options),
            };
            return text.map(DocumentReply::Text).map_err(refused);
        };
        let separator = separator.as_ref().and_then(|separator| separator.bytes().next()).filter(u8::is_ascii);
        let options = TableOptions { sheet: sheet.as_deref(), header_row: *header_row, separator, encoding };
        flow_documents::read_table(&file.name, &bytes, options).map(DocumentReply::Table).map_err(refused)
    })
    .await
}

/// The options tell `work` when this future has been dropped.
async fn cancellable<T: Send + 'static>(
    work: impl FnOnce(Options<'static>) -> Result<T, FlowError> + Send + 'static,
) -> Result<T, FlowError> {
    let token = CancellationToken::new();
    let _guard = token.clone().drop_guard();
    let options = Options { is_cancelled: Some(Arc::new(move || token.is_cancelled())), ..Options::default() };
    blocking(move || work(options)).await
}
