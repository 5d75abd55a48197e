//! `.env`, and which secrets a run needs.

use serde_json::json;

use crate::support::{Ended, FLOW, Process, Project, assert_has};

const ECHO: &str = r#"flow main() -> [string?] { output: [env("ONE"), env("TWO"), env("THREE")] }"#;

fn run_with(project: &Project, variables: &[(&str, &str)]) -> Ended {
    let mut command = project.command(FLOW);
    Process::start(command.args(["run", "main.flow", "--no-journal"]).envs(variables.iter().copied())).wait()
}

#[test]
fn a_dotenv_file_is_read_as_people_save_it() {
    let project = Project::new(ECHO);
    let utf16: Vec<u8> = "\u{feff}ONE=é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (file, values) in [
        ("\u{feff}ONE=a\r\n# Two\r\n\r\nexport TWO = b c # note\r\nTHREE=".as_bytes(), json!(["a", "b c", ""])),
        (b"ONE=pa$word#1\nTWO=\"${ONE} #2\"\nTHREE='#$$'", json!(["pa$word#1", "${ONE} #2", "#$$"])),
        (b"ONE=\"a\\nb\r\nc\"\nTWO=C:\\new\nTHREE=a=b==", json!(["a\nb\nc", "C:\\new", "a=b=="])),
        (&utf16[..], json!(["é", null, null])),
    ] {
        project.write(".env", file);
        assert_eq!(run_with(&project, &[]).output(), values);
    }
}

#[test]
fn real_variables_win_and_the_file_holds_settings_too() {
    let project = Project::new(ECHO);
    project.write(".env", "ONE=file\nTWO=file\nTHREE=file\nFLOW_HOME=elsewhere");
    assert_eq!(run_with(&project, &[("ONE", "real"), ("TWO", "")]).output(), json!(["real", "", "file"]));
    project.run(&["--id", "first"]).with_code(0);
    assert!(project.path().join("elsewhere").is_dir() && !project.path().join(".flow").exists());
    assert_eq!(project.show("first")["status"], "succeeded");
}

#[test]
fn a_bad_line_is_named_without_its_value() {
    let project = Project::new(ECHO);
    for line in [&b"hunter2"[..], b"TWO=\"hunter2", b"TWO='hunter2' x", b"TWO=#hunter2", b"TWO=hunter2\xe9"] {
        project.write(".env", [&b"ONE=a\n"[..], line].concat());
        let refusal = project.run(&[]).with_code(2);
        assert_has(&refusal.stderr, "cannot read .env: line 2");
        assert!(!format!("{refusal:?}").contains("hunter2"), "{refusal:?}");
    }
    project.write(".env", "#".repeat((1 << 20) + 1));
    assert_has(&project.run(&[]).with_code(2).stderr, "larger than 1 MiB");
    project.flow(&["check"]).with_code(0);
}

#[test]
fn a_folder_named_dotenv_is_passed_over() {
    let project = Project::new(ECHO);
    project.write(".env/pyvenv.cfg", "");
    assert_eq!(project.run(&[]).output(), json!([null, null, null]));
}

#[test]
fn a_test_does_not_read_dotenv() {
    let project = Project::new(&format!("{ECHO}\ntest \"unset\": main {{ expect output[0] == null }}"));
    project.write(".env", "ONE=a\nnot a variable");
    project.flow(&["test"]).with_code(0);
    project.flow(&["test", "--record"]).with_code(2);
}

#[test]
fn init_ignores_what_is_not_yet_ignored() {
    for (before, after) in [
        ("", ".flow/\n.env\n"),
        ("/.flow\r\n.env.local", "/.flow\r\n.env.local\r\n.env\r\n"),
        (".flow/\n.env/\n", ".flow/\n.env/\n.env\n"),
        ("\u{feff}.env*\n.flow", "\u{feff}.env*\n.flow"),
    ] {
        let project = Project::new("");
        project.write("new/.gitignore", before);
        project.flow(&["init", "new"]).with_code(0);
        assert_eq!(project.read("new/.gitignore"), after);
    }
}

/// `check` calls nothing, and so needs its model's key only by the rule under test.
const MODELS: &str = r#"
resource paid: openai { name: "paid", apiKey: secret("PAID_KEY") }
resource free: openai { name: "free", apiKey: "none", baseUrl: "http://localhost/v1" }
const stage = env("STAGE") ?? "dev"
const models = { prod: paid, dev: free }
fn choose(name: string) -> model {
  let isLive = name == "prod"
  output: if isLive then paid else free
}
flow check(ai: model, go: bool) { node ask: llm { when: go, ai <- ai, prompt: "Hi" } }
flow either(best: model, live: bool, go: bool) { node inner: check { ai <- if live then best else free, go: go } }
"#;

fn with_body(body: &str) -> Project {
    Project::new(&format!("{MODELS}\nflow main(go: bool = false) -> int {{\n{body}\noutput: 1\n}}"))
}

#[test]
fn a_secret_is_needed_only_where_variables_and_constants_lead() {
    for body in [
        r#"node a: check { ai <- if env("STAGE") == "prod" then paid else free, go: go }"#,
        r#"node a: check { ai <- (if stage == "prod" then null else free) ?? paid, go: go }"#,
        "node a: check { ai <- models[stage] ?? paid, go: go }",
        "node a: check { ai <- choose(stage), go: go }",
        r#"node a: either { best <- paid, live: stage == "prod", go: go }"#,
        r#"node a: check { when: not go and stage == "prod", ai <- paid, go: go }"#,
        r#"node a: now { when: stage == "prod" }
           node b: for n in [1] { when: a != null, node c: check { ai <- paid, go: go }, output: n }"#,
        r#"node route: switch { on: if stage == "dev" then "dev" else "live" }
           node a: check { ai <- free, go: go }
           node b: check { ai <- paid, go: go }
           route.dev -> a
           route.default -> b"#,
        r#"let token = "{% if stage == "prod" %}{{ secret("PAID_KEY") }}{% endif %}"
           node a: http { when: go, url: "http://localhost/", headers: { key: token } }"#,
    ] {
        let project = with_body(body);
        assert_eq!(run_with(&project, &[]).output(), 1, "{body}");
        let refusal = run_with(&project, &[("STAGE", "prod")]).error("CONFIGURATION_ERROR");
        assert_has(&refusal, "the secret PAID_KEY is not set");
    }
}

#[test]
fn a_branch_that_the_run_decides_needs_its_secret() {
    for body in [
        "node a: check { ai <- if go then paid else free, go: go }",
        r#"node a: for name in ["dev"] { node b: check { ai <- choose(name), go: go }, output: 1 }"#,
        "node a: check { ai <- [if [y for y in [false]][0] == x then paid else free for x in [go]][0] ?? free, go: go }",
        "node a: now {}\nnode b: check { when: a.unixMs < 0, ai <- paid, go: go }",
    ] {
        assert_has(&run_with(&with_body(body), &[]).error("CONFIGURATION_ERROR"), "the secret PAID_KEY is not set");
    }
}

#[test]
fn a_program_whose_calls_multiply_needs_every_secret_that_it_names() {
    let level = |n: u32| format!("flow f{n}() {{ node a: f{0} {{}}, node b: f{0} {{}} }}\n", n + 1);
    let levels: String = (0..40).map(level).collect();
    let body = "node a: f0 { when: go }\nnode b: check { ai <- choose(stage), go: go }";
    let project = with_body(body);
    project.write("main.flow", format!("{}\n{levels}flow f40() {{ node a: now {{}} }}", project.read("main.flow")));
    assert_has(&run_with(&project, &[]).error("CONFIGURATION_ERROR"), "the secret PAID_KEY is not set");
}

#[test]
fn a_resumed_run_needs_the_secrets_of_the_variables_that_it_began_with() {
    let project = with_body("node gate: approval { message: \"Go?\" }\nnode a: check { ai <- choose(stage), go: go }");
    project.run(&["--id", "dev"]).with_code(3);
    project.write(".env", "STAGE=prod\nPAID_KEY=from-the-file");
    project.run(&["--id", "prod"]).with_code(3);
    project.write(".env", "STAGE=prod");
    assert_eq!(project.flow(&["approve", "dev"]).output(), 1);
    project.write(".env", "STAGE=dev");
    assert_has(&project.flow(&["approve", "prod"]).error("CONFIGURATION_ERROR"), "PAID_KEY");
}
