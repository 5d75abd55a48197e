//! Repairs a server's messages before rmcp reads them. It drops one that it cannot parse, and the call would wait on.

use std::io;
use std::sync::LazyLock;

use bytes::Bytes;
use flow_os::SIZE_LIMIT;
use regex::{Captures, Regex};
use rmcp::model::ErrorCode;
use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::ChildStdout;
use tokio_util::io::StreamReader;

/// A pair of surrogates, a lone one, or an escaped backslash, which starts no escape.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let hex = "[0-9a-fA-F]{2}";
    let pattern = format!(r"\\u[dD][89abAB]{hex}\\u[dD][c-fC-F]{hex}|(\\u[dD][89a-fA-F]{hex})|\\\\");
    Regex::new(&pattern).expect("a fixed pattern")
});

/// The id of an answer, before its result or after it.
static ID: LazyLock<Regex> = LazyLock::new(|| {
    let (version, id) = (r#"(?:\s*,?\s*"jsonrpc"\s*:\s*"2\.0")?[\s,]*"#, r#""id"\s*:\s*([0-9]+)"#);
    let result = r#""(?:result|error)""#;
    let pattern = format!(r"(?s)^\s*\{{{version}(?:{id}{version}{result}|{result}.*{id}{version}\}}\s*$)");
    Regex::new(&pattern).expect("a fixed pattern")
});

/// Half of a surrogate pair, as JavaScript leaves when it cuts a text, becomes U+FFFD. An answer that is still no JSON
/// becomes an error for its call.
pub(super) fn message(text: String) -> String {
    if text.parse::<Json>().is_ok() {
        return text;
    }
    let whole = |escape: &Captures| escape.get(1).map_or(&escape[0], |_| r"\ufffd").to_owned();
    let text = ESCAPE.replace_all(&text, whole).into_owned();
    let Err(error) = text.parse::<Json>() else { return text };
    let id = ID.captures(&text).and_then(|found| found.get(1).or(found.get(2))?.as_str().parse::<u64>().ok());
    let Some(id) = id else { return text };
    let error = json!({ "code": ErrorCode::PARSE_ERROR.0, "message": format!("its answer is not JSON: {error}") });
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "error": error }))
}

/// A process's output, with each line repaired. One past the size limit is passed on in pieces, for rmcp to refuse.
pub(super) fn lines(output: ChildStdout) -> impl AsyncRead + Send + Unpin + 'static {
    let lines = futures::stream::try_unfold((BufReader::new(output), true), |(mut output, is_at_start)| async move {
        let mut line = Vec::new();
        if (&mut output).take(SIZE_LIMIT as u64).read_until(b'\n', &mut line).await? == 0 {
            return Ok::<_, io::Error>(None);
        }
        let is_at_end = line.ends_with(b"\n");
        if is_at_start && is_at_end {
            line = message(String::from_utf8_lossy(&line).into_owned()).into_bytes();
        }
        Ok(Some((Bytes::from(line), (output, is_at_end))))
    });
    StreamReader::new(Box::pin(lines))
}
