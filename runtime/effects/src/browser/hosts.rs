//! The hosts that a browser may reach.
//!
//! Chromium's own resolver enforces `allowedHosts`, and without that a proxy keeps it to public addresses. Both hold
//! for redirects, frames, workers and sockets, which Playwright's filter of requests does not all see.

use flow_protocol::{FlowError, is_private};
use url::{Host, Url};

use crate::net;

/// They all go into one argument of a command.
const MOST_HOSTS: usize = 200;

pub(super) enum Hosts {
    Listed(Vec<Rule>),
    /// Every public address, and the server of `startUrl`.
    Public(Option<StartHost>),
}

/// The server of `startUrl`.
#[derive(Clone)]
pub(super) struct StartHost {
    host: String,
    /// With none, those of both HTTP and HTTPS.
    port: Option<u16>,
}

pub(super) enum Rule {
    Exact {
        host: Host,
        port: Option<u16>,
    },
    /// Every name that ends in a dot and this domain.
    Under(String),
}

impl Hosts {
    pub fn read(written: Option<&[String]>, start_url: Option<&str>) -> Result<Hosts, FlowError> {
        let Some(written) = written else {
            let url = start_url.and_then(|url| net::parse_url(url).ok());
            return Ok(Hosts::Public(url.map(|url| StartHost { host: bare_host(&url).to_owned(), port: url.port() })));
        };
        if written.len() > MOST_HOSTS {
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
        written.iter().map(read).collect::<Result<_, _>>().map(Hosts::Listed)
    }

    /// Gives the URL as the browser is to get it, or says why it may not be opened.
    pub fn admit(&self, written: &str) -> Result<Url, String> {
        let url = net::parse_url(written).map_err(|problem| format!("\"{}\" {problem}.", net::quoted(written)))?;
        let (origin, host) = (url.origin().ascii_serialization(), bare_host(&url));
        let is_start = |start: &StartHost| url.port_or_known_default().is_some_and(|port| start.is(host, port));
        let is_plainly_private = is_localhost(host) || host.parse().is_ok_and(is_private);
        match self {
            Hosts::Listed(rules) if !rules.iter().any(|rule| rule.allows(&url)) => {
                Err(format!("{origin} is not in `allowedHosts`."))
            }
            Hosts::Public(start) if is_plainly_private && !start.as_ref().is_some_and(is_start) => {
                Err(format!("{origin} is a private address, which only `allowedHosts` or `startUrl` can allow."))
            }
            _ => Ok(url),
        }
    }

    pub fn are_listed(&self) -> bool {
        matches!(self, Hosts::Listed(_))
    }

    pub fn flags(&self) -> Vec<String> {
        let mut flags = match self {
            Hosts::Listed(rules) => {
                let rules = Vec::from_iter(rules.iter().map(Rule::for_resolver).chain(["MAP * ~NOTFOUND".to_owned()]));
                // A proxy would resolve names itself.
                vec![format!("--host-resolver-rules={}", rules.join(", ")), "--no-proxy-server".to_owned()]
            }
            // Chromium otherwise goes around a proxy for loopback and the local link.
            Hosts::Public(_) => vec!["--proxy-bypass-list=<-loopback>".to_owned()],
        };
        // WebRTC sends UDP to addresses without resolving them.
        flags.push("--webrtc-ip-handling-policy=disable_non_proxied_udp".to_owned());
        flags.push("--force-webrtc-ip-handling-policy=disable_non_proxied_udp".to_owned());
        flags
    }
}

impl StartHost {
    pub fn is(&self, host: &str, port: u16) -> bool {
        self.host == host && self.port.map_or(matches!(port, 80 | 443), |own| own == port)
    }
}

/// Without the brackets of an IPv6 address.
fn bare_host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

/// A browser takes these names for loopback, whatever the system's resolver says.
pub(super) fn is_localhost(host: &str) -> bool {
    host.trim_end_matches('.').rsplit('.').next() == Some("localhost")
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
