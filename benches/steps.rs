//! What one step of a run costs, with and without the journal, beside the floor and beside LangGraph.
//!
//! `cargo bench --bench steps`. With `LANGGRAPH_PYTHON` set to a Python that has `benches/requirements.txt`, it
//! also runs `langgraph_steps.py`.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use flow_effects::Effects;
use flow_engine::{Ending, Engine, NewRun, Options};
use flow_ir::{Program, Record, Value};
use futures::future::join_all;

const STEPS: usize = 1000;
/// Each figure is the median of this many runs, after one that warms up.
const RUNS: usize = 9;
const AT_ONCE: usize = 100;

/// Each step is a sub-flow that adds 1. `inside` can give it a node, whose result is committed before the next starts.
fn chain(inside: &str) -> Arc<Program> {
    let nodes: String = (1..=STEPS).map(|n| format!("node n{n}: add {{ n: n{} }}\n", n - 1)).collect();
    let source = format!(
        "flow add(n: int) -> int {{ {inside}\n output: n + 1 }}\nflow main(n0: int) -> int {{ {nodes} output: n{STEPS} }}"
    );
    Arc::new(flow_compiler::compile_source(&source).unwrap())
}

async fn run(engine: &Engine, program: &Arc<Program>) {
    let arguments = Record::from_iter([("n0".into(), Value::Int(0))]);
    let new = NewRun::new(program.clone(), program.entries[1].clone(), arguments);
    let ending = engine.start(new, Options::default()).await.unwrap().finish().await.unwrap();
    assert_eq!(ending, Ending::Finished(Ok(Value::Int(STEPS as i64))));
}

/// Wall time in microseconds.
async fn time_a_step(steps: usize, mut work: impl AsyncFnMut()) -> f64 {
    let mut times = Vec::new();
    for _ in 0..=RUNS {
        let start = Instant::now();
        work().await;
        times.push(start.elapsed());
    }
    times[1..].sort();
    times[1 + RUNS / 2].as_secs_f64() * 1e6 / steps as f64
}

async fn one_synced_commit(folder: &Path) -> f64 {
    let db = rusqlite::Connection::open(folder.join("floor.db")).unwrap();
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (n)").unwrap();
    let mut insert = db.prepare("INSERT INTO t VALUES (1)").unwrap();
    time_a_step(STEPS, async || (0..STEPS).for_each(|_| assert_eq!(insert.execute([]).unwrap(), 1))).await
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let folder = tempfile::tempdir().unwrap();
    let (home, effects) = (folder.path(), Effects::from_env(folder.path()));
    let (pure, durable) = (chain(""), chain("node t: now {}"));

    let engine = Engine::without_journal(effects.clone());
    println!("| work | µs a step | bytes stored a step |\n|---|---|---|");
    println!("| Flow, no journal | {:.2} | |", time_a_step(STEPS, async || run(&engine, &pure).await).await);

    let engine = Engine::open(home, effects.clone()).unwrap();
    let alone = time_a_step(STEPS, async || run(&engine, &durable).await).await;
    // Closing the journal moves its write-ahead log into the file.
    drop(engine);
    let bytes = home.join("journal.db").metadata().unwrap().len() as usize / (STEPS * (RUNS + 1));
    println!("| Flow, durable | {alone:.0} | {bytes} |");

    let engine = Engine::open(home, effects).unwrap();
    let together = async || drop(join_all((0..AT_ONCE).map(|_| run(&engine, &durable))).await);
    println!("| Flow, durable, {AT_ONCE} runs at once | {:.0} | |", time_a_step(STEPS * AT_ONCE, together).await);
    println!("| one synced SQLite commit | {:.0} | |", one_synced_commit(home).await);

    if let Some(python) = std::env::var_os("LANGGRAPH_PYTHON") {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/langgraph_steps.py");
        assert!(Command::new(python).arg(script).arg(STEPS.to_string()).status().unwrap().success());
    }
}
