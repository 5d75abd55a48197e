//! Reading and splitting documents.

mod formats;
mod pdf;
mod splitting;
mod tables;
mod workbooks;
