//! The `exec` node, with real programs.

use serde_json::json;

use crate::support::{FLOW, Process, Project, assert_has, wait_until};

/// A flow that runs `script` with `sh`.
fn running(script: &str, fields: &str) -> Project {
    let project = Project::new(&format!(
        r#"flow main() -> json {{ node run: exec<json> {{ command: ["sh", "script.sh"], {fields} }}, output: run.value }}"#
    ));
    project.write("script.sh", script);
    project
}

/// Waits for the end of the process whose id the script wrote.
fn wait_for_end_of_child(project: &Project) {
    let id = project.read("child");
    wait_until(|| {
        let state = project.command("ps").args(["-o", "stat=", "-p", id.trim()]).output().unwrap().stdout;
        matches!(state.trim_ascii().first(), None | Some(b'Z'))
    });
}

#[test]
fn json_goes_in_and_out_past_the_size_of_a_pipe_and_no_shell_reads_an_argument() {
    let project = Project::new(
        r#"flow main(word: string = "$HOME; echo *") -> json {
          node back: exec<{ numbers: [int] }> { command: ["cat"], input: { numbers: range(50000) } }
          node deaf: exec { command: ["printf", "%s", word], input: range(50000) }
          output: [len(back.value.numbers), deaf.text]
        }"#,
    );
    assert_eq!(project.run(&[]).output(), json!([50000, "$HOME; echo *"]));
}

#[test]
fn a_program_gets_only_its_own_variables_and_their_secrets_are_hidden() {
    let project = running(r#"printf '["%s", "%s", %s]' "$OTHER" "$OWN" "${#OWN}""#, r#"env: { OWN: secret("KEY") }"#);
    let mut command = project.command(FLOW);
    command.args(["run", "main.flow"]).env("KEY", "key-123456").env("OTHER", "private");
    assert_eq!(Process::start(&mut command).wait().output(), json!(["", "[secret KEY]", 10]));
}

#[test]
fn each_failure_names_its_cause() {
    let failed = running("head -c 300000 /dev/zero | tr '\\0' '\\n' >&2; echo No such row >&2; exit 3", "").run(&[]);
    assert_eq!(failed.json()["details"]["exitCode"], 3);
    assert_has(&failed.error("UPSTREAM_TOOL_ERROR"), "exit status: 3. Its stderr:\n  No such row");
    for (script, words) in [
        ("echo Hello", "the output of `sh` does not fit"),
        (r"printf 'a\377'", "is not UTF-8 text, at byte 1"),
        ("cat /dev/zero", "larger than the limit of 64 MiB"),
    ] {
        assert_has(&running(script, "").run(&[]).error("VALIDATION_ERROR"), words);
    }
    let missing = Project::new(r#"flow main() { node run: exec { command: ["./missing"] } }"#);
    assert_has(&missing.run(&[]).error("CONFIGURATION_ERROR"), "Cannot start the program `./missing`");
    let line = Project::new(r#"flow main() { node run: exec { command: ["sh script.sh"] } }"#);
    assert_has(&line.run(&[]).error("CONFIGURATION_ERROR"), "each argument must be an item of its own");
    let silent = Project::new(r#"flow main() { node run: exec<{ score: int }> { command: ["true"] } }"#);
    assert_has(&silent.run(&[]).error("VALIDATION_ERROR"), "it printed nothing to stdout");
}

#[test]
fn all_that_a_program_started_ends_with_its_node() {
    let start = "sleep 600 & echo $! > draft; mv draft child";
    let project = running(&format!("{start}; echo 1"), "");
    assert_eq!(project.run(&[]).output(), 1);
    wait_for_end_of_child(&project);

    let project = running(&format!("{start}; wait"), "");
    let mut run = project.start(&["run", "main.flow"]);
    wait_until(|| project.path().join("child").exists());
    run.signal("INT");
    run.wait();
    wait_for_end_of_child(&project);

    let project = running(&format!("{start}; wait"), "timeout: 1s");
    project.run(&[]).error("RUN_TIMEOUT");
    wait_for_end_of_child(&project);
}

#[test]
fn a_test_runs_a_program_only_to_record_it_with_writes_allowed() {
    let project = running("echo >> ran; echo 7", "");
    let tests = r#"
test "mocked": main {
  mock run: { value: 1 }
  expect output == 1
}

test "recorded": main {
  expect output == 7
}
"#;
    project.write("main.flow", project.read("main.flow") + tests);
    project.flow(&["test"]).with_code(1);
    assert_has(&format!("{:?}", project.flow(&["test", "--record"]).with_code(1)), "would run `sh`");
    assert!(!project.path().join("ran").exists());
    project.flow(&["test", "--record", "--allow-writes"]).with_code(0);
    project.flow(&["test"]).with_code(0);
    assert_eq!(project.read("ran"), "\n");
}

#[test]
fn the_cut_of_a_long_stderr_shows_no_half_of_a_secret() {
    // The two lengths put a cut inside the secret: that of what is shown, and that of what is kept.
    for after in [64 * 1024 - 5, 80 * 1024 - 5] {
        let script = format!(r#"printf %s "$OWN" >&2; head -c {after} /dev/zero | tr '\0' x >&2; exit 1"#);
        let project = running(&script, r#"env: { OWN: secret("KEY") }"#);
        let mut command = project.command(FLOW);
        command.args(["run", "main.flow"]).env("KEY", "key-123456");
        let failed = Process::start(&mut command).wait().json();
        let stderr = failed["details"]["stderr"].as_str().unwrap();
        assert!(stderr.ends_with("xxx") && !stderr.contains("3456"));
    }
}
