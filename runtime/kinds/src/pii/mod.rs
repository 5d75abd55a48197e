//! The built-in kinds for personal data: all that must be computed exactly. The calls to models are in Flow.

mod cases;
mod detections;
mod find;
mod redact;

use flow_ir::{Record, Type, Value};
use flow_pii::{Coverage, Folding};

use crate::eval::int;
use crate::model::Fields;
use crate::{Cx, Res};

/// Gives `None` for a kind that is declared elsewhere.
pub(crate) async fn run(cx: &Cx, kind: &str, input: &Record, _: Option<&Type>) -> Res<Option<Value>> {
    let fields = Fields(input);
    Ok(Some(match kind {
        "piiChunks" => find::chunks(cx, fields)?,
        "readPiiClaims" => find::read_claims(fields),
        "locatePii" => find::locate(cx, fields)?,
        "piiCases" => cases::batches(fields)?,
        "readPiiVerdicts" => cases::read_verdicts(fields),
        "settlePii" => cases::settle(cx, fields),
        "rewritePii" => redact::rewrite(cx, fields)?,
        _ => return Ok(None),
    }))
}

pub(crate) fn coverage(cx: &Cx) -> Coverage {
    if cx.program().edition.is_first() { Coverage::Basic } else { Coverage::Full }
}

fn folding(fields: Fields) -> Folding {
    Folding { case: fields.flag("ignoreCase"), whitespace: fields.flag("normalizeWhitespace") }
}

/// What is not ruled out.
fn leeway(fields: Fields) -> Folding {
    let allows = |name| *fields.get(name) != Value::Bool(false);
    Folding { case: allows("ignoreCase"), whitespace: allows("normalizeWhitespace") }
}

/// Tells of each warning, and gives them as a result's field.
fn warnings(cx: &Cx, warnings: impl IntoIterator<Item = String>) -> (&'static str, Value) {
    ("warnings", Value::list(warnings.into_iter().inspect(|warning| cx.warn(warning)).map(Value::string)))
}

/// What was read from a reply under `name`, or why it cannot be used.
fn read_or_problems(name: &str, read: Result<Vec<Value>, String>) -> Value {
    let (items, problem) = read.map_or_else(|problem| (Vec::new(), Some(problem)), |items| (items, None));
    Value::record([(name, Value::list(items)), ("problems", Value::list(problem.map(Value::string)))])
}
