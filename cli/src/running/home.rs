//! Where runs and their files are kept.

use std::path::PathBuf;

pub fn path() -> PathBuf {
    std::env::var_os("FLOW_HOME").filter(|home| !home.is_empty()).map_or_else(|| ".flow".into(), PathBuf::from)
}
