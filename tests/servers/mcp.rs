//! MCP's reference servers: locked, checked offline and called.

use serde_json::{Value as Json, json};

use crate::address;
use crate::server::{Reply, Server};
use crate::support::{FLOW, Process, Project, assert_has};

const FILES: &str = "resource files: mcp { command: [\"mcp-server-filesystem\", \".\"] }\n";

fn locked(source: &str) -> Project {
    let project = Project::new(source);
    project.flow(&["lock"]).with_code(0);
    project
}

/// The codes of the errors. With no `PATH`, no server could start.
fn errors_offline(project: &Project) -> Vec<String> {
    let ended = Process::start(project.command(FLOW).args(["check", "--format", "json"]).env("PATH", "")).wait();
    let diagnostics = ended.stdout.lines().map(|line| line.parse::<Json>().unwrap());
    let errors = diagnostics.filter(|diagnostic| diagnostic["severity"] == "error");
    let codes: Vec<String> = errors.map(|error| error["code"].as_str().unwrap().into()).collect();
    ended.with_code(i32::from(!codes.is_empty()));
    codes
}

#[test]
fn the_filesystem_server_reads_writes_and_refuses() {
    let flow = r#"flow main() -> json {
      node read: files.read_text_file { path: "note.txt" }
      node write: files.write_file { path: "copy.txt", content: upper(read.content) }
      node absent: files.read_text_file { path: "absent.txt" }
      write -> absent
      output: { text: read.content, refusal: errorOf(absent).message }
    }"#;
    let project = locked(&format!("{FILES}{flow}"));
    assert_eq!(errors_offline(&project), [""; 0]);
    project.write("note.txt", "Grüße 👋");
    let output = project.run(&[]).output();
    assert_eq!((&output["text"], project.read("copy.txt").as_str()), (&json!("Grüße 👋"), "GRÜSSE 👋"));
    assert_has(&output["refusal"].to_string(), "ENOENT");
}

#[test]
fn an_agent_reads_by_itself_and_waits_for_a_person_before_it_overwrites() {
    let model = Server::start(|seen| match seen.said_by("tool")[..] {
        [] => Reply::calls(&[("read_text_file", json!({ "path": "note.txt", "head": "1" }))]),
        [line] => Reply::calls(&[("write_file", json!({ "path": "note.txt", "content": line }))]),
        _ => Reply::says("Done."),
    });
    let flow =
        r#"flow main() -> json { node a: agent { ai <- ai, tools <- [files], prompt: "Go" }, output: a.warnings }"#;
    let project = model.project(&format!("{FILES}{flow}"));
    project.flow(&["lock"]).with_code(0);
    project.write("note.txt", "one\ntwo");
    assert_eq!(project.run(&["--id", "r"]).with_code(3).json()["requests"][0]["details"]["tool"], "write_file");
    assert_eq!(project.read("note.txt"), "one\ntwo");
    assert_eq!((project.flow(&["approve", "r"]).output(), project.read("note.txt")), (json!([]), "one".into()));
}

#[test]
fn mistakes_with_locked_tools_are_found_offline() {
    let project = locked(FILES);
    for (node, result, code) in [
        (r#"files.read_txt_file { path: "a" }"#, "text", "unknown-kind"),
        (r#"files.read_text_file { path: "a", haed: 1 }"#, "text", "unknown-field"),
        ("files.read_text_file { path: 1 }", "text", "type-mismatch"),
        ("files.read_text_file {}", "text", "missing-field"),
        (r#"files.read_text_file { path: "a" }"#, "contents", "unknown-field"),
    ] {
        project.write("main.flow", format!("{FILES}flow main() -> string {{ node n: {node}, output: n.{result} }}"));
        assert_eq!(errors_offline(&project), [code], "{node}");
    }
    project.write("main.flow", FILES.replace(" }", ", allow: [\"read_txt_file\"] }"));
    assert_eq!(errors_offline(&project), ["unknown-name"]);
}

#[test]
fn drift_from_the_lock_is_reported() {
    let project = locked(FILES);
    project.flow(&["lock", "--check"]).with_code(0);
    project.write("flow.lock", project.read("flow.lock").replace("\"move_file\"", "\"rename_file\""));
    let ended = project.flow(&["lock", "--check"]).with_code(1);
    assert!(ended.stderr.contains("move_file") && ended.stderr.contains("rename_file"), "{ended:?}");
}

#[test]
fn the_filesystem_server_says_why_it_will_not_start() {
    let ended = Project::new(&FILES.replace("\".\"", "\"absent\"")).flow(&["lock"]).with_code(1);
    assert!(format!("{ended:?}").contains("None of the specified directories are accessible"), "{ended:?}");
}

#[test]
fn the_everything_server_is_called_on_both_transports() {
    let flow = r#"flow main() -> json {
      node sum: everything."get-sum" { a: 2, b: 40 }
      node weather: everything."get-structured-content" { location: "Chicago" }
      node image: everything."get-tiny-image" {}
      output: { sum: sum.text, humid: weather.humidity > 0, image: image.text }
    }"#;
    for place in ["command: [\"mcp-server-everything\"]".into(), format!("url: \"{}\"", address("EVERYTHING_URL"))] {
        let project = locked(&format!("resource everything: mcp {{ {place} }}\n{flow}"));
        assert_eq!(errors_offline(&project), [""; 0]);
        let output = project.run(&[]).output();
        assert_has(&output["sum"].to_string(), "42");
        assert_has(&output["image"].to_string(), "[image image/png]");
        assert_eq!(output["humid"], true);
    }
}

#[test]
fn a_server_sees_only_the_secret_that_it_was_given_and_its_echo_is_scrubbed() {
    let project = Project::new(
        r#"resource everything: mcp { command: ["mcp-server-everything"], env: { TOKEN: secret("GIVEN") } }
        flow main() -> json { node variables: everything."get-env" {}, output: parseJson(variables.text) }"#,
    );
    let flow = |arguments: &[&str]| {
        let secrets = [("GIVEN", "given-secret-value"), ("OTHER", "other-secret-value")];
        Process::start(project.command(FLOW).args(arguments).envs(secrets)).wait().with_code(0)
    };
    flow(&["lock"]);
    let ended = flow(&["run", "main.flow"]);
    assert_eq!(ended.json()["TOKEN"], "[secret GIVEN]");
    assert!(!format!("{ended:?}").contains("secret-value"), "{ended:?}");
}

/// Python's SDK speaks the revision that has no handshake. The two servers above speak the one that has.
#[test]
fn the_time_server_is_called() {
    let project = locked(
        r#"resource clock: mcp { command: ["mcp-server-time"] }
        flow main() -> string {
          node converted: clock.convert_time { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Tokyo" }
          output: converted.text
        }"#,
    );
    assert_has(&project.run(&[]).output().to_string(), "T21:00:00+09:00");
}
