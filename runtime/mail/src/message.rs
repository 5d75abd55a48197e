//! A mail as MIME, with its envelope.

use flow_ir::FileRef;
use flow_protocol::{FlowError, Mail, Mailbox};
use mail_builder::MessageBuilder;
use mail_builder::headers::address::Address;
use sha2::{Digest, Sha256};

pub struct Message {
    /// Without angle brackets.
    pub id: String,
    pub(crate) sender: String,
    /// Each once.
    pub(crate) recipients: Vec<String>,
    /// The part of an address before its `@` is not ASCII, which the server must allow.
    pub(crate) needs_utf8: bool,
    pub(crate) bytes: Vec<u8>,
}

impl Message {
    /// The id follows from `call_id`, so that a mail that is sent again can be known for the same one.
    pub fn new(
        mail: &Mail,
        call_id: &str,
        read: &dyn Fn(&FileRef) -> Result<Vec<u8>, FlowError>,
    ) -> Result<Message, FlowError> {
        let sender = on_the_wire(&mail.from)?;
        let domain = sender.rsplit('@').next().unwrap_or_default();
        let id = format!("{}@{domain}", const_hex::encode(&Sha256::digest(call_id)[..16]));
        let mut recipients = Vec::new();
        for mailbox in mail.recipients() {
            let address = on_the_wire(mailbox)?;
            if !recipients.contains(&address) {
                recipients.push(address);
            }
        }
        if recipients.is_empty() {
            return Err(FlowError::validation("The mail has no recipient."));
        }

        let mut builder = MessageBuilder::new().message_id(id.clone()).subject(mail.subject.as_str());
        let from = std::slice::from_ref(&mail.from);
        let mut needs_utf8 = recipients.iter().any(|address| !address.is_ascii());
        let headers =
            [("From", from), ("To", &mail.to[..]), ("Cc", &mail.cc[..]), ("Reply-To", mail.reply_to.as_slice())];
        for (header, mailboxes) in headers.into_iter().filter(|(_, mailboxes)| !mailboxes.is_empty()) {
            let mut addresses = Vec::new();
            for mailbox in mailboxes {
                let address = on_the_wire(mailbox)?;
                needs_utf8 |= !address.is_ascii();
                addresses.push(Address::new_address(mailbox.name.as_deref(), address));
            }
            builder = builder.header(header, Address::new_list(addresses));
        }
        if let Some(text) = &mail.text {
            builder = builder.text_body(with_line_feeds(text));
        }
        if let Some(html) = &mail.html {
            builder = builder.html_body(with_line_feeds(html));
        }
        for file in &mail.attachments {
            builder = builder.attachment(media_type(file), file.base_name(), read(file)?);
        }
        let bytes = builder.write_to_vec().map_err(|error| FlowError::internal(error.to_string()))?;
        Ok(Message { id, sender, recipients, needs_utf8, bytes })
    }
}

/// With its domain in ASCII, which every server takes.
fn on_the_wire(mailbox: &Mailbox) -> Result<String, FlowError> {
    let ascii = match mailbox.address.split_once('@') {
        Some((local, domain)) if !domain.is_ascii() => {
            url::Host::parse(domain).map(|host| format!("{local}@{host}")).ok()
        }
        _ => Some(mailbox.address.clone()),
    };
    // A domain's ASCII form can hold marks that the domain did not.
    let checked = ascii.and_then(|ascii| Mailbox::parse(&ascii).ok()).map(|mailbox| mailbox.address);
    checked.ok_or_else(|| FlowError::validation(format!("{:?} is not a mail address.", mailbox.address)))
}

/// Servers disagree on whether a lone CR ends a line, and so on where a mail ends.
fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A type that holds other parts may not be sent in Base64, and one from a download may be any text.
fn media_type(file: &FileRef) -> &str {
    let is_token =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
    let essence = file.media_type.split(';').next().unwrap_or_default().trim();
    match essence.split_once('/') {
        Some((kind, subtype)) if is_token(kind) && is_token(subtype) && !matches!(kind, "multipart" | "message") => {
            essence
        }
        _ => "application/octet-stream",
    }
}
