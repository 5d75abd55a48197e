//! A folder with one `.flow` file, and the binary run in it.

use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value as Json;

pub const FLOW: &str = env!("CARGO_BIN_EXE_flow");
/// Only a test that has already failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Project(tempfile::TempDir);

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Is killed if the test ends first.
pub struct Process(Option<Child>);

impl Project {
    /// `source` becomes `main.flow`.
    pub fn new(source: &str) -> Project {
        let project = Project(tempfile::tempdir().unwrap());
        project.write("main.flow", source);
        project
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// Any program, in the folder, with nothing on its stdin.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env_remove("FLOW_HOME").env("NO_COLOR", "1").stdin(Stdio::null());
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"OTEL_") || name == "TRACEPARENT" {
                command.env_remove(name);
            }
        }
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Process {
        Process::start(self.command(FLOW).args(arguments))
    }

    pub fn flow(&self, arguments: &[&str]) -> Ended {
        self.start(arguments).wait()
    }

    /// `flow run main.flow`, with more arguments.
    pub fn run(&self, arguments: &[&str]) -> Ended {
        self.flow(&[&["run", "main.flow"], arguments].concat())
    }

    /// `flow show ID --json`.
    pub fn show(&self, id: &str) -> Json {
        self.flow(&["show", id, "--json"]).output()
    }

    /// The JSON on each line of a file.
    pub fn lines(&self, name: &str) -> Vec<Json> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Process {
    pub fn start(command: &mut Command) -> Process {
        Process(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    /// `name` is such as `INT`.
    pub fn signal(&mut self, name: &str) {
        let script = format!("kill -{name} {}", self.child().id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// With SIGKILL.
    pub fn kill(mut self) -> Ended {
        self.child().kill().unwrap();
        self.wait()
    }

    pub fn wait(mut self) -> Ended {
        let Output { status, stdout, stderr } = self.0.take().unwrap().wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ended { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            drop(child.kill());
            drop(child.wait());
        }
    }
}

impl Ended {
    #[track_caller]
    pub fn with_code(self, code: i32) -> Ended {
        assert_eq!(self.code, Some(code), "\nstdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// The result of a command that must succeed.
    #[track_caller]
    pub fn output(self) -> Json {
        self.with_code(0).json()
    }

    /// The message of the `Error` that the command must print.
    #[track_caller]
    pub fn error(self, error_type: &str) -> String {
        let error = self.with_code(1).json();
        assert_eq!(error["errorType"], error_type, "{error}");
        error["message"].as_str().unwrap().to_owned()
    }
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to hold");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
