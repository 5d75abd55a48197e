//! A folder of stores that several runs share, with scripted chat models and a counting embedding model.

use std::collections::VecDeque;

use flow_machine::Res;
use flow_protocol::{Answer, Call, EmbedReply, ModelReply, Usage};
use flow_stores::Stores;
use serde_json::Value as Json;
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub use crate::agents::script::*;
use crate::support::{Finished, Sim};

pub const EMBEDDER: &str = "resource e: openai { name: \"counter\", price: { input: 1000, output: 0 } }\n";

pub struct Home {
    pub folder: TempDir,
    stores: Stores,
    runtime: Runtime,
    runs: usize,
}

/// A flow `main` with this body, after these items.
pub fn flow(items: &str, body: &str) -> Sim {
    sim(&format!("{EMBEDDER}{items}\nflow main(text: string = \"\") -> json {{\n{body}\n}}"))
}

/// Runs a flow that asks no chat model, on empty stores.
#[track_caller]
pub fn output(items: &str, body: &str) -> Json {
    Home::new().run(flow(items, body), []).output()
}

/// How often the text has `cat`, `dog` and `fish`. A text with none points a fourth way.
fn vector(text: &str) -> Vec<f32> {
    let counts = ["cat", "dog", "fish"].map(|word| text.matches(word).count() as f32);
    counts.into_iter().chain([f32::from(counts == [0.0; 3])]).collect()
}

impl Home {
    pub fn new() -> Home {
        let folder = tempfile::tempdir().unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Home { stores: Stores::new(folder.path()), folder, runtime, runs: 0 }
    }

    /// Chat models take `replies` in the order in which their calls start, and must use them all.
    #[track_caller]
    pub fn run<const N: usize>(&mut self, sim: Sim, replies: [Res<ModelReply>; N]) -> Finished {
        self.run_with(sim, replies, |_, answer| answer)
    }

    /// `tamper` may change the answer of any call, after the call has had its effect.
    #[track_caller]
    pub fn run_with<const N: usize>(
        &mut self,
        sim: Sim,
        replies: [Res<ModelReply>; N],
        mut tamper: impl FnMut(&Call, Res<Answer>) -> Res<Answer>,
    ) -> Finished {
        self.runs += 1;
        let mut replies = VecDeque::from(replies);
        let run = sim.id_prefix(&format!("run{}", self.runs)).run_with_ids(|call, call_id| {
            let answer = match call {
                Call::Model(call) => {
                    let reply = replies.pop_front().unwrap_or_else(|| panic!("a call too many: {:?}", call.messages));
                    reply.map(|reply| Answer::Model(Box::new(reply)))
                }
                Call::Embed(call) => Ok(Answer::Embed(EmbedReply {
                    embeddings: call.texts.iter().map(|text| vector(text)).collect(),
                    usage: Usage { prompt_tokens: 2, completion_tokens: 0 },
                    ..EmbedReply::default()
                })),
                Call::Store(call) => self
                    .runtime
                    .block_on(self.stores.perform(call, call_id, &|secret| Ok(secret.to_string())))
                    .map(Answer::Store),
                other => world(other),
            };
            tamper(call, answer)
        });
        assert!(replies.is_empty(), "{} replies were not asked for: {:?}", replies.len(), run.result);
        run
    }
}

impl Finished {
    pub fn embedded(&self) -> Vec<&str> {
        let calls = self.calls().into_iter().filter_map(|call| match call {
            Call::Embed(call) => Some(&call.texts),
            _ => None,
        });
        calls.flatten().map(String::as_str).collect()
    }

    pub fn warnings(&self) -> String {
        self.events_of("node.warning").iter().map(|event| event["message"].as_str().unwrap()).collect()
    }
}

#[track_caller]
pub fn assert_near(found: &Json, expected: &[f64]) {
    let found: Vec<f64> = found.as_array().expect("a list").iter().map(|number| number.as_f64().unwrap()).collect();
    let is_near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4);
    assert!(is_near, "{found:?} is not {expected:?}");
}
