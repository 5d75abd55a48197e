//! `flow serve` under load: agent runs held through a SIGKILL and a restart, and then as many as it can do.
//!
//! `cargo bench --bench load [-- RUNS]`. It needs Linux, whose `/proc` has the server's memory.

#[allow(dead_code, reason = "this needs only a part of it")]
#[path = "../tests/product/serve/client.rs"]
mod client;
#[allow(dead_code, reason = "this needs only a part of it")]
#[path = "../tests/product/support.rs"]
mod support;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use axum::extract::State;
use serde_json::{Value as Json, json};

use self::client::Served;
use self::support::{Project, wait_until};

const DEFAULT_RUNS: usize = 1000;
const MODEL_LATENCY: Duration = Duration::from_millis(100);
const RUNS_A_CLIENT: usize = 10;

/// Each run asks the model twice, with a tool call between.
const SOURCE: &str = r#"
resource ai: openai { name: "stand-in", baseUrl: "URL/v1", retry: { attempts: 1 } }

/// Gives the status of an order.
flow status(order: int) -> string { output: "Order {{ order }} has shipped." }

flow main(order: int) -> string {
  node help: agent { ai <- ai, tools <- [status], prompt: "{{ order }}" }
  output: help.response
}"#;

#[derive(Default)]
struct Model {
    /// Second rounds get no answer.
    holding: AtomicBool,
    held: AtomicUsize,
    first_rounds: AtomicUsize,
}

/// Asks for the order's status, and then repeats it.
async fn complete(State(model): State<Arc<Model>>, axum::Json(request): axum::Json<Json>) -> axum::Json<Json> {
    let last = request["messages"].as_array().unwrap().last().unwrap();
    let text = last["content"].as_str().unwrap();
    let (message, finish_reason) = if last["role"] == "tool" {
        if model.holding.load(SeqCst) {
            model.held.fetch_add(1, SeqCst);
            std::future::pending::<()>().await;
        }
        (json!({ "role": "assistant", "content": text }), "stop")
    } else {
        model.first_rounds.fetch_add(1, SeqCst);
        let function = json!({ "name": "status", "arguments": format!("{{\"order\": {text}}}") });
        (
            json!({ "role": "assistant", "tool_calls": [{ "id": "c", "type": "function", "function": function }] }),
            "tool_calls",
        )
    };
    tokio::time::sleep(MODEL_LATENCY).await;
    axum::Json(json!({
        "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
        "usage": { "prompt_tokens": 10, "completion_tokens": 5 },
    }))
}

/// Gives its URL.
fn start_model(runtime: &tokio::runtime::Runtime, model: Arc<Model>) -> String {
    let _context = runtime.enter();
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let routes = axum::Router::new().fallback(complete).with_state(model);
    runtime.spawn(axum::serve(socket.listen(4096).unwrap(), routes).into_future());
    url
}

/// The most that the server has held in memory.
fn peak_mib(served: &mut Served) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", served.process.child().id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
}

/// Each client on a thread of its own.
fn at_once<T: Send>(clients: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..clients).map(|client| scope.spawn(move || work(client))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn is_right(run: &Json, order: usize) -> bool {
    run["output"].as_str().is_some_and(|output| output.contains(&format!("Order {order} has shipped.")))
}

fn crash(project: &Project, model: &Model, runs: usize) {
    let limit = runs.to_string();
    let mut served = Served::start(project, &["--max-runs", &limit]);
    println!("| memory with no run | {} MiB |", peak_mib(&mut served));
    model.holding.store(true, SeqCst);
    let ids = at_once(runs, |order| served.begin("main", json!({ "order": order })));
    wait_until(|| model.held.load(SeqCst) == runs);
    println!("| memory with {runs} runs in a model call | {} MiB |", peak_mib(&mut served));
    served.kill();
    model.holding.store(false, SeqCst);

    let restart = Instant::now();
    let served = Served::start(project, &["--max-runs", &limit]);
    let ended = ids.iter().map(|id| served.get(&format!("/runs/{id}?wait=true")).with(200));
    let lost = ended.enumerate().filter(|(order, run)| !is_right(run, *order)).count();
    let repeated = model.first_rounds.load(SeqCst) - runs;
    println!("| after SIGKILL: runs lost; finished calls repeated | {lost}; {repeated} |");
    println!("| from the restart until all {runs} have ended | {:.2} s |", restart.elapsed().as_secs_f64());
    assert_eq!((lost, repeated), (0, 0));
}

fn throughput(project: &Project, clients: usize) {
    let mut served = Served::start(project, &["--max-runs", &clients.to_string()]);
    let start = Instant::now();
    let one_run = |order: usize| {
        let sent = Instant::now();
        let run = served.post("/flows/main/runs", json!({ "order": order })).with(200);
        assert!(is_right(&run, order), "{run}");
        sent.elapsed()
    };
    let mut times = at_once(clients, |client| [client; RUNS_A_CLIENT].map(one_run)).concat();
    let rate = times.len() as f64 / start.elapsed().as_secs_f64();
    times.sort();
    let [median, slow] = [50, 99].map(|percent| times[(times.len() * percent).div_ceil(100) - 1].as_millis());
    println!("| {clients} | {rate:.0} | {median} ms | {slow} ms | {} MiB |", peak_mib(&mut served));
}

fn main() {
    let runs = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(DEFAULT_RUNS);
    rlimit::increase_nofile_limit(4 * runs as u64 + 1024).unwrap();
    let (runtime, model) = (tokio::runtime::Runtime::new().unwrap(), Arc::<Model>::default());
    let project = Project::new(&SOURCE.replace("URL", &start_model(&runtime, model.clone())));

    println!("| through a crash | |\n|---|---|");
    crash(&project, &model, runs);
    println!("\n| clients | runs a second | median | 99th percentile | peak memory |\n|---|---|---|---|---|");
    for clients in [1, runs.div_ceil(10), runs] {
        throughput(&project, clients);
    }
}
