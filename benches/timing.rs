//! What the benchmarks of the editor share.

use std::time::{Duration, Instant};

/// Between two keystrokes, as a very fast typist leaves.
pub const PAUSE: Duration = Duration::from_millis(40);

pub fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// In milliseconds.
pub fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
}
