//! The IR on disk: JSON with a version and a checksum.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::{Program, soundness};

pub const IR_VERSION: u32 = 2;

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
    #[error("this compiled flow holds {0}; compile it again from its source")]
    Unsound(String),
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
        let envelope = Envelope { flow_ir: IR_VERSION, sha256: checksum(program.get().as_bytes()), program: &program };
        serde_json::to_string(&envelope).expect("the envelope is plain data") + "\n"
    }

    /// The version that wrote this JSON, which may be a later one.
    pub fn version_of(json: &[u8]) -> Result<u32, LoadError> {
        Ok(serde_json::from_slice::<Header>(json)?.flow_ir)
    }

    /// Refuses a program that does not hold together, even if its checksum is right. Its layout may have changed.
    pub fn from_json(text: &str) -> Result<Program, LoadError> {
        let text = text.trim_start_matches('\u{feff}');
        let flow_ir = Program::version_of(text.as_bytes())?;
        if flow_ir > IR_VERSION {
            return Err(LoadError::Newer(flow_ir));
        }
        let envelope: Envelope = serde_json::from_str(text)?;
        let json = compact(envelope.program.get()).ok_or(LoadError::Damaged)?;
        if flow_ir == 0 || envelope.sha256 != checksum(&json) {
            return Err(LoadError::Damaged);
        }
        let mut reader = serde_json::Deserializer::from_slice(&json);
        reader.disable_recursion_limit();
        stacker::grow(STACK_BYTES, || {
            let program = Program::deserialize(&mut reader)?;
            soundness::check(&program).map_err(LoadError::Unsound)?;
            Ok(program)
        })
    }
}

fn checksum(json: &[u8]) -> String {
    const_hex::encode(Sha256::digest(json))
}

/// Well-formed JSON without the white space that an editor may have added, or `None` if it is too deep.
fn compact(json: &str) -> Option<Vec<u8>> {
    let (mut kept, mut depth, mut in_string) = (Vec::with_capacity(json.len()), 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                kept.extend([byte, bytes.next()?]);
                continue;
            }
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'[' | b'{' if depth == MAX_DEPTH => return None,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ if byte.is_ascii_whitespace() => continue,
            _ => {}
        }
        kept.push(byte);
    }
    Some(kept)
}
