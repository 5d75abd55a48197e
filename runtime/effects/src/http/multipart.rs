//! A `multipart/form-data` body. Its length is known and its files are read as it is sent, as often as it is sent.

use flow_protocol::{FlowError, FormPart};
use mime_guess::Mime;
use reqwest::header::HeaderValue;
use serde_json::Value as Json;

use crate::CallCx;
use crate::net::Body;

pub(super) struct Form {
    pub body: Body,
    pub length: u64,
    /// With its boundary.
    pub media_type: String,
}

/// A `given` type such as `multipart/related` is kept, but the boundary is always this form's own.
pub(super) fn encode(cx: &CallCx, parts: &[FormPart], given: Option<&HeaderValue>) -> Result<Form, FlowError> {
    // No content can know it, so none can end its own part.
    let boundary = format!("flow-{:032x}", rand::random::<u128>());
    let (mut bodies, mut file_bytes, mut text) = (Vec::new(), 0, String::new());
    for part in parts {
        text += &format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", escaped(&part.name));
        let (content, own_type) = match part.file() {
            Some(file) => {
                text += &format!("; filename=\"{}\"", escaped(file.base_name()));
                (String::new(), Some(file.media_type.as_str()))
            }
            None => match cx.secrets.reveal_json(&part.value)? {
                Json::String(content) => (content, None),
                json => (json.to_string(), (json.is_object() || json.is_array()).then_some("application/json")),
            },
        };
        if let Some(media_type) = part.media_type.as_deref().or(own_type) {
            text += &format!("\r\nContent-Type: {}", media_type.replace(char::is_control, ""));
        }
        text.extend(["\r\n\r\n", content.as_str()]);
        if let Some(file) = part.file() {
            bodies.extend([Body::Bytes(std::mem::take(&mut text).into()), Body::File(cx.shared.files.path(file)?)]);
            file_bytes += file.size;
        }
        text += "\r\n";
    }
    bodies.push(Body::Bytes(format!("{text}--{boundary}--\r\n").into()));
    let text_bytes = bodies.iter().map(|body| if let Body::Bytes(bytes) = body { bytes.len() as u64 } else { 0 });
    let length = file_bytes + text_bytes.sum::<u64>();

    let given =
        given.and_then(|given| given.to_str().ok()?.parse::<Mime>().ok()).filter(|it| it.type_() == "multipart");
    let essence = given.as_ref().map_or("multipart/form-data", Mime::essence_str);
    Ok(Form { body: Body::Chain(bodies), length, media_type: format!("{essence}; boundary={boundary}") })
}

/// As browsers do it. Some servers read a backslash as an escape, which would let a name's last one swallow the quote.
fn escaped(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C")
}
