//! Reading a document as passages, as one text or as a table.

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

/// A passage of a document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    /// Begins with its headings, so that it can be understood alone.
    pub text: String,
    /// Such as `Runs > Limits`.
    pub heading: Option<String>,
    pub page: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum DocumentCall {
    Text(FileRef),
    /// What is left out is worked out from the file.
    Table {
        file: FileRef,
        sheet: Option<String>,
        header_row: Option<u32>,
        separator: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DocumentReply {
    Text(String),
    Table(Table),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// Distinct, and none is empty.
    pub headers: Vec<String>,
    /// Each has a cell for each header.
    pub rows: Vec<Vec<String>>,
    /// The line or the sheet's row of each, from 1.
    pub lines: Vec<u32>,
    /// What stands above the header.
    pub title: Option<String>,
    pub sheet: Option<String>,
    /// Those that are not hidden.
    pub sheets: Vec<String>,
    pub warnings: Vec<String>,
}
