//! Tries a model again after a transient failure, and then its fallbacks.

use std::time::Duration;

use flow_protocol::{FlowError, Model, Retry};

use super::failure::Failure;
use super::meter::{Charges, Meter};
use crate::{CallCx, Progress};

/// Doubling stops here.
const BACKOFF_LIMIT_MS: u64 = 60_000;
/// A provider that asks for a longer wait is not tried again.
const RETRY_AFTER_LIMIT_MS: u64 = 600_000;

/// Gives the first answer, and the position of its model among the candidates. An error takes the `charges` along.
pub(super) async fn with_fallback<'a, T, Ask: Future<Output = Result<T, FlowError>>>(
    cx: &CallCx<'_>,
    model: &'a Model,
    charges: &'a Charges,
    ask: impl Fn(&'a Model, Meter<'a>) -> Ask,
) -> Result<(T, usize), FlowError> {
    let candidates = model.candidates();
    let (mut position, mut earlier) = (0, String::new());
    loop {
        let error = match ask(candidates[position], charges.meter(position)).await {
            Ok(answer) => return Ok((answer, position)),
            Err(error) => cx.secrets.scrub_error(error),
        };
        let message = format!("{earlier}Model {}: {}", candidates[position].name, error.message);
        position += 1;
        let Some(next) = candidates.get(position) else {
            return Err(FlowError { message, charges: charges.take().into(), ..error });
        };
        cx.context.report(Progress::Fallback { model: next.name.clone(), error });
        earlier = message + "\n";
    }
}

/// Each attempt waits its turn under the model's limits.
pub(super) async fn with_retries<T, Attempt: Future<Output = Result<T, Failure>>>(
    cx: &CallCx<'_>,
    model: &Model,
    try_once: impl Fn() -> Attempt,
) -> Result<T, FlowError> {
    let mut attempt = 1;
    loop {
        let permit = cx.shared.models.limits.admit(model).await;
        let Failure { error, retry } = match try_once().await {
            Ok(answer) => return Ok(answer),
            Err(failure) => failure,
        };
        drop(permit);
        let asked = error.retry_after_ms.unwrap_or(0);
        if !retry || attempt >= model.retry.attempts || asked > RETRY_AFTER_LIMIT_MS {
            return Err(error);
        }
        // Jitter only adds, so the provider's wait is always kept.
        let wait_ms = (asked.max(backoff_ms(model.retry, attempt)) as f64 * rand::random_range(1.0..1.25)) as u64;
        cx.context.report(Progress::Retry { attempt, wait_ms, error: cx.secrets.scrub_error(error) });
        tokio::time::sleep(Duration::from_millis(wait_ms)).await;
        attempt += 1;
    }
}

fn backoff_ms(retry: Retry, attempt: u32) -> u64 {
    let doubled = retry.backoff_ms.saturating_mul(2u64.saturating_pow(attempt - 1));
    doubled.min(BACKOFF_LIMIT_MS.max(retry.backoff_ms))
}
