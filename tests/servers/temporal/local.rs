//! What a worker has to itself: secrets, files on its disk, and the processes that it starts.

use serde_json::json;

use super::Queue;
use crate::server::{CHAT, Reply, Server};
use crate::support::{FLOW, Project, assert_has};

#[test]
fn secrets_stay_on_the_workers() {
    const VALUE: &str = "sk-only-the-worker-knows";
    let source = r#"
        flow main(extra: secret) -> [string] {
          node get: http { url: "URL/echo", headers: { authorization: secret("KEY"), extra: extra } }
          node refused: http { url: "URL/refuse", query: { key: secret("KEY") } }
          output: [get.text, errorOf(refused).errorType ?? "", env("REGION") ?? ""]
        }"#;
    let server = Server::start(|seen| match &*seen.path {
        "/echo" => Reply::text(&format!("{} {}", seen.header("authorization"), seen.header("extra"))),
        _ => Reply::status(403),
    });
    let (queue, project) = (Queue::without_store(), server.project(source));
    let ignorant = queue.worker();
    let refusal =
        queue.flow(&project, r#"run main.flow --id ID --set extra={"env":"KEY"}"#).error("CONFIGURATION_ERROR");
    assert_has(&refusal, "the secret KEY is not set");
    assert_has(&refusal, "on the workers");
    assert!(server.seen().is_empty());
    ignorant.process.kill();

    let _worker = queue.worker_with("worker", &[("KEY", VALUE), ("REGION", "north")]);
    let output = queue.flow(&project, "resume ID").output();
    assert_eq!((&output[0], &output[2]), (&json!("[secret KEY] [secret KEY]"), &json!("north")));
    assert!(server.seen().iter().any(|seen| seen.header("authorization") == VALUE));
    let history = queue.decoded_history();
    assert_has(&history, "[secret KEY] [secret KEY]");
    assert_has(&history, "/refuse");
    assert!(!history.contains(VALUE), "{history}");
}

#[test]
fn an_embedded_store_is_refused_with_the_reason() {
    let source = r#"
        resource chat: session { key: "k" }
        resource file: sqlite { path: "notes.db" }
        resource notes: session { key: "k", store <- file }
        flow implied() { node wipe: chat.clear {} }
        flow named() { node wipe: notes.clear {} }
        flow unrelated() -> int { output: 1 }
        flow unknown(place: store?) {
          resource maybe: session { key: "k", store <- place }
          node wipe: maybe.clear {}
        }
        flow late() { node inner: unknown {} }"#;
    let (queue, project) = (Queue::new(), Project::new(source));
    let refusal = |flow| queue.flow(&project, &format!("run main.flow --flow {flow}")).error("CONFIGURATION_ERROR");
    assert_has(&refusal("implied"), "the session `chat` keeps its data in a SQLite file");
    assert_has(&refusal("named"), "the sqlite `file`");
    let _worker = queue.worker();
    assert_has(&refusal("late"), "a `store` that all workers reach");
    assert_eq!(queue.flow(&project, "run main.flow --flow unrelated").output(), 1);
}

#[test]
fn a_run_keeps_to_one_local_process_until_its_worker_is_lost() {
    let source = r#"
        resource local: mcp { command: ["sh", "-c", "WHO=$$ exec FLOW serve --stdio FOLDER/who.flow"] }

        flow ask() -> [string] {
          node all: for n in range(12) {
            node who: local.who {}
            output: who.text
          }
          output: unique(all)
        }

        flow main() -> [[string]] {
          node before: ask {}
          node gate: approval { message: "?" }
          node after: ask {}
          before -> gate
          gate.approved -> after
          output: [before, after ?? []]
        }"#;
    let (queue, project) = (Queue::new(), Project::new(""));
    project.write("main.flow", source.replace("FLOW", FLOW).replace("FOLDER", &project.path().display().to_string()));
    project.write("who.flow", "/// Names this process.\nflow who() -> string { output: env(\"WHO\") ?? \"\" }");
    project.flow(&["lock", "main.flow"]).with_code(0);
    let first = [queue.worker(), queue.worker()];
    queue.flow(&project, "run main.flow --id ID").with_code(3);
    drop(first);
    let _second = [queue.worker(), queue.worker()];
    let output: Vec<Vec<String>> = serde_json::from_value(queue.flow(&project, "approve ID").output()).unwrap();
    assert!(output[0].len() == 1 && output[1].len() == 1 && output[0] != output[1], "{output:?}");
}

#[test]
fn a_browser_stays_on_one_worker_and_moves_once_when_that_stops() {
    let source = r#"
        flow main() -> { success: bool, warnings: [string], screenshots: [file] } {
          node w: webAgent { ai <- ai, task: "Go", startUrl: "URL/0", timeout: 10m }
          output: w
        }"#;
    let server = Server::start(|seen| {
        let round = seen.said_by("assistant").len();
        match round {
            _ if seen.path != CHAT => Reply::bytes("text/html", "<h1>Page</h1>"),
            1 if seen.earlier == 1 => Reply::never(),
            0..4 => {
                Reply::calls(&[("navigate", json!({ "url": format!("http://{}/{}", seen.header("host"), round + 1) }))])
            }
            _ => Reply::says("Done."),
        }
    });
    let (queue, project) = (Queue::new(), server.project(source));
    let (mut first, run) = (queue.worker_with("worker --drain 1s", &[]), queue.start(&project, "run main.flow"));
    crate::support::wait_until(|| server.count(CHAT) == 2);
    let mut others = [queue.worker(), queue.worker()];
    first.process.signal("TERM");
    let output = run.wait().output();
    assert_eq!((&output["success"], output["warnings"].as_array().unwrap().len()), (&json!(true), 1), "{output}");
    // The new browser loads the last address in place of the action that found none.
    assert_eq!(["/0", "/1", "/2", "/3", "/4"].map(|page| server.count(page)), [1, 2, 0, 1, 1]);
    assert!(std::fs::read(output["screenshots"][0]["path"].as_str().unwrap()).unwrap().starts_with(b"\x89PNG"));
    others.iter_mut().for_each(|worker| worker.process.signal("TERM"));
    others.into_iter().chain([first]).for_each(|worker| drop(worker.process.wait().with_code(0)));
}

#[test]
fn the_workers_variables_decide_which_secrets_are_needed() {
    let source = r#"
        flow main() -> string {
          node get: http { url: "URL/", headers: { key: if env("STAGE") == "prod" then secret("KEY") else "none" } }
          output: get.text
        }"#;
    let server = Server::start(|seen| Reply::text(seen.header("key")));
    let (queue, project) = (Queue::without_store(), server.project(source));
    let in_production = queue.worker_with("worker", &[("STAGE", "prod")]);
    assert_has(&queue.flow(&project, "run main.flow").error("CONFIGURATION_ERROR"), "the secret KEY is not set");
    in_production.process.kill();

    let _worker = queue.worker();
    assert_eq!(queue.flow(&project, "run main.flow").output(), "none");
}
