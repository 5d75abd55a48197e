//! Runs `test` blocks: the real machine, with mocks and recordings in place of the world, on a virtual clock.

mod coverage;
mod expect;
mod failure;
mod host;
mod junit;
mod media;
mod memory;
mod mocks;
mod model;
mod recording;
mod runner;
mod trace;
mod world;

pub use coverage::{Coverage, Gap};
pub use failure::Failure;
pub use junit::junit;
pub use recording::{Recording, RecordingError};
pub use runner::{Mode, Runner, TestFile, Verdict};
