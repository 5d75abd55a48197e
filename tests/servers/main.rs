//! The `flow` binary against real servers. `.ci/servers` installs and starts them, and runs these tests.

mod browser;
mod conformance;
mod conformance_oauth;
#[macro_use]
#[path = "../../runtime/stores/tests/contract/mod.rs"]
mod contract;
mod full_disk;
mod gitea;
mod knowledge;
mod mail;
#[allow(dead_code, reason = "these tests need only a part of it")]
#[path = "../product/mail_server.rs"]
mod mail_server;
mod mcp;
mod mcp_server;
mod memories;
mod neovim;
mod oauth;
mod ollama;
mod openapi;
#[allow(dead_code, reason = "these tests need only a part of it")]
#[path = "../product/outside_world.rs"]
mod outside_world;
mod page;
mod postgres;
#[allow(dead_code, reason = "these tests need only a part of it")]
#[path = "../product/server.rs"]
mod server;
mod service;
mod speech;
mod sql;
#[allow(dead_code, reason = "these tests need only a part of it")]
#[path = "../product/stored.rs"]
mod stored;
mod stores;
#[allow(dead_code, reason = "these tests need only a part of it")]
#[path = "../product/support.rs"]
mod support;
mod temporal;

/// Where `.ci/servers` started a server.
fn address(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: run these tests with .ci/servers"))
}
