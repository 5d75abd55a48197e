//! `flow fmt` and `flow graph`.

use std::fs::File;

use crate::support::{Ended, FLOW, Process, Project, assert_has};

const UNTIDY: &str = "flow main()->int{output:1}";
const TIDY: &str = "flow main() -> int { output: 1 }\n";
const BROKEN: &str = "flow main(  -> int { output: nope }";

fn from_stdin(text: &str, arguments: &[&str]) -> Ended {
    let project = Project::new(text);
    let stdin = File::open(project.path().join("main.flow")).unwrap();
    Process::start(project.command(FLOW).args(arguments).stdin(stdin)).wait()
}

#[test]
fn check_prints_the_difference_and_writes_nothing() {
    let project = Project::new(UNTIDY);
    assert_has(&project.flow(&["fmt", "--check"]).with_code(1).stdout, &format!("+{TIDY}"));
    assert_eq!(project.read("main.flow"), UNTIDY);
    assert_has(&project.flow(&["fmt"]).with_code(0).stderr, "1 file: 1 changed.");
    assert_eq!(project.read("main.flow"), TIDY);
    assert_eq!(project.flow(&["fmt", "--check"]).with_code(0).stdout, "");
}

#[test]
fn a_file_that_cannot_be_formatted_is_left_and_spoils_no_other() {
    let project = Project::new(UNTIDY);
    project.write("broken.flow", BROKEN);
    let stderr = project.flow(&["fmt"]).with_code(1).stderr;
    assert_has(&stderr, "broken.flow:1:");
    assert!(!stderr.contains("unknown-name"), "{stderr}");
    assert_eq!([project.read("broken.flow"), project.read("main.flow")], [BROKEN, TIDY]);

    project.write("main.flow", UNTIDY);
    project.write("latin.flow", b"// caf\xe9\n");
    assert_has(&project.flow(&["fmt"]).with_code(2).stderr, "cannot read latin.flow: it is not UTF-8 text");
    assert_eq!(project.read("main.flow"), TIDY);
}

#[test]
fn stdin_goes_to_stdout() {
    assert_eq!(from_stdin(UNTIDY, &["fmt", "-"]).with_code(0).stdout, TIDY);
    assert_eq!(from_stdin("\u{feff}const a=1\r\n", &["fmt", "-"]).with_code(0).stdout, "\u{feff}const a = 1\r\n");
    assert_eq!(from_stdin("", &["fmt", "-"]).with_code(0).stdout, "");
    assert_eq!(from_stdin(BROKEN, &["fmt", "-"]).with_code(1).stdout, "");
    assert_eq!(from_stdin(TIDY, &["fmt", "--check", "-"]).with_code(0).stdout, "");
    from_stdin(UNTIDY, &["fmt", "--check", "-"]).with_code(1);
    from_stdin(UNTIDY, &["fmt", "-", "main.flow"]).with_code(2);
}

#[test]
fn graph_prints_the_chosen_flow_in_the_chosen_format() {
    let project = Project::new(&format!("{TIDY}flow other() -> string {{ node clock: now {{}}, output: clock.iso }}"));
    let graph = |arguments: &[&str]| project.flow(&[&["graph", "main.flow"], arguments].concat());
    assert_has(&graph(&[]).with_code(0).stdout, "flowchart TD\n  accTitle: main()");
    assert_has(&graph(&["--flow", "other", "--format", "dot"]).with_code(0).stdout, "\"clock\" -> \":output\"");
    assert_has(&graph(&["--flow", "other", "--format", "svg"]).with_code(0).stdout, "id=\"node-clock\"");
    assert_has(&graph(&["--flow", "nope"]).with_code(2).stderr, "this file has main, other");
    project.write("main.flow", BROKEN);
    assert_eq!(graph(&[]).with_code(1).stdout, "");
}
