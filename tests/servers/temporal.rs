//! A real Temporal server. Each test has a task queue of its own.

mod alike;
mod connecting;
mod heartbeats;
mod large;
mod local;
mod mail;
mod outside;
mod released;
mod schedules;
mod serving;
mod sql;
mod traces;
mod workers;

use std::io::{BufRead, BufReader};
use std::process::Command;

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::address;
use crate::support::{Ended, FLOW, Process, Project};

struct Queue {
    /// Also begins the ids of the test's runs, which the whole namespace shares.
    name: String,
    address: String,
    /// What workers and clients alike get.
    variables: Vec<(&'static str, String)>,
    store: TempDir,
}

/// It has a folder of its own, so it shares nothing with others but the store.
struct Worker {
    process: Process,
    _home: Project,
}

impl Queue {
    /// With a shared folder as its store.
    fn new() -> Queue {
        Queue::without_store().with_folder()
    }

    fn without_store() -> Queue {
        let (name, store) = (format!("q{:08x}", rand::random::<u32>()), tempfile::tempdir().unwrap());
        Queue { name, address: address("TEMPORAL_URL"), variables: Vec::new(), store }
    }

    fn with_folder(self) -> Queue {
        let folder = self.store.path().display().to_string();
        self.with("FLOW_TEMPORAL_STORE", &folder)
    }

    fn with(mut self, variable: &'static str, value: &str) -> Queue {
        self.variables.push((variable, value.to_owned()));
        self
    }

    /// On the server that ends a workflow at 300 events.
    fn with_short_histories(self) -> Queue {
        Queue { address: address("TEMPORAL_SMALL_URL"), ..self }
    }

    fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("FLOW_TEMPORAL", &self.address).env("TEMPORAL_TASK_QUEUE", &self.name).envs(self.variables.clone())
    }

    /// `line` is split at spaces, and `ID` in it is the queue's name.
    fn command(&self, project: &Project, line: &str) -> Command {
        let mut command = project.command(FLOW);
        self.prepare(&mut command).args(line.replace("ID", &self.name).split(' '));
        command
    }

    fn start(&self, project: &Project, line: &str) -> Process {
        Process::start(&mut self.command(project, line))
    }

    fn flow(&self, project: &Project, line: &str) -> Ended {
        self.start(project, line).wait()
    }

    fn worker(&self) -> Worker {
        self.worker_with("worker", &[])
    }

    fn worker_with(&self, line: &str, variables: &[(&str, &str)]) -> Worker {
        let home = Project::new("");
        let mut process = Process::start(self.command(&home, line).envs(variables.iter().copied()));
        let first = next_line(&mut process);
        assert!(first.starts_with("Working for Temporal at"), "{first}");
        Worker { process, _home: home }
    }

    /// Temporal's own command line, on the same server.
    fn temporal(&self, line: &str) -> Ended {
        let mut command = Command::new("temporal");
        command.args(line.replace("ID", &self.name).split(' ')).args(["--address", &self.address, "--output", "json"]);
        Process::start(&mut command).wait().with_code(0)
    }

    /// The events of the latest execution.
    fn history(&self, id: &str) -> Vec<Json> {
        self.temporal(&format!("workflow show --workflow-id {id}")).json()["events"].as_array().unwrap().clone()
    }

    /// Of the run `ID`. In this form, Temporal's command line decodes every payload.
    fn decoded_history(&self) -> String {
        let mut show = Command::new("temporal");
        show.args(["workflow", "show", "--detailed", "--workflow-id", &self.name, "--address", &self.address]);
        String::from_utf8(show.output().unwrap().stdout).unwrap()
    }

    fn executions(&self) -> u64 {
        let count = self.temporal("workflow count --query WorkflowId='ID'").json();
        count["count"].as_str().map_or(0, |count| count.parse().unwrap())
    }
}

/// Of stderr. It reads no further.
fn next_line(process: &mut Process) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, process.child().stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    line
}
