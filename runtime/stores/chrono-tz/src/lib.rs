//! The Neo4j driver links every time zone's history, as 2 MB of pointers that each start of `flow` would relocate.
//! Flow reads only strings and integers from Neo4j, so the driver gets a zone that knows no names.

pub use chrono::FixedOffset as Tz;
