//! What a command prints, and how it ends: its result on stdout and its exit status.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use console::style;
use flow_protocol::FlowError;
use serde_json::Value as Json;

pub type Done = Result<(), Stop>;

/// Any end but success.
#[derive(Debug)]
pub enum Stop {
    /// Diagnostics or failed tests, which the command has printed.
    Reported,
    /// Wrong usage or unreadable input.
    Usage(String),
    /// A failed run, or a refusal. The error is the command's result.
    Error(FlowError),
    /// The run waits for a person.
    Waiting,
    /// By the signal with this number.
    Signal(u8),
}

impl From<FlowError> for Stop {
    fn from(error: FlowError) -> Stop {
        Stop::Error(error)
    }
}

impl Stop {
    pub fn report(self) -> ExitCode {
        let complain = |text: &str| note(format!("{} {}", style("error:").for_stderr().red().bold(), printable(text)));
        ExitCode::from(match self {
            Stop::Reported => 1,
            Stop::Usage(message) => {
                complain(&message);
                2
            }
            Stop::Error(error) => {
                let place = error.node.as_ref().map(|node| format!("in `{node}`: ")).unwrap_or_default();
                complain(&format!("{place}{error}"));
                print_json(&error.to_json()).map_or_else(|_| 2, |()| 1)
            }
            Stop::Waiting => 3,
            Stop::Signal(number) => 128 + number,
        })
    }
}

/// Writes a line to stdout. A reader that has gone, as after `| head`, is no error.
pub fn print(text: impl Display) -> Done {
    match io::stdout().write_all(format!("{text}\n").as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Stop::Usage(format!("cannot write the result: {error}")))
        }
        _ => Ok(()),
    }
}

/// Indented on a terminal, and on one line elsewhere.
pub fn print_json(json: &Json) -> Done {
    if io::stdout().is_terminal() { print(format_args!("{json:#}")) } else { print(json) }
}

/// Writes a line to stderr, if there is one.
pub fn note(text: impl Display) {
    drop(io::stderr().write_all(format!("{text}\n").as_bytes()));
}

/// Keeps users' and models' text from moving the cursor or reordering what a terminal shows.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As one word of a command that is printed for pasting.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_.:/@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
