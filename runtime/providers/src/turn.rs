//! A message whose attachments have been read.

use std::borrow::Cow;

use flow_protocol::Message;

#[derive(Clone)]
pub struct Turn<'a> {
    pub message: &'a Message,
    /// Its content, and then its text attachments.
    pub text: Cow<'a, str>,
    pub media: Vec<Media>,
    /// The `data:` URLs of the images in a tool's result.
    pub tool_images: Vec<String>,
}

#[derive(Clone)]
pub enum Media {
    /// An `https:` or `data:` URL.
    Image(String),
    Pdf {
        name: String,
        data_url: String,
    },
}

impl<'a> Turn<'a> {
    pub fn new(message: &'a Message) -> Turn<'a> {
        Turn { message, text: Cow::Borrowed(&message.content), media: Vec::new(), tool_images: Vec::new() }
    }
}
