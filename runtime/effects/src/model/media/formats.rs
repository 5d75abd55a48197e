//! Tells images and sounds by their first bytes, since names and headers are often wrong.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use flow_protocol::AUDIO_BYTES_A_SECOND;

/// Gives the extension.
pub(crate) fn of_image(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "png",
        [0xff, 0xd8, 0xff, ..] => "jpg",
        [b'G', b'I', b'F', b'8', ..] => "gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
        _ => return None,
    })
}

/// Gives the extension.
pub(super) fn of_audio(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => "wav",
        [b'f', b'L', b'a', b'C', ..] => "flac",
        [b'O', b'g', b'g', b'S', ..] => "ogg",
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => "m4a",
        [0x1a, 0x45, 0xdf, 0xa3, ..] => "webm",
        [0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, ..] => "aac",
        [b'I', b'D', b'3', ..] | [0xff, 0xe2..=0xfd, ..] => "mp3",
        _ => return None,
    })
}

/// How long a sound lasts: by its header for a plain WAV, and otherwise at the usual bit rate.
pub(super) fn likely_seconds(bytes: &[u8]) -> f64 {
    let stated = bytes.get(28..32).filter(|_| &bytes[8..16] == b"WAVEfmt ").and_then(|rate| rate.try_into().ok());
    let bytes_a_second = stated.map(u32::from_le_bytes).filter(|rate| *rate > 0).unwrap_or(AUDIO_BYTES_A_SECOND);
    bytes.len() as f64 / f64::from(bytes_a_second)
}

/// Reads base64 that is bare or in a `data:` URL, with or without line breaks and padding.
pub(super) fn decode(text: &str) -> Option<Vec<u8>> {
    let text = text.trim_start();
    let encoded = if text.starts_with("data:") { text.split_once(";base64,")?.1 } else { text };
    let encoded: String = encoded.split_ascii_whitespace().collect();
    BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()
}
