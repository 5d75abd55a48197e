//! Requests for a decision: how they are printed, and asking for one on a terminal.

use std::collections::VecDeque;
use std::io::Write;

use console::style;
use flow_engine::{Approval, Control, Controller, Update, Verdict, report};
use flow_machine::{Decision, Question};
use serde_json::{Value as Json, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::progress::Progress;
use crate::exit::{note, printable};
use crate::running::words;

/// `None` at the end of input.
type Line = Option<String>;

pub fn user_name() -> Option<String> {
    ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok())
}

/// `flags` end each command that it gives.
pub fn request_json(run: &str, approval: &Approval, flags: &str) -> Json {
    let mut json = report::approval(approval);
    if approval.verdict.is_none() {
        for verb in ["approve", "reject"] {
            json[verb] = json!(format!("flow {verb} {run} {}{flags}", approval.question.id));
        }
    }
    json
}

/// Nothing is cut short, since a person decides on what this shows.
fn describe_question(approval: &Approval) -> String {
    let Question { id, message, details, deadline_unix_ms } = &approval.question;
    let status = match &approval.verdict {
        None => format!("waits until {}", words::local_time(*deadline_unix_ms)),
        Some(Verdict::Decided(Decision { by: Some(by), .. })) => {
            format!("{} by {by}", report::approval_status(approval))
        }
        Some(_) => report::approval_status(approval).to_owned(),
    };
    let body = if details.is_null() { message.clone() } else { format!("{message}\n{details:#}") };
    let heading = printable(&format!("Request {id} from `{}`, {status}:", approval.node));
    format!("{heading}\n  {}", printable(&body).replace('\n', "\n  "))
}

pub fn describe_request(run: &str, approval: &Approval, flags: &str) -> String {
    let (text, id) = (describe_question(approval), &approval.question.id);
    match approval.verdict {
        None => format!("{text}\nflow approve {run} {id}{flags}\nflow reject {run} {id}{flags}"),
        Some(_) => text,
    }
}

/// Asks about one request at a time, while the run's other branches go on.
pub struct Asker {
    run: String,
    flags: String,
    control: Controller,
    asks: bool,
    /// The first is on the screen.
    queue: VecDeque<Approval>,
    lines: UnboundedSender<Line>,
    reading: bool,
}

impl Asker {
    pub fn new(run: &str, flags: &str, control: Controller, asks: bool) -> (Asker, UnboundedReceiver<Line>) {
        let (lines, answers) = unbounded_channel();
        let (run, flags) = (run.to_owned(), flags.to_owned());
        (Asker { run, flags, control, asks, queue: VecDeque::new(), lines, reading: false }, answers)
    }

    pub fn update(&mut self, update: &Update, progress: &mut Progress) {
        match update {
            Update::Asking(approval) if self.asks => {
                self.queue.push_back(approval.clone());
                if self.queue.len() == 1 {
                    self.ask(progress);
                }
            }
            Update::Asking(approval) => progress.say(describe_request(&self.run, approval, &self.flags)),
            Update::Answered(id) if self.queue.front().is_some_and(|shown| shown.question.id == *id) => {
                note(format!("\nRequest {id} waits no more."));
                self.queue.pop_front();
                self.ask(progress);
            }
            Update::Answered(id) => self.queue.retain(|approval| approval.question.id != *id),
            _ => {}
        }
    }

    pub fn answer(&mut self, line: Line, progress: &mut Progress) {
        self.reading = false;
        let Some(shown) = self.queue.front() else { return };
        let line = line.unwrap_or_else(|| "later".to_owned());
        let (word, comment) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let comment = Some(comment.trim().to_owned()).filter(|comment| !comment.is_empty());
        match &*word.trim_end_matches([',', '.', ':']).to_lowercase() {
            answer @ ("y" | "yes" | "n" | "no") => {
                let decision = Decision { approved: answer.starts_with('y'), by: user_name(), comment };
                (self.control)(Control::Decide(shown.question.id.clone(), decision));
                self.queue.pop_front();
            }
            "l" | "later" => {
                (self.control)(Control::Leave);
                self.asks = false;
                self.queue.clear();
            }
            _ => return self.prompt(),
        }
        self.ask(progress);
    }

    fn ask(&mut self, progress: &mut Progress) {
        progress.hold(!self.queue.is_empty());
        if let Some(approval) = self.queue.front() {
            note(describe_question(approval));
            self.prompt();
        }
    }

    fn prompt(&mut self) {
        let question = style("Approve?").for_stderr().bold();
        drop(write!(std::io::stderr(), "{question} [y]es or [n]o, then any comment; or [l]ater: "));
        if !std::mem::replace(&mut self.reading, true) {
            let lines = self.lines.clone();
            // Reading stdin cannot be cancelled, so it has a thread that the process does not wait for.
            std::thread::spawn(move || lines.send(std::io::stdin().lines().next().and_then(Result::ok)));
        }
    }
}
