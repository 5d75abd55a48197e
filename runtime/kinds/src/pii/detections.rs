//! Detections as a flow has them, in characters, and as the detector has them, in bytes.

use flow_pii::Finding;

use crate::declared::*;

const STRIDE: usize = 64;

/// Turns positions of either sort into the other, in any order.
struct Positions<'a> {
    text: &'a str,
    /// The byte at which every `STRIDE`th character starts.
    marks: Vec<usize>,
}

impl<'a> Positions<'a> {
    fn starts(text: &str) -> impl Iterator<Item = usize> {
        text.char_indices().map(|(at, _)| at).chain([text.len()])
    }

    fn new(text: &'a str) -> Self {
        // In ASCII they are the same.
        Positions {
            text,
            marks: if text.is_ascii() { Vec::new() } else { Self::starts(text).step_by(STRIDE).collect() },
        }
    }

    fn in_characters(&self, byte: usize) -> usize {
        let Some(mark) = self.marks.partition_point(|mark| *mark <= byte).checked_sub(1) else { return byte };
        mark * STRIDE + self.text[self.marks[mark]..byte].chars().count()
    }

    fn in_bytes(&self, character: usize) -> Option<usize> {
        if self.marks.is_empty() {
            return Some(character);
        }
        let mark = *self.marks.get(character / STRIDE)?;
        Some(mark + Self::starts(&self.text[mark..]).nth(character % STRIDE)?)
    }
}

pub(super) fn to_results(text: &str, findings: &[Finding]) -> Vec<results::PiiDetection> {
    let positions = Positions::new(text);
    let detection = |Finding { name, span, confidence }: &Finding| results::PiiDetection {
        r#type: (*name).into(),
        value: text[span.clone()].into(),
        start: positions.in_characters(span.start) as i64,
        end: positions.in_characters(span.end) as i64,
        confidence: Some(*confidence),
    };
    findings.iter().map(detection).collect()
}

/// Detections of another text would hide the wrong characters, so they are refused.
pub(crate) fn read_detections<'a>(text: &str, detections: List<'a, args::PiiDetection<'a>>) -> Res<Vec<Finding<'a>>> {
    let positions = Positions::new(text);
    let read = |(index, detection): (usize, args::PiiDetection<'a>)| {
        let byte = |character| positions.in_bytes(character as usize);
        let span = byte(detection.start).zip(byte(detection.end)).map(|(start, end)| start..end);
        let span = span.filter(|span| !span.is_empty() && text.get(span.clone()) == Some(detection.value));
        let span = span.ok_or_else(|| {
            FlowError::validation(format!(
                "`detections[{index}]` is not of this text: its `value` is not what stands from its `start` to its \
                 `end`, which count characters"
            ))
        })?;
        Ok(Finding { name: detection.r#type, span, confidence: detection.confidence.unwrap_or(1.0) })
    };
    detections.iter().enumerate().map(read).collect()
}
