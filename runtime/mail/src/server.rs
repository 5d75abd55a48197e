//! A server's URL, and the connection to it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use flow_protocol::{FlowError, MailTls};
use futures::future::BoxFuture;
use mail_send::smtp::AssertReply;
use mail_send::{Credentials, Error, SmtpClient};
use percent_encoding::percent_decode_str;
use rustls_platform_verifier::BuilderVerifierExt;
use smtp_proto::EXT_START_TLS;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::Message;
use crate::refusal::Step;

pub struct Server {
    /// Without the brackets of an IPv6 address.
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) credentials: Option<Credentials<String>>,
    /// TLS begins with the connection, and not with STARTTLS.
    is_smtps: bool,
    tls: MailTls,
}

impl Server {
    /// No error shows any of `url`, which may hold a password.
    pub fn new(url: &str, tls: MailTls) -> Result<Server, FlowError> {
        let refused = || {
            FlowError::configuration(
                "The `url` of an `smtp` must be `smtp://user:password@host:port` or `smtps://…`, with nothing after the \
                 port. Percent-encode any `/`, `?`, `#` or `%` in the password.",
            )
        };
        let url = url::Url::parse(url.trim()).map_err(|_| refused())?;
        let has_more = !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some();
        if !matches!(url.scheme(), "smtp" | "smtps") || has_more {
            return Err(refused());
        }
        let decoded = |text: &str| percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| refused());
        let credentials = match (url.username(), url.password()) {
            ("", None) => None,
            (user, password) => Some(Credentials::new(decoded(user)?, decoded(password.unwrap_or_default())?)),
        };
        let host = url.host_str().filter(|host| !host.is_empty()).ok_or_else(refused)?.trim_matches(['[', ']']);
        let is_smtps = url.scheme() == "smtps";
        let port = url.port().unwrap_or(if is_smtps { 465 } else { 587 });
        Ok(Server { host: host.to_owned(), port, credentials, is_smtps, tls })
    }

    /// Dropping the future closes the connection.
    #[inline(never)]
    pub fn send<'a>(&'a self, message: &'a Message, timeout_ms: u64) -> BoxFuture<'a, Result<(), FlowError>> {
        Box::pin(async move {
            let timeout = Duration::from_millis(timeout_ms);
            let sent = tokio::time::timeout(timeout, self.connect_and_send(message, timeout)).await;
            sent.unwrap_or_else(|_| Err(self.failure(Step::Connection, Error::Timeout)))
        })
    }

    async fn connect_and_send(&self, message: &Message, timeout: Duration) -> Result<(), FlowError> {
        let failed = |error: Error| self.failure(Step::Connection, error);
        let stream = TcpStream::connect((self.host.as_str(), self.port)).await.map_err(|error| failed(error.into()))?;
        let ends = stream.local_addr().and_then(|own| Ok((own.ip(), stream.peer_addr()?.ip())));
        let (own, peer) = ends.map_err(|error| failed(error.into()))?;
        // An address is the one name that is sure to be right, and gives away no host name.
        let name = if own.is_ipv4() { format!("[{own}]") } else { format!("[IPv6:{own}]") };
        let mut client = SmtpClient { stream, timeout };
        if self.is_smtps {
            let mut client = client.into_tls(&connector().await?, &self.host).await.map_err(failed)?;
            client.read().await.and_then(AssertReply::assert_positive_completion).map_err(failed)?;
            return self.deliver(client, &name, message).await;
        }
        client.read().await.and_then(AssertReply::assert_positive_completion).map_err(failed)?;
        if !needs_tls(self.tls, peer) {
            return self.deliver(client, &name, message).await;
        }
        if !client.ehlo(&name).await.map_err(failed)?.has_capability(EXT_START_TLS) {
            return Err(failed(Error::MissingStartTls));
        }
        let client = client.start_tls(&connector().await?, &self.host).await.map_err(failed)?;
        self.deliver(client, &name, message).await
    }
}

/// It goes by the address that was reached, since a name can lead anywhere.
fn needs_tls(tls: MailTls, peer: IpAddr) -> bool {
    match tls {
        MailTls::Auto => !peer.to_canonical().is_loopback(),
        MailTls::Required => true,
        MailTls::None => false,
    }
}

/// Reads the system's certificates.
async fn connector() -> Result<TlsConnector, FlowError> {
    flow_os::blocking(|| {
        let builder = rustls::ClientConfig::builder_with_provider(flow_os::crypto_provider());
        let builder =
            builder.with_safe_default_protocol_versions().and_then(|builder| builder.with_platform_verifier());
        let builder = builder.map_err(|error| FlowError::configuration(format!("Cannot set up TLS: {error}.")))?;
        Ok(TlsConnector::from(Arc::new(builder.with_no_client_auth())))
    })
    .await
}
