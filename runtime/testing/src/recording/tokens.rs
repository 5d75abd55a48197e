//! Keeps the tokens that a server hands out, as after a login, out of a recording, which is committed.

use flow_protocol::SqlReply;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value as Json;

use super::Exchange;

const FIELDS: [&str; 8] =
    ["token", "accesstoken", "refreshtoken", "idtoken", "authtoken", "sessiontoken", "apikey", "clientsecret"];
/// Replacing a shorter one could garble other text.
const SHORTEST_BYTES: usize = 16;

#[derive(Default)]
pub struct Tokens(IndexSet<String>);

impl Tokens {
    /// Notes those in the body of a reply.
    pub fn learn(&mut self, body: &str) {
        if let Ok(json) = serde_json::from_str(body) {
            self.learn_json(&json);
        }
    }

    /// Notes those in a database's columns.
    pub fn learn_rows(&mut self, reply: &SqlReply) {
        for row in &reply.rows {
            self.learn_json(&reply.columns.iter().map(|(name, _)| name.as_str()).zip(row.iter().cloned()).collect());
        }
    }

    fn learn_json(&mut self, json: &Json) {
        let is_token = |text: &&str| {
            text.len() >= SHORTEST_BYTES
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte))
        };
        let mut pending = vec![json];
        while let Some(part) = pending.pop() {
            pending.extend(part.as_array().into_iter().flatten());
            for (name, value) in part.as_object().into_iter().flatten() {
                let is_named = FIELDS.contains(&&*name.to_lowercase().replace(['_', '-'], ""));
                self.0.extend(value.as_str().filter(|text| is_named && is_token(text)).map(str::to_owned));
                pending.push(value);
            }
        }
    }

    /// Gives each token a stand-in, in the requests that used it too, so that a replay makes those requests.
    pub fn hide(&self, calls: IndexMap<String, Exchange>) -> serde_json::Result<IndexMap<String, Exchange>> {
        if self.0.is_empty() {
            return Ok(calls);
        }
        let mut text = serde_json::to_string(&calls)?;
        for (index, token) in self.0.iter().enumerate() {
            let in_url = token.replace('+', "%2B").replace('/', "%2F").replace('=', "%3D");
            // A body that is kept as text may escape a slash, and the recording then escapes that.
            for spelling in [token, &in_url, &token.replace('/', r"\\/")] {
                text = text.replace(spelling.as_str(), &format!("hidden-token-{}", index + 1));
            }
        }
        serde_json::from_str(&text)
    }
}
