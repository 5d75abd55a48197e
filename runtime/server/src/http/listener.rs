//! The socket, and the connections to it.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;

use super::access::{Access, HOW_TO_SET_TOKEN};

const BACKLOG: u32 = 4096;
const MAX_CONNECTIONS: u32 = 16_384;
/// For a request's head to arrive, also on a connection that is kept open. Above what proxies keep one idle for.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// For a client to take any more of an answer, which is held in memory meanwhile.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// For the last answers to be read.
const CLOSING: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Listener {
    socket: TcpListener,
    max_connections: u32,
    pub address: SocketAddr,
    pub(super) access: Arc<Access>,
}

impl Listener {
    pub fn bind(address: SocketAddr, access: Access) -> Result<Listener, String> {
        if !address.ip().to_canonical().is_loopback() && !access.has_token() {
            return Err(format!(
                "{address} can be reached from other machines, so it needs a token: {HOW_TO_SET_TOKEN}"
            ));
        }
        let bind = || -> io::Result<_> {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // Lets a restart have the port at once. On Windows it would let another program share it.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            Ok((socket.local_addr()?, socket.listen(BACKLOG)?))
        };
        let (address, socket) = bind().map_err(|error| format!("cannot listen on {address}: {error}; see --listen"))?;
        Ok(Listener { socket, max_connections: connection_limit(), address, access: Arc::new(access) })
    }

    pub(super) async fn serve(self, routes: Router, closing: &CancellationToken) {
        let limit = self.max_connections;
        let places = Arc::new(Semaphore::new(limit as usize));
        let accept = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                let Ok((stream, _)) = self.socket.accept().await else {
                    sleep(ACCEPT_PAUSE).await;
                    continue;
                };
                let serving = serve_connection(stream, routes.clone(), closing.clone());
                tokio::spawn(async move {
                    serving.await;
                    drop(place);
                });
            }
        };
        closing.run_until_cancelled(accept).await;
        drop(self.socket);
        drop(timeout(CLOSING, places.acquire_many(limit)).await);
    }
}

/// Raises the limit of open files, which is often 1,024. Clients get half, so that runs can still make their calls.
fn connection_limit() -> u32 {
    let files = rlimit::increase_nofile_limit(u64::from(MAX_CONNECTIONS) * 4).unwrap_or(1024);
    u32::try_from(files / 2).unwrap_or(u32::MAX).min(MAX_CONNECTIONS)
}

async fn serve_connection(stream: TcpStream, routes: Router, closing: CancellationToken) {
    drop(stream.set_nodelay(true));
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(WRITE_TIMEOUT));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    let mut connection = pin!(http.serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(routes)));
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        drop(connection.await);
    }
}
