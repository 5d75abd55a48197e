//! The commands that send one mail over an open connection.

use std::time::Duration;

use flow_protocol::FlowError;
use mail_send::SmtpClient;
use mail_send::smtp::AssertReply;
use smtp_proto::{EXT_8BIT_MIME, EXT_SMTP_UTF8};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::refusal::Step;
use crate::{Message, Server};

impl Server {
    pub(crate) async fn deliver<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        &self,
        mut client: SmtpClient<S>,
        name: &str,
        message: &Message,
    ) -> Result<(), FlowError> {
        let offered = client.ehlo(name).await.map_err(|error| self.failure(Step::Connection, error))?;
        let (host, size) = (&self.host, message.bytes.len());
        if (1..size).contains(&offered.size) {
            let most = offered.size;
            return Err(FlowError::validation(format!("The mail has {size} bytes, and {host} takes at most {most}.")));
        }
        let options = match message.needs_utf8 {
            false => "",
            true if !offered.has_capability(EXT_SMTP_UTF8) => {
                return Err(FlowError::validation(format!("{host} takes only ASCII before the `@` of an address.")));
            }
            true if offered.has_capability(EXT_8BIT_MIME) => " BODY=8BITMIME SMTPUTF8",
            true => " SMTPUTF8",
        };
        if let Some(credentials) = &self.credentials {
            client.authenticate(credentials, &offered).await.map_err(|error| self.failure(Step::Login, error))?;
        }
        let sender = (Step::Sender, format!("MAIL FROM:<{}>{options}\r\n", message.sender));
        let mut commands = vec![sender];
        for address in &message.recipients {
            commands.push((Step::Recipient(address), format!("RCPT TO:<{address}>\r\n")));
        }
        for (step, command) in commands {
            let reply = client.cmd(command).await.and_then(AssertReply::assert_positive_completion);
            reply.map_err(|error| self.failure(step, error))?;
        }
        // The library ends the last line itself.
        let bytes = message.bytes.strip_suffix(b"\r\n").unwrap_or(&message.bytes);
        client.data(bytes).await.map_err(|error| self.failure(Step::Mail, error))?;
        // The mail is sent, so a goodbye that fails or hangs must not fail the call.
        client.timeout = Duration::from_secs(5);
        tokio::spawn(client.quit());
        Ok(())
    }
}
