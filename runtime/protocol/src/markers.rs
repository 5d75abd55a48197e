//! The table that undoes PII masking.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// From each marker to the text that it stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Markers(pub IndexMap<String, String>);
