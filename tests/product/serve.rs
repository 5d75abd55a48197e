//! `flow serve`.

mod access;
mod approvals;
pub mod client;
mod events;
mod files;
mod flows;
mod isolation;
mod lifetime;
mod runs;

use serde_json::Value as Json;

/// The path of the run's last request for approval, to which `/approve` or `/reject` is added.
fn request_of(run: &Json) -> String {
    let request = run["approvals"].as_array().unwrap().last().unwrap();
    format!("/runs/{}/approvals/{}", id_of(run), id_of(request))
}

fn id_of(json: &Json) -> &str {
    json["id"].as_str().unwrap()
}
