//! The journal: what `runs` and `show` read from it, `prune`, its growth, and its faults.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use serde_json::{Value as Json, json};

use crate::server::{CHAT, Reply, Server};
use crate::support::{FLOW, Process, Project, assert_has};

const WAITS: &str = r#"
flow main() -> string {
  node get: http { url: "URL/get" }
  node gate: approval { message: "Go?" }
  get -> gate
  output: get.text
}"#;

fn file(project: &Project) -> PathBuf {
    project.path().join(".flow/journal.db")
}

fn edit(project: &Project, statement: &str) {
    Connection::open(file(project)).unwrap().execute_batch(statement).unwrap();
}

/// Moves every time in the journal back.
pub fn let_a_day_pass(project: &Project) {
    let times = [("runs", "log_started"), ("entries", "at"), ("approvals", "deadline")];
    for (table, column) in times {
        edit(project, &format!("UPDATE {table} SET {column} = {column} - 86400000"));
    }
}

/// With the run `r`, which has made one call and waits.
fn waiting(server: &Server) -> Project {
    let project = server.project(WAITS);
    project.run(&["--id", "r"]).with_code(3);
    project
}

#[test]
fn show_gives_the_tree_with_rounds_tokens_and_cost() {
    let server = Server::start(|seen| match seen.earlier {
        0 => Reply::calls(&[("double", json!({ "n": 4 }))]),
        _ => Reply::says("eight\u{1b}[2J"),
    });
    let project = server.project(
        r#"/// Doubles.
        flow double(n: int) -> int { output: n * 2 }
        flow main(n: int) -> string {
          node work: agent { ai <- ai, tools <- [double], prompt: "Double {{ n }}" }
          node many: for i in range(30) { node twice: double { n: i }, output: twice }
          node idle: now { when: n < 0 }
          output: work.response
        }"#,
    );
    project.run(&["--id", "r", "--set", "n=4"]).with_code(0);
    let shown = project.show("r");
    assert_eq!(
        (&shown["input"], &shown["totalTokens"], &shown["costUsd"]),
        (&json!({ "n": 4 }), &json!(30), &json!(0.03))
    );
    let step = |name: &str| shown["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap();
    assert_eq!((&step("work")["usage"]["totalTokens"], &step("idle")["status"]), (&json!(30), &json!("skipped")));
    assert_eq!(step("many")["steps"][29]["steps"][0]["result"], 58);
    let [model, tool] = &step("work")["steps"][0]["steps"].as_array().unwrap()[..] else { panic!("{shown:#}") };
    assert_eq!(
        (&model["input"]["messages"][0]["content"], &model["usage"]["costUsd"]),
        (&json!("Double 4"), &json!(0.015))
    );
    assert_eq!((&tool["input"], &tool["result"]), (&json!({ "n": 4 }), &json!(8)));

    let page = project.flow(&["show", "r"]).with_code(0).stdout;
    for part in ["run r  succeeded", "30 tokens  $0.0300", "round[2]", "- idle  skipped", "… 9 more"] {
        assert_has(&page, part);
    }
    assert!(!page.contains('\u{1b}'));
    assert_has(&project.flow(&["show", "r", "--full"]).stdout, "[25]");
    assert_eq!(server.count(CHAT), 2);
    assert_has(&project.flow(&["runs"]).stdout, "$0.0300");
}

#[test]
fn an_item_or_a_pass_whose_own_expression_fails_is_named_and_shown_as_failed() {
    for work in [
        "for i in range(n) { concurrency: 1, node t: now {}, output: 1 % (i - 211) }",
        "for i in range(n) { output: 1 % (i - 211) }",
        "loop i = 0 { max: n, node t: now {}, until: 1 % (i - 212) > 1, output: i + 1 }",
    ] {
        let project = Project::new(&format!("flow main(n: int) {{ node each: {work} }}"));
        assert_eq!(project.run(&["--id", "r", "--set", "n=300"]).with_code(1).json()["node"], "each[211]");
        let run = project.show("r");
        let item = run["steps"][0]["steps"].as_array().unwrap().last().unwrap();
        assert_eq!((&item["path"], &item["status"]), (&json!("each[211]"), &json!("failed")));
        assert_has(item["error"]["message"].as_str().unwrap(), "by zero");
        assert_has(&project.flow(&["show", "r"]).stdout, "✗ [211]");
    }
}

#[test]
fn prune_deletes_old_runs_and_what_only_they_hold() {
    let project = Project::new(
        r#"flow main(text: string, ask: bool = false) -> file {
          node write: writeText { name: "a.txt", text: text }
          node gate: approval { when: ask, message: "Go?" }
          output: write.file
        }"#,
    );
    let private = format!("text={}", "private ".repeat(10_000));
    let own = project.run(&["--id", "old", "--set", &private]).output();
    let shared = project.run(&["--id", "sharing", "--set", "text=shared"]).output();
    project.run(&["--id", "waits", "--set", "text=shared", "--set", "ask=true"]).with_code(3);
    let size = || fs::metadata(file(&project)).unwrap().len();
    let before = size();

    assert_eq!(project.flow(&["prune"]).with_code(0).stdout, "");
    assert_eq!(project.flow(&["prune", "--older-than", "0s", "--dry-run"]).stdout, "sharing\nold\n");
    assert_eq!(project.flow(&["runs", "--json", "--limit", "2"]).output().as_array().unwrap().len(), 2);
    assert_eq!(project.flow(&["prune", "--older-than", "0s"]).stdout, "sharing\nold\n");

    let exists = |file: &Json| fs::exists(file["path"].as_str().unwrap()).unwrap();
    assert!(!exists(&own) && exists(&shared));
    assert!(size() < before - 60_000);
    assert!(!String::from_utf8_lossy(&fs::read(file(&project)).unwrap()).contains("private"));
    assert_eq!(project.flow(&["approve", "waits"]).output(), shared);
}

#[test]
fn prune_keeps_a_file_that_another_run_got_with_its_folder() {
    let project = Project::new(
        r#"flow main(pages: [file]) -> string? {
          node gate: approval { message: "Go?" }
          node read: readText { file: pages[0] as file }
          gate.approved -> read
          output: read.text
        }"#,
    );
    project.write("docs/a.txt", "kept");
    project.run(&["--id", "file", "--set", "pages=docs/a.txt"]).with_code(3);
    project.run(&["--id", "folder", "--set", "pages=docs"]).with_code(3);
    project.flow(&["prune", "file"]).with_code(0);
    assert_eq!(project.flow(&["approve", "folder"]).output(), "kept");
}

#[test]
fn prune_deletes_the_old_files_that_no_run_holds() {
    let project = Project::new(
        r#"flow main(text: string) -> file { node w: writeText { name: "a.txt", text: text }, output: w.file }"#,
    );
    let write = |text: &str, how: &str| {
        PathBuf::from(project.run(&["--set", &format!("text={text}"), how]).output()["path"].as_str().unwrap())
    };
    let [stray, again, young] = ["stray", "again", "young"].map(|text| write(text, "--no-journal"));
    let held = write("held", "--id=holder");
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 24 * 3600);
    for path in [&stray, &again, &held] {
        fs::File::open(path).unwrap().set_modified(long_ago).unwrap();
    }
    write("again", "--no-journal");
    let exist = || [&stray, &again, &young, &held].map(|path| path.exists());

    assert_has(&project.flow(&["prune", "--dry-run"]).stderr, "Would delete 1 file that no run holds.");
    assert_eq!(exist(), [true; 4]);
    assert_has(&project.flow(&["prune"]).stderr, "Deleted 1 file that no run holds.");
    assert_eq!(exist(), [false, true, true, true]);
    project.flow(&["prune", "--older-than", "0s"]).with_code(0);
    assert_eq!(exist(), [false, true, true, false]);
}

#[test]
fn processes_that_start_at_once_share_a_new_journal() {
    let project =
        Project::new("flow main() -> int { node all: for n in range(20) { node t: now {}, output: n }, output: 1 }");
    let processes: Vec<Process> = (0..8).map(|_| project.start(&["run", "main.flow"])).collect();
    processes.into_iter().for_each(|process| assert_eq!(process.wait().output(), 1));
    assert_eq!(project.flow(&["runs", "--json", "--status", "succeeded"]).output().as_array().unwrap().len(), 8);
}

#[test]
fn a_two_hundred_round_agent_grows_the_journal_linearly() {
    let server = Server::start(|_| Reply::calls(&[("note", json!({ "text": "x".repeat(300) }))]));
    let source = r#"/// Takes a note.
    flow note(text: string) -> int { output: len(text) }
    flow main(rounds: int(1..200)) -> int {
      node talk: loop history: [Message] = [] {
        max: rounds
        node round: agent { ai <- ai, tools <- [note], prompt: "Go", history: history, step: true }
        output: round.history
      }
      output: len(talk)
    }"#;
    let [start, half, whole] = [1, 100, 200].map(|rounds| {
        let project = server.project(source);
        assert_eq!(project.run(&["--set", &format!("rounds={rounds}")]).output(), 1 + 2 * rounds);
        fs::metadata(file(&project)).unwrap().len()
    });
    assert!(whole - half <= (half - start) * 5 / 4, "{start}, {half} and {whole} bytes");
    assert!(whole - start < 200 * 1024, "{start} and {whole} bytes");
}

#[cfg(target_os = "linux")]
#[test]
fn a_hundred_thousand_items_run_and_resume_in_bounded_memory() {
    let server = Server::start(|_| Reply::never());
    let project = server.project(
        r#"flow main(count: int) -> int {
          node all: for n in range(count) { concurrency: 500, node t: now {}, output: n }
          node hold: http { url: "URL/{{ len(all) }}" }
          output: 0
        }"#,
    );
    let peak_kib = |arguments: &[&str]| {
        let (calls, mut process) = (server.paths().len(), project.start(arguments));
        crate::support::wait_until(|| server.paths().len() > calls);
        let status = fs::read_to_string(format!("/proc/{}/status", process.child().id())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    let small = peak_kib(&["run", "main.flow", "--set", "count=1000"]);
    let large = peak_kib(&["run", "main.flow", "--set", "count=100000", "--id", "r"]);
    let resumed = peak_kib(&["resume", "r"]);
    // The items and the outputs take 5 MB, and SQLite's caches 4.
    assert!(large.max(resumed) < small + 16 * 1024, "{small}, {large} and {resumed} KiB");
}

#[test]
fn a_newer_foreign_or_damaged_journal_is_refused_and_left_alone() {
    let server = Server::echo();
    type Harm = fn(&Project);
    let harms: [(Harm, &str); 4] = [
        (|project| edit(project, "PRAGMA user_version = 2"), "newer version"),
        (|project| edit(project, "PRAGMA application_id = 7"), "not a journal"),
        (|project| project.write(".flow/journal.db", "junk ".repeat(1000)), "damaged"),
        (|project| fs::File::options().write(true).open(file(project)).unwrap().set_len(6000).unwrap(), "damaged"),
    ];
    for (harm, expected) in harms {
        let project = waiting(&server);
        harm(&project);
        let bytes = fs::read(file(&project)).unwrap();
        for command in [&["run", "main.flow"][..], &["runs"], &["show", "r"], &["approve", "r"], &["prune"]] {
            assert_has(&project.flow(command).error("CONFIGURATION_ERROR"), expected);
        }
        assert!(fs::read(file(&project)).unwrap() == bytes);
    }
    assert_eq!(server.count("/get"), harms.len());
}

#[test]
fn a_damaged_value_or_a_gap_in_the_log_is_found() {
    let server = Server::echo();
    for harm in [
        "UPDATE blobs SET json = replace(json, 'Go?', 'No?')",
        "UPDATE entries SET outcome = '{'",
        "UPDATE entries SET seq = 1",
    ] {
        let project = waiting(&server);
        edit(&project, harm);
        assert_has(&project.flow(&["resume", "r"]).error("CONFIGURATION_ERROR"), "damaged");
    }
    assert_eq!(server.count("/get"), 3);
}

#[test]
fn a_log_that_this_machine_cannot_replay_seeds_a_new_one() {
    let server = Server::echo();
    for change in ["UPDATE runs SET machine = 0", "UPDATE entries SET command = 9"] {
        let project = waiting(&server);
        let request = project.show("r")["requests"].clone();
        edit(&project, change);
        assert_eq!(project.flow(&["resume", "r"]).with_code(3).json()["requests"], request, "the deadline holds");
        assert_eq!(project.flow(&["approve", "r"]).output(), "/get");
    }
    assert_eq!(server.count("/get"), 2);
}

#[test]
fn a_read_only_journal_can_be_read() {
    let server = Server::echo();
    let project = waiting(&server);
    // Permissions do not bind root. A write version that SQLite does not know makes the file read-only for anyone.
    let mut bytes = fs::read(file(&project)).unwrap();
    bytes[18] = 3;
    project.write(".flow/journal.db", bytes);
    assert_has(&project.run(&[]).error("CONFIGURATION_ERROR"), "read-only");
    assert_has(&project.flow(&["approve", "r"]).error("CONFIGURATION_ERROR"), "read-only");
    assert_eq!((&project.show("r")["status"], server.count("/get")), (&json!("waiting"), 1));
}

#[test]
fn a_locked_journal_is_reported_and_works_again_afterwards() {
    let server = Server::echo();
    let project = waiting(&server);
    let other = Connection::open(file(&project)).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_has(&project.flow(&["approve", "r"]).error("CONFIGURATION_ERROR"), "locked by another process");
    assert_eq!(project.show("r")["status"], "waiting");
    drop(other);
    assert_eq!(project.flow(&["approve", "r"]).output(), "/get");
}

#[cfg(unix)]
#[test]
fn a_full_disk_stops_the_run_and_loses_only_the_last_call() {
    let server = Server::start(|seen| Reply::text(&seen.path.repeat(20_000)));
    let project = server.project(
        r#"flow main() -> int { node all: loop n = 0 { max: 40, node get: http { url: "URL/{{ n }}" }, output: n + 1 }, output: all }"#,
    );
    // A cap on the size of files makes writes fail as on a full disk.
    let capped = r#"trap '' XFSZ; ulimit -f 1000; exec "$0" run main.flow --id r"#;
    let stopped = Process::start(project.command("sh").args(["-c", capped, FLOW])).wait();
    assert_has(&stopped.stderr, "flow resume r");
    assert_has(&stopped.error("CONFIGURATION_ERROR"), "full");
    assert!((2..40).contains(&server.paths().len()));
    assert_eq!(project.flow(&["resume", "r"]).output(), 40);
    assert_eq!(server.paths().len(), 41);
}
