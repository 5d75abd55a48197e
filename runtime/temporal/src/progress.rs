//! A call's streamed tokens and retries, which reach a client in the activity's heartbeats and then in its result.

use flow_effects::Progress;
use flow_protocol::FlowError;
use serde::{Deserialize, Serialize};

/// All so far, since a client sees only the latest heartbeat.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ProgressLog {
    /// Of the activity. A later one ran on another worker, and starts over.
    pub attempt: u32,
    items: Vec<Item>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Item {
    Text(String),
    Retry { attempt: u32, wait_ms: u64, error: FlowError },
    Fallback { model: String, error: FlowError },
}

/// How much of one call's progress a client has told.
#[derive(Default)]
pub struct ProgressCursor {
    attempt: u32,
    items: usize,
    /// Of the text that follows those items.
    bytes: usize,
}

impl ProgressLog {
    pub fn of_attempt(attempt: u32) -> ProgressLog {
        ProgressLog { attempt, items: Vec::new() }
    }

    pub fn add(&mut self, progress: Progress) {
        match (progress, self.items.last_mut()) {
            (Progress::Token(token), Some(Item::Text(text))) => text.push_str(&token),
            (Progress::Token(token), _) => self.items.push(Item::Text(token)),
            (Progress::Retry { attempt, wait_ms, error }, _) => {
                self.items.push(Item::Retry { attempt, wait_ms, error })
            }
            (Progress::Fallback { model, error }, _) => self.items.push(Item::Fallback { model, error }),
            _ => {}
        }
    }
}

impl ProgressCursor {
    /// What has not been told yet. With each comes whether it begins a text.
    pub fn update(&mut self, progress_log: &ProgressLog) -> Vec<(Progress, bool)> {
        let mut untold = Vec::new();
        if progress_log.attempt != self.attempt {
            if self.items + self.bytes > 0 {
                let error = FlowError::internal("the worker that made this call was lost");
                untold.push((Progress::Retry { attempt: self.attempt, wait_ms: 0, error }, false));
            }
            *self = ProgressCursor { attempt: progress_log.attempt, ..ProgressCursor::default() };
        }
        for (index, item) in progress_log.items.iter().enumerate().skip(self.items) {
            let from = if index == self.items { self.bytes } else { 0 };
            (self.items, self.bytes) = (index + 1, 0);
            let progress = match item.clone() {
                Item::Text(text) => {
                    (self.items, self.bytes) = (index, text.len().max(from));
                    let Some(rest) = text.get(from..).filter(|rest| !rest.is_empty()) else { continue };
                    Progress::Token(rest.to_owned())
                }
                Item::Retry { attempt, wait_ms, error } => Progress::Retry { attempt, wait_ms, error },
                Item::Fallback { model, error } => Progress::Fallback { model, error },
            };
            untold.push((progress, from == 0));
        }
        untold
    }
}
