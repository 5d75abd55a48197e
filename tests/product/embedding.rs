//! The `flow` crate, as a Rust program uses it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use flow::{Decision, FunctionError, Outcome, Program, Runtime, Value, json};

use crate::server::{Reply, Server};
use crate::support::{Project, assert_has};

mod example {
    include!("../../examples/embed/main.rs");

    #[test]
    fn runs_and_is_the_one_in_the_manual() {
        main().unwrap();
        assert!(include_str!("../../docs/embedding.md").contains(include_str!("../../examples/embed/main.rs")));
    }
}

const STOCK: &str = r#"
/// How many of an item are in stock.
flow stock(sku: string) -> int {
  node count: hostCall<int> { name: "stock", input: sku }
  output: count.value
}"#;

fn builder(project: &Project) -> flow::Builder {
    Runtime::builder(project.path().join(".flow"))
}

#[test]
fn an_agent_calls_a_function_as_its_tool() {
    let server = Server::start(|seen| match seen.said_by("tool")[..] {
        [] => Reply::calls(&[("stock", json!({ "sku": "tea" }))]),
        [count, ..] => Reply::says(&format!("We have {count}.")),
    });
    let project = server.project(
        r#"use { stock } from "./stock.flow"
        flow main() -> string { node a: agent { ai <- ai, tools <- [stock], prompt: "Tea?" }, output: a.response }"#,
    );
    project.write("stock.flow", STOCK);
    let program = Program::from_file(project.path().join("main.flow")).unwrap();
    let runtime = builder(&project).function("stock", async |sku: String| Ok(sku.len())).build().unwrap();
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let run = tokio.spawn(async move { runtime.run_as("one", &program, "main", json!({})).await });
    assert_eq!(tokio.block_on(run).unwrap().unwrap(), Outcome::Finished(json!("We have 3.")));
    assert_eq!(project.show("one")["status"], "succeeded");
}

#[tokio::test]
async fn a_waiting_run_goes_on_in_another_runtime_without_calling_again() {
    let project = Project::new(&format!(
        r#"{STOCK}
        flow main() -> string {{
          node left: stock {{ sku: "tea" }}
          node ask: approval {{ message: "Sell {{{{ left }}}}?" }}
          output: "{{{{ ask.decision }}}} {{{{ left }}}} {{{{ ask.by ?? "" }}}} {{{{ ask.comment ?? "" }}}}"
        }}"#
    ));
    let program = Program::from_ir(&project.flow(&["compile", "main.flow"]).with_code(0).stdout).unwrap();
    let first = builder(&project).function("stock", async |_: Value| Ok(12)).build().unwrap();
    let Outcome::Waiting(requests) = first.run(&program, "main", json!({})).await.unwrap() else { panic!() };
    let [request] = &requests[..] else { panic!("{requests:?}") };
    assert_eq!((&*request.node, &*request.message), ("ask", "Sell 12?"));
    first.shutdown().await;

    let second = builder(&project).function("stock", async |_: Value| Ok(0)).build().unwrap();
    assert_eq!(second.resume(&request.run).await.unwrap(), Outcome::Waiting(requests.clone()));
    let outcome = second.decide(&request.run, &request.id, Decision::reject().by("ada").comment("no")).await;
    assert_eq!(outcome.unwrap(), Outcome::Finished(json!("rejected 12 ada no")));
}

#[tokio::test]
async fn a_failed_or_dropped_run_resumes() {
    let (project, program) = (Project::new(""), Program::from_source(STOCK).unwrap());
    let (calls, (started, mut hangs)) = (Arc::new(AtomicUsize::new(0)), tokio::sync::mpsc::unbounded_channel());
    let stock = move |_: Value| {
        let (call, started) = (calls.fetch_add(1, SeqCst), started.clone());
        async move {
            if call == 1 {
                started.send(()).unwrap();
                std::future::pending::<()>().await;
            }
            if call == 0 { Err(FunctionError::from("closed")) } else { Ok(call) }
        }
    };
    let runtime = builder(&project).function("stock", stock).build().unwrap();
    let error = runtime.run(&program, "stock", json!({ "sku": "tea" })).await.unwrap_err();
    assert_eq!(error.to_string(), "count: the function `stock` failed: closed");
    assert_eq!(error.to_json()["errorType"], "UPSTREAM_TOOL_ERROR");
    let run = error.run().unwrap();
    tokio::select! {
        outcome = runtime.resume(run) => panic!("{outcome:?}"),
        _ = hangs.recv() => {}
    }
    // The run is let go on the runtime's own thread, a moment after the drop.
    for _ in 0..10_000 {
        match runtime.resume(run).await {
            Err(error) if error.to_json()["errorType"] == "CONFLICT" => {}
            outcome => return assert_eq!(outcome.unwrap(), Outcome::Finished(json!(2))),
        }
    }
    panic!("the dropped run is still held");
}

#[tokio::test]
async fn each_mistake_has_an_error_that_names_it() {
    let (project, program) = (Project::new(STOCK), Program::from_source(STOCK).unwrap());
    let tea = json!({ "sku": "tea" });
    let panics = async |_: Value| -> Result<u8, FunctionError> { panic!("on purpose") };
    let cases = [
        (builder(&project), "stock", &tea, "names `stock`, which the runtime lacks", false),
        (builder(&project), "stok", &tea, "there is no flow `stok`; this file has stock", false),
        (builder(&project).function("stock", async |n: u8| Ok(n)), "stock", &json!({ "sku": 1 }), "sku", false),
        (builder(&project).function("stock", async |n: u8| Ok(n)), "stock", &tea, "wrong input for the function", true),
        (builder(&project).function("stock", async |_: Value| Ok("x")), "stock", &tea, "does not fit", true),
        (builder(&project).function("stock", panics), "stock", &tea, "panic", true),
    ];
    for (builder, flow, arguments, message, has_started) in cases {
        let error = builder.build().unwrap().run(&program, flow, arguments).await.unwrap_err();
        assert_has(&error.to_string(), message);
        assert_eq!(error.run().is_some(), has_started, "{error}");
    }
    assert_has(&project.run(&["--set", "sku=tea"]).error("CONFIGURATION_ERROR"), "Rust program");

    project.write("main.flow", "use { a } from \"./other.flow\"\nconst b = a");
    project.write("other.flow", "const a = typo");
    let compile = |name| Program::from_file(project.path().join(name)).unwrap_err().to_string();
    assert_has(&compile("main.flow"), "other.flow:1:11");
    assert_has(&compile("absent.flow"), "cannot read");
}

#[test]
fn a_programs_memories_are_those_of_its_project() {
    const CHAT: &str = r#"flow main() -> int {
      resource chat: session { key: "u1" }
      node add: chat.append { prompt: "Hi", response: "Hello" }, node past: chat.recall {}
      add -> past
      output: past.turns
    }"#;
    let project = Project::new(CHAT);
    let (runtime, tokio) = (builder(&project).build().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let turns = |program: Program| tokio.block_on(runtime.run(&program, "main", json!({}))).unwrap();
    let (file, text) =
        (|| Program::from_file(project.path().join("main.flow")).unwrap(), || Program::from_source(CHAT).unwrap());
    assert_eq!(turns(file()), Outcome::Finished(json!(1)));
    assert_eq!(project.run(&[]).output(), 2);
    assert_eq!(turns(file().in_project("other").unwrap()), Outcome::Finished(json!(1)));
    assert_eq!([turns(text()), turns(text())], [1, 2].map(|count| Outcome::Finished(json!(count))));
    assert_has(&text().in_project("a b").unwrap_err().to_string(), "ASCII letters");
}
