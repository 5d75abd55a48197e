//! `flow run` on a terminal, which util-linux's `script` provides.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::outside_world::{Outside, assert_no_secret};
use crate::server::{Reply, Server};
use crate::support::{FLOW, Process, Project, assert_has, wait_until};

struct Terminal<'a> {
    project: &'a Project,
    process: Process,
}

impl Terminal<'_> {
    /// stdin and stderr are the terminal, and stdout goes to `result.json`.
    fn run<'a>(project: &'a Project, arguments: &str) -> Terminal<'a> {
        Terminal::with(project, arguments, &[])
    }

    fn with<'a>(project: &'a Project, arguments: &str, variables: &[(&str, &str)]) -> Terminal<'a> {
        project.write("screen", "");
        let line = format!("exec '{FLOW}' run main.flow {arguments} > result.json");
        let mut script = project.command("script");
        script.args(["--quiet", "--flush", "--return", "--command", &line, "screen"]);
        script.envs([("TERM", "xterm"), ("USER", "ana"), ("SHELL", "/bin/sh")]).stdin(Stdio::piped());
        script.envs(variables.iter().copied());
        Terminal { project, process: Process::start(&mut script) }
    }

    fn wait_for(&self, text: &str, times: usize) {
        let screen = || std::fs::read(self.project.path().join("screen")).unwrap();
        wait_until(|| String::from_utf8_lossy(&screen()).matches(text).count() >= times);
    }

    fn type_in(&mut self, keys: &str) {
        self.process.child().stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Gives all that was shown.
    fn ends_with(mut self, code: i32) -> String {
        let _keyboard = self.process.child().stdin.take();
        self.process.wait().with_code(code).stdout
    }
}

const GATE: &str = r#"
flow main() -> string {
  node gate: approval { message: "Refund?\u{1b}[2J", details: { amount: 40 } }
  output: "{{ gate.decision }} {{ gate.by ?? "" }} {{ gate.comment ?? "" }}"
}"#;

#[test]
fn progress_goes_to_the_terminal_and_only_the_result_to_stdout() {
    let server = Server::start(|seen| match seen.earlier {
        0 => Reply::calls(&[("double", json!({ "n": 4 }))]),
        _ => Reply::says("eight"),
    });
    let project = server.project(
        r#"/// Doubles.
        flow double(n: int) -> int { output: n * 2 }
        flow main() -> string { node work: agent { ai <- ai, tools <- [double], prompt: "Go" }, output: work.response }"#,
    );
    let screen = Terminal::run(&project, "--id r").ends_with(0);
    for part in ["run r", "→ work  double {\"n\":4}", "← work  double 8", "✓ work", "30 tokens  $0.0300"] {
        assert_has(&screen, part);
    }
    assert_eq!(project.read("result.json"), "\"eight\"\n");
    assert_eq!(Terminal::run(&project, "--quiet").ends_with(0), "");
}

#[test]
fn an_ingestion_shows_how_far_it_is() {
    let server = Server::start(|seen| match seen.body["input"].as_array().unwrap() {
        texts if texts[0].as_str().unwrap().starts_with('B') => Reply::never(),
        texts => Reply::json(json!({ "data": vec![json!({ "embedding": [1.0] }); texts.len()] })),
    });
    let project = server.project(
        r#"resource notes: semanticMemory { ai <- ai, collection: "notes" }
        flow main(docs: [file]) { node read: notes.ingest { files: docs } }"#,
    );
    project.write("docs/a.md", "# A\n".repeat(400));
    project.write("docs/b.md", "# B\n".repeat(400));
    let mut terminal = Terminal::run(&project, "--set docs=docs");
    terminal.wait_for(&format!("{}{} 50%  400 passages  docs/b.md", "█".repeat(12), "░".repeat(12)), 1);
    terminal.type_in("\u{3}");
    terminal.ends_with(130);
}

#[test]
fn a_terminal_asks_until_it_gets_an_answer() {
    let project = Project::new(GATE);
    for (journal, answer, expected) in
        [("", "y", "approved ana "), ("--no-journal", "No, too much", "rejected ana too much")]
    {
        let mut terminal = Terminal::run(&project, journal);
        terminal.wait_for("Approve?", 1);
        terminal.type_in("\n");
        terminal.wait_for("Approve?", 2);
        terminal.type_in(&format!("{answer}\n"));
        let screen = terminal.ends_with(0);
        assert!(screen.contains("\"amount\": 40") && !screen.contains("\u{1b}[2J"), "{screen}");
        assert_eq!(project.lines("result.json"), [expected]);
    }
}

#[test]
fn a_question_can_be_left_for_later_or_answered_from_elsewhere() {
    let project = Project::new(GATE);
    for keys in ["l\n", "\u{3}", "\u{4}"] {
        let mut terminal = Terminal::run(&project, "");
        terminal.wait_for("Approve?", 1);
        terminal.type_in(keys);
        assert_has(&terminal.ends_with(3), "flow approve");
    }
    assert!(!Terminal::run(&project, "--no-ask").ends_with(3).contains("Approve?"));

    let terminal = Terminal::run(&project, "--id r");
    terminal.wait_for("Approve?", 1);
    assert_eq!(project.flow(&["approve", "r", "--by", "bo"]).output(), "approved bo ");
    assert_has(&terminal.ends_with(0), "waits no more");
}

#[test]
fn the_nodes_that_reach_outside_systems_have_their_lines_and_show_no_secret() {
    let outside = Outside::new();
    let screen = Terminal::with(&outside.project, "", &outside.variables()).ends_with(0);
    for part in ["✓ chart", "← look  getChart", "✓ read", "✓ echo", "✓ post", "✓ sent"] {
        assert_has(&screen, part);
    }
    assert_no_secret(&screen);
    assert_has(&Terminal::run(&outside.project, "--flow count").ends_with(0), "✓ rows");
}
