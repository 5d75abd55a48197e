//! Sends a mail with its stored attachments.

use flow_protocol::{FlowError, MailCall, MailReply};

use crate::{CallCx, SIZE_LIMIT, blocking, too_large};

pub(crate) async fn perform(cx: &CallCx<'_>, call: &MailCall) -> Result<MailReply, FlowError> {
    let server = flow_mail::Server::new(&cx.secrets.reveal(&call.url)?, call.tls)?;
    let texts = call.mail.text.iter().chain(&call.mail.html).chain([&call.mail.subject]).map(|text| text.len() as u64);
    let size = call.mail.attachments.iter().map(|file| file.size).chain(texts).fold(0, u64::saturating_add);
    if size > SIZE_LIMIT as u64 {
        return Err(too_large("The mail with its attachments"));
    }
    let (files, mail, call_id) = (cx.shared.files.clone(), call.mail.clone(), cx.context.call_id.clone());
    let message = blocking(move || flow_mail::Message::new(&mail, &call_id, &|file| files.read(file))).await?;
    server.send(&message, call.timeout_ms).await?;
    Ok(MailReply { message_id: message.id })
}
