//! The limits that both the handlers and the OpenAPI document state.

pub(crate) const MAX_LISTED: usize = 1000;
pub(crate) const DEFAULT_RUNS: usize = 50;
pub(crate) const DEFAULT_APPROVALS: usize = 200;
pub(crate) const MAX_KEY_BYTES: usize = 255;
pub(crate) const MAX_BY_CHARACTERS: usize = 200;
pub(crate) const MAX_COMMENT_CHARACTERS: usize = 100_000;
