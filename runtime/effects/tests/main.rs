//! Tests of the effects crate, against stand-in servers on loopback.

mod caching;
mod dialects;
mod embeddings;
mod faults;
mod files;
mod http;
mod mcp;
mod networks;
mod oauth;
mod refusals;
mod replies;
mod requests;
mod retries;
mod schemas;
mod stand_in;
mod streams;
mod support;
mod tool_images;
mod windows;
