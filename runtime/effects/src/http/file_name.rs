//! The name of a downloaded file.

use mime_guess::Mime;
use percent_encoding::percent_decode_str;
use reqwest::Response;
use reqwest::header::CONTENT_DISPOSITION;

use crate::files::is_forbidden;

/// Leaves room for an extension within the store's limit on names.
const MAX_BYTES: usize = 200;
/// For the types whose usual extension is not their subtype.
const USUAL_EXTENSIONS: [&str; 7] = ["txt", "md", "jpg", "mp3", "xls", "doc", "ppt"];

/// What `Content-Disposition` says, or else the end of the URL's path.
pub(super) fn given(response: &Response) -> String {
    let disposition = response.headers().get(CONTENT_DISPOSITION).map(|value| value.as_bytes()).unwrap_or_default();
    let disposition = String::from_utf8_lossy(disposition);
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    // As in `UTF-8''r%C3%A9sum%C3%A9.pdf`.
    let extended = parameter(&disposition, "filename*").and_then(|value| value.splitn(3, '\'').nth(2)).map(decoded);
    extended
        .or_else(|| parameter(&disposition, "filename").map(str::to_owned))
        .unwrap_or_else(|| decoded(response.url().path().rsplit('/').next().unwrap_or_default()))
}

fn parameter<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    let mut is_quoted = false;
    let parts = header.split(move |character: char| {
        is_quoted ^= character == '"';
        character == ';' && !is_quoted
    });
    let (_, value) =
        parts.filter_map(|part| part.split_once('=')).find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    Some(value.trim().trim_matches('"')).filter(|value| !value.is_empty())
}

/// A name that the store takes, and that ends as its type does, since readers of documents go by that.
pub(super) fn fitted(given: &str, media_type: Option<&Mime>) -> String {
    let base = given.rsplit(['/', '\\']).next().unwrap_or_default().replace(is_forbidden, "_");
    let name = base[base.ceil_char_boundary(base.len().saturating_sub(MAX_BYTES))..].trim_matches(['.', ' ']);
    let name = if name.is_empty() { "download" } else { name };
    match media_type.filter(|named| !is_generic(named)).and_then(|named| missing_extension(name, named)) {
        Some(extension) => format!("{name}.{extension}"),
        None => name.to_owned(),
    }
}

/// What a server says of a file whose type it does not know.
pub(super) fn is_generic(media_type: &Mime) -> bool {
    matches!(media_type.subtype().as_str(), "octet-stream" | "download" | "x-download" | "force-download")
}

fn missing_extension(name: &str, media_type: &Mime) -> Option<&'static str> {
    // Servers call much else plain text: CSV, Markdown, source code.
    let is_vague = media_type.essence_str() == "text/plain";
    if mime_guess::from_path(name).iter().any(|guess| is_vague || guess.essence_str() == media_type.essence_str()) {
        return None;
    }
    let known = mime_guess::get_mime_extensions_str(media_type.essence_str())?;
    let usual = USUAL_EXTENSIONS.into_iter().find(|extension| known.contains(extension));
    let subtype = known.iter().copied().find(|extension| *extension == media_type.subtype().as_str());
    usual.or(subtype).or(known.first().copied())
}
