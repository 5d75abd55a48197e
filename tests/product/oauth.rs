//! `oauth` and `flow login`, from the source to what is stored.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::server::{Reply, Server};
use crate::support::{FLOW, Process, Project, assert_has};

const SOURCE: &str = r#"
resource login: oauth { tokenUrl: "URL/token", authorizeUrl: "URL/authorize", clientId: "app" }

flow fetch(auth: oauth) -> string {
  node me: http { url: "URL/me", auth <- auth }
  output: me.text
}

flow main() -> string {
  node me: fetch { auth <- login }
  output: me
}"#;

/// Its first access token works once, and its second is never answered.
fn service() -> Server {
    Server::start(|seen| match (&*seen.path, seen.earlier) {
        ("/token", count) => Reply::json(
            json!({ "access_token": format!("acc3ss-no-{count}"), "refresh_token": format!("r3fresh-no-{count}") }),
        ),
        (_, 1 | 3) => Reply::status(401),
        (_, 2) => Reply::never(),
        _ => Reply::text(seen.header("authorization")),
    })
}

fn sign_in_by_pasting(project: &Project) {
    let mut login =
        Process::start(project.command(FLOW).args(["login", "login", "--no-browser"]).stdin(Stdio::piped()));
    let address = BufReader::new(login.child().stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let state = address.trim().split('&').find(|pair| pair.starts_with("state=")).unwrap();
    writeln!(login.child().stdin.as_mut().unwrap(), "http://127.0.0.1/?code=abc&{state}").unwrap();
    assert_has(&login.wait().with_code(0).stderr, "is signed in");
}

#[test]
fn a_login_serves_runs_survives_a_crash_and_is_in_no_journal() {
    let server = service();
    let project = server.project(SOURCE);
    assert_has(&project.run(&[]).error("CONFIGURATION_ERROR"), "Run `flow login login`.");
    sign_in_by_pasting(&project);
    assert_eq!(project.run(&["--events", "events.jsonl"]).output(), "Bearer [secret access token]");

    let doomed = project.start(&["run", "main.flow"]);
    crate::support::wait_until(|| server.count("/me") == 3);
    doomed.kill();
    project.run(&[]).with_code(0);
    let last = server.seen().into_iter().rfind(|seen| seen.path == "/token").unwrap();
    assert_has(&String::from_utf8_lossy(&last.bytes), "refresh_token=r3fresh-no-1");

    let kept = std::fs::read_dir(project.path().join(".flow")).unwrap().map(|entry| entry.unwrap().path());
    for file in kept.filter(|path| path.is_file()).chain([project.path().join("events.jsonl")]) {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains("acc3ss") && !text.contains("r3fresh"), "{file:?}");
    }
    assert_has(&project.flow(&["login", "login", "--forget"]).with_code(0).stderr, "removed");
    assert_has(&project.run(&[]).error("CONFIGURATION_ERROR"), "flow login login");
}

#[test]
fn a_recording_uses_the_login_and_keeps_its_rotated_token() {
    let server = Server::start(|seen| match (&*seen.path, seen.earlier) {
        ("/token", count) => Reply::json(
            json!({ "access_token": format!("acc3ss-no-{count}"), "refresh_token": format!("r3fresh-no-{count}") }),
        ),
        (_, 0 | 2) => Reply::status(401),
        _ => Reply::text("Ada"),
    });
    let project = server.project(&format!("{SOURCE}\ntest \"me\": main {{ expect output == \"Ada\" }}\n"));
    sign_in_by_pasting(&project);
    project.flow(&["test", "--record"]).with_code(0);
    project.run(&[]).with_code(0);
    let last = server.seen().into_iter().rfind(|seen| seen.path == "/token").unwrap();
    assert_has(&String::from_utf8_lossy(&last.bytes), "refresh_token=r3fresh-no-1");
}

#[test]
fn errors_name_the_resource_to_sign_in_for() {
    let server = Server::start(|_| Reply::status(401));
    let project = server.project("resource tracker: mcp { url: \"URL/mcp\" }");
    assert_has(&project.flow(&["lock"]).error("CONFIGURATION_ERROR"), "`flow login tracker`");
    assert_has(&project.flow(&["login", "trakcer"]).with_code(2).stderr, "They have `tracker`.");
}

#[test]
fn a_document_behind_the_login_is_locked() {
    let server = Server::start(|seen| match (&*seen.path, seen.header("authorization")) {
        ("/token", _) => Reply::json(json!({ "access_token": "acc3ss-token" })),
        (_, "Bearer acc3ss-token") => {
            Reply::json(json!({ "openapi": "3.0.0", "paths": { "/me": { "get": { "operationId": "whoAmI" } } } }))
        }
        _ => Reply::status(401),
    });
    let source = |more: &str| {
        let login = r#"resource login: oauth { tokenUrl: "URL/token", clientId: "app" }"#;
        server.project(&format!("{login}\nresource api: openapi {{ spec: \"URL/api.json\", auth <- login{more} }}"))
    };
    assert_has(&source(", baseUrl: \"https://api.example.com\"").flow(&["lock"]).with_code(2).stderr, "401");
    assert_eq!(server.count("/token"), 0, "the token is for the service, and the document is elsewhere");
    let project = source("");
    project.flow(&["lock"]).with_code(0);
    assert_has(&project.read("flow.lock"), "whoAmI");
}

#[test]
fn a_test_needs_no_login_and_a_files_own_type_keeps_its_name() {
    let project = Project::new(
        r#"type oauth = { text: string }
        resource login: oauth { tokenUrl: "https://example.com/token", clientId: "app", clientSecret: secret("UNSET") }
        flow main() -> oauth {
          node me: http { url: "https://example.com/me", auth <- login }
          output: { text: me.text }
        }
        test "it is mocked": main {
          mock me: { text: "Ada" }
          expect output.text == "Ada"
        }"#,
    );
    project.flow(&["test"]).with_code(0);
}
