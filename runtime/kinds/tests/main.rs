//! Tests of the machine, with the standard kinds.

mod agents;
mod expressions;
mod families;
mod graph;
mod mail;
mod memory;
mod narrowing;
mod options;
mod pace;
mod records;
mod soundness;
mod support;
mod text;
mod times;
mod types;
