//! Bytes as text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use crate::Unreadable;

/// A byte order mark decides, and else UTF-8 if that fits. So one `encoding` serves a folder in which only some files need it.
pub fn decode<'a>(bytes: &'a [u8], encoding: Option<&str>) -> Result<Cow<'a, str>, Unreadable> {
    let read_as = |encoding: &'static Encoding| match encoding.decode(bytes) {
        (text, ..) if text.contains('\0') => Err(Unreadable::HasNul),
        (.., true) => Err(Unreadable::NotText),
        (text, ..) => Ok(text),
    };
    match (read_as(UTF_8), encoding) {
        (Err(_), Some(name)) => Encoding::for_label(name.as_bytes())
            .and_then(|encoding| read_as(encoding).ok())
            .ok_or_else(|| Unreadable::OtherEncoding(name.to_owned())),
        (text, _) => text,
    }
}

/// With LF for its line ends.
pub(crate) fn lines(bytes: &[u8], encoding: Option<&str>, limit: usize) -> Result<String, Unreadable> {
    match decode(bytes, encoding)? {
        text if text.len() > limit => Err(Unreadable::TooMuchText),
        text => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}
