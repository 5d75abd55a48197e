//! Asks an MCP server for its authorization server (RFC 9728 and 8414), and registers Flow there (RFC 7591).

use std::sync::LazyLock;

use flow_protocol::FlowError;
use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::{Value as Json, json};
use url::Url;

use super::TRANSIENT;
use super::account::{Account, Source};
use super::grant::exchange;
use super::store::{Provider, Stored};
use crate::net::{self, Net};

const PROBE: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;

/// What only a sign-in needs of an authorization server.
pub(super) struct Metadata {
    server: Url,
    document: Json,
}

/// Sets the provider and the scopes in `stored`.
pub(super) async fn discover(net: &Net, account: &Account, stored: &mut Stored) -> Result<Metadata, FlowError> {
    let Source::Discovered { url, headers } = &account.source else {
        return Err(FlowError::internal("only an MCP server's login is discovered"));
    };
    let mut headers = headers.clone();
    headers.extend([
        net::header("content-type", "application/json", false)?,
        net::header("accept", "application/json, text/event-stream", false)?,
    ]);
    let probed = exchange(net, url, headers, Some(PROBE.into())).await?;
    let origin = url.origin().ascii_serialization();
    let places = match parameter(&probed.challenge, "resource_metadata") {
        Some(named) => vec![named],
        None => {
            let root = format!("{origin}/.well-known/oauth-protected-resource");
            vec![format!("{root}{}", url.path().trim_end_matches('/')), root]
        }
    };
    let protected = first_document(net, url, places, "resource").await?;
    let (issuer, resource) = match &protected {
        Some(protected) => {
            let resource = protected["resource"].as_str().unwrap_or_default();
            if !Url::parse(resource).is_ok_and(|resource| covers(&resource, url)) {
                return Err(unusable(&format!("asks for tokens for another server, {}", net::quoted(resource))));
            }
            let issuer = protected["authorization_servers"][0].as_str();
            (issuer.ok_or_else(|| unusable("names no authorization server"))?.to_owned(), resource.to_owned())
        }
        // Before June 2025, an MCP server was its own authorization server.
        None if probed.status == 401 => (origin.clone(), net::shown(url).trim_end_matches('/').to_owned()),
        None => return Err(unusable(&format!("asks for no login: {}", probed.complaint(url)))),
    };
    let document = match first_document(net, url, metadata_places(&named_url(url, &issuer)?), "token_endpoint").await? {
        Some(document) => document,
        None if protected.is_some() => {
            return Err(unusable(&format!("names {}, which has no OAuth metadata", net::quoted(&issuer))));
        }
        None => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
        }),
    };
    let metadata = Metadata { server: url.clone(), document };
    let stated = metadata.document["issuer"].as_str().unwrap_or_default();
    if stated.trim_end_matches('/') != issuer.trim_end_matches('/') {
        let (named, stated) = (net::quoted(&issuer), net::quoted(stated));
        return Err(unusable(&format!("names {named}, whose metadata is that of another issuer, \"{stated}\"")));
    }
    let has_credential = account.client.secret.is_some() || account.client.private_key.is_some();
    if let Some(earlier) = stored.provider.as_ref().filter(|earlier| earlier.issuer != stated) {
        if has_credential {
            return Err(unusable(&format!(
                "has moved from {} to {}, so the client's secret is not sent. If you trust that server, run {} with \
                 `--forget` first",
                earlier.issuer,
                net::quoted(stated),
                account.command()
            )));
        }
        stored.scopes.clear();
    }

    let mut wanted = account.scopes.clone();
    if wanted.is_empty() {
        wanted = challenged_scopes(&probed.challenge);
    }
    if let Some(protected) = protected.filter(|_| wanted.is_empty()) {
        wanted = strings(&protected["scopes_supported"]);
    }
    add_scopes(&mut stored.scopes, wanted);
    let lists = |field: &str, item: &str| metadata.lists(field, item);
    let serves_clients = has_credential
        && lists("grant_types_supported", "client_credentials")
        && !lists("grant_types_supported", "authorization_code");
    // Asked for alone, it would take the place of the server's default scopes.
    if lists("scopes_supported", "offline_access") && !serves_clients && !stored.scopes.is_empty() {
        add_scopes(&mut stored.scopes, vec!["offline_access".into()]);
    }
    let takes = |method| lists("token_endpoint_auth_methods_supported", method);
    stored.secret_in_body =
        if takes("client_secret_basic") { Some(false) } else { takes("client_secret_post").then_some(true) };
    stored.provider = Some(Provider {
        issuer: stated.to_owned(),
        token_url: metadata.url("token_endpoint")?.into(),
        resource,
        serves_clients,
        client_id: None,
        client_secret: None,
    });
    Ok(metadata)
}

impl Metadata {
    fn lists(&self, field: &str, item: &str) -> bool {
        self.document[field].as_array().is_some_and(|items| items.iter().any(|own| own == item))
    }

    fn url(&self, field: &str) -> Result<Url, FlowError> {
        let lacks = || unusable(&format!("has an authorization server with no `{field}`"));
        named_url(&self.server, self.document[field].as_str().ok_or_else(lacks)?)
    }

    pub fn authorize_url(&self) -> Result<Url, FlowError> {
        let methods = "code_challenge_methods_supported";
        if self.document[methods].is_array() && !self.lists(methods, "S256") {
            return Err(unusable("has an authorization server that lacks PKCE with S256"));
        }
        self.url("authorization_endpoint")
    }

    /// Whether every redirect back names its issuer (RFC 9207).
    pub fn names_issuer(&self) -> bool {
        self.document["authorization_response_iss_parameter_supported"] == true
    }

    /// Makes a new client, puts it in `stored` and gives its id. An old one may have expired, or have another port.
    pub async fn register(&self, net: &Net, redirect_url: &str, stored: &mut Stored) -> Result<String, FlowError> {
        let advice = "Register a client there, and give the server `auth <-` an `oauth` with its `clientId`";
        if !self.document["registration_endpoint"].is_string() {
            return Err(unusable(&format!("has an authorization server where Flow cannot register. {advice}")));
        }
        let url = self.url("registration_endpoint")?;
        let methods = ["none", "client_secret_basic", "client_secret_post"];
        let method = methods.into_iter().find(|method| self.lists("token_endpoint_auth_methods_supported", method));
        let mut client = json!({
            "client_name": "Flow",
            "application_type": "native",
            "redirect_uris": [redirect_url],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method.unwrap_or("none"),
        });
        if !stored.scopes.is_empty() {
            client["scope"] = json!(stored.scopes.join(" "));
        }
        let headers = HeaderMap::from_iter([net::header("content-type", "application/json", false)?]);
        let reply = exchange(net, &url, headers, Some(client.to_string())).await?;
        let Some(id) = reply.text("client_id").filter(|_| reply.is_success()) else {
            return Err(unusable(&format!("did not let Flow register: {}. {advice}", reply.complaint(&url))));
        };
        let method = reply.text("token_endpoint_auth_method").or(method);
        stored.secret_in_body = method.map(|method| method == "client_secret_post");
        if let Some(provider) = &mut stored.provider {
            provider.client_id = Some(id.to_owned());
            provider.client_secret = reply.text("client_secret").filter(|_| method != Some("none")).map(str::to_owned);
        }
        Ok(id.to_owned())
    }
}

fn unusable(problem: &str) -> FlowError {
    FlowError::configuration(format!("The MCP server {problem}."))
}

/// A URL that `server` led to. It may be plain HTTP only if the server is.
fn named_url(server: &Url, text: &str) -> Result<Url, FlowError> {
    let url = net::parse_url(text).ok().filter(|url| url.scheme() == "https" || server.scheme() == "http");
    url.ok_or_else(|| unusable(&format!("names \"{}\" for its login, which is no https:// URL", net::quoted(text))))
}

/// The first of the JSON documents at `places` that has the text `field`.
async fn first_document(
    net: &Net,
    server: &Url,
    mut places: Vec<String>,
    field: &str,
) -> Result<Option<Json>, FlowError> {
    places.dedup();
    for place in places {
        let url = named_url(server, &place)?;
        let reply = exchange(net, &url, HeaderMap::new(), None).await?;
        if reply.is_transient() {
            return Err(FlowError::new(TRANSIENT, format!("{}.", reply.complaint(&url))));
        }
        if reply.is_success() && reply.text(field).is_some() {
            return Ok(Some(reply.body));
        }
    }
    Ok(None)
}

fn metadata_places(issuer: &Url) -> Vec<String> {
    let (origin, path) = (issuer.origin().ascii_serialization(), issuer.path().trim_end_matches('/'));
    vec![
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{origin}{path}/.well-known/openid-configuration"),
    ]
}

/// Whether a token for `resource` is one for `server`.
fn covers(resource: &Url, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    resource.origin() == server.origin() && folder(server).starts_with(&folder(resource))
}

/// A parameter of a `WWW-Authenticate` header.
fn parameter(challenge: &str, name: &str) -> Option<String> {
    static PARAMETER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([A-Za-z_-]+) *= *(?:"((?:[^"\\]|\\.)*)"|([^ ,]*))"#).expect("it is valid"));
    let found = PARAMETER.captures_iter(challenge).find(|found| found[1].eq_ignore_ascii_case(name))?;
    Some(found.get(2).or(found.get(3))?.as_str().replace('\\', ""))
}

pub(super) fn challenged_scopes(challenge: &str) -> Vec<String> {
    parameter(challenge, "scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

pub(super) fn add_scopes(scopes: &mut Vec<String>, more: Vec<String>) {
    *scopes = scopes.drain(..).chain(more).collect::<indexmap::IndexSet<_>>().into_iter().collect();
}

fn strings(list: &Json) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Json::as_str).map(str::to_owned).collect()
}
