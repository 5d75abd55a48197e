//! `--events`: one JSON object a line.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use flow_effects::Progress;
use flow_engine::{Update, unix_ms};
use flow_machine::{Clock, Command, Event, EventKind};
use serde_json::{Value as Json, json};

use crate::exit::{Stop, note};

pub struct EventFile {
    /// `None` for stderr.
    file: Option<File>,
    broken: bool,
}

impl EventFile {
    /// What the file holds stays until [`EventFile::clear`], in case the run does not start.
    pub fn open(path: &Path) -> Result<EventFile, Stop> {
        let file = (path != Path::new("-")).then(|| File::options().create(true).append(true).open(path)).transpose();
        let file = file.map_err(|error| Stop::Usage(format!("cannot write events to {}: {error}", path.display())))?;
        Ok(EventFile { file, broken: false })
    }

    pub fn is_stderr(&self) -> bool {
        self.file.is_none()
    }

    pub fn clear(&mut self) {
        // A pipe has no length to set.
        drop(self.file.as_ref().map(|file| file.set_len(0)));
    }

    /// A file that cannot be written does not stop the run.
    pub fn write(&mut self, run: &str, updates: &[Update]) {
        let lines = updates.iter().filter_map(|update| match update {
            Update::Event(event) => Some(event.to_json(run)),
            Update::Progress(command, progress) => progress_json(run, command, progress),
            Update::Resumed(_) | Update::Asking(_) | Update::Answered(_) => None,
        });
        let text: String = lines.map(|line| format!("{line}\n")).collect();
        let written = match &mut self.file {
            _ if self.broken => return,
            Some(file) => file.write_all(text.as_bytes()),
            None => std::io::stderr().write_all(text.as_bytes()),
        };
        if let Err(error) = written {
            self.broken = true;
            note(format!("warning: no more events are written: {error}"));
        }
    }
}

fn progress_json(run: &str, command: &Command, progress: &Progress) -> Option<Json> {
    let (name, fields) = match progress {
        Progress::Token(text) => ("node.token", json!({ "text": text })),
        Progress::Retry { attempt, wait_ms, error } => {
            ("model.retrying", json!({ "attempt": attempt + 1, "waitMs": wait_ms, "error": error.to_json() }))
        }
        Progress::Fallback { model, error } => ("model.fallback", json!({ "model": model, "error": error.to_json() })),
        Progress::Download { .. } => return None,
    };
    let (clock, kind) =
        (Clock { unix_ms: unix_ms(), running_ms: 0 }, EventKind::Other { name: name.to_owned(), fields });
    Some(Event { node: command.node.clone(), scope: command.scope.clone(), clock, kind }.to_json(run))
}
