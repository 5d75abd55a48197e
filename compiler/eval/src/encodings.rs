//! The functions that write text in another form.

use std::sync::Arc;

use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use base64::{DecodeError, Engine};
use flow_ir::Value;
use flow_protocol::FlowError;
use percent_encoding::utf8_percent_encode;
use sha2::{Digest, Sha256};

use super::size::check_bytes;
use super::template::RESERVED_IN_URLS;
use super::{Evaluator, Res};

/// These look at each byte, which takes longer than copying it.
const BYTES_A_STEP: usize = 8;

impl Evaluator {
    pub(super) fn encode_base64(&self, text: &str) -> Res<Value> {
        self.pay_for_encoding(text.len().div_ceil(3) * 4).map(|()| Value::string(STANDARD.encode(text)))
    }

    /// Takes either alphabet, with or without padding and line breaks.
    pub(super) fn decode_base64(&self, text: &str) -> Res<Value> {
        self.pay_for_encoding(text.len())?;
        let symbols =
            || text.trim_end().trim_end_matches('=').bytes().zip(1..).filter(|it| !it.0.is_ascii_whitespace());
        let standard = symbols().map(|(byte, _): (u8, usize)| match byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        });
        let bytes = STANDARD_NO_PAD.decode(Vec::from_iter(standard)).map_err(|error| {
            let reason = match error {
                DecodeError::InvalidByte(at, _) if let Some((_, place)) = symbols().nth(at) => {
                    format!("byte {place} is none of its characters")
                }
                _ => "its end is cut off or damaged".to_owned(),
            };
            FlowError::validation(format!("the text is not Base64: {reason}"))
        })?;
        let text = String::from_utf8(bytes);
        text.map(Value::string).map_err(|_| FlowError::validation("the Base64 holds bytes that are not UTF-8 text"))
    }

    pub(super) fn sha256(&self, text: &str) -> Res<Value> {
        self.spend(16 + text.len() / BYTES_A_STEP).map(|()| Value::string(digest(text)))
    }

    /// A copy, since the same string must still be encoded where it is used without `raw`.
    pub(super) fn raw(&self, text: &str) -> Res<Value> {
        self.pay_for_encoding(text.len())?;
        let copy: Arc<str> = text.into();
        self.holes.borrow_mut().note_encoded(&copy);
        Ok(Value::String(copy))
    }

    pub(super) fn url_encode(&self, text: &str) -> Res<Value> {
        let pieces = utf8_percent_encode(text, RESERVED_IN_URLS);
        self.pay_for_encoding(pieces.clone().map(str::len).sum())?;
        let encoded: Arc<str> = String::from_iter(pieces).into();
        // These two are still refused in a path.
        if !matches!(text, "." | "..") {
            self.holes.borrow_mut().note_encoded(&encoded);
        }
        Ok(Value::String(encoded))
    }

    pub(super) fn escape_html(&self, text: &str) -> Res<Value> {
        let marks = text.bytes().filter(|byte| b"&<>\"'".contains(byte)).count();
        self.pay_for_encoding(text.len() + marks * "quot;".len())
            .map(|()| Value::string(flow_markup::escape_html(text)))
    }

    pub(super) fn pay_for_encoding(&self, bytes: usize) -> Res<()> {
        check_bytes(bytes).and_then(|()| self.spend(bytes / BYTES_A_STEP))
    }
}

pub(super) fn digest(text: &str) -> String {
    const_hex::encode(Sha256::digest(text))
}
