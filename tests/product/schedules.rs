//! Schedules under `flow serve`.
