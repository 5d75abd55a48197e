//! Memories of values: for one run, and shared on a blackboard.

pub(crate) mod blackboard;
pub(crate) mod working;

pub(crate) use self::blackboard::{
    blackboard_changes, blackboard_clear, blackboard_read, blackboard_section, blackboard_write,
};
pub(crate) use self::working::{
    working_memory_clear, working_memory_delete, working_memory_get, working_memory_list, working_memory_set,
    working_memory_update,
};
