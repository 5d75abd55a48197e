//! Reads a stored file as a document, and splits it in the tokens of the model that will embed it.

use flow_documents::{FILE_LIMIT, Passage, Splitter, Unreadable};
use flow_protocol::{Chunk, FlowError, SplitCall, SplitReply};

use crate::{Scope, blocking, model};

const LISTED_PAGES: usize = 20;

pub(crate) async fn perform(scope: &Scope<'_>, call: &SplitCall) -> Result<SplitReply, FlowError> {
    let refused = |reason: Unreadable| SplitReply { chunks: Vec::new(), problem: Some(reason.to_string()) };
    if call.file.size > FILE_LIMIT as u64 {
        return Ok(refused(Unreadable::TooLarge));
    }
    let counter = match &call.counted_by {
        Some(model) => Some(model::token_counter(scope, model).await?),
        None => None,
    };
    let (files, call) = (scope.shared.files.clone(), call.clone());
    blocking(move || {
        let document = match flow_documents::read(&call.file.name, &files.read(&call.file)?) {
            Ok(document) => document,
            Err(reason) => return Ok(refused(reason)),
        };
        let count = |text: &str| match &counter {
            Some(counter) => counter.count(text),
            None => tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len(),
        };
        let tokens = counter.as_ref().map_or(usize::MAX, |counter| counter.most()).min(call.tokens as usize);
        let passages = Splitter { tokens, overlap: call.overlap as usize, count: &count }.split(&document);
        let chunks = passages.into_iter().map(|Passage { text, heading, page }| Chunk { text, heading, page });
        Ok(SplitReply { chunks: chunks.collect(), problem: unread(&document.unread_pages) })
    })
    .await
}

fn unread(pages: &[u32]) -> Option<String> {
    let listed = Vec::from_iter(pages.iter().take(LISTED_PAGES).map(u32::to_string)).join(", ");
    let which = match pages.len() {
        0 => return None,
        1 => format!("Page {listed} is"),
        2..=LISTED_PAGES => format!("Pages {listed} are"),
        all => format!("Pages {listed} and {} more are", all - LISTED_PAGES),
    };
    Some(format!("{which} scanned, damaged or in a font that cannot be read."))
}
