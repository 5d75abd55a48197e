//! The call of `smtp.send`, and what counts as an address.

use flow_ir::{FileRef, Secret};
use serde::{Deserialize, Serialize};

/// `to`, `cc` and `bcc` together.
pub const MAX_RECIPIENTS: usize = 1000;
/// SMTP's own limit.
const MAX_ADDRESS_BYTES: usize = 254;
const MAX_NAME_BYTES: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MailCall {
    pub url: Secret,
    pub tls: MailTls,
    pub mail: Mail,
    pub timeout_ms: u64,
}

/// Whether a connection to an `smtp://` server must use STARTTLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MailTls {
    /// Unless the server is this machine.
    Auto,
    Required,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mail {
    pub from: Mailbox,
    pub to: Vec<Mailbox>,
    pub cc: Vec<Mailbox>,
    pub bcc: Vec<Mailbox>,
    pub reply_to: Option<Mailbox>,
    /// One line.
    pub subject: String,
    pub text: Option<String>,
    pub html: Option<String>,
    pub attachments: Vec<FileRef>,
}

/// A server's refusal is an error with its `code` and `reply` in the details.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MailReply {
    pub message_id: String,
}

/// One address, which is safe to write into a header or an SMTP command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mailbox {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub address: String,
}

impl Mail {
    pub fn recipients(&self) -> impl Iterator<Item = &Mailbox> {
        self.to.iter().chain(&self.cc).chain(&self.bcc)
    }
}

impl Mailbox {
    /// Reads `ann@example.com` or `Ann Lee <ann@example.com>`, and refuses all that could be read as more than one.
    pub fn parse(written: &str) -> Result<Mailbox, &'static str> {
        const SEVERAL: &str = "it holds more than one, so give a list of addresses";
        let written = written.trim();
        if written.contains(char::is_control) {
            return Err("it has a line break or another control character");
        }
        let (name, address) = written.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')).unwrap_or(("", written));
        let (name, address) = (name.trim(), address.trim());
        let name = match unquoted(name) {
            Some(name) => name,
            None if name != address && name.contains(['<', '>', '@']) => return Err(SEVERAL),
            None => name.to_owned(),
        };
        let is_made_of = |text: &str, marks: &str| {
            let is_allowed = |c: char| c.is_alphanumeric() || marks.contains(c) || !c.is_ascii() && !c.is_whitespace();
            text.split('.').all(|part| !part.is_empty() && part.chars().all(is_allowed))
        };
        match address.split_once('@') {
            _ if address.len() > MAX_ADDRESS_BYTES || name.len() > MAX_NAME_BYTES => Err("it is too long"),
            Some((_, domain)) if domain.contains('@') => Err(SEVERAL),
            Some((local, domain)) if is_made_of(local, "!#$%&'*+-/=?^_`{|}~") && is_made_of(domain, "-_") => {
                Ok(Mailbox { name: Some(name).filter(|name| !name.is_empty()), address: address.to_owned() })
            }
            _ => Err("write it as `ann@example.com` or `Ann Lee <ann@example.com>`"),
        }
    }
}

/// The text of exactly one quoted string.
fn unquoted(name: &str) -> Option<String> {
    let (mut inside, mut text) = (name.strip_prefix('"')?.strip_suffix('"')?.chars(), String::new());
    while let Some(character) = inside.next() {
        text.push(match character {
            '"' => return None,
            '\\' => inside.next()?,
            other => other,
        });
    }
    Some(text)
}
