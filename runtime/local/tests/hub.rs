//! Downloads, from a stand-in hub that can fail.

use std::cell::RefCell;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_local::{Hub, Watch};
use flow_protocol::ErrorType;
use tempfile::TempDir;

use crate::support::quietly;

const BODY: &str = "hello world";
const SHA256: &str = "b94d27b9934d3e08a52e52d7da7dabfac484efe37a5380ee9088f7ace2efcde9";

struct StandIn {
    hub: Hub,
    /// The head of each request, in lower case.
    requests: Arc<Mutex<Vec<String>>>,
    _cache: TempDir,
}

/// Gives the replies in order, each a status and a body, and always claims a length of [`BODY`].
fn stand_in(replies: &[(u16, &'static str)]) -> StandIn {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let (seen, replies) = (requests.clone(), replies.to_vec());
    std::thread::spawn(move || {
        for (status, body) in replies {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            seen.lock().unwrap().push(lines.collect::<Vec<_>>().join("\n").to_lowercase());
            let headers = format!("x-repo-commit: c0ffee\r\netag: \"{SHA256}\"\r\nx-linked-size: {}", BODY.len());
            write!(stream, "HTTP/1.1 {status} X\r\n{headers}\r\nconnection: close\r\n\r\n{body}").unwrap();
        }
    });
    let cache = TempDir::new().unwrap();
    let (token, timeout) = (Some("hf_token".into()), Duration::from_secs(60));
    StandIn {
        hub: Hub { endpoint, cache: cache.path().into(), token, offline: false, timeout },
        requests,
        _cache: cache,
    }
}

impl StandIn {
    fn fetch(&self, file: &str) -> Result<Option<String>, flow_protocol::FlowError> {
        Ok(quietly(|watch| self.hub.file("org/model", file, watch))?.map(|path| fs::read_to_string(path).unwrap()))
    }
}

#[test]
fn a_file_is_downloaded_once_with_progress() {
    let server = stand_in(&[(200, ""), (200, BODY), (404, "")]);
    let progress = RefCell::new(Vec::new());
    let on_download = |download: flow_local::Download| progress.borrow_mut().push((download.done, download.total));
    let path = quietly(|watch| server.hub.file("org/model", "w.bin", &Watch { on_download: &on_download, ..*watch }));
    assert!(path.unwrap().unwrap().ends_with("models--org--model/snapshots/c0ffee/w.bin"));
    assert_eq!((progress.borrow().first(), progress.borrow().last()), (Some(&(0, 11)), Some(&(11, 11))));

    for _ in 0..2 {
        assert_eq!(server.fetch("w.bin").unwrap().as_deref(), Some(BODY));
        assert_eq!(server.fetch("absent").unwrap(), None);
    }
    let requests = server.requests.lock().unwrap();
    assert_eq!(requests.len(), 3);
    assert!(requests[0].starts_with("head /org/model/resolve/main/w.bin"));
    assert!(requests[0].contains("authorization: bearer hf_token"));
    assert!(requests[2].starts_with("head /org/model/resolve/c0ffee/absent"));
}

#[test]
fn a_broken_download_continues() {
    for rest in [(206, "world"), (200, BODY)] {
        let server = stand_in(&[(200, ""), (200, "hello "), (200, ""), rest]);
        assert_eq!(server.fetch("w.bin").unwrap_err().error_type, ErrorType::UpstreamLlmError);
        assert_eq!(server.fetch("w.bin").unwrap().as_deref(), Some(BODY));
        assert!(server.requests.lock().unwrap()[3].contains("range: bytes=6-"));
    }
}

#[test]
fn a_corrupt_download_is_discarded() {
    let server = stand_in(&[(200, ""), (200, "hello wurld"), (200, ""), (200, BODY)]);
    assert!(server.fetch("w.bin").unwrap_err().message.contains("checksum"));
    assert_eq!(server.fetch("w.bin").unwrap().as_deref(), Some(BODY));
}

#[test]
fn refusals_name_their_cause() {
    let mut server = stand_in(&[(401, ""), (503, "")]);
    assert!(server.fetch("w.bin").unwrap_err().message.contains("HF_TOKEN"));
    assert!(server.fetch("w.bin").unwrap_err().error_type.retryable());
    assert!(server.fetch("../w.bin").unwrap_err().message.contains("not a valid name"));
    server.hub.offline = true;
    assert_eq!(server.fetch("w.bin").unwrap(), None);
    assert_eq!(server.requests.lock().unwrap().len(), 2);
}
