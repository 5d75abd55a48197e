//! Working memories and blackboards.

use flow_protocol::ErrorType;
use serde_json::json;

use super::home::*;

#[test]
fn a_stored_time_comes_back_as_a_time() {
    let body = r#"resource w: workingMemory<{ at: time }> {}
        resource b: blackboard {}
        node set: w.set { key: "k", value: { at: "2026-03-01T10:30:00.000001+01:00" } }
        node get: w.get { key: "k" }
        node write: b.write { section: "s", key: "k", value: get.value.at }
        node all: b.section<time> { section: "s" }
        set -> get
        write -> all
        output: [entry.value + 1h for entry in all.entries]"#;
    assert_eq!(Home::new().run(flow("", body), []).output(), json!(["2026-03-01T10:30:00.000001Z"]));
}

#[test]
fn working_memory_sets_updates_and_deletes_within_one_run() {
    let body = r#"resource w: workingMemory<{ n: int?, wait: duration? }> {}
        node before: w.get { key: "k" }
        node set: w.set { key: "k", value: { n: 1, wait: 30s } }
        node change: w.update { key: "k", value: { n: 2 } }
        node get: w.get { key: "k" }
        node drop: w.delete { key: "k" }, node again: w.delete { key: "k" }
        node more: w.set { key: "left", value: {} }
        node start: w.list {}
        start -> before -> set -> change -> get -> drop -> again -> more
        output: [start.count, before, set.id, change.value.n, get, drop.deleted, again.deleted]"#;
    let expected = json!([0, { "value": null, "found": false }, "k", 2, { "value": { "n": 2, "wait": "30s" }, "found": true }, 1, 0]);
    let mut home = Home::new();
    for _ in 0..2 {
        let run = home.run(flow("", body), []);
        assert_eq!((run.output(), run.calls().len()), (expected.clone(), 0));
    }
    let missing = flow("resource w: workingMemory {}", "node u: w.update { key: \"k\", value: 1 }\noutput: u.value");
    assert_eq!(home.run(missing, []).error().error_type, ErrorType::NotFound);
}

#[test]
fn entries_end_by_their_ttl_and_the_oldest_makes_room() {
    let body = r#"resource w: workingMemory { maxEntries: 3, ttl: 1m }
        node all: for key in ["a", "b", "c", "a"] { concurrency: 1, node s: w.set { key: key, value: 1 } }
        node long: w.set { key: "d", value: 1, ttl: 1h }
        node first: sleep { duration: 59s }
        node kept: w.update { key: "c", value: 2 }, node extended: w.update { key: "a", value: 2, ttl: 2s }
        node full: w.list {}
        node second: sleep { duration: 1s }
        node later: w.list {}, node wipe: w.clear {}, node empty: w.list {}
        all -> long -> first -> kept -> extended -> full -> second -> later -> wipe -> empty
        output: [full.keys, later.keys, wipe.deleted, empty.count]"#;
    assert_eq!(output("", body), json!([["d", "c", "a"], ["d", "a"], 2, 0]));
}

#[test]
fn an_entry_with_no_time_to_live_is_never_read_and_takes_no_room() {
    let body = r#"resource w: workingMemory { maxEntries: 2 }
        node all: for key in ["a", "b"] { concurrency: 1, node s: w.set { key: key, value: 1 } }
        node new: w.set { key: "c", value: 1, ttl: 0s }, node old: w.set { key: "b", value: 2, ttl: 0s }
        node left: w.list {}
        all -> new -> old -> left
        output: left.keys"#;
    assert_eq!(output("", body), json!(["a"]));
}

#[test]
fn a_blackboard_keeps_values_and_a_log_of_writes() {
    let body = r#"resource b: blackboard<int> {}
        node one: b.write { section: "s", key: "x", value: 1 }
        node early: b.changes {}
        node two: b.write { section: "s", key: "y", value: 2 }
        node three: b.write { section: "s", key: "x", value: 3 }
        node four: b.write { section: "t", key: "x", value: 4 }
        node get: b.read { section: "s", key: "x" }, node part: b.section { section: "s" }
        node late: b.changes { since: early.version, limit: 2 }
        node wipe: b.clear { section: "s" }
        node gone: b.read { section: "s", key: "x" }, node left: b.changes {}
        node quiet: b.changes { since: left.version }
        one -> early -> two -> three -> four -> get -> part -> late -> wipe -> gone -> left
        output: {
          value: (get.value ?? 0) + 1
          section: ["{{ e.key }}={{ e.value }}" for e in part.entries]
          late: ["{{ c.section }}.{{ c.key }}={{ c.value }}" for c in late.changes]
          after: [wipe.deleted, gone.found, [c.value for c in left.changes], quiet.changes, quiet.version == left.version]
        }"#;
    let after = json!([2, false, [4], [], true]);
    let expected = json!({ "value": 4, "section": ["y=2", "x=3"], "late": ["s.y=2", "s.x=3"], "after": after });
    assert_eq!(output("", body), expected);
}

#[test]
fn a_named_board_is_shared_and_what_it_holds_is_validated() {
    let mut home = Home::new();
    let write = r#"flow writer() {
        resource b: blackboard { board: "team" }
        node w: b.write { section: "s", key: "k", value: "text" }
    }"#;
    home.run(sim(write), []).output();
    let mut read = |declaration: &str| {
        let body =
            format!("resource b: {declaration}\nnode r: b.read {{ section: \"s\", key: \"k\" }}\noutput: r.value");
        home.run(flow("", &body), [])
    };
    assert_eq!(read(r#"blackboard { board: "team" }"#).output(), "text");
    assert_eq!(read("blackboard {}").output(), json!(null));
    let error = read(r#"blackboard<int> { board: "team" }"#).error();
    assert_eq!(error.error_type, ErrorType::ValidationError);
    assert_has(error, "the value of \"k\" in `b` does not fit its type");
}
