//! `flow show`.

use console::style;
use flow_effects::FileStore;
use flow_engine::{History, RunState, Step, StepState, report};
use flow_ir::{Value, key_name};
use serde_json::{Value as Json, json};

use crate::exit::{Done, note, print, print_json, printable};
use crate::running::backend::{self, Purpose};
use crate::running::foreground::{describe_request, request_json};
use crate::running::{home, runs, words};

/// Unless `--full` is given, the most characters of a value, and the most iterations or rounds of a node.
const VALUE_CHARACTERS: usize = 160;
const REPETITIONS: usize = 20;

/// Show a run as a tree of nodes and agent rounds, with inputs, results, time, tokens and cost
#[derive(clap::Args)]
pub struct Args {
    /// The run, as `flow runs` lists it
    id: String,

    /// Cut no value short, and leave out no iteration
    #[arg(long)]
    full: bool,

    /// Print all of it as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    backend: backend::Args,
}

pub fn run(args: Args) -> Done {
    let (history, warning) =
        args.backend.with_service(Purpose::ExistingRuns, async |service, _| Ok(service.inspect(&args.id).await?))?;
    let (files, flags) = (&FileStore::new(home::path()), &args.backend.flags());
    warning.inspect(|warning| note(format!("warning: {}", printable(warning))));
    if !history.complete {
        note("warning: this version of Flow cannot replay all of this run, so its later steps are missing");
    }
    if args.json {
        return print_json(&to_json(&history, files, flags));
    }
    let mut page = Page { history: &history, full: args.full, lines: Vec::new() };
    page.write(files, flags);
    print(page.lines.join("\n"))
}

fn to_json(history: &History, files: &FileStore, flags: &str) -> Json {
    let mut json = runs::to_json(&history.run.summary);
    json["totalTokens"] = json!(history.spend.usage.total());
    json["costUsd"] = json!(history.spend.cost_usd);
    json["input"] = files.json_with_paths(&Value::Record(history.run.arguments.clone().into()));
    json["output"] =
        json!(history.run.result.as_ref().and_then(|result| Some(files.json_with_paths(result.as_ref().ok()?))));
    json["error"] = json!(history.run.result.as_ref().and_then(|result| Some(result.as_ref().err()?.to_json())));
    json["requests"] =
        history.run.approvals.iter().map(|approval| request_json(&history.run.summary.id, approval, flags)).collect();
    json["steps"] = report::steps(history, 0, &|index| step_json(&history.steps[index]));
    json
}

fn step_json(step: &Step) -> Json {
    let mut json = report::step(step);
    (json["input"], json["result"]) = (step.input.to_json(), step.result.to_json());
    json
}

struct Page<'a> {
    history: &'a History,
    full: bool,
    lines: Vec<String>,
}

impl Page<'_> {
    fn write(&mut self, files: &FileStore, flags: &str) {
        let History { run: RunState { summary: run, arguments, result, approvals }, spend, steps, .. } = self.history;
        let took = run.updated_unix_ms.saturating_sub(run.created_unix_ms).try_into().ok();
        let measures = words::measures(took.filter(|_| run.status.has_ended()), *spend);
        self.line(format!("{} {}  {}  {measures}", style("run").bold(), style(&run.id).bold(), run.status.name()));
        let started = words::local_time(run.created_unix_ms);
        self.line(format!("{} in {}, started {started}", key_name(&run.flow), printable(&run.source)));
        self.value("", "input", &files.json_with_paths(&Value::Record(arguments.clone().into())));
        self.line(String::new());
        self.children(&steps[0], "");
        self.line(String::new());
        match result {
            Some(Ok(output)) => self.value("", "output", &files.json_with_paths(output)),
            Some(Err(error)) => self.value("", "error", &error.to_json()),
            None => {}
        }
        for approval in approvals {
            self.line(describe_request(&run.id, approval, flags));
        }
    }

    fn line(&mut self, text: String) {
        self.lines.push(text.trim_end().to_owned());
    }

    fn value(&mut self, indent: &str, label: &str, value: &Json) {
        let text = match (value, self.full) {
            (Json::Null, _) => return,
            (Json::Object(fields), _) if fields.is_empty() => return,
            // A node's input lists every field that it could have had.
            (Json::Object(fields), false) => {
                let set = fields.iter().filter(|(_, value)| !value.is_null() && **value != json!([]));
                let set: Json = set.map(|(name, value)| (name.clone(), value.clone())).collect();
                words::excerpt(&set.to_string(), VALUE_CHARACTERS)
            }
            (_, false) => words::excerpt(&value.to_string(), VALUE_CHARACTERS),
            (_, true) => printable(&value.to_string()),
        };
        self.line(format!("{indent}{} {text}", style(format!("{label}:")).dim()));
    }

    fn children(&mut self, parent: &Step, indent: &str) {
        let (mut repetitions, mut hidden) = (0, 0);
        let last = parent.children.last();
        for index in &parent.children {
            let step = &self.history.steps[*index];
            repetitions += usize::from(step.state.is_none());
            let went_wrong =
                step.children.iter().any(|child| self.history.steps[*child].state == Some(StepState::Failed));
            if step.state.is_none() && repetitions > REPETITIONS && !(self.full || went_wrong || Some(index) == last) {
                hidden += 1;
                continue;
            }
            if hidden > 0 {
                self.line(format!("{indent}… {} more; see --full", std::mem::take(&mut hidden)));
            }
            flow_ir::with_stack(|| self.step(step, indent));
        }
    }

    fn step(&mut self, step: &Step, indent: &str) {
        let (mark, remark) = match step.state {
            None => (style("·").dim(), ""),
            Some(StepState::Succeeded) => (style("✓").green(), ""),
            Some(StepState::Failed) => (style("✗").red(), "failed"),
            Some(StepState::Unfinished) => (style("…").yellow(), "unfinished"),
            Some(StepState::Skipped) => (style("-").dim(), "skipped"),
            Some(StepState::Cancelled) => (style("-").dim(), "cancelled"),
        };
        let port = step.port.as_ref().map(|port| format!("-> {port}")).unwrap_or_default();
        let parts = [&step.kind, &port, remark, &words::measures(step.elapsed_ms, step.spend)];
        let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        self.line(format!("{indent}{mark} {}  {}", style(printable(&step.name)).bold(), printable(&parts.join("  "))));
        let indent = format!("{indent}    ");
        self.value(&indent, "input", &step.input.to_json());
        self.children(step, &indent);
        self.value(&indent, "result", &step.result.to_json());
        self.value(&indent, "error", &step.error);
    }
}
