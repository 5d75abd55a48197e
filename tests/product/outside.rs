//! The kinds that reach outside systems, together: in the graph, the journal and `flow test`.

use crate::outside_world::{Outside, assert_no_secret};
use crate::support::assert_has;

#[test]
fn the_graph_names_each_resource_and_operation() {
    let outside = Outside::new();
    let graph =
        ["main", "count"].map(|flow| outside.flow(&format!("graph main.flow --flow {flow}")).with_code(0).stdout);
    for kind in ["charts.getChart", "readDocument", "exec", "mail.send", "shop.execute", "shop.query"] {
        assert_has(&graph.concat(), &format!("</b><br>{kind}\""));
    }
    assert_has(&graph[0], r#"(["login"]):::resource -.-o|"auth"|"#);
}

#[test]
fn the_steps_that_the_page_shows_have_each_kind_and_no_secret() {
    let outside = Outside::new();
    assert_eq!(outside.flow("run main.flow --id r --events events.jsonl").output(), "Seen");
    assert_eq!(outside.writes(), (1, 1));
    let run = outside.project.show("r");
    let mut kinds = Vec::from_iter(run["steps"].as_array().unwrap().iter().map(|step| step["kind"].as_str().unwrap()));
    kinds.sort_unstable();
    assert_eq!(kinds, ["agent", "exec", "getChart", "http", "readDocument", "smtp.send", "writeText"]);
    assert_no_secret(&format!("{run}{}", outside.project.read("events.jsonl")));
    let journal = ["journal.db", "journal.db-wal"].map(|name| outside.project.path().join(".flow").join(name));
    for bytes in journal.iter().filter_map(|path| std::fs::read(path).ok()) {
        assert_no_secret(&String::from_utf8_lossy(&bytes));
    }

    assert_eq!(outside.flow("run main.flow --reuse r").output(), "Seen");
    assert_eq!(outside.web.count("/chart"), 2);
}

#[test]
fn a_test_writes_only_when_allowed_and_its_recording_needs_no_server_and_no_secret() {
    let outside = Outside::new();
    let project = &outside.project;
    project.write("main.flow", project.read("main.flow") + "test \"all\": main { expect output == \"Seen\" }\n");
    outside.flow("test").with_code(1);
    assert!(outside.web.seen().is_empty());
    outside.flow("test --record").with_code(1);
    assert_eq!(outside.writes(), (0, 0));

    outside.flow("test --record --allow-writes").with_code(0);
    let requests = outside.web.seen().len();
    project.flow(&["test"]).with_code(0);
    assert_eq!((outside.writes(), outside.web.seen().len()), ((1, 1), requests));
    assert_no_secret(&project.read("main.recording.json"));
}
