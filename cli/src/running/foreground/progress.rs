//! What stderr shows of a run: a line for each thing that has ended, and under those, what is going on now.

use std::collections::BTreeMap;
use std::sync::Arc;

use console::{Term, style, truncate_str};
use flow_effects::Progress as CallProgress;
use flow_engine::{Update, unix_ms};
use flow_ir::Value;
use flow_machine::{Event, EventKind, ToolUse};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::exit::note;
use crate::running::words::{self, excerpt};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// The most running nodes on the screen.
const LIVE_NODES: usize = 8;
/// Later iterations get a line only if they fail.
const LISTED_ITERATIONS: usize = 20;
/// How much of a streamed reply stays in view.
const TOKEN_LINES: usize = 3;
const BAR_CELLS: u64 = 24;

pub struct Progress {
    /// `None` where only warnings are shown.
    live: Option<ProgressBar>,
    running: BTreeMap<Arc<str>, Running>,
    /// Written at the next draw.
    lines: Vec<String>,
    /// A question is on the screen.
    held: bool,
    frame: usize,
    downloading: Option<String>,
}

struct Running {
    kind: Arc<str>,
    started_unix_ms: i64,
    /// Streamed tokens, or what else it is busy with.
    activity: String,
}

impl Progress {
    pub fn new(shown: bool, run: Option<&String>) -> Progress {
        let live = shown.then(|| {
            let plain = ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::new_spinner().with_style(plain)
        });
        let lines = run.filter(|_| shown).map(|run| dim(format!("run {run}"))).into_iter().collect();
        Progress { live, running: BTreeMap::new(), lines, held: false, frame: 0, downloading: None }
    }

    /// Writes a line even where no progress is shown.
    pub fn say(&mut self, line: String) {
        self.lines.push(line);
        if self.live.is_none() {
            self.draw();
        }
    }

    pub fn update(&mut self, update: &Update) {
        match update {
            Update::Event(Event { node, kind: EventKind::Warning(message), .. }) => {
                let warning = style("warning:").for_stderr().yellow().bold();
                let place = if node.is_empty() { String::new() } else { format!("in `{}`: ", excerpt(node, 200)) };
                self.say(format!("{warning} {place}{}", excerpt(message, 2000)));
            }
            Update::Progress(_, CallProgress::Download { file, .. }) if self.live.is_none() => {
                if self.downloading.replace(file.clone()).as_ref() != Some(file) {
                    self.say(format!("Downloading {file}"));
                }
            }
            _ if self.live.is_none() => {}
            Update::Event(event) | Update::Resumed(event) => self.event(event),
            Update::Progress(command, progress) => self.call(&command.node, progress),
            Update::Asking(_) | Update::Answered(_) => {}
        }
    }

    fn event(&mut self, event: &Event) {
        let node = excerpt(&event.node, 200);
        let tool = |call: &ToolUse, text: String| format!("{node}  {} {text}", excerpt(&call.name, 80));
        if let Some(running) = self.running.get_mut(&event.node) {
            running.activity.clear();
        }
        let (mark, text) = match &event.kind {
            EventKind::Started { kind, .. } => {
                let running =
                    Running { kind: kind.clone(), started_unix_ms: event.clock.unix_ms, activity: String::new() };
                self.running.insert(event.node.clone(), running);
                return;
            }
            EventKind::Completed { port, spend, elapsed_ms, .. } => {
                let port = port.as_ref().map(|port| format!("-> {}  ", excerpt(port, 80))).unwrap_or_default();
                (style("✓").green(), format!("{node}  {port}{}", dim(words::measures(Some(*elapsed_ms), *spend))))
            }
            EventKind::Failed { error, spend, elapsed_ms } => {
                let measures = dim(words::measures(Some(*elapsed_ms), *spend));
                (style("✗").red(), format!("{node}  {measures}  {}", excerpt(&error.message, 200)))
            }
            EventKind::Skipped => (style("-").dim(), dim(format!("{node}  skipped"))),
            EventKind::Cancelled => (style("-").dim(), dim(format!("{node}  cancelled"))),
            EventKind::Ingesting { source, percent, passages } => {
                let activity =
                    format!("{} {percent}%  {passages} passages  {}", bar((*percent).into(), 100), excerpt(source, 80));
                self.running.entry(event.node.clone()).and_modify(|running| running.activity = activity);
                return;
            }
            EventKind::ToolCallStarted(call) => (style("→").cyan(), tool(call, dim(brief(&call.arguments)))),
            EventKind::ToolCallCompleted { call, result, error, .. } => match error {
                None => (style("←").cyan(), tool(call, dim(brief(result)))),
                Some(error) => (style("←").red(), tool(call, excerpt(error, 200))),
            },
            EventKind::Retrying { wait_ms, error, .. } => {
                (style("↻").yellow(), retrying(&node, *wait_ms, &excerpt(&error.message, 200)))
            }
            _ => return,
        };
        if event.kind.ends_node() {
            self.running.remove(&event.node);
        }
        let indexes = event.node.split('[').skip(1).filter_map(|rest| rest.split(']').next()?.parse::<usize>().ok());
        if indexes.max().unwrap_or(0) < LISTED_ITERATIONS || matches!(event.kind, EventKind::Failed { .. }) {
            self.lines.push(format!("{} {text}", mark.for_stderr()));
        }
    }

    fn call(&mut self, node: &str, progress: &CallProgress) {
        let Some(Running { activity, .. }) = self.running.get_mut(node) else { return };
        if self.downloading.take().is_some() || !matches!(progress, CallProgress::Token(_)) {
            activity.clear();
        }
        let text = match progress {
            CallProgress::Token(text) => return activity.push_str(text),
            CallProgress::Download { file, done, total } => {
                self.downloading = Some(file.clone());
                return match total.filter(|total| done >= total) {
                    Some(_) => {}
                    None => *activity = download(file, *done, *total),
                };
            }
            CallProgress::Retry { wait_ms, error, .. } => retrying(node, *wait_ms, &excerpt(&error.message, 200)),
            CallProgress::Fallback { model, error } => {
                format!("{node}  falls back on {}: {}", excerpt(model, 80), excerpt(&error.message, 200))
            }
        };
        self.lines.push(format!("{} {text}", style("↻").for_stderr().yellow()));
    }

    /// While held, nothing is written, so that a question stays at the bottom of the screen.
    pub fn hold(&mut self, held: bool) {
        if held {
            self.show(String::new());
        }
        self.held = held;
    }

    pub fn draw(&mut self) {
        self.frame += 1;
        let width = usize::from(Term::stderr().size().1).max(20) - 1;
        let spinner = style(SPINNER[self.frame % SPINNER.len()]).for_stderr().cyan();
        let mut lines = Vec::new();
        for (node, running) in self.running.iter().take(LIVE_NODES) {
            let elapsed = words::elapsed(unix_ms().saturating_sub(running.started_unix_ms).max(0).unsigned_abs());
            lines.push(format!("{spinner} {}  {}", excerpt(node, 200), dim(format!("{}  {elapsed}", running.kind))));
            let characters: Vec<char> = excerpt(&running.activity, usize::MAX).chars().collect();
            let rows = characters.chunks(width - 4);
            let hidden = rows.len().saturating_sub(if self.running.len() > 3 { 1 } else { TOKEN_LINES });
            lines.extend(rows.skip(hidden).map(|row| format!("    {}", String::from_iter(row))));
        }
        if self.running.len() > LIVE_NODES {
            lines.push(dim(format!("  and {} more", self.running.len() - LIVE_NODES)));
        }
        self.show(lines.iter().map(|line| truncate_str(line, width, "")).collect::<Vec<_>>().join("\n"));
    }

    fn show(&mut self, now: String) {
        if self.held {
            return;
        }
        let lines = std::mem::take(&mut self.lines);
        let write = || (!lines.is_empty()).then(|| note(lines.join("\n")));
        match &self.live {
            Some(live) if now.is_empty() => {
                live.finish_and_clear();
                write();
            }
            Some(live) => {
                if live.is_finished() {
                    live.set_message("");
                    live.reset();
                }
                live.set_message(now);
                if !lines.is_empty() {
                    live.suspend(write);
                }
            }
            None => drop(write()),
        }
    }

    pub fn finish(&mut self) {
        if std::mem::take(&mut self.held) {
            note("");
        }
        self.show(String::new());
    }
}

fn dim(text: String) -> String {
    style(text).for_stderr().dim().to_string()
}

fn brief(value: &Value) -> String {
    value.as_str().map_or_else(|| excerpt(&value.to_json().to_string(), 100), |text| excerpt(text, 100))
}

fn retrying(node: &str, wait_ms: u64, reason: &str) -> String {
    format!("{node}  tries again in {}: {reason}", words::elapsed(wait_ms))
}

fn download(file: &str, done: u64, total: Option<u64>) -> String {
    let Some(total) = total else { return format!("{file}  {}", HumanBytes(done)) };
    format!("{} {} of {}  {file}", bar(done, total), HumanBytes(done), HumanBytes(total))
}

fn bar(done: u64, total: u64) -> String {
    let filled = (done.saturating_mul(BAR_CELLS) / total.max(1)).min(BAR_CELLS) as usize;
    "█".repeat(filled) + &"░".repeat(BAR_CELLS as usize - filled)
}
