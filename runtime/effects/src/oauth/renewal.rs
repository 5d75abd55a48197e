//! Gives a login's token, and renews it once for all the calls and processes that need it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use flow_os::locked;
use flow_protocol::FlowError;

use super::account::{Account, Source};
use super::grant::{self, Grant};
use super::store::{LoginFile, Stored, Token};
use super::{TRANSIENT, discovery, now_ms};
use crate::net::Net;

/// How long a process that ends waits for a renewal, whose new refresh token would be lost.
const SETTLE_LIMIT: Duration = Duration::from_secs(5);

/// Locked during a renewal. It holds the last failure and its time, for the calls that waited.
type Slot = tokio::sync::Mutex<Option<(Instant, FlowError)>>;

pub(crate) struct Logins {
    home: PathBuf,
    /// Its own, since a renewal may outlive the call that began it.
    pub(super) net: Arc<Net>,
    slots: Mutex<HashMap<String, Arc<Slot>>>,
}

impl Logins {
    pub fn new(home: PathBuf) -> Logins {
        Logins { home, net: Arc::default(), slots: Mutex::default() }
    }

    pub(super) fn file(&self, account: &Account) -> LoginFile {
        LoginFile::new(&self.home, &account.key)
    }

    pub async fn has(&self, account: &Account) -> Result<bool, FlowError> {
        Ok(self.file(account).read().await?.access.is_some())
    }

    pub(super) async fn token(&self, account: &Account, rejected: Option<u64>) -> Result<Token, FlowError> {
        let (file, began) = (self.file(account), Instant::now());
        let held = file.read().await?.access.filter(|token| token.asked == account.asked());
        let seen = held.as_ref().map(|token| token.serial);
        let held = held.filter(|token| Some(token.serial) != rejected);
        if let Some(token) = held.as_ref().filter(|token| is_ahead(token.renew_at_ms)) {
            return Ok(token.clone());
        }
        let slot = Arc::clone(locked(&self.slots).entry(account.key.clone()).or_default());
        let mut failure = slot.lock_owned().await;
        let renewed = if let Some((_, error)) = failure.as_ref().filter(|(at, _)| *at > began) {
            Err(error.clone())
        } else {
            let (net, account) = (self.net.clone(), account.clone());
            // In a task of its own: cancelling it could lose the refresh token that the server has just issued.
            let task = tokio::spawn(async move {
                let renewed = renew(&net, &file, &account, seen).await;
                *failure = renewed.as_ref().err().map(|error| (Instant::now(), error.clone()));
                renewed
            });
            task.await.map_err(|error| FlowError::new(TRANSIENT, format!("A renewal was stopped: {error}.")))?
        };
        // A token that was due early still serves until it expires.
        renewed.or_else(|error| held.filter(|token| is_ahead(token.expires_at_ms)).ok_or(error))
    }

    /// Notes scopes that an MCP server asks for, so that the next sign-in has them.
    pub async fn want(&self, account: &Account, challenge: &str) -> Result<(), FlowError> {
        let file = self.file(account);
        let turn = file.turn().await?;
        let mut stored = file.read().await?;
        discovery::add_scopes(&mut stored.scopes, discovery::challenged_scopes(challenge));
        if stored.provider.as_ref().is_some_and(|provider| provider.serves_clients) {
            stored.access = None;
        }
        turn.save(stored).await
    }

    pub async fn settle(&self) {
        let slots = Vec::from_iter(locked(&self.slots).values().cloned());
        let idle = futures::future::join_all(slots.iter().map(|slot| async move { drop(slot.lock().await) }));
        drop(tokio::time::timeout(SETTLE_LIMIT, idle).await);
    }
}

fn is_ahead(time_ms: Option<u64>) -> bool {
    time_ms.is_none_or(|time| now_ms() < time)
}

/// `seen` is the serial of the token that will not do. Any other was made meanwhile.
async fn renew(net: &Net, file: &LoginFile, account: &Account, seen: Option<u64>) -> Result<Token, FlowError> {
    let newer = |stored: &Stored| {
        stored.access.clone().filter(|token| Some(token.serial) != seen && token.asked == account.asked())
    };
    if let Some(token) = newer(&file.read().await?) {
        return Ok(token);
    }
    let turn = file.turn().await?;
    let mut stored = file.read().await?;
    if let Some(token) = newer(&stored) {
        return Ok(token);
    }
    let has_credential = account.client.secret.is_some() || account.client.private_key.is_some();
    if account.is_discovered() && has_credential && stored.provider.is_none() {
        discovery::discover(net, account, &mut stored).await?;
    }
    let is_own = match &account.source {
        Source::Written { authorize_url, .. } => authorize_url.is_none(),
        Source::ServiceAccount { .. } => true,
        Source::Discovered { .. } => stored.provider.as_ref().is_some_and(|provider| provider.serves_clients),
    };
    let refresh_token = stored.refresh_token.clone().or_else(|| account.refresh_token.clone());
    let grant = match &refresh_token {
        Some(token) => Grant::Refresh(token),
        None if is_own => Grant::Own,
        None if stored.access.is_some() => return Err(account.needs_sign_in("has expired or was revoked")),
        None => return Err(account.needs_sign_in("needs a person to sign in")),
    };
    let token = grant::obtain(net, account, &mut stored, grant).await?;
    turn.save(stored).await?;
    Ok(token)
}
