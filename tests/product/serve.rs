//! `flow serve`.
