//! The IR on disk: JSON with a version and a checksum.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::Program;

pub const IR_VERSION: u32 = 1;

/// Above what the deepest source that checks can lower to.
const MAX_DEPTH: usize = 4096;
const STACK_BYTES: usize = 256 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("this is not a compiled flow: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("this flow was compiled to IR version {0}, and this program reads up to {IR_VERSION}; upgrade Flow")]
    Newer(u32),
    #[error("this compiled flow was damaged or edited; compile it again from its source")]
    Damaged,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    flow_ir: u32,
    sha256: String,
    #[serde(borrow)]
    program: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    flow_ir: u32,
}

impl Program {
    /// The same bytes for the same program, on any machine.
    pub fn to_json(&self) -> String {
        let program = stacker::grow(STACK_BYTES, || serde_json::value::to_raw_value(self));
        let program = program.expect("the IR's maps have string keys");
        let envelope = Envelope { flow_ir: IR_VERSION, sha256: checksum(&program), program: &program };
        serde_json::to_string(&envelope).expect("the envelope is plain data") + "\n"
    }

    pub fn from_json(text: &str) -> Result<Program, LoadError> {
        let text = text.trim_start_matches('\u{feff}');
        let Header { flow_ir } = serde_json::from_str(text)?;
        if flow_ir > IR_VERSION {
            return Err(LoadError::Newer(flow_ir));
        }
        let envelope: Envelope = serde_json::from_str(text)?;
        if envelope.sha256 != checksum(envelope.program) || depth(envelope.program.get()) > MAX_DEPTH {
            return Err(LoadError::Damaged);
        }
        let mut reader = serde_json::Deserializer::from_str(envelope.program.get());
        reader.disable_recursion_limit();
        Ok(stacker::grow(STACK_BYTES, || Program::deserialize(&mut reader))?)
    }
}

fn checksum(program: &RawValue) -> String {
    Sha256::digest(program.get()).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The deepest nesting in well-formed JSON.
fn depth(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
