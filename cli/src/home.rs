//! Where runs and their files are kept.

use std::path::PathBuf;

use flow_effects::Effects;
use flow_engine::Engine;

use crate::exit::Stop;

pub fn path() -> PathBuf {
    std::env::var_os("FLOW_HOME").filter(|home| !home.is_empty()).map_or_else(|| ".flow".into(), PathBuf::from)
}

/// For a command on runs that exist. It makes no journal where there is none.
pub fn existing() -> Result<(Engine, Effects), Stop> {
    let effects = Effects::from_env(path());
    Ok((Engine::open_existing(&path(), effects.clone())?, effects))
}
