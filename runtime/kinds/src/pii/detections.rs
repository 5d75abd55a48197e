//! Detections as a flow has them, in characters, and as the detector has them, in bytes.

use flow_ir::Value;
use flow_pii::Finding;
use flow_protocol::FlowError;

use super::int;
use crate::Res;
use crate::model::Fields;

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

pub(super) fn write(text: &str, findings: &[Finding]) -> Value {
    let positions = Positions::new(text);
    Value::list(findings.iter().map(|Finding { name, span, confidence }| {
        Value::record([
            ("type", Value::string(*name)),
            ("value", Value::string(&text[span.clone()])),
            ("start", int(positions.in_characters(span.start))),
            ("end", int(positions.in_characters(span.end))),
            ("confidence", Value::Float(*confidence)),
        ])
    }))
}

/// Reads `detections`. Those of another text would hide the wrong characters, so they are refused.
pub(super) fn read<'a>(text: &str, fields: Fields<'a>) -> Res<Vec<Finding<'a>>> {
    let positions = Positions::new(text);
    let read = |(index, detection): (usize, Fields<'a>)| {
        let place = |name| positions.in_bytes(detection.number(name)?);
        let span = place("start").zip(place("end")).map(|(start, end)| start..end);
        let span = span.filter(|span| !span.is_empty() && text.get(span.clone()) == detection.text("value"));
        let span = span.ok_or_else(|| {
            FlowError::validation(format!(
                "`detections[{index}]` is not of this text: its `value` is not what stands from its `start` to its \
                 `end`, which count characters"
            ))
        })?;
        let name = detection.text("type").unwrap_or_default();
        Ok(Finding { name, span, confidence: detection.float("confidence").unwrap_or(1.0) })
    };
    fields.records("detections").enumerate().map(read).collect()
}
