//! A login's file, `logins/KEY.json` in Flow's home.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flow_os::{blocking, private};
use flow_protocol::FlowError;
use serde::{Deserialize, Serialize};

use super::TRANSIENT;

const VERSION: u32 = 1;
/// Longer than the slowest renewal.
const LOCK_WAIT: Duration = Duration::from_secs(90);
/// Taken before a renewal, so that a full disk fails it before the server has replaced the refresh token.
const RESERVED_BYTES: usize = 32 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Stored {
    pub version: u32,
    pub access: Option<Token>,
    pub refresh_token: Option<String>,
    /// Whether the server takes the client's secret in the body, once that is known.
    pub secret_in_body: Option<bool>,
    pub provider: Option<Provider>,
    /// Those that an MCP server has asked for so far.
    pub scopes: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Token {
    pub value: String,
    pub serial: u64,
    /// From `Account::asked`.
    pub asked: String,
    pub renew_at_ms: Option<u64>,
    pub expires_at_ms: Option<u64>,
}

/// What was discovered of an MCP server's authorization server.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Provider {
    pub issuer: String,
    pub token_url: String,
    /// The MCP server, as tokens name it.
    pub resource: String,
    /// It gives tokens to a client for its own credentials, and signs no one in.
    pub serves_clients: bool,
    /// The client that Flow registered there.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
}

#[derive(Clone)]
pub(super) struct LoginFile {
    home: PathBuf,
    path: PathBuf,
}

/// The sole right, among all processes, to change a login's file.
pub(super) struct Turn {
    path: PathBuf,
    next: File,
    _lock: File,
}

impl LoginFile {
    pub fn new(home: &Path, key: &str) -> LoginFile {
        LoginFile { home: home.to_owned(), path: home.join("logins").join(format!("{key}.json")) }
    }

    /// It needs no turn, since a file is replaced whole. One that is missing or damaged holds no login.
    pub async fn read(&self) -> Result<Stored, FlowError> {
        let path = self.path.clone();
        blocking(move || {
            let bytes = match fs::read(&path) {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
                read => read.map_err(|error| failed("read", &path, &error))?,
            };
            let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
            if json["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
                let path = path.display();
                return Err(FlowError::configuration(format!("The login in {path} is a newer Flow's. Upgrade Flow.")));
            }
            Ok(serde_json::from_value(json).unwrap_or_default())
        })
        .await
    }

    pub async fn turn(&self) -> Result<Turn, FlowError> {
        let LoginFile { home, path } = self.clone();
        blocking(move || {
            let taken = Turn::take(&home, &path).map_err(|error| failed("store", &path, &error))?;
            let late = || format!("Another process has held {} for {}s.", path.display(), LOCK_WAIT.as_secs());
            taken.ok_or_else(|| FlowError::new(TRANSIENT, late()))
        })
        .await
    }
}

impl Turn {
    fn take(home: &Path, path: &Path) -> io::Result<Option<Turn>> {
        let folder = path.parent().unwrap_or(home);
        private::claim_home(home)?;
        private::create_folder(folder)?;
        private::restrict(folder);
        // The home's own `.gitignore` may be the user's, or may not list this folder.
        if !folder.join(".gitignore").exists() {
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        let open = |ending| private::file_options().write(true).create(true).open(path.with_extension(ending));
        let (lock, start) = (open("lock")?, Instant::now());
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_WAIT => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        let mut turn = Turn { path: path.to_owned(), next: open("next")?, _lock: lock };
        turn.next.write_all(&[b' '; RESERVED_BYTES])?;
        Ok(Some(turn))
    }

    /// It is on the disk when this returns.
    pub async fn save(mut self, stored: Stored) -> Result<(), FlowError> {
        let stored = Stored { version: VERSION, ..stored };
        blocking(move || self.replace(&stored).map_err(|error| failed("store", &self.path, &error))).await
    }

    fn replace(&mut self, stored: &Stored) -> io::Result<()> {
        let bytes = serde_json::to_vec_pretty(stored)?;
        self.next.rewind()?;
        self.next.write_all(&bytes)?;
        self.next.set_len(bytes.len() as u64)?;
        self.next.sync_all()?;
        fs::rename(self.path.with_extension("next"), &self.path)?;
        // Not every system can sync a folder.
        drop(self.path.parent().map(|folder| File::open(folder)?.sync_all()));
        Ok(())
    }

    /// Says whether there was a file.
    pub fn remove(self) -> Result<bool, FlowError> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|error| failed("remove", &self.path, &error)),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        drop(fs::remove_file(self.path.with_extension("next")));
    }
}

fn failed(verb: &str, path: &Path, error: &io::Error) -> FlowError {
    FlowError::configuration(format!("Cannot {verb} the login in {}: {error}.", path.display()))
}
