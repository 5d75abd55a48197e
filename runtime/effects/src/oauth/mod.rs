//! OAuth: the tokens of `oauth` resources and of MCP servers, and the requests that carry them.
//!
//! A login's file is the only copy of its tokens, so every process sees a renewal or a new sign-in at once.

mod account;
mod discovery;
mod grant;
mod jwt;
mod redirect;
mod renewal;
mod sign_in;
mod store;

use flow_protocol::{ErrorType, FlowError, Login};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Response, StatusCode};

pub(crate) use account::Account;
pub(crate) use renewal::Logins;
pub use sign_in::{SignIn, SignInTo};
pub(crate) use sign_in::{begin, forget};

use crate::CallCx;
use crate::net::{self, Request};

/// The type of a failure that may pass. A model's call gives it its own.
const TRANSIENT: ErrorType = ErrorType::UpstreamToolError;

/// An access token, ready to be sent.
pub(crate) struct Bearer {
    pub header: HeaderValue,
    /// A later token of the same login has a higher one.
    pub serial: u64,
}

/// The account's token, renewed if it is due or is the one that a server has `rejected`.
pub(crate) async fn bearer(cx: &CallCx<'_>, account: &Account, rejected: Option<u64>) -> Result<Bearer, FlowError> {
    let token = cx.shared.logins.token(account, rejected).await?;
    cx.secrets.remember_token(&account.key, &token.value);
    let (_, header) = net::header(AUTHORIZATION.as_str(), &format!("Bearer {}", token.value), true)?;
    Ok(Bearer { header, serial: token.serial })
}

/// Sends a request with the login's token, if there is a login. After a 401 it renews the token and sends once more.
pub(crate) async fn send(
    cx: &CallCx<'_>,
    login: Option<&Login>,
    request: Request,
    transient: ErrorType,
) -> Result<Response, FlowError> {
    match login {
        None => cx.send(request, transient).await,
        // Boxed, so that a request with no login holds no room for one.
        Some(login) => Box::pin(send_as(cx, login, request, transient)).await.map_err(|error| {
            if error.error_type == TRANSIENT { FlowError { error_type: transient, ..error } } else { error }
        }),
    }
}

async fn send_as(
    cx: &CallCx<'_>,
    login: &Login,
    mut request: Request,
    transient: ErrorType,
) -> Result<Response, FlowError> {
    let account = Account::of_login(cx, login)?;
    let first = bearer(cx, &account, None).await?;
    request.headers.insert(AUTHORIZATION, first.header);
    let response = cx.send(request.clone(), transient).await?;
    // Another server never saw the token, and a write that was answered with a redirect may have been made.
    let is_redirected = response.extensions().get::<Request>().is_some();
    let is_about_token =
        !is_redirected || request.method.is_safe() && net::is_same_server(&request.url, response.url());
    if response.status() != StatusCode::UNAUTHORIZED || !is_about_token {
        return Ok(response);
    }
    drop(response);
    request.headers.insert(AUTHORIZATION, bearer(cx, &account, Some(first.serial)).await?.header);
    cx.send(request, transient).await
}

fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// 256 random bits, fit for a URL.
fn nonce() -> String {
    jwt::base64url(rand::random::<[u8; 32]>())
}
