//! Reading a document as passages.

use std::sync::Arc;

use flow_ir::FileRef;
use serde::{Deserialize, Serialize};

use crate::Model;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SplitCall {
    pub file: FileRef,
    /// The most tokens in a passage.
    pub tokens: u32,
    pub overlap: u32,
    /// The local model whose tokenizer counts. With none, it is `cl100k_base`.
    pub counted_by: Option<Arc<Model>>,
}

/// A fault of the document is an answer, since trying again would not help.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitReply {
    pub chunks: Vec<Chunk>,
    /// Why it was not read, or with `chunks`, what part of it was not.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    pub text: String,
    pub heading: Option<String>,
    pub page: Option<u32>,
}
