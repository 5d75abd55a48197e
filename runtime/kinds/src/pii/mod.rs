//! The kinds of `pii.flow`: all that must be computed exactly. The calls to models are in Flow.

mod detections;
mod find;
mod redact;

use flow_pii::Folding;

pub(crate) use self::detections::read_detections;
pub(crate) use self::find::{locate_pii, pii_chunks};
pub(crate) use self::redact::rewrite_pii;
use crate::args::PiiSpelling;
use crate::declared::*;

/// `unset` stands for an option that was left out: `false` gives what was asked for, and `true` what is not ruled out.
fn folding(spelling: PiiSpelling, unset: bool) -> Folding {
    Folding { case: spelling.ignore_case.unwrap_or(unset), whitespace: spelling.normalize_whitespace.unwrap_or(unset) }
}

/// Sends each warning, and gives them for a result's `warnings`.
pub(crate) fn warnings(cx: &Cx, warnings: impl IntoIterator<Item = String>) -> Vec<Arc<str>> {
    warnings.into_iter().inspect(|warning| cx.warn(warning)).map(Arc::from).collect()
}

/// What was read from a reply, or else the problem with it.
pub(crate) fn items_or_problems<T>(read: Result<Vec<T>, String>) -> (Vec<T>, Vec<Arc<str>>) {
    read.map_or_else(|problem| (Vec::new(), vec![problem.into()]), |items| (items, Vec::new()))
}
