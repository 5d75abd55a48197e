//! The built-in kinds: what a node does, above the machine's core, which decides when.
//!
//! Each family is a folder, named like the file of `compiler/std` that declares its kinds. `build.rs` turns those
//! declarations into the structs of [`args`] and [`results`], and into a call of one function for each node kind.

// Dead code here is a function with no declaration, or a declared field that nothing reads.
#![deny(dead_code)]

// Lowest first: a family imports only those above it in this list. The blank lines keep `cargo fmt` from sorting it.
mod declared;

mod oauth;

mod control;

mod models;

mod stores;

mod sql;

mod sessions;

mod values;

mod semantic;

mod graphs;

mod retrieval;

mod agents;

mod web;

mod media;

mod mail;

mod calls;

mod documents;

mod entities;

mod labels;

mod tables;

mod rows;

mod pii;

mod claims;

mod verdicts;

use flow_eval::convert;
use flow_machine::{Kinds, NodeCall};

pub use self::agents::mcp_server;
use self::declared::*;
pub use self::oauth::read_login;
pub use self::stores::read_store;

/// The kinds of the standard library, for [`flow_machine::Start`].
pub const STANDARD: &dyn Kinds = &Standard;

struct Standard;

impl Kinds for Standard {
    fn run<'a>(&self, cx: &'a Cx, call: NodeCall<'a>) -> LocalBoxFuture<'a, Res<Value>> {
        let NodeCall { kind, input, type_argument, keeps_file, keeps_links } = call;
        // Its result may lack `file` and `links`, and hold a `text` that cannot be read, so it would not fit its type.
        if kind == "http" {
            return Box::pin(async move {
                control::http(cx, args::Http::read(input)?, type_argument, keeps_file, keeps_links).await
            });
        }
        Box::pin(async move {
            cx.count_steps(input.values().map(steps_for).sum());
            let result = dispatch(cx, kind, input, type_argument)?.await?;
            // The run's own IR gives the type, which in a stored run may have fewer fields than today's.
            let evaluator = cx.evaluator();
            evaluator.sizes.check(convert(cx.program(), &result, &evaluator.kind(kind)?.result, type_argument)?)
        })
    }

    fn call_mcp_tool<'a>(
        &self,
        cx: &'a Cx,
        server: &'a Value,
        tool: &'a Name,
        input: &'a Record,
        result: &'a Type,
    ) -> LocalBoxFuture<'a, Res<Value>> {
        Box::pin(agents::call_mcp_tool(cx, server, tool, input, result))
    }

    fn before_flow<'a>(&self, cx: &'a Cx, flow: &'a Key, input: &'a Record) -> LocalBoxFuture<'a, Res<Cx>> {
        Box::pin(agents::before_flow(cx, flow, input))
    }
}

/// A kind's own work grows with its input, so each byte or item of a field counts for a step.
fn steps_for(field: &Value) -> u64 {
    match field {
        Value::String(text) => text.len() as u64,
        Value::List(items) => items.len() as u64,
        _ => 0,
    }
}
