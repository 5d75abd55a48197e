//! The browser's way back after a sign-in: a port on loopback, or an address that the person pastes.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use flow_protocol::FlowError;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::UnboundedReceiver;
use url::{Host, Url};

use crate::net;

const DEFAULT_URL: &str = "http://127.0.0.1/";
/// A browser sends along the cookies of every other program on this host.
const HEAD_BYTES: u64 = 256 << 10;
/// A browser opens connections that it never uses.
const HEAD_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct Redirect {
    /// As the authorization server is told it.
    pub url: String,
    /// `None` for a URL that is not on this machine.
    listener: Option<TcpListener>,
}

/// The address that the browser was sent to.
pub(super) struct Arrival {
    url: Url,
    browser: Option<TcpStream>,
}

impl Redirect {
    pub async fn open(written: Option<&str>) -> Result<Redirect, FlowError> {
        let written = written.unwrap_or(DEFAULT_URL);
        let mut url = net::parse_url(written)
            .map_err(|problem| FlowError::configuration(format!("The `redirectUrl` {written:?} {problem}.")))?;
        let address: Option<IpAddr> = match url.host() {
            Some(Host::Domain("localhost")) => Some(Ipv4Addr::LOCALHOST.into()),
            Some(Host::Ipv4(address)) => Some(address.into()),
            Some(Host::Ipv6(address)) => Some(address.into()),
            _ => None,
        };
        let Some(address) = address.filter(|address| address.is_loopback() && url.scheme() == "http") else {
            return Ok(Redirect { url: written.to_owned(), listener: None });
        };
        let busy = |error| FlowError::configuration(format!("Cannot listen at {written}: {error}."));
        let listener = TcpListener::bind((address, url.port().unwrap_or(0))).await.map_err(busy)?;
        // Servers compare it letter by letter.
        if url.port().is_some() {
            return Ok(Redirect { url: written.to_owned(), listener: Some(listener) });
        }
        _ = url.set_port(Some(listener.local_addr().map_err(busy)?.port()));
        Ok(Redirect { url: url.into(), listener: Some(listener) })
    }

    /// Waits for the address that has `state`. Any other request is turned away.
    pub async fn wait(&self, state: &str, pasted: &mut UnboundedReceiver<String>) -> Result<Arrival, FlowError> {
        let line = match &self.listener {
            None => pasted.recv().await.unwrap_or_default(),
            Some(listener) => tokio::select! {
                arrival = listen(listener, state) => return arrival,
                Some(line) = pasted.recv() => line,
            },
        };
        let arrival = Url::parse(line.trim()).ok().map(|url| Arrival { url, browser: None });
        arrival.filter(|arrival| arrival.has_state(state)).ok_or_else(|| {
            let start = &self.url;
            FlowError::validation(format!("This sign-in needs the whole address at which it ended, {start}?…"))
        })
    }
}

async fn listen(listener: &TcpListener, state: &str) -> Result<Arrival, FlowError> {
    let mut visits = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                let failed = |error| FlowError::configuration(format!("Cannot take the browser's request: {error}."));
                visits.push(tokio::time::timeout(HEAD_LIMIT, visit(accepted.map_err(failed)?.0, state)));
            }
            Some(visited) = visits.next() => {
                if let Ok(Some(arrival)) = visited {
                    return Ok(arrival);
                }
            }
        }
    }
}

async fn visit(mut browser: TcpStream, state: &str) -> Option<Arrival> {
    let mut lines = BufReader::new((&mut browser).take(HEAD_BYTES)).split(b'\n');
    let request = String::from_utf8(lines.next_segment().await.ok()??).ok()?;
    // Closing with the rest unread would reset the connection.
    while !lines.next_segment().await.ok()??.trim_ascii().is_empty() {}
    let url = Url::parse(DEFAULT_URL).ok()?.join(request.split(' ').nth(1)?).ok()?;
    let arrival = Arrival { url, browser: Some(browser) };
    if arrival.has_state(state) {
        return Some(arrival);
    }
    arrival.answer(false, "This is not the sign-in that Flow is waiting for.").await;
    None
}

impl Arrival {
    pub fn get(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    fn has_state(&self, state: &str) -> bool {
        self.get("state").as_deref() == Some(state)
    }

    pub async fn answer(self, is_good: bool, text: &str) {
        let Some(mut browser) = self.browser else { return };
        let status = if is_good { "200 OK" } else { "400 Bad Request" };
        let page = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain; charset=utf-8\r\ncontent-length: {}\r\n\
             cache-control: no-store\r\nconnection: close\r\n\r\n{text}",
            text.len()
        );
        drop(browser.write_all(page.as_bytes()).await);
    }
}
