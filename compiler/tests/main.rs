//! The compiler's tests. Most are source with `//~ code` on each line where a diagnostic must start.
#![allow(clippy::disallowed_methods, reason = "the tests read and write the manual")]

mod any_text;
mod apis;
mod cases;
mod cost;
mod editor;
mod fixes;
mod formatting;
mod habits;
mod incremental;
mod loading;
mod lowering;
mod projects;
mod reference;
mod support;
