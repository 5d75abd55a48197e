//! Why a mail was not sent, and whether trying again may help.

use flow_protocol::{ErrorType, FlowError};
use mail_send::{Credentials, Error};
use serde_json::json;
use smtp_proto::{AUTH_LOGIN, AUTH_PLAIN, Response};

use crate::Server;

/// `Password:` in Base64, as a server asks for it.
const PASSWORD_PROMPT: &str = "UGFzc3dvcmQ6";

#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Connection,
    Login,
    Sender,
    Recipient(&'a str),
    Mail,
}

impl Server {
    pub(crate) fn failure(&self, step: Step, error: Error) -> FlowError {
        let server = format!("The mail server {}:{}", self.host, self.port);
        let temporary = |what: String| FlowError::new(ErrorType::UpstreamToolError, format!("{server} {what}."));
        let lasting = |what: String| FlowError::configuration(format!("{server} {what}."));
        match error {
            Error::UnexpectedReply(reply) | Error::AuthenticationFailed(reply) => self.refusal(&server, step, &reply),
            Error::Timeout => temporary("did not finish within `requestTimeout`".into()),
            Error::Io(error) if matches!(step, Step::Connection) => temporary(format!("cannot be reached: {error}")),
            Error::Io(error) => temporary(format!("broke off: {error}")),
            Error::UnparseableReply => temporary("closed the connection, or does not speak SMTP".into()),
            Error::MissingStartTls => lasting(
                "offers no STARTTLS, so nothing was sent. Use `smtps://`, or `tls: \"none\"` on a network that you trust"
                    .into(),
            ),
            Error::UnsupportedAuthMechanism => lasting(
                "offers no login with a password (PLAIN or LOGIN). It may need `tls: \"required\"`, or no user in `url`"
                    .into(),
            ),
            other => lasting(format!("cannot be used: {other}")),
        }
    }

    fn refusal(&self, server: &str, step: Step, reply: &Response<String>) -> FlowError {
        let (code, text) = (reply.code, self.without_password(reply.message.trim()));
        let error_type = match (code, step) {
            (..500, _) => ErrorType::UpstreamToolError,
            // These ask for a login or for TLS.
            (530 | 534 | 535 | 538, _) => ErrorType::ConfigurationError,
            (_, Step::Connection | Step::Login | Step::Sender) => ErrorType::ConfigurationError,
            (_, Step::Recipient(_) | Step::Mail) => ErrorType::ValidationError,
        };
        let mut details = json!({ "code": code, "reply": text });
        let what = match step {
            Step::Connection => "the connection".to_owned(),
            Step::Login => "the user and password".to_owned(),
            Step::Sender => "the sender".to_owned(),
            Step::Recipient(address) => {
                details["recipient"] = json!(address);
                format!("the recipient {address}")
            }
            Step::Mail => "the mail".to_owned(),
        };
        let how_long = if error_type.retryable() { " for now" } else { "" };
        FlowError::new(error_type, format!("{server} refused {what}{how_long}: {code} {text}")).with_details(details)
    }

    /// A server may repeat what it was sent. Only the whole URL is known to be a secret elsewhere.
    fn without_password(&self, text: &str) -> String {
        let Some(credentials @ Credentials::Plain { secret, .. }) = &self.credentials else { return text.to_owned() };
        let encoded = [credentials.encode(AUTH_PLAIN, ""), credentials.encode(AUTH_LOGIN, PASSWORD_PROMPT)];
        let forms = encoded.into_iter().flatten().chain([secret.clone()]).filter(|form| !form.is_empty());
        forms.fold(text.to_owned(), |text, form| text.replace(&form, "[password]"))
    }
}
