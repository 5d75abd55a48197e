//! `flow serve --temporal`.

use serde_json::{Value as Json, json};

use super::Queue;
use crate::server::{Reply, Server};
use crate::service::client::{JSON, Served};
use crate::support::{Project, wait_until};

pub fn serve(queue: &Queue, project: &Project, arguments: &[&str]) -> Served {
    Served::of(queue.prepare(&mut Served::command(project)).args(arguments))
}

#[test]
fn servers_share_the_runs_of_a_cluster() {
    let source = r#"
        flow shout(letter: file) -> file {
          node read: readText { file: letter }
          node gate: approval { message: "Shout {{ read.text }}?" }
          node loud: writeText { name: "loud.txt", text: upper(read.text) + (gate.by ?? "") }
          output: loud.file
        }

        flow fetch(path: string) -> string { node get: http { url: "URL/{{ path }}" }, output: get.text }"#;
    let server = Server::start(|seen| match (&*seen.path, seen.earlier) {
        ("/flaky", 0) => Reply::status(503),
        ("/never", _) => Reply::never(),
        (path, _) => Reply::text(path),
    });
    let (queue, projects) = (Queue::new(), [server.project(source), server.project(source)]);
    let (_worker, first) = (queue.worker(), serve(&queue, &projects[0], &[]));

    let run = first.post_form("/flows/shout/runs", &[("letter", Some("letter.txt"), b"hello")]).with(202);
    let (id, request) = (run["id"].as_str().unwrap(), run["approvals"][0]["id"].as_str().unwrap());
    assert_eq!((&run["status"], &run["approvals"][0]["message"]), (&json!("waiting"), &json!("Shout hello?")));
    let old: Vec<Json> = first.events(id, None).take_while(|event| event["type"] != "run.status").collect();
    assert_eq!(old.last().unwrap()["type"], "approval.requested");
    first.kill();

    let second = serve(&queue, &projects[1], &[]);
    wait_until(|| second.get("/approvals").with(200)["approvals"][0]["id"] == request);
    let events = second.events(id, old.last().unwrap()["sseId"].as_str());
    let approve = format!("/runs/{id}/approvals/{request}/approve");
    let run = second.post(&approve, json!({ "by": "!" })).with(200);
    assert_eq!(second.get(run["output"]["url"].as_str().unwrap()).text(), "HELLO!");
    assert_eq!(second.get(run["input"]["letter"]["url"].as_str().unwrap()).text(), "hello");
    second.post(&approve, json!({})).error(409, "CONFLICT");
    let (statuses, events): (Vec<Json>, Vec<Json>) = events.partition(|event| event["type"] == "run.status");
    let types = Vec::from_iter(events.iter().map(|event| event["type"].as_str().unwrap()));
    assert_eq!(types, ["approval.decided", "node.completed", "node.started", "node.completed"]);
    assert_eq!(statuses.last().unwrap()["status"], "succeeded");
    assert_eq!(second.get(&format!("/runs/{id}/steps")).with(200)["steps"].as_array().unwrap().len(), 3);
    assert_eq!(second.get(&format!("/runs/{id}/graph")).status, 200);

    let keyed = || {
        second.request("POST", "/flows/fetch/runs", &[JSON, ("Idempotency-Key", &queue.name)], br#"{"path":"flaky"}"#)
    };
    let failed = keyed().with(200);
    assert_eq!((&failed["status"], &keyed().with(200)["id"]), (&json!("failed"), &failed["id"]));
    let resumed = second.post(&format!("/runs/{}/resume", failed["id"].as_str().unwrap()), json!({})).with(200);
    assert_eq!((&resumed["output"], server.count("/flaky")), (&json!("/flaky"), 2));

    let endless = second.begin("fetch", json!({ "path": "never" }));
    assert_eq!(second.post(&format!("/runs/{endless}/cancel"), json!({})).with(200)["status"], "cancelled");
    let statuses =
        |page: &Json| Json::from_iter(page["runs"].as_array().unwrap().iter().map(|run| run["status"].clone()));
    wait_until(|| statuses(&second.get("/runs").with(200)) == json!(["cancelled", "succeeded", "succeeded"]));
    let page = second.get("/runs?limit=2").with(200);
    assert_eq!(second.get(&format!("/runs?before={}", page["next"].as_str().unwrap())).with(200)["runs"][0]["id"], id);
    second.get("/runs/nothing").error(404, "NOT_FOUND");
    second.get("/runs/nothing/events").error(404, "NOT_FOUND");
    second.get(&format!("/files/{}/a.txt", "0".repeat(64))).error(404, "NOT_FOUND");
    assert_eq!((second.get("/health").status, second.get("/metrics").status), (200, 200));
    assert!(!projects[1].path().join(".flow/journal.db").exists());
}

#[test]
fn schedules_are_temporals_and_fire_with_no_server() {
    let flow = r#"flow tick(word: string) { node get: http { url: "URL/{{ word }}" } }"#;
    let often = r#"resource often: schedule { cron: "*/2 * * * * *", run <- tick, input: { word: "often" } }"#;
    let rare = r#"resource rare: schedule { cron: "30 9 13 * FRI,7", timezone: "Asia/Tokyo", run <- tick, input: { word: "rare" } }"#;
    let (server, queue) = (Server::echo(), Queue::new());
    let project = server.project(&[flow, often, rare].join("\n"));
    serve(&queue, &project, &[]).kill();
    let _worker = queue.worker();
    wait_until(|| server.count("/often") >= 2);
    let keys = Vec::from_iter(server.seen().iter().map(|seen| seen.header("idempotency-key").to_owned()));
    assert_ne!(keys[0], keys[1]);
    wait_until(|| queue.flow(&project, "runs --json --status succeeded").output()[0]["flow"] == "tick");

    let described = || queue.temporal("schedule describe --schedule-id ID.main.rare").json();
    let times = Vec::from_iter(
        described()["info"]["futureActionTimes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|time| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().in_tz("Asia/Tokyo").unwrap()),
    );
    let days = std::iter::successors(Some(times[0].clone()), |day| day.tomorrow().ok());
    let due = days.filter(|day| day.day() == 13 || [5, 7].contains(&day.weekday().to_monday_one_offset()));
    assert_eq!(times, Vec::from_iter(due.take(times.len())));
    assert!(times.len() > 5 && (times[0].hour(), times[0].minute(), times[0].second()) == (9, 30, 0));

    queue.temporal("schedule toggle --schedule-id ID.main.rare --pause");
    let is_listed = || queue.temporal("schedule list").stdout.contains(&format!("{}.main.often", queue.name));
    wait_until(is_listed);
    project.write("main.flow", server.source(&[flow, rare].join("\n")));
    let _served = serve(&queue, &project, &[]);
    wait_until(|| !is_listed());
    assert_eq!(described()["schedule"]["state"]["paused"], true);
}
