//! The kinds of `mail.flow`.

use flow_protocol::{MAX_RECIPIENTS, Mail, MailCall, MailTls, Mailbox};

use crate::declared::*;

pub(crate) async fn smtp_send(cx: &Cx, args: args::SmtpSend<'_>) -> Res<results::SmtpSend> {
    let server = args::Smtp::read(&args.this.fields)?;
    let words = args.subject.split(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'));
    let mail = Mail {
        from: mailbox("from", server.from)?,
        to: mailboxes("to", args.to)?,
        cc: mailboxes("cc", args.cc)?,
        bcc: mailboxes("bcc", args.bcc)?,
        reply_to: args.reply_to.map(|written| mailbox("replyTo", written)).transpose()?,
        subject: Vec::from_iter(words.filter(|part| !part.is_empty())).join(" "),
        text: args.text.map(str::to_owned),
        html: args.html.map(str::to_owned),
        attachments: args.attachments.iter().map(|file| FileRef::clone(file)).collect(),
    };
    if mail.recipients().count() > MAX_RECIPIENTS {
        return Err(FlowError::validation(format!("a mail can have at most {MAX_RECIPIENTS} recipients")));
    }
    let tls = match server.tls.as_str() {
        "required" => MailTls::Required,
        "none" => MailTls::None,
        _ => MailTls::Auto,
    };
    let reply = cx.call(MailCall { url: server.url.clone(), tls, mail, timeout_ms: server.request_timeout }).await?;
    Ok(results::SmtpSend { message_id: reply.message_id.into() })
}

fn mailboxes(field: &str, given: &Value) -> Res<Vec<Mailbox>> {
    let all: &[Value] = if let Value::List(items) = given { items } else { std::slice::from_ref(given) };
    all.iter().map(|item| mailbox(field, item.as_str().ok_or_else(|| unexpected(item, "an address"))?)).collect()
}

fn mailbox(field: &str, written: &str) -> Res<Mailbox> {
    Mailbox::parse(written).map_err(|reason| {
        let shown: String = written.chars().take(100).collect();
        FlowError::validation(format!("{shown:?} in `{field}` is not a mail address: {reason}"))
    })
}
