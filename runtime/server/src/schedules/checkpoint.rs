//! How far a schedule has come, kept in a small file of its own beside the journal.

use std::io::{self, ErrorKind};
use std::path::Path;

use flow_os::private;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    version: u32,
    /// The cron pattern and the time zone that `through` counts by.
    pub times: String,
    /// Every tick up to this second has been run or skipped.
    pub through: i64,
    /// The last run that was started, or was about to be.
    pub run: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

impl Checkpoint {
    pub fn new(times: String, through: i64, run: Option<String>) -> Checkpoint {
        Checkpoint { version: VERSION, times, through, run, project: None }
    }

    /// `None` if there is no such file. That of a newer Flow is `Unsupported`.
    pub async fn read(path: &Path) -> io::Result<Option<Checkpoint>> {
        let bytes = match tokio::fs::read(path).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        if serde_json::from_slice::<Header>(&bytes)?.version > VERSION {
            return Err(io::Error::new(ErrorKind::Unsupported, "a newer Flow wrote it"));
        }
        Ok(Some(serde_json::from_slice(&bytes)?))
    }

    pub async fn write(&self, path: &Path) -> io::Result<()> {
        private::create_folder(path.parent().unwrap_or(path))?;
        let draft = path.with_extension(format!("{}.draft", std::process::id()));
        let mut options = tokio::fs::OpenOptions::from(private::file_options());
        let mut file = options.write(true).create(true).truncate(true).open(&draft).await?;
        file.write_all(&serde_json::to_vec(self)?).await?;
        file.flush().await?;
        file.sync_all().await?;
        tokio::fs::rename(&draft, path).await
    }
}
