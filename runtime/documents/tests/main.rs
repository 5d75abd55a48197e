//! Reading and splitting documents.

mod formats;
mod office;
mod other_workbooks;
mod pdf;
mod pdf_text;
mod splitting;
mod tables;
mod workbooks;

use flow_documents::{Document, Options, Unreadable};

fn read(name: &str, bytes: &[u8]) -> Result<Document, Unreadable> {
    flow_documents::read(name, bytes, &Options::default())
}

fn read_text(name: &str, bytes: &[u8]) -> Result<String, Unreadable> {
    flow_documents::read_text(name, bytes, &Options::default())
}
