//! What a call knows of its run, and what it reports while it lasts.

use std::sync::Arc;

use flow_protocol::FlowError;
use serde::{Deserialize, Serialize};

/// News from a call that has not answered yet. None of it is journalled, but Temporal's histories hold its serde form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Progress {
    /// The next piece of a streamed reply.
    #[serde(rename = "text")]
    Token(String),
    /// Attempt number `attempt` failed, and the next starts after the wait. Its tokens are void.
    Retry { attempt: u32, wait_ms: u64, error: FlowError },
    /// The call moves on to `model`. The tokens so far are void.
    Fallback { model: String, error: FlowError },
    /// A local model's file is arriving, counted in bytes.
    Download { file: String, done: u64, total: Option<u64> },
}

#[derive(Clone)]
pub struct Context {
    pub(crate) call_id: String,
    progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Context {
    /// `call_id` must stay the same when the call is made again after a crash.
    pub fn new(call_id: impl Into<String>) -> Context {
        Context { call_id: call_id.into(), progress: None }
    }

    pub fn with_progress(self, progress: impl Fn(Progress) + Send + Sync + 'static) -> Context {
        Context { progress: Some(Arc::new(progress)), ..self }
    }

    pub(crate) fn report(&self, progress: Progress) {
        if let Some(report) = &self.progress {
            report(progress);
        }
    }
}
