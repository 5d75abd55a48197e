//! A call's streamed tokens and retries, which reach a client in the activity's heartbeats and then in its result.

use flow_effects::Progress;
use flow_protocol::FlowError;
use serde::{Deserialize, Serialize};

/// All so far, since a client sees only the latest heartbeat.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ProgressLog {
    /// Of the activity. A later one ran on another worker, and starts over.
    pub attempt: u32,
    /// Tokens in a row are joined.
    items: Vec<Progress>,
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
            (Progress::Token(token), Some(Progress::Token(text))) => text.push_str(&token),
            (Progress::Download { .. }, _) => {}
            (progress, _) => self.items.push(progress),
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
            let progress = match item {
                Progress::Token(text) => {
                    (self.items, self.bytes) = (index, text.len().max(from));
                    let Some(rest) = text.get(from..).filter(|rest| !rest.is_empty()) else { continue };
                    Progress::Token(rest.to_owned())
                }
                other => other.clone(),
            };
            untold.push((progress, from == 0));
        }
        untold
    }
}
