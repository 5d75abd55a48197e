//! The cues of SRT and WebVTT subtitles.

use flow_protocol::Segment;

pub(super) fn segments(subtitles: &str) -> Vec<Segment> {
    let mut lines = subtitles.lines().map(str::trim);
    let mut segments = Vec::new();
    while let Some(line) = lines.next() {
        if let Some((start, end)) = times(line) {
            let text: Vec<&str> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            segments.push(Segment { start, end, text: text.join("\n") });
        }
    }
    segments
}

/// Reads `00:01:02,500 --> 00:01:04,000`, after which WebVTT may have settings.
fn times(line: &str) -> Option<(f64, f64)> {
    let (start, end) = line.split_once("-->")?;
    Some((seconds(start.trim())?, seconds(end.split_whitespace().next()?)?))
}

fn seconds(time: &str) -> Option<f64> {
    let (clock, millis) = time.split_once([',', '.'])?;
    let whole = clock.split(':').try_fold(0u32, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?))?;
    format!("{whole}.{millis}").parse().ok().filter(|seconds: &f64| seconds.is_finite())
}
