//! `allowedHosts`.
//!
//! Chromium's own resolver enforces it, so it holds for redirects, frames, workers and sockets, which Playwright's
//! filter of requests does not all see.

use flow_protocol::FlowError;
use url::{Host, Url};

use crate::net;

/// They all go into one argument of a command.
const MOST_HOSTS: usize = 200;

/// `None` allows every host.
pub(super) struct Hosts(Option<Vec<Rule>>);

enum Rule {
    Exact {
        host: Host,
        port: Option<u16>,
    },
    /// Every name that ends in a dot and this domain.
    Under(String),
}

impl Hosts {
    pub fn read(written: Option<&[String]>) -> Result<Hosts, FlowError> {
        if written.is_some_and(|written| written.len() > MOST_HOSTS) {
            return Err(FlowError::validation(format!("`allowedHosts` has more than {MOST_HOSTS} entries.")));
        }
        let read = |entry: &String| {
            Rule::read(entry.trim()).ok_or_else(|| {
                FlowError::validation(format!(
                    "`allowedHosts` has \"{}\". Write a host alone, as in \"example.com\", \"*.example.com\" or \"localhost:3000\".",
                    net::quoted(entry)
                ))
            })
        };
        written.map(|written| written.iter().map(read).collect()).transpose().map(Hosts)
    }

    /// Gives the URL as the browser is to get it, or says why it may not be opened.
    pub fn admit(&self, written: &str) -> Result<Url, String> {
        let url = net::parse_url(written).map_err(|problem| format!("\"{}\" {problem}.", net::quoted(written)))?;
        match &self.0 {
            Some(rules) if !rules.iter().any(|rule| rule.allows(&url)) => {
                Err(format!("{} is not in `allowedHosts`.", url.origin().ascii_serialization()))
            }
            _ => Ok(url),
        }
    }

    pub fn are_limited(&self) -> bool {
        self.0.is_some()
    }

    pub fn flags(&self) -> Vec<String> {
        let Some(rules) = &self.0 else { return Vec::new() };
        let rules: Vec<String> = rules.iter().map(Rule::for_resolver).chain(["MAP * ~NOTFOUND".to_owned()]).collect();
        vec![
            format!("--host-resolver-rules={}", rules.join(", ")),
            // A proxy would resolve names itself, and WebRTC sends UDP to addresses without resolving them.
            "--no-proxy-server".to_owned(),
            "--webrtc-ip-handling-policy=disable_non_proxied_udp".to_owned(),
            "--force-webrtc-ip-handling-policy=disable_non_proxied_udp".to_owned(),
        ]
    }
}

impl Rule {
    fn read(entry: &str) -> Option<Rule> {
        if let Some(domain) = entry.strip_prefix("*.") {
            return if let Host::Domain(domain) = host(domain)? { Some(Rule::Under(domain)) } else { None };
        }
        Some(match entry.rsplit_once(':').filter(|_| !entry.ends_with(']')) {
            Some((name, port)) => Rule::Exact { host: host(name)?, port: Some(port.parse().ok()?) },
            None => Rule::Exact { host: host(entry)?, port: None },
        })
    }

    fn allows(&self, url: &Url) -> bool {
        match self {
            Rule::Exact { host, port } => {
                url.host().is_some_and(|own| own.to_owned() == *host)
                    && port.is_none_or(|port| url.port_or_known_default() == Some(port))
            }
            Rule::Under(domain) => url.domain().is_some_and(|own| own.ends_with(&format!(".{domain}"))),
        }
    }

    fn for_resolver(&self) -> String {
        match self {
            // The first `MAP` that fits is used, and only a `MAP` looks at the port.
            Rule::Exact { host, port: Some(port) } => format!("MAP {host}:{port} {host}:{port}"),
            Rule::Exact { host: Host::Ipv6(address), .. } => format!("EXCLUDE {address}"),
            Rule::Exact { host, .. } => format!("EXCLUDE {host}"),
            Rule::Under(domain) => format!("EXCLUDE *.{domain}"),
        }
    }
}

/// A URL's host may hold commas and stars, which mean something to the resolver.
fn host(text: &str) -> Option<Host> {
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    Host::parse(text).ok().filter(|host| !matches!(host, Host::Domain(name) if !is_plain(name)))
}
