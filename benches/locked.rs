//! What a large lock costs a check and an editor, with every operation of GitHub's API locked.
//!
//! `cargo bench --bench locked -- DOCUMENT [FLOW]`. The document is `generated/api.github.com.json` of the npm package
//! `@octokit/openapi`, and `FLOW` another binary to measure.

#[allow(dead_code, reason = "the benchmark needs only a part of it")]
#[path = "../tests/product/lsp/client.rs"]
mod client;
mod timing;

use std::path::Path;
use std::process::Command;

use client::{Client, position};
use serde_json::json;
use timing::{PAUSE, percentile, timed};

const ROUNDS: usize = 100;

const WITH_THREE: &str = r#"resource github: openapi { spec: "github.json" }

flow main(owner: string, repo: string) -> string {
  node about: github."repos/get" { owner: owner, repo: repo }
  node open: github."issues/list-for-repo" { owner: owner, repo: repo, state: "open" }
  node made: github."issues/create" { owner: owner, repo: repo, body: { title: "{{ len(open.value) }} are open" } }
  output: "{{ about.value.full_name }} {{ made.value.number }}"
}
"#;

const WITH_NONE: &str = r#"flow main(owner: string, repo: string) -> string {
  node about: http { url: "https://api.github.com/repos/{{ owner }}/{{ repo }}" }
  output: "{{ about.status }}"
}
"#;

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let Some(document) = arguments.next() else { return eprintln!("Give the path of GitHub's API document.") };
    let flow = arguments.next().unwrap_or(env!("CARGO_BIN_EXE_flow").to_owned());
    let run = |command: &str, folder: &Path| {
        let ended = Command::new(&flow).args([command, "main.flow"]).current_dir(folder).output().unwrap();
        assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    };
    let folders = [WITH_NONE, WITH_THREE, WITH_THREE].map(|source| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("main.flow"), source).unwrap();
        folder
    });
    let root = folders[1].path();
    std::fs::copy(document, root.join("github.json")).unwrap();
    let locking = timed(|| run("lock", root));
    let lock = std::fs::read_to_string(root.join("flow.lock")).unwrap();
    std::fs::write(folders[2].path().join("flow.lock"), lock.replace('\n', "\r\n").replace("  ", "\t")).unwrap();

    // In turns, so that all meet the same load.
    let mut checks = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        checks.iter_mut().zip(&folders).for_each(|(times, folder)| times.push(timed(|| run("check", folder.path()))));
    }

    let mut client = Client::start(&flow, root);
    let version = client.open("main.flow", WITH_THREE);
    client.diagnostics_of("main.flow", version);
    let [(mut operations, count), (mut fields, _)] = ["node made: github.", "made.value."].map(|before| {
        let at = position(WITH_THREE, WITH_THREE.find(before).unwrap() + before.len());
        let (mut times, mut count) = (Vec::new(), 0);
        for round in 0..ROUNDS {
            std::thread::sleep(PAUSE);
            let text = WITH_THREE.replace("are open", &format!("are {round:04}"));
            times.push(timed(|| {
                client.change("main.flow", json!([{ "text": text }]));
                let found = client.request("textDocument/completion", client.at("main.flow", at.clone()));
                count = found.get("items").unwrap_or(&found).as_array().unwrap().len();
            }));
            assert!(count > 10);
        }
        (times, count)
    });

    let megabytes = lock.len() as f64 / 1e6;
    println!("{count} operations offered; a lock of {megabytes:.1} MB, written in {:.1} s.\n", locking.as_secs_f64());
    println!("| wall time | median, ms | 95th percentile, ms | median over the first row's |\n|---|---|---|---|");
    let [none, three, reformatted] = &mut checks;
    let base = percentile(none, 50);
    for (work, times) in [
        ("`flow check` of a flow with no `openapi`", none),
        ("`flow check` of a flow that uses three operations", three),
        ("the same, with the lock in tabs and CRLF", reformatted),
        ("from a keystroke to the completion of an operation", &mut operations),
        ("from a keystroke to the completion of a reply's field", &mut fields),
    ] {
        let median = percentile(times, 50);
        println!("| {work} | {median:.1} | {:.1} | {:.1} |", percentile(times, 95), median / base);
    }
}
