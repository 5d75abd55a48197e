//! A call's heartbeats. They show that its worker lives, carry its progress, and are how it hears that it was cancelled.
//! Temporal Cloud bills each, so there are few.

use std::convert::Infallible;
use std::time::Duration;

use temporalio_common::data_converters::RawValue;
use temporalio_sdk::activities::ActivityContext;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::progress::ProgressLog;
use crate::wire::{self, INLINE_BYTES};

pub const SHORTEST_PAUSE: Duration = Duration::from_millis(300);
/// By how much the pause grows after each heartbeat that had progress. So a reply's first words show soon.
const GROWTH: u32 = 4;

pub async fn beat(
    context: &ActivityContext,
    mut progress_log: watch::Receiver<ProgressLog>,
    longest: Duration,
) -> Infallible {
    // The worker that scheduled the call chose how long it may be silent.
    let allowed = context.info().heartbeat_timeout.filter(|limit| !limit.is_zero()).map(|limit| limit / 2);
    let longest = longest.min(allowed.unwrap_or(longest));
    let (mut details, mut pause) = (wire::encode(&*progress_log.borrow()), SHORTEST_PAUSE.min(longest));
    loop {
        sleep(pause).await;
        if let Ok(Ok(())) = timeout(longest - pause, progress_log.changed()).await {
            // The rest of a very long text comes with the result.
            let latest = wire::encode(&*progress_log.borrow_and_update());
            details = if latest.data.len() <= INLINE_BYTES { latest } else { details };
            pause = longest.min(pause * GROWTH);
        }
        drop(context.record_heartbeat(RawValue::new(vec![details.clone()])).await);
    }
}
