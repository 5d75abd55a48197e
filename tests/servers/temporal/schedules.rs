//! Whose a schedule on Temporal is, and what it needs in order to fire.

use serde_json::json;

use super::Queue;
use super::serving::serve;
use crate::server::Server;
use crate::service::client::Served;
use crate::support::{Process, Project, assert_has, wait_until};

/// Its schedules fire only when a test triggers them.
fn source(word: &str, schedules: &[&str]) -> String {
    let schedule = |name| format!(r#"resource {name}: schedule {{ cron: "0 0 29 2 *", run <- tick }}"#);
    let flow = format!(r#"flow tick() {{ node get: http {{ url: "URL/{word}" }} }}"#);
    Vec::from_iter(schedules.iter().map(schedule).chain([flow])).join("\n")
}

fn project(server: &Server, name: &str, schedules: &[&str]) -> Project {
    let project = server.project(&source(name, schedules));
    project.write("flow.project", json!({ "version": 1, "name": name }).to_string());
    project
}

impl Queue {
    /// Waits until the queue has just these, each without `QUEUE.main.`.
    fn has_schedules(&self, expected: &[&str]) {
        wait_until(|| {
            let (list, prefix) = (self.temporal("schedule list").json(), format!("{}.main.", self.name));
            let all = list.as_array().unwrap().iter().map(|schedule| schedule["scheduleId"].as_str().unwrap());
            let mut ids = Vec::from_iter(all.filter_map(|id| id.strip_prefix(&prefix)));
            ids.sort_unstable();
            ids == expected
        });
    }

    fn fires(&self, schedule: &str, server: &Server, path: &str) {
        let before = server.count(path);
        self.temporal(&format!("schedule trigger --schedule-id ID.main.{schedule} --overlap-policy AllowAll"));
        wait_until(|| server.count(path) > before);
    }

    /// As Flow's first release made it: with no project.
    fn create_unowned(&self, project: &Project, name: &str) {
        let ir = Project::new(&project.read("main.flow")).flow(&["compile", "main.flow"]).output();
        let card = json!({ "flow": "main.flow#tick", "source": "main.flow", "asking": false, "waiting": false });
        let head = json!({ "machine": flow_machine::MACHINE_VERSION, "card": card });
        let inputs =
            [("head", head), ("ir", ir), ("arguments", json!({})), ("seeds", json!([]))].map(|(name, json)| {
                project.write(name, json.to_string());
                format!("--input-file {}", project.path().join(name).display())
            });
        let ids = format!("--schedule-id ID.main.{name} --workflow-id ID.main.{name}");
        let what = format!("--type flow.run.v1 --task-queue ID {}", inputs.join(" "));
        self.temporal(&format!("schedule create {ids} --interval 10000h --paused {what}"));
    }
}

#[test]
fn each_project_touches_only_its_own_schedules() {
    let (server, queue) = (Server::echo(), Queue::new());
    let (a, b) = (project(&server, "a", &["both", "own"]), project(&server, "b", &["both"]));
    let _worker = queue.worker();
    serve(&queue, &a, &[]).kill();
    queue.has_schedules(&["both", "own"]);
    for project in [&b, &a, &b] {
        serve(&queue, project, &[]).kill();
    }
    for (schedule, path) in [("both", "/a"), ("own", "/a"), ("both.b", "/b")] {
        queue.fires(schedule, &server, path);
    }
    queue.has_schedules(&["both", "both.b", "own"]);

    // The same project, deployed elsewhere and with no schedule left.
    serve(&queue, &project(&server, "a", &[]), &[]).kill();
    serve(&queue, &b, &[]).kill();
    queue.fires("both.b", &server, "/b");
    queue.has_schedules(&["both.b"]);
}

#[test]
fn a_schedule_that_names_no_project_is_neither_lost_nor_doubled() {
    let (server, queue) = (Server::echo(), Queue::new());
    let (a, _worker) = (project(&server, "a", &["nightly"]), queue.worker());
    queue.create_unowned(&a, "nightly");
    queue.has_schedules(&["nightly"]);

    let other = serve(&queue, &project(&server, "b", &["weekly"]), &[]);
    queue.fires("nightly", &server, "/a");
    wait_until(|| other.log().contains("names no project"));
    let namesake = project(&server, "c", &["nightly"]);
    let refused = Process::start(queue.prepare(&mut Served::command(&namesake))).wait();
    assert_has(&refused.error("CONFIGURATION_ERROR"), "temporal schedule delete");

    serve(&queue, &a, &[]).kill();
    serve(&queue, &namesake, &[]).kill();
    queue.fires("nightly", &server, "/a");
    queue.fires("nightly.c", &server, "/c");
    queue.has_schedules(&["nightly", "nightly.c", "weekly"]);
    let described = queue.temporal("schedule describe --schedule-id ID.main.nightly").json();
    assert_eq!(described["schedule"]["state"]["paused"], true);
}

#[test]
fn a_schedule_outlives_the_clean_up_of_the_store() {
    use std::os::unix::fs::PermissionsExt;
    let (server, queue) = (Server::echo(), Queue::new());
    let large = format!("flow other() -> string {{ output: \"{}\" }}", "long ".repeat(20_000));
    let project = server.project(&[source("a", &["nightly"]), large].join("\n"));
    std::fs::set_permissions(queue.store.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
    serve(&queue, &project, &[]).kill();
    let objects = queue.store.path().join("v1");
    let mode = objects.metadata().unwrap().permissions().mode();
    std::fs::remove_dir_all(objects).unwrap();
    let _worker = queue.worker();
    queue.fires("nightly", &server, "/a");
    assert_eq!(mode & 0o077, 0);
}
