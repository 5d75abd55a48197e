//! A SOCKS5 proxy on loopback that keeps one browser from private networks.
//!
//! Chromium's own rules go by name, and any name can have a private address. The proxy resolves a name once, and
//! connects only to the addresses that it has checked.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use flow_protocol::is_private;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::hosts::{StartHost, is_localhost};

/// How long an address has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

/// Dropping it closes it and all its connections.
pub(super) struct Proxy {
    pub address: SocketAddr,
    _serving: AbortOnDropHandle<()>,
}

struct Guard {
    start: Option<StartHost>,
    /// Kept, so that a public `startUrl` cannot turn private later.
    start_addresses: OnceCell<Vec<IpAddr>>,
}

impl Proxy {
    pub async fn start(start: Option<StartHost>) -> io::Result<Proxy> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, guard) = (listener.local_addr()?, Arc::new(Guard { start, start_addresses: OnceCell::new() }));
        let serving = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                while connections.try_join_next().is_some() {}
                match listener.accept().await {
                    Ok((browser, _)) => _ = connections.spawn(serve(browser, guard.clone())),
                    // The process has no file to spare just now.
                    Err(_) => tokio::time::sleep(HEAD_START).await,
                }
            }
        });
        Ok(Proxy { address, _serving: AbortOnDropHandle::new(serving) })
    }
}

/// One `CONNECT` of RFC 1928, with no authentication. Chromium sends every host as a name, addresses too.
async fn serve(mut browser: TcpStream, guard: Arc<Guard>) -> io::Result<()> {
    const CONNECT_TO_NAME: u32 = u32::from_be_bytes([5, 1, 0, 3]);
    let _version = browser.read_u8().await?;
    let _methods = read_counted(&mut browser).await?;
    browser.write_all(&[5, 0]).await?;
    if browser.read_u32().await? != CONNECT_TO_NAME {
        return Ok(());
    }
    let host = String::from_utf8_lossy(&read_counted(&mut browser).await?).into_owned();
    let port = browser.read_u16().await?;
    let server = tokio::time::timeout(CONNECT_LIMIT, guard.connect(&host, port)).await.ok().flatten();
    browser.write_all(&[5, u8::from(server.is_none()), 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    let Some(mut server) = server else { return Ok(()) };
    browser.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut browser, &mut server).await.map(drop)
}

async fn read_counted(browser: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; browser.read_u8().await?.into()];
    browser.read_exact(&mut bytes).await?;
    Ok(bytes)
}

impl Guard {
    async fn connect(&self, host: &str, port: u16) -> Option<TcpStream> {
        let addresses: Vec<IpAddr> = match self.start.as_ref().is_some_and(|start| start.is(host, port)) {
            true => self.start_addresses.get_or_try_init(|| resolve(host)).await.ok()?.clone(),
            false => resolve(host).await.ok()?.into_iter().filter(|address| !is_private(*address)).collect(),
        };
        if addresses.is_empty() {
            return None;
        }
        let mut tries = Vec::new();
        for (turn, address) in (0u32..).zip(addresses) {
            tries.push(Box::pin(async move {
                // `localhost` has two addresses, and the wrong one refuses at once.
                if !address.is_loopback() {
                    tokio::time::sleep(HEAD_START * turn).await;
                }
                TcpStream::connect((address, port)).await
            }));
        }
        futures::future::select_ok(tries).await.ok().map(|(server, _)| server)
    }
}

async fn resolve(host: &str) -> io::Result<Vec<IpAddr>> {
    if is_localhost(host) {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    Ok(tokio::net::lookup_host((host, 0)).await?.map(|found| found.ip()).collect())
}
