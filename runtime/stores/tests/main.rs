//! The contract on SQLite, and what is particular to it. tests/servers holds the same contract on the other stores.

#[macro_use]
mod contract;
mod embedded;
mod unreachable;

fn sqlite() -> flow_protocol::Store {
    flow_protocol::Store::Sqlite { path: None }
}

contract!(on_sqlite, crate::sqlite(), [entries, order, projects, links, vectors]);
