//! `check`, `compile`, `explain`, `init` and `completions`.

use serde_json::{Value as Json, json};

use crate::support::{FLOW, Process, Project, assert_has};

const SOUND: &str = "flow main(n: int = 1) -> int { output: n + 1 }\n";
const MISSPELT: &str = "flow main(name: string) -> string {\r\n  output: \"👋 {{ nmae }}\"\r\n}\r\n";

fn objects(text: &str) -> Vec<Json> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn diagnostics_go_to_stderr_for_people_and_to_stdout_for_tools() {
    let project = Project::new(MISSPELT);
    let human = project.flow(&["check"]).with_code(1);
    assert_eq!(human.stdout, "");
    assert_has(&human.stderr, "main.flow:2:17");
    assert_has(&human.stderr, "Checked 1 file: 1 error.");

    let found = project.flow(&["check", "--format", "json"]).with_code(1).json();
    let place = ["file", "line", "column", "endLine", "endColumn", "severity", "code"].map(|key| found[key].clone());
    assert_eq!(json!(place), json!(["main.flow", 2, 17, 2, 21, "error", "unknown-name"]));
    assert_eq!(found["fixes"][0]["edits"][0]["text"], "name");

    let sarif = project.flow(&["check", "--format", "sarif"]).with_code(1).json();
    assert_eq!(sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startColumn"], 17);
}

#[test]
fn an_annotation_keeps_a_file_s_name_and_a_message_as_text() {
    let project = Project::new(SOUND);
    project.write("a,b%.flow", MISSPELT);
    assert_eq!(
        project.flow(&["check", "--format", "github"]).with_code(1).stdout,
        "::error file=a%2Cb%25.flow,line=2,col=17,endColumn=21,endLine=2,title=unknown-name::\
         there is nothing named `nmae` here%0ADid you mean `name`?\n"
    );
}

#[test]
fn warnings_fail_only_when_denied() {
    let project = Project::new("flow main() { let idle = 1 }");
    project.flow(&["check"]).with_code(0);
    project.flow(&["check", "--deny-warnings"]).with_code(1);
}

#[test]
fn a_folder_s_ignored_and_javascript_files_are_passed_over() {
    let project = Project::new("use { limit } from \"./lib/shared.flow\"\nconst twice = limit * 2");
    project.write("lib/shared.flow", "const limit: int = \"5\"");
    project.write(".gitignore", "build/\n");
    ["build/old.flow", "index.js.flow", "node_modules/a/b.flow"]
        .iter()
        .for_each(|name| project.write(name, "export default 1"));
    for arguments in [&["check", "--format", "json"][..], &["check", "--format", "json", "./main.flow", "lib"]] {
        let found = objects(&project.flow(arguments).with_code(1).stdout);
        assert_eq!(found.iter().map(|found| &found["file"]).collect::<Vec<_>>(), ["lib/shared.flow"]);
    }
    project.flow(&["check", "build/old.flow"]).with_code(1);
}

#[test]
fn what_is_not_there_is_wrong_usage_and_what_is_not_text_is_a_diagnostic() {
    let project = Project::new("");
    assert_has(&project.flow(&["check"]).with_code(1).stderr, "this file is empty");
    project.write("main.flow", b"const name = \"Gr\xfc\xdfe\"");
    assert_has(&project.flow(&["check"]).with_code(1).stderr, "not UTF-8");
    assert_has(&project.flow(&["check", "gone.flow"]).with_code(2).stderr, "gone.flow");
    project.write("docs/notes.txt", "");
    assert_has(&project.flow(&["check", "docs"]).with_code(2).stderr, "no .flow files");
}

#[test]
fn fix_applies_what_is_safe_and_reports_the_rest() {
    let source =
        "flow main(m: model) {\r\n  node a: llm { ai: m, prompt: \"\", max_tokens: 1, temprature: 1 }\r\n}\r\n";
    let project = Project::new(source);
    assert_has(&project.flow(&["check", "--fix"]).with_code(1).stderr, "1 error.");
    assert_eq!(project.read("main.flow"), source.replace("ai: m", "ai <- m").replace("max_tokens", "maxTokens"));
}

#[test]
fn cost_is_printed_for_each_flow() {
    let project = Project::new(
        "resource m: openai { name: \"m\", maxOutputTokens: 100, price: { input: 1, output: 10 } }
        flow main(docs: [string]) { node each: for doc in docs { node a: llm { ai <- m, prompt: doc } } }",
    );
    assert_eq!(
        project.flow(&["check", "--cost"]).with_code(0).stdout,
        "main (main.flow)\n  model calls:   at most len(docs)\n  output tokens: at most 100 * len(docs)\n  \
         output price:  at most 0.001 * len(docs) USD\n"
    );
    assert_eq!(project.flow(&["check", "--cost", "--format", "json"]).output()["modelCalls"]["formula"], "len(docs)");
}

#[test]
fn ir_is_the_same_from_anywhere_and_runs_without_its_source() {
    let project = Project::new(SOUND);
    for folder in ["a", "b/deeper"] {
        project.write(
            &format!("{folder}/app.flow"),
            "use { one } from \"lib/one.flow\"\nflow main(n: int) -> int { output: n + one }",
        );
        project.write(&format!("{folder}/lib/one.flow"), "const one = 1");
    }
    project.flow(&["compile", "a/app.flow", "-o", "a.json"]).with_code(0);
    project.flow(&["compile", project.path().join("b/deeper/app.flow").to_str().unwrap(), "-o", "b.json"]).with_code(0);
    assert_eq!(project.read("a.json"), project.read("b.json"));
    std::fs::remove_dir_all(project.path().join("a")).unwrap();
    assert_eq!(project.flow(&["run", "a.json", "--set", "n=2"]).output(), 3);
}

#[test]
fn a_file_with_errors_leaves_the_old_ir() {
    let project = Project::new(MISSPELT);
    project.write("out.json", "old");
    project.flow(&["compile", "main.flow", "-o", "out.json"]).with_code(1);
    project.flow(&["compile", "main.flow", "-o", "main.flow"]).with_code(2);
    assert_eq!((project.read("out.json"), project.read("main.flow")), ("old".to_owned(), MISSPELT.to_owned()));
}

#[test]
fn explain_shows_a_diagnostic_or_a_kind() {
    let project = Project::new(SOUND);
    assert_has(&project.flow(&["explain", "may-be-absent"]).with_code(0).stdout, "gate.true -> deploy");
    assert_has(&project.flow(&["explain", "llm"]).with_code(0).stdout, "`float(0..2)`");
    assert_has(&project.flow(&["explain", "may-be-absnt"]).with_code(2).stderr, "`may-be-absent`");
}

#[test]
fn init_starts_a_project_that_checks_and_tests_and_overwrites_nothing() {
    let project = Project::new(SOUND);
    project.write("new/.gitignore", "target");
    assert_has(&project.flow(&["init", "new"]).with_code(0).stderr, "cd new\n  flow check\n");
    project.flow(&["check", "new", "--deny-warnings"]).with_code(0);
    project.flow(&["test", "new"]).with_code(0);
    assert_eq!(project.read("new/.gitignore"), "target\n.flow/\n.env\n");
    project.flow(&["init"]).with_code(2);
    assert_eq!(project.read("main.flow"), SOUND);
}

#[test]
fn completions_work_in_bash_and_a_closed_pipe_is_no_error() {
    let project = Project::new("");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = project.flow(&["completions", shell]).with_code(0).stdout;
        assert_has(&script, "no-journal");
        project.write(shell, script);
    }
    let typing = "source ./bash; COMP_WORDS=(flow run --no-j); COMP_CWORD=2; _flow flow --no-j run; echo $COMPREPLY";
    assert_eq!(Process::start(project.command("bash").args(["-c", typing])).wait().stdout, "--no-journal\n");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ended = project.command(FLOW).args(["completions", "zsh"]).stdout(writer).output().unwrap();
    assert_eq!((ended.status.code(), &*ended.stderr), (Some(0), &b""[..]));
}
