//! Memories of values: for one run, and shared on a blackboard.

pub(crate) mod blackboard;
pub(crate) mod working;

pub(crate) use self::blackboard::*;
pub(crate) use self::working::*;
