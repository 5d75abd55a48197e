//! `flow login`: an authorization code, with PKCE.

use std::sync::Arc;
use std::time::Duration;

use flow_protocol::{FlowError, Login, McpServer};
use futures::future::BoxFuture;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc::UnboundedReceiver;

use super::account::{Account, Source};
use super::grant::{self, Grant};
use super::redirect::{Arrival, Redirect};
use super::store::{LoginFile, Provider, Stored};
use super::{discovery, jwt, nonce};
use crate::net::{self, Net};
use crate::{CallCx, mcp};

const PATIENCE: Duration = Duration::from_secs(15 * 60);

/// What a person signs in to.
#[derive(Clone, Debug, PartialEq)]
pub enum SignInTo {
    Login(Arc<Login>),
    Server(McpServer),
}

/// A sign-in that waits for a person to open [`SignIn::url`].
pub struct SignIn {
    pub url: String,
    net: Arc<Net>,
    file: LoginFile,
    account: Account,
    stored: Stored,
    redirect: Redirect,
    state: String,
    verifier: String,
    names_issuer: bool,
}

fn account(cx: &CallCx, to: &SignInTo) -> Result<Account, FlowError> {
    if let SignInTo::Server(McpServer::Http { url, .. }) = to {
        // Discovery puts the server's path into other URLs, which its errors show.
        cx.secrets.reveal_url(url)?;
    }
    match to {
        SignInTo::Login(login) => Account::of_login(cx, login),
        SignInTo::Server(server) => mcp::Address::new(cx, server)?.account.ok_or_else(|| {
            FlowError::configuration("Only an MCP server with a `url`, and no `authorization` header, has a login.")
        }),
    }
}

/// `None` for a login that needs no person. It is tried instead.
pub(crate) async fn begin(cx: &CallCx<'_>, to: &SignInTo) -> Result<Option<SignIn>, FlowError> {
    let (account, logins) = (account(cx, to)?, &cx.shared.logins);
    let (net, file) = (logins.net.clone(), logins.file(&account));
    let mut stored = file.read().await?;
    let metadata =
        if account.is_discovered() { Some(discovery::discover(&net, &account, &mut stored).await?) } else { None };
    let serves_clients = stored.provider.as_ref().is_some_and(|provider| provider.serves_clients);
    let mut url = match (&metadata, &account.source) {
        (Some(metadata), _) if !serves_clients => metadata.authorize_url()?,
        (_, Source::Written { authorize_url: Some(url), .. }) => url.clone(),
        _ => return logins.token(&account, stored.access.map(|token| token.serial)).await.map(|_| None),
    };
    let redirect = Redirect::open(account.redirect_url.as_deref()).await?;
    let client_id = match (&account.client.id, &metadata) {
        (Some(id), _) => id.clone(),
        (None, Some(metadata)) => metadata.register(&net, &redirect.url, &mut stored).await?,
        (None, None) => return Err(account.error("needs a `clientId`.")),
    };
    let (state, verifier) = (nonce(), nonce());
    let challenge = jwt::base64url(Sha256::digest(&verifier));
    let scope = if account.is_discovered() { &stored.scopes } else { &account.scopes }.join(" ");
    let own = [
        ("response_type", "code"),
        ("client_id", client_id.as_str()),
        ("redirect_uri", redirect.url.as_str()),
        ("state", state.as_str()),
        ("code_challenge", challenge.as_str()),
        ("code_challenge_method", "S256"),
        ("scope", scope.as_str()),
    ];
    let given = account.params.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let resource = stored.provider.as_ref().map(|provider| ("resource", provider.resource.as_str()));
    let written = Vec::from_iter(url.query_pairs().into_owned());
    let written = written.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    // The first of each name counts, so nothing replaces the state or the challenge.
    let mut query = indexmap::IndexMap::new();
    for (name, value) in
        own.into_iter().filter(|(_, value)| !value.is_empty()).chain(given).chain(resource).chain(written)
    {
        query.entry(name).or_insert(value);
    }
    url.query_pairs_mut().clear().extend_pairs(query);
    let names_issuer = metadata.is_some_and(|metadata| metadata.names_issuer());
    Ok(Some(SignIn { url: url.into(), net, file, account, stored, redirect, state, verifier, names_issuer }))
}

/// Removes a login's tokens, and says whether there were any.
pub(crate) async fn forget(cx: &CallCx<'_>, to: &SignInTo) -> Result<bool, FlowError> {
    cx.shared.logins.file(&account(cx, to)?).turn().await?.remove()
}

impl SignIn {
    /// Waits for the browser, or for its last address in `pasted`, and stores the tokens. Says whether they can be
    /// renewed without the person.
    #[inline(never)]
    pub fn finish(mut self, mut pasted: UnboundedReceiver<String>) -> BoxFuture<'static, Result<bool, FlowError>> {
        Box::pin(async move {
            let arrival = tokio::time::timeout(PATIENCE, self.redirect.wait(&self.state, &mut pasted)).await;
            let late =
                |_| FlowError::configuration(format!("No one signed in within {} minutes.", PATIENCE.as_secs() / 60));
            let arrival = arrival.map_err(late)??;
            let outcome = self.redeem(&arrival).await;
            let text = match outcome {
                Ok(()) => "Flow is signed in. You can close this page.",
                Err(_) => "Flow is not signed in. The terminal says why.",
            };
            arrival.answer(outcome.is_ok(), text).await;
            outcome.map(|()| self.stored.refresh_token.is_some())
        })
    }

    async fn redeem(&mut self, arrival: &Arrival) -> Result<(), FlowError> {
        if let Some(Provider { issuer, .. }) = &self.stored.provider
            && arrival.get("iss").map_or(self.names_issuer, |named| named != *issuer)
        {
            return Err(self.account.error(&format!("failed: the answer does not name {issuer} as its issuer.")));
        }
        let Some(code) = arrival.get("code") else {
            let said: Vec<_> = ["error", "error_description"].iter().filter_map(|name| arrival.get(name)).collect();
            let said = if said.is_empty() { "the answer has no code".into() } else { net::quoted(&said.join(": ")) };
            return Err(self.account.error(&format!("was refused: {said}.")));
        };
        let turn = self.file.turn().await?;
        // For its serial, which a renewal may have raised meanwhile.
        self.stored.access = self.file.read().await?.access;
        let grant = Grant::Code { code: &code, verifier: &self.verifier, redirect_url: &self.redirect.url };
        grant::obtain(&self.net, &self.account, &mut self.stored, grant).await?;
        turn.save(self.stored.clone()).await
    }
}
