//! A reply's body: as text, and if that is wanted as a stored file.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use bytes::Bytes;
use flow_ir::FileRef;
use flow_protocol::FlowError;
use tokio::sync::mpsc;

use super::{file_name, text};
use crate::files::io_error;
use crate::net::{self, Download};
use crate::{CallCx, SIZE_LIMIT, blocking};

/// The largest reply that is stored.
const FILE_LIMIT: u64 = 4 << 30;
const MEMORY_BYTES: usize = 1 << 20;
/// How many pieces the network may be ahead of the disk.
const PIECES_AHEAD: usize = 16;

pub(super) struct Content {
    /// The error says what the reply is instead.
    pub text: Result<String, String>,
    pub file: Option<FileRef>,
}

pub(super) async fn read(cx: &CallCx<'_>, mut download: Download, keeps_file: bool) -> Result<Content, FlowError> {
    let media_type = download.media_type();
    let (mut bytes, spilled) =
        if keeps_file { start_of(&mut download).await? } else { (download.bytes().await?, None) };
    let text = match spilled {
        None => text::decode(&bytes, media_type.as_ref()),
        Some(_) => Err(format!("larger than the {} MiB that `text` can hold", SIZE_LIMIT >> 20)),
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
    let mut file = match spilled {
        Some(start) => store(cx, name, start, download).await?,
        None => {
            let files = cx.shared.files.clone();
            blocking(move || files.put(&name, &bytes)).await?
        }
    };
    if let Some(named) = media_type.filter(|named| !file_name::is_generic(named)) {
        file.media_type = named.essence_str().to_owned();
    }
    Ok(Content { text, file: Some(file) })
}

/// The whole body if it can be text, or else a nameless file with what has come of it so far. Only the end of a body
/// tells which, so all but its latest megabyte waits on disk.
async fn start_of(download: &mut Download) -> Result<(Vec<u8>, Option<File>), FlowError> {
    let unwritable = |error: io::Error| io_error("Cannot keep a download in the folder for temporary files", &error);
    let (mut bytes, mut spilled, mut size) = (Vec::new(), None::<File>, 0);
    while let Some(piece) = download.next_of_any_size().await? {
        bytes.extend_from_slice(&piece);
        size += piece.len();
        if bytes.len() > MEMORY_BYTES || size > SIZE_LIMIT {
            let (earlier, latest) = (spilled.take(), std::mem::take(&mut bytes));
            let spill = move || {
                let mut file = earlier.map_or_else(tempfile::tempfile, Ok)?;
                file.write_all(&latest).map(|()| file)
            };
            spilled = Some(blocking(move || spill().map_err(unwritable)).await?);
        }
        if size > SIZE_LIMIT {
            return Ok((bytes, spilled));
        }
    }
    let Some(mut file) = spilled else { return Ok((bytes, None)) };
    blocking(move || {
        let mut whole = Vec::with_capacity(size);
        file.rewind().and_then(|()| file.read_to_end(&mut whole)).map_err(unwritable)?;
        whole.append(&mut bytes);
        Ok((whole, None))
    })
    .await
}

/// Stores `start`, and then what `rest` brings as it arrives.
async fn store(cx: &CallCx<'_>, name: String, mut start: File, mut rest: Download) -> Result<FileRef, FlowError> {
    let unreadable = |error: io::Error| io_error("Cannot read the start of a download", &error);
    let mut size = start.stream_position().map_err(unreadable)?;
    start.rewind().map_err(unreadable)?;
    let (sender, receiver) = mpsc::channel(PIECES_AHEAD);
    let (files, content) =
        (cx.shared.files.clone(), start.chain(ChunkReader { receiver, current: Some(Bytes::new()) }));
    let send = async move {
        while let Some(piece) = rest.next_of_any_size().await? {
            size += piece.len() as u64;
            if size > FILE_LIMIT {
                let (url, limit) = (net::shown(rest.response.url()), FILE_LIMIT >> 30);
                let message = format!("The reply from {url} is larger than the limit of {limit} GiB.");
                return Err(FlowError::validation(message));
            }
            // If the store has given up, it has the reason.
            if sender.send(Some(piece)).await.is_err() {
                return Ok(());
            }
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

impl Read for ChunkReader {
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
