//! The engine as a library: many runs in one process.

use std::rc::Rc;
use std::sync::Arc;

use flow_effects::Effects;
use flow_engine::{Ending, Engine, NewRun, Options, Update};
use flow_ir::{Record, Value};
use flow_machine::Decision;
use flow_protocol::ErrorType;
use futures::future::{join, join_all};
use tokio::sync::Notify;

#[tokio::test]
async fn runs_share_an_engine_and_each_hears_only_its_own_decision() {
    let source = r#"flow main(n: int) -> string {
      node gate: approval { message: "Go?", maxWait: if n % 3 == 2 then 1ms else 1d }
      output: "{{ n }} {{ gate.by ?? "" }}"
    }"#;
    let program = &Arc::new(flow_compiler::compile_source(source).unwrap());
    let home = tempfile::tempdir().unwrap();
    let engine = &Engine::open(home.path(), Effects::from_env(home.path())).unwrap();
    let runs = (0..300).map(|n| async move {
        let (id, asked) = (&format!("r{n}"), Rc::new(Notify::new()));
        let signal = asked.clone();
        let watcher = move |update| matches!(update, Update::Asking(_)).then(|| signal.notify_one()).unwrap_or(());
        let options = Options { watcher: Some(Rc::new(watcher)), stay: true, ..Options::default() };
        let arguments = Record::from_iter([("n".into(), Value::Int(n))]);
        let new =
            NewRun { id: Some(id.clone()), ..NewRun::new(program.clone(), program.entries[0].clone(), arguments) };
        let run = engine.start(new, options).await.unwrap();
        let person = async {
            if n % 3 == 2 {
                return;
            }
            asked.notified().await;
            assert!(engine.resume(id, Options::default()).await.is_err_and(|it| it.error_type == ErrorType::Conflict));
            match n % 3 {
                0 => drop(
                    engine
                        .decide(id, None, Decision { approved: true, by: Some(id.clone()), comment: None })
                        .await
                        .unwrap(),
                ),
                _ => engine.cancel(id).await.unwrap(),
            }
        };
        match (n % 3, join(run.finish(), person).await.0.unwrap()) {
            (0, Ending::Finished(Ok(output))) => assert_eq!(output, Value::string(format!("{n} r{n}"))),
            (1, Ending::Cancelled(_)) => {}
            (2, Ending::Finished(Err(error))) => assert_eq!(error.error_type, ErrorType::ApprovalTimeout),
            other => panic!("{other:?}"),
        }
    });
    join_all(runs).await;
    assert_eq!(engine.runs(|run| run.status.has_ended(), usize::MAX).unwrap().len(), 300);
}
