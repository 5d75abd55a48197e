//! A login with its secrets revealed, and the name under which its tokens are stored.

use flow_ir::Secret;
use flow_protocol::{FlowError, Login, UNNAMED_LOGIN};
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::{CallCx, net};

const GOOGLE_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const KEY_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub(crate) struct Account {
    /// Names its file. It depends on where the tokens come from, so they never go to another server.
    pub key: String,
    /// The `oauth` resource's. An MCP server may have none.
    pub name: Option<String>,
    pub(super) source: Source,
    pub(super) client: Client,
    pub(super) scopes: Vec<String>,
    pub(super) params: Vec<(String, String)>,
    pub(super) refresh_token: Option<String>,
    pub(super) redirect_url: Option<String>,
}

/// Where its tokens come from.
#[derive(Clone)]
pub(super) enum Source {
    Written {
        token_url: Url,
        authorize_url: Option<Url>,
    },
    ServiceAccount {
        token_url: Url,
        key: GoogleKey,
        subject: Option<String>,
    },
    /// The MCP server at `url` says.
    Discovered {
        url: Url,
        headers: HeaderMap,
    },
}

#[derive(Clone, Default)]
pub(super) struct Client {
    pub id: Option<String>,
    pub secret: Option<String>,
    pub private_key: Option<String>,
}

#[derive(Clone, Deserialize)]
pub(super) struct GoogleKey {
    pub client_email: String,
    pub private_key: String,
    pub private_key_id: Option<String>,
    token_uri: Option<String>,
}

impl Account {
    pub fn of_login(cx: &CallCx, login: &Login) -> Result<Account, FlowError> {
        Account::new(cx, Some(login), None)
    }

    /// `headers` are those that the server is always sent.
    pub fn of_server(cx: &CallCx, login: Option<&Login>, url: &Url, headers: HeaderMap) -> Result<Account, FlowError> {
        Account::new(cx, login, Some(Source::Discovered { url: url.clone(), headers }))
    }

    fn new(cx: &CallCx, login: Option<&Login>, server: Option<Source>) -> Result<Account, FlowError> {
        let (name, unwritten) = (login.map(|login| login.name.clone()), Login::default());
        let login = login.unwrap_or(&unwritten);
        let wrong = |problem: &str| FlowError::configuration(format!("The login `{}` {problem}.", login.name));
        let reveal = |secret: &Option<Secret>| {
            secret.as_ref().map(|secret| cx.secrets.reveal(secret).map(|text| text.trim().to_owned())).transpose()
        };
        let parse = |field: &str, text: &str| {
            net::parse_url(text).map_err(|problem| wrong(&format!("has a `{field}` that {problem}")))
        };
        let url = |field: &str, secret: &Option<Secret>| reveal(secret)?.map(|text| parse(field, &text)).transpose();
        let source = match (reveal(&login.service_account)?, url("tokenUrl", &login.token_url)?) {
            (Some(text), written) => {
                let key =
                    GoogleKey::read(&text).map_err(|problem| wrong(&format!("has a `serviceAccount` {problem}")))?;
                let own = || parse("token_uri", key.token_uri.as_deref().unwrap_or(GOOGLE_TOKEN_URL));
                Source::ServiceAccount { token_url: written.map_or_else(own, Ok)?, key, subject: login.subject.clone() }
            }
            (None, Some(token_url)) => {
                Source::Written { token_url, authorize_url: url("authorizeUrl", &login.authorize_url)? }
            }
            (None, None) => server.ok_or_else(|| wrong("needs a `tokenUrl`, unless it is an MCP server's `auth`"))?,
        };
        let client = Client {
            id: reveal(&login.client_id)?,
            secret: reveal(&login.client_secret)?,
            private_key: reveal(&login.private_key)?,
        };
        let mut account = Account {
            key: String::new(),
            name,
            source,
            client,
            scopes: login.scopes.clone(),
            params: login.params.clone(),
            refresh_token: reveal(&login.refresh_token)?,
            redirect_url: login.redirect_url.clone(),
        };
        account.key = digest(&account.identity());
        Ok(account)
    }

    /// Logins with the same one share their tokens.
    fn identity(&self) -> Json {
        let (Client { id, secret, private_key }, name, asked) = (&self.client, &self.name, self.asked());
        match &self.source {
            // Whatever else is edited, the tokens that replaced this one must still be found.
            Source::Written { token_url, .. } if self.refresh_token.is_some() => {
                json!(["refresh", token_url.as_str(), id, self.refresh_token])
            }
            // By name, since two people may sign in through one client.
            Source::Written { token_url, authorize_url: Some(_) } => {
                json!(["person", token_url.as_str(), id, name, asked])
            }
            Source::Written { token_url, .. } => json!(["client", token_url.as_str(), id, secret, private_key, asked]),
            Source::ServiceAccount { token_url, key, subject } => {
                json!(["service", token_url.as_str(), key.client_email, key.private_key, subject, asked])
            }
            Source::Discovered { url, .. } => json!(["server", url.as_str(), id, name, asked]),
        }
    }

    /// Stands for what its tokens are good for.
    pub(super) fn asked(&self) -> String {
        let (mut scopes, mut params) = (Vec::from_iter(&self.scopes), Vec::from_iter(&self.params));
        scopes.sort();
        params.sort();
        digest(&json!([scopes, params]))
    }

    pub fn is_discovered(&self) -> bool {
        matches!(self.source, Source::Discovered { .. })
    }

    /// Names it at the start of a sentence.
    pub(super) fn label(&self) -> String {
        self.name.as_ref().map_or("The MCP server's login".into(), |name| format!("The login `{name}`"))
    }

    /// The command that signs a person in.
    pub fn command(&self) -> String {
        self.name.as_ref().map_or(UNNAMED_LOGIN.into(), |name| format!("`flow login {name}`"))
    }

    pub(super) fn error(&self, problem: &str) -> FlowError {
        FlowError::configuration(format!("{} {problem}", self.label()))
    }

    pub(super) fn needs_sign_in(&self, problem: &str) -> FlowError {
        self.error(&format!("{problem}. Run {}.", self.command()))
    }
}

impl GoogleKey {
    /// No message quotes `text`, which may be a key that was mangled.
    fn read(text: &str) -> Result<GoogleKey, &'static str> {
        let parse = |json: &str| {
            serde_json::from_str(json.trim_start_matches('\u{feff}'))
                .map_err(|_| "that is not JSON with `client_email` and `private_key`")
        };
        if text.trim_start_matches('\u{feff}').starts_with('{') {
            return parse(text);
        }
        let is_key_file = std::fs::metadata(text).is_ok_and(|found| found.is_file() && found.len() <= KEY_FILE_BYTES);
        let read = is_key_file.then(|| std::fs::read_to_string(text).ok()).flatten();
        parse(&read.ok_or("that is neither a key's JSON nor the path of a key file that can be read")?)
    }
}

fn digest(json: &Json) -> String {
    const_hex::encode(&Sha256::digest(json.to_string())[..16])
}
