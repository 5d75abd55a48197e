//! A reply's body: as text, and if that is wanted as a stored file.

use std::io;

use bytes::Bytes;
use flow_ir::FileRef;
use flow_protocol::FlowError;
use tokio::sync::mpsc;

use super::{file_name, text};
use crate::net::{self, Download};
use crate::{CallCx, SIZE_LIMIT, blocking};

/// The largest reply that is stored.
const FILE_LIMIT: u64 = 4 << 30;
/// How many pieces the network may be ahead of the disk.
const PIECES_AHEAD: usize = 16;

pub(super) struct Content {
    /// The error says what the reply is instead.
    pub text: Result<String, String>,
    pub file: Option<FileRef>,
}

pub(super) async fn read(cx: &CallCx<'_>, mut download: Download, keeps_file: bool) -> Result<Content, FlowError> {
    let media_type = download.media_type();
    let (mut bytes, mut is_whole) = (Vec::new(), false);
    if keeps_file {
        while !is_whole && bytes.len() <= SIZE_LIMIT {
            match download.next_of_any_size().await? {
                Some(piece) => bytes.extend_from_slice(&piece),
                None => is_whole = true,
            }
        }
    } else {
        (bytes, is_whole) = (download.bytes().await?, true);
    }

    let text = match is_whole {
        true => text::decode(&bytes, media_type.as_ref()),
        false => Err(format!("larger than the {} MiB that `text` can hold", SIZE_LIMIT >> 20)),
    };
    let text = text.map(|(mut text, encoding)| {
        let sent = keeps_file.then(|| text.clone());
        cx.secrets.scrub(&mut text);
        // A secret that the server echoes stays out of the file too.
        if sent.is_some_and(|sent| sent != text) {
            bytes = encoding.encode(&text).0.into_owned();
        }
        text
    });
    if !keeps_file {
        return Ok(Content { text, file: None });
    }

    let mut name = file_name::given(&download.response);
    cx.secrets.scrub(&mut name);
    let name = file_name::fitted(&name, media_type.as_ref());
    let mut file = store(cx, name, bytes.into(), (!is_whole).then_some(download)).await?;
    if let Some(named) = media_type.filter(|named| !file_name::is_generic(named)) {
        file.media_type = named.essence_str().to_owned();
    }
    Ok(Content { text, file: Some(file) })
}

/// Stores `first`, and then what `rest` brings as it arrives.
async fn store(cx: &CallCx<'_>, name: String, first: Bytes, rest: Option<Download>) -> Result<FileRef, FlowError> {
    let (sender, receiver) = mpsc::channel(PIECES_AHEAD);
    let (files, content) = (cx.shared.files.clone(), ChunkReader { receiver, current: Some(Bytes::new()) });
    let send = async move {
        let (mut size, mut piece, mut rest) = (0, Some(first), rest);
        while let Some(bytes) = piece {
            size += bytes.len() as u64;
            // If the store has given up, it has the reason.
            if sender.send(Some(bytes)).await.is_err() {
                return Ok(());
            }
            piece = match &mut rest {
                Some(download) if size > FILE_LIMIT => {
                    let (url, limit) = (net::shown(download.response.url()), FILE_LIMIT >> 30);
                    let message = format!("The reply from {url} is larger than the limit of {limit} GiB.");
                    return Err(FlowError::validation(message));
                }
                Some(download) => download.next_of_any_size().await?,
                None => None,
            };
        }
        drop(sender.send(None).await);
        Ok(())
    };
    let (sent, stored) = tokio::join!(send, blocking(move || files.store(&name, content)));
    sent.and(stored)
}

/// Reads a download on a thread that may block. `None` marks its end.
struct ChunkReader {
    receiver: mpsc::Receiver<Option<Bytes>>,
    current: Option<Bytes>,
}

impl io::Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.as_ref().is_some_and(Bytes::is_empty) {
            // A download that was cut off must leave no file.
            self.current = self.receiver.blocking_recv().ok_or_else(|| io::Error::other("the download was cut off"))?;
        }
        let Some(piece) = &mut self.current else { return Ok(0) };
        let length = piece.len().min(buffer.len());
        buffer[..length].copy_from_slice(&piece.split_to(length));
        Ok(length)
    }
}
