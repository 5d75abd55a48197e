//! What each release stored still opens. See tests/fixtures/README.md.

use std::path::PathBuf;

use serde_json::json;

use crate::stored::{AFTER, CHAT, REFUNDS, RELEASES, Stored, copy, folder, work_done};
use crate::support::{Project, assert_has};

impl Stored {
    fn assert_resumes(&self) {
        let output = self.flow(&["approve", "waits"]).output();
        assert_eq!(
            output,
            json!({ "answer": "It is paid.", "note": "A teapot. lost 40", "tokens": 30, "hasTime": true })
        );
        assert_eq!(self.proxy.paths(), [REFUNDS, CHAT]);
        assert_eq!(self.proxy.seen()[1].said_by("user"), ["I am Ada.", "A teapot. lost 40"]);
    }
}

#[test]
fn the_waiting_run_goes_on_and_repeats_no_call() {
    for stored in RELEASES.map(Stored::of) {
        let finished = stored.flow(&["show", "finished", "--json"]).output();
        assert_eq!((&finished["status"], &finished["output"]), (&json!("succeeded"), &json!("learnt")));
        assert_eq!(stored.flow(&["show", "waits", "--json"]).output()["status"], "waiting");
        stored.assert_resumes();
    }
}

/// Another version of the machine cannot replay the log, and finds each result by its fingerprint.
#[test]
fn the_fingerprints_still_match() {
    for stored in RELEASES.map(Stored::of) {
        let journal = rusqlite::Connection::open(stored.project.path().join("home/journal.db")).unwrap();
        assert_eq!(journal.execute("UPDATE runs SET machine = 0", []).unwrap(), 2);
        stored.assert_resumes();
    }
}

/// The first release inserts by position, and refuses a higher version.
#[test]
fn an_old_journal_becomes_like_a_new_one_and_stays_usable_by_its_release() {
    let texts = |file: PathBuf, query: &str| -> Vec<String> {
        let journal = rusqlite::Connection::open(file).unwrap();
        journal.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let shape = "SELECT it.name || ' ' || coalesce(field.name, '') FROM sqlite_schema AS it
                 LEFT JOIN pragma_table_info(it.name) AS field ORDER BY 1";
    let stored = Stored::of("1");
    let old = || stored.project.path().join("home/journal.db");
    let before = texts(old(), shape);
    stored.assert_resumes();
    let new = Project::new("flow main() -> int { output: 1 }");
    new.run(&[]).with_code(0);
    let after = texts(old(), shape);
    assert_eq!(after, texts(new.path().join(".flow/journal.db"), shape));

    assert!(after.len() > before.len() && before.iter().all(|part| after.contains(part)));
    for added in after.iter().filter(|part| !before.contains(part) && !part.starts_with("runs ")) {
        let table = added.split_inclusive(' ').next().unwrap();
        assert!(!before.iter().any(|part| part.starts_with(table)), "{added}");
    }
    assert_eq!(texts(old(), "SELECT '' || user_version FROM pragma_user_version"), ["1"]);
}

#[test]
fn a_run_that_used_many_kinds_goes_on_and_repeats_no_call() {
    for (release, by_fingerprint) in RELEASES.into_iter().flat_map(|release| [(release, false), (release, true)]) {
        let stored = Stored::of(&format!("{release}/kinds"));
        if by_fingerprint {
            let journal = rusqlite::Connection::open(stored.project.path().join("home/journal.db")).unwrap();
            assert_eq!(journal.execute("UPDATE runs SET machine = 0", []).unwrap(), 1);
        }
        let output = stored.flow(&["approve", "waits"]).output();
        assert_eq!(output, json!({ "rest": work_done(), "held": held("for this run") }));
        // The search after the approval embeds its query.
        assert_eq!(stored.proxy.paths(), [AFTER, "http://model.invalid/v1/embeddings"]);
    }
}

#[test]
fn a_new_run_finds_each_kind_of_memory() {
    for release in RELEASES {
        let stored = Stored::of(&format!("{release}/kinds"));
        assert_eq!(stored.flow(&["run", "main.flow", "--set", "fill=false"]).output()["held"], held(""));
    }
}

/// `jotted` is in a buffer that belongs to its run.
fn held(jotted: &str) -> serde_json::Value {
    let kept = "user: 회의는 금요일에 열립니다 <<Noted.>>\nassistant: Noted.";
    json!({ "said": 2, "kept": kept, "jotted": jotted, "passages": ["index.md"], "episodes": 1, "board": "ship" })
}

#[test]
fn the_memories_are_whole() {
    for stored in RELEASES.map(Stored::of) {
        let output = stored.flow(&["run", "main.flow", "--flow", "remember"]).output();
        assert_eq!(output, json!({ "policies": ["Refunds take a week."], "said": ["I am Ada.", "Hello, Ada."] }));
    }
}

#[test]
fn the_ir_runs() {
    for stored in RELEASES.map(Stored::of) {
        let output = stored.flow(&["run", "main.ir.json", "--flow", "quote", "--set", "order=A-17"]).output();
        assert_eq!(output, "A teapot. lost 40");
    }
}

#[test]
fn the_lock_types_its_tools_and_the_recording_answers_its_test() {
    for stored in RELEASES.map(Stored::of) {
        assert_has(&stored.flow(&["test", "main.flow"]).with_code(0).stdout, "1 passed, 0 failed");
        assert_eq!(stored.proxy.paths(), [""; 0]);
        stored.project.write("main.flow", stored.project.read("main.flow").replace("cost.dollars", "cost.dolars"));
        assert_has(&stored.flow(&["check", "main.flow", "--format", "json"]).with_code(1).stdout, "unknown-field");
    }
}

#[test]
fn a_newer_lock_asks_for_an_upgrade_and_is_kept() {
    let (stored, newer) = (Stored::of(RELEASES[0]), r#"{ "version": 99, "servers": [] }"#);
    stored.project.write("flow.lock", newer);
    for (command, code) in [("check", 1), ("lock", 2)] {
        let said = stored.flow(&[command, "main.flow"]).with_code(code).stderr;
        assert_has(&said, "Upgrade Flow.");
        assert!(!said.contains("delete"), "{said}");
    }
    assert_eq!(stored.project.read("flow.lock"), newer);
}

#[test]
#[ignore = "not a test: it fills the folder of a new release"]
fn fill() {
    let release = RELEASES[RELEASES.len() - 1];
    assert!(!folder(release).join("home").exists(), "the folder {release} is full already");
    let stored = Stored::of(release);
    stored.flow(&["lock", "main.flow"]).with_code(0);
    stored.flow(&["compile", "main.flow", "-o", "main.ir.json"]).with_code(0);
    stored.flow(&["test", "main.flow", "--record", "--allow-writes"]).with_code(0);
    stored.flow(&["run", "main.flow", "--flow", "learn", "--id", "finished"]).with_code(0);
    stored.flow(&["run", "main.flow", "--set", "order=A-17", "--id", "waits"]).with_code(3);
    // That of the MCP server.
    std::fs::remove_dir_all(stored.project.path().join(".flow")).unwrap();
    keep(&stored, release);
}

#[test]
#[ignore = "not a test: it fills the folder of a new release"]
fn fill_kinds() {
    let name = format!("{}/kinds", RELEASES[RELEASES.len() - 1]);
    assert!(!folder(&name).join("home").exists(), "the folder {name} is full already");
    let stored = Stored::of(&name);
    stored.flow(&["run", "main.flow", "--set", "fill=true", "--id", "waits"]).with_code(3);
    keep(&stored, &name);
}

fn keep(stored: &Stored, name: &str) {
    for name in ["home/.gitignore", "home/journal.lock"] {
        drop(std::fs::remove_file(stored.project.path().join(name)));
    }
    copy(stored.project.path(), &folder(name));
}
