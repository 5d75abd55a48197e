//! Reads a reply's bytes as text, or says why they are none.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use mime_guess::Mime;
use regex::bytes::Regex;

/// How far into a page its own word on its encoding is sought, as in a browser.
const DECLARATION_BYTES: usize = 1024;

/// The error completes "the reply is".
pub(super) fn decode(bytes: &[u8], media_type: Option<&Mime>) -> Result<(String, &'static Encoding), String> {
    let what = media_type.map_or("of no stated type", Mime::essence_str);
    if bytes.starts_with(b"%PDF-") || !bytes.is_empty() && media_type.is_some_and(is_binary) {
        return Err(format!("not text ({what})"));
    }
    let stated = media_type.and_then(|named| Encoding::for_label(named.get_param("charset")?.as_str().as_bytes()));
    let own = || declared_in(bytes).filter(|_| str::from_utf8(bytes).is_err());
    match stated.or_else(own).unwrap_or(UTF_8).decode(bytes) {
        (text, encoding, false) if !text.contains('\0') => Ok((text.into_owned(), encoding)),
        (_, encoding, _) => Err(format!("not {} text ({what})", encoding.name())),
    }
}

/// Such bytes can pass for text, above all where a server adds a `charset` to every type.
fn is_binary(media_type: &Mime) -> bool {
    match (media_type.type_().as_str(), media_type.subtype().as_str()) {
        (_, "svg" | "mpegurl" | "x-mpegurl") => false,
        ("image" | "audio" | "video" | "font", _) | (_, "pdf" | "zip" | "gzip") => true,
        _ => false,
    }
}

/// From `<meta charset="…">` or `<?xml encoding="…"?>`.
fn declared_in(bytes: &[u8]) -> Option<&'static Encoding> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=\s*["']?([\w-]+)"#).expect("it is a regex")
    });
    Encoding::for_label(&DECLARATION.captures(&bytes[..bytes.len().min(DECLARATION_BYTES)])?[1])
}
