//! The recording beside a file: for each test, the calls that no mock answered.

mod answer;
mod files;
mod recorder;
mod replay;
mod request;
mod text;
mod tokens;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use flow_ir::Name;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub(crate) use recorder::Recorder;
pub(crate) use replay::Replay;

use crate::TestFile;

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("cannot use the recording {0}: {1}")]
    Io(PathBuf, io::Error),
    #[error("the recording {0} is damaged: {1}. Restore it, or delete it and run `flow test --record`")]
    Damaged(PathBuf, serde_json::Error),
    #[error("the recording {0} has format {1}, and this program reads up to {VERSION}; upgrade Flow")]
    Newer(PathBuf, u32),
}

pub struct Recording {
    path: PathBuf,
    tests: BTreeMap<String, TestRecording>,
    empty: TestRecording,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored<T> {
    flow_recording: u32,
    tests: T,
}

/// One test's recording.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TestRecording {
    /// What `env("…")` gave.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<Name, String>,
    /// By the command's key, in the order in which they were made.
    pub calls: IndexMap<String, Exchange>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Exchange {
    request: Json,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    files: files::Contents,
    #[serde(flatten)]
    answer: answer::Saved,
}

impl Recording {
    /// The recording of `name.flow` is `name.recording.json`. It is empty if there is no such file.
    pub fn open(flow_file: &Path) -> Result<Recording, RecordingError> {
        let path = flow_file.with_extension("recording.json");
        let tests = match fs::read_to_string(&path) {
            Ok(text) => parse(&path, &text)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => BTreeMap::new(),
            Err(error) => return Err(RecordingError::Io(path, error)),
        };
        Ok(Recording { path, tests, empty: TestRecording::default() })
    }

    /// Leaves out the tests that `file` no longer has, and leaves no file if nothing remains.
    pub fn save(&mut self, file: &TestFile) -> Result<(), RecordingError> {
        self.tests
            .retain(|name, take| !take.calls.is_empty() && file.suite.tests.iter().any(|test| test.name == *name));
        self.write().map_err(|error| RecordingError::Io(self.path.clone(), error))
    }

    fn write(&self) -> io::Result<()> {
        if self.tests.is_empty() {
            return if self.path.exists() { fs::remove_file(&self.path) } else { Ok(()) };
        }
        let text = serde_json::to_string_pretty(&Stored { flow_recording: VERSION, tests: &self.tests })? + "\n";
        // A value can be nested too deeply to be read back, and must not cost the other tests their recordings.
        parse(&self.path, &text).map_err(|_| io::Error::other("a call's JSON is nested too deeply to be saved"))?;
        let draft = self.path.with_added_extension("tmp");
        fs::write(&draft, text)?;
        fs::rename(&draft, &self.path)
    }

    pub(crate) fn of(&self, test: &str) -> &TestRecording {
        self.tests.get(test).unwrap_or(&self.empty)
    }

    pub(crate) fn replace(&mut self, test: &str, take: TestRecording) {
        self.tests.insert(test.to_owned(), take);
    }
}

fn parse(path: &Path, text: &str) -> Result<BTreeMap<String, TestRecording>, RecordingError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Header {
        flow_recording: u32,
    }
    let text = text.trim_start_matches('\u{feff}');
    let damaged = |error| RecordingError::Damaged(path.into(), error);
    match serde_json::from_str(text).map_err(damaged)? {
        Header { flow_recording } if flow_recording > VERSION => {
            Err(RecordingError::Newer(path.into(), flow_recording))
        }
        _ => Ok(serde_json::from_str::<Stored<_>>(text).map_err(damaged)?.tests),
    }
}
