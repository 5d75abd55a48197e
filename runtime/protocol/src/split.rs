//! Reading a document as passages, as one text or as a table.

use std::sync::Arc;

use flow_ir::FileRef;
use serde::{Deserialize, Serialize};

use crate::Model;

/// A file to read as text. With no `encoding`, its JSON is the file's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextFile {
    #[serde(flatten)]
    pub file: FileRef,
    /// What it is in, if not in UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

impl From<FileRef> for TextFile {
    fn from(file: FileRef) -> TextFile {
        TextFile { file, encoding: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SplitCall {
    pub file: FileRef,
    /// The most tokens in a passage.
    pub tokens: u32,
    pub overlap: u32,
    /// The local model whose tokenizer counts. With none, it is `cl100k_base`.
    pub counted_by: Option<Arc<Model>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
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
#[serde(rename_all = "camelCase")]
pub enum DocumentCall {
    Text(TextFile),
    Markdown(TextFile),
    Table(TableCall),
}

/// What is left out is worked out from the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TableCall {
    pub file: FileRef,
    pub sheet: Option<String>,
    pub header_row: Option<u32>,
    pub separator: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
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
