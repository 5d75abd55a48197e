//! `--events`: one JSON object a line.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use flow_engine::{Update, report};
use flow_os::private;

use crate::exit::{Stop, note};

/// Of each line, since later commands append to the file.
const FORMAT: u32 = 1;

pub struct EventFile {
    /// `None` for stderr.
    file: Option<File>,
    broken: bool,
}

impl EventFile {
    /// What the file holds stays until [`EventFile::clear`], in case the run does not start.
    pub fn open(path: &Path) -> Result<EventFile, Stop> {
        let open = || private::file_options().create(true).append(true).open(path).inspect(|_| private::restrict(path));
        let file = (path != Path::new("-")).then(open).transpose();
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
            Update::Progress(command, progress) => report::progress(run, &command.node, &command.scope, progress),
            Update::Resumed(_) | Update::Asking(_) | Update::Answered(_) => None,
        });
        let mut text = String::new();
        for mut line in lines {
            line["format"] = FORMAT.into();
            text += &format!("{line}\n");
        }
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
