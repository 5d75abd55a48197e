//! Reading JSON text, within the limit on a value's size and without changing a whole number.

use std::sync::Arc;

use flow_ir::{Record, Value};
use flow_protocol::FlowError;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::size::check_bytes;
use crate::{ITEM_BYTES, Res};

/// A whole number with fewer digits fits an int.
const LONG_DIGITS: usize = 19;

/// Reads JSON text, with or without a byte order mark. Validate the value before it is used: only a `float` can take a
/// [`Value::BigInt`] past 64 bits.
pub fn parse_json(text: &str) -> Res<Value> {
    let scan = JsonScan::of(text);
    scan.check_size(text)?;
    let text = text.trim_start_matches('\u{feff}');
    // The first reading also refuses what is nested too deep.
    let parsed = serde_json::from_str(text).and_then(|json| match scan.has_long_number {
        true => exactly(serde_json::from_str(text)?),
        false => Ok(Value::from_json(&json)),
    });
    parsed.map_err(|error| FlowError::validation(format!("the text is not JSON: {error}")))
}

/// Refuses JSON text whose value would be too large, before any memory is spent on it.
pub fn check_json_size(text: &str) -> Res<()> {
    JsonScan::of(text).check_size(text)
}

/// `serde_json` rounds a whole number past 64 bits, so this reads each from its text.
fn exactly(json: &RawValue) -> serde_json::Result<Value> {
    let text = json.get();
    Ok(match text.as_bytes().first() {
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            Value::List(Arc::new(items.into_iter().map(exactly).collect::<Result<_, _>>()?))
        }
        Some(b'{') => {
            let fields: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
            let fields = fields.into_iter().map(|(key, item)| Ok((key.into(), exactly(item)?)));
            Value::Record(Arc::new(fields.collect::<serde_json::Result<Record>>()?))
        }
        _ => match Value::from_json(&serde_json::from_str(text)?) {
            // JavaScript writes a float such as 1e20 in full, and then the float is that very number.
            Value::Float(number) if !text.contains(['.', 'e', 'E']) && number.to_string() != text => {
                Value::BigInt(text.into())
            }
            other => other,
        },
    })
}

/// What one pass over the text tells, outside its strings.
#[derive(Default)]
struct JsonScan {
    /// Its commas and openers, which is about how many parts it has.
    parts: usize,
    has_long_number: bool,
}

impl JsonScan {
    fn of(json: &str) -> JsonScan {
        let mut scan = JsonScan::default();
        let (mut in_string, mut in_fraction, mut digits) = (false, false, 0);
        let mut bytes = json.bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => drop(bytes.next()),
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b'0'..=b'9' => {
                    digits += 1;
                    scan.has_long_number |= digits >= LONG_DIGITS && !in_fraction;
                }
                _ => {
                    scan.parts += usize::from(matches!(byte, b',' | b'[' | b'{'));
                    (in_fraction, digits) = (byte == b'.', 0);
                }
            }
        }
        scan
    }

    fn check_size(&self, text: &str) -> Res<()> {
        check_bytes(text.len() + self.parts * ITEM_BYTES)
    }
}
