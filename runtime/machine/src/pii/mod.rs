//! The built-in kinds of `pii.flow`.

use flow_ir::{Record, Type, Value};

use crate::{Cx, Res};

/// Gives `None` for a kind that is declared elsewhere.
pub(crate) async fn run(_: &Cx, _: &str, _: &Record, _: Option<&Type>) -> Res<Option<Value>> {
    Ok(None)
}
