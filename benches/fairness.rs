//! How long a trivial run takes on `flow serve` while four other runs compute, against an idle server.
//!
//! `cargo bench --bench fairness [-- PATH]`, where PATH is another `flow` binary to measure.

#[allow(dead_code, reason = "this needs only a part of it")]
#[path = "../tests/product/serve/client.rs"]
mod client;
#[allow(dead_code, reason = "this needs only a part of it")]
#[path = "../tests/product/support.rs"]
mod support;

use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use self::client::Served;
use self::support::{FLOW, Project};

const BUSY_RUNS: usize = 4;
const SAMPLES: usize = 1000;
/// Between two trivial runs, so that they meet the others at any point of a turn.
const PAUSE: Duration = Duration::from_millis(3);
/// The 99th percentile may be this many times the idle median.
const MOST_TIMES_IDLE: f64 = 20.0;

/// Each of the last three would take hours.
const SOURCE: &str = r#"
flow trivial(n: int) -> int { output: n + 1 }

flow items(n: int) -> int {
  let xs = ["text {{ i }}" for i in range(25 * n)]
  node each: for x in xs { output: len([y for y in xs if y == x]) }
  output: len(each)
}

flow expressions(n: int) -> int {
  let xs = range(n)
  node each: for i in xs { output: len([x for x in xs if len([y for y in xs if y == x]) > i]) }
  output: len(each)
}

flow nodes(n: int) -> int {
  node rows: for _ in range(100 * n) {
    node cells: for i in range(n) { node next: trivial { n: i }, output: next }
    output: len(cells)
  }
  output: len(rows)
}"#;

/// The median and the 99th percentile, in milliseconds.
fn sample(served: &Served) -> [f64; 2] {
    let one_run = |n: usize| {
        sleep(PAUSE);
        let sent = Instant::now();
        assert_eq!(served.post("/flows/trivial/runs", json!({ "n": n })).with(200)["output"], n + 1);
        sent.elapsed()
    };
    let mut times: Vec<Duration> = (0..SAMPLES).map(one_run).collect();
    times.sort();
    [50, 99].map(|percent| times[(SAMPLES * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0)
}

fn main() -> ExitCode {
    let given = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let flow = std::fs::canonicalize(given.as_deref().unwrap_or(FLOW)).expect("the path of a `flow` binary");
    let project = Project::new(SOURCE);
    let mut command = project.command(flow.to_str().unwrap());
    let served = Served::of(command.args(["serve", "--listen", "127.0.0.1:0"]).env_remove("FLOW_TOKEN"));

    println!("| beside | median | 99th percentile | times the idle median |\n|---|---|---|---|");
    let [idle, idle_slow] = sample(&served);
    let row = |name: &str, [median, slow]: [f64; 2]| {
        println!("| {name} | {median:.1} ms | {slow:.1} ms | {:.1} |", slow / idle);
        slow / idle <= MOST_TIMES_IDLE
    };
    row("nothing", [idle, idle_slow]);
    let mut is_fair = true;
    for (name, flow) in [("short expressions", "items"), ("long expressions", "expressions"), ("nodes", "nodes")] {
        let busy: Vec<String> = (0..BUSY_RUNS).map(|_| served.begin(flow, json!({ "n": 4000 }))).collect();
        is_fair &= row(&format!("{BUSY_RUNS} runs of {name}"), sample(&served));
        for id in busy {
            assert_eq!(served.get(&format!("/runs/{id}")).with(200)["status"], "running");
            served.post(&format!("/runs/{id}/cancel"), json!({})).with(200);
        }
    }
    if is_fair { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
