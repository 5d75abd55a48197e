//! Who may make a request: the token, and the checks that keep other web pages out.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::problem::{Answer, Problem};

const MIN_TOKEN_CHARACTERS: usize = 16;
pub(super) const HOW_TO_SET_TOKEN: &str = "set FLOW_TOKEN or use --token-file";
/// A proxy or a tunnel adds one of these, also where it puts the server's own address in `Host`.
const PROXY_HEADERS: [&str; 5] = ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"];

pub struct Access {
    /// A hash, so that comparing takes the same time for a guess of any length.
    token: Option<[u8; 32]>,
    /// As they were given, perhaps with a port.
    hosts: Vec<Authority>,
}

impl Access {
    /// `hosts` are the names by which the server is reached, besides `localhost`.
    pub fn new(token: Option<&str>, hosts: &[String]) -> Result<Access, String> {
        if token.is_some_and(|it| it.len() < MIN_TOKEN_CHARACTERS || !it.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(format!(
                "the token must have at least {MIN_TOKEN_CHARACTERS} ASCII characters and no space; \
                 `openssl rand -hex 32` makes one"
            ));
        }
        if let (None, [host, ..]) = (token, hosts) {
            return Err(format!(
                "whoever can reach {host} could run these flows, so --allow-host needs a token: {HOW_TO_SET_TOKEN}"
            ));
        }
        let hosts = hosts.iter().map(|host| {
            let parsed = authority(host).filter(|_| !host.contains('*'));
            parsed.ok_or_else(|| format!("{host:?} is not a host's name, such as flows.example.com"))
        });
        Ok(Access { token: token.map(|token| Sha256::digest(token).into()), hosts: hosts.collect::<Result<_, _>>()? })
    }

    pub(super) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Another site can point a name of its own at this server, but not an address.
    fn allows_host(&self, host: &Authority) -> bool {
        let name = host.host();
        let address = name.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
        name.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|address| address.to_canonical().is_loopback() || self.has_token())
            || self.hosts.iter().any(|allowed| allowed.host().eq_ignore_ascii_case(name))
    }

    /// A proxy may have put its own `Host` in place of the one that the browser used.
    fn allows_origin(&self, origin: &str, host: &Authority) -> bool {
        let site = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://")).and_then(authority);
        site.is_some_and(|site| site == *host || self.hosts.contains(&site))
    }
}

fn authority(text: &str) -> Option<Authority> {
    text.parse().ok().filter(|_| !text.contains('@'))
}

/// Empty if it is not text, or comes more than once.
fn single(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().map(|value| value.to_str().ok().filter(|_| values.next().is_none()).unwrap_or_default())
}

pub(super) async fn require_own_site(State(access): State<Arc<Access>>, request: Request, next: Next) -> Answer {
    let forbidden = |message| Err(Problem::new(StatusCode::FORBIDDEN, message));
    let given = single(request.headers(), header::HOST).unwrap_or_default();
    let Some(host) = authority(given).filter(|host| access.allows_host(host)) else {
        return forbidden(format!(
            "the Host {given:?} is not allowed; if it is this server's, name it with --allow-host"
        ));
    };
    match single(request.headers(), header::ORIGIN) {
        Some(origin) if !access.allows_origin(origin, &host) => {
            forbidden(format!("the Origin {origin:?} is not this server, and no other web page may use it"))
        }
        _ => Ok(next.run(request).await),
    }
}

pub(super) async fn require_token(State(access): State<Arc<Access>>, request: Request, next: Next) -> Answer {
    if let Some(wanted) = &access.token {
        let given = single(request.headers(), header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let problem = match given {
            Some(token) if bool::from(Sha256::digest(token)[..].ct_eq(wanted)) => None,
            Some(_) => Some("the token is wrong"),
            None => Some("this needs the header `Authorization: Bearer TOKEN`"),
        };
        problem.map_or(Ok(()), |message| Err(Problem::new(StatusCode::UNAUTHORIZED, message)))?;
    } else if let Some(name) = PROXY_HEADERS.into_iter().find(|name| request.headers().contains_key(*name)) {
        let message = format!("`{name}` says that this came through a proxy, so the server needs a token");
        return Err(Problem::new(StatusCode::FORBIDDEN, format!("{message}: {HOW_TO_SET_TOKEN}")));
    }
    Ok(next.run(request).await)
}
