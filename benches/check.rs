//! How the time of `flow check` grows with a file's lines and with a flow's nodes, beside actionlint.
//!
//! `cargo bench --bench check`. `FLOW` names another binary to measure, and `ACTIONLINT` the peer.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

/// Each figure is the fastest of this many runs.
const RUNS: usize = 9;

/// 25 lines: a type, and a flow with a typed reply, a branch and templates.
const UNIT: &str = r#"type Triage@ = {
  priority: "routine" | "urgent"
  /// One sentence for the engineer on call.
  summary: string
}

flow support@(ticket: { id: string, text: string }) -> { reply: string, tokens: int } {
  node triage: llm<Triage@> {
    ai <- fast
    prompt: "Triage this ticket: {{ ticket.text }}"
  }
  node route: switch { on: data.value.priority }
  node page: http {
    method: "POST"
    url: "https://pager.example.com/tickets/{{ ticket.id }}"
    body: { text: triage.value.summary }
  }
  node answer: llm { ai <- fast, prompt: ticket.text }

  triage -> route
  route.urgent -> page
  route.routine -> answer
  output: { reply: answer.response ?? "Paged.", tokens: triage.usage.totalTokens }
}

"#;
const MODEL: &str = "resource fast: openai { name: \"any\" }\n";

fn many_flows(lines: usize) -> String {
    (0..lines / 25).fold(MODEL.to_owned(), |text, unit| text + &UNIT.replace('@', &unit.to_string()))
}

/// Diamonds in a row: a switch, two arms of which one has a handler, and a merge that reads them and the first node.
fn one_flow(nodes: usize) -> String {
    let diamond = |n: usize| {
        let last = n - 1;
        format!(
            "node s{n}: switch {{ on: len(data.response) > {n} }}
            node a{n}: llm {{ ai <- fast, prompt: data.response }}
            node b{n}: llm {{ ai <- fast, prompt: m0.response }}
            node h{n}: llm {{ ai <- fast, prompt: data.message }}
            node m{n}: llm {{ ai <- fast, prompt: a{n}.response ?? b{n}.response ?? h{n}.response }}
            m{last} -> s{n}\ns{n}.true -> a{n}\ns{n}.false -> b{n}\nb{n}.error -> h{n}\na{n} | b{n} | h{n} -> m{n}\n"
        )
    };
    let body: String = (1..=nodes / 5).map(diamond).collect();
    format!(
        "{MODEL}flow main() -> string {{\nnode m0: llm {{ ai <- fast, prompt: \"\" }}\n{body}output: m{}.response\n}}\n",
        nodes / 5
    )
}

/// Jobs of 50 steps, each of 5 lines and reading an output of the step before.
fn workflow(lines: usize) -> String {
    let step = |n: usize| {
        let (job, source) = match n % 50 {
            0 => (format!("  job{n}:\n    runs-on: ubuntu-latest\n    steps:\n"), "github.sha".to_owned()),
            _ => (String::new(), format!("steps.s{}.outputs.value", n - 1)),
        };
        let run = "run: echo \"value=$PREVIOUS\" >> \"$GITHUB_OUTPUT\"";
        format!(
            "{job}      - id: s{n}\n        name: Step {n}\n        env:\n          PREVIOUS: ${{{{ {source} }}}}\n        {run}\n"
        )
    };
    format!("on: push\njobs:\n{}", (0..lines / 5).map(step).collect::<String>())
}

/// Wall time in milliseconds of a whole process, which must accept the text and refuse it with the `typo` made.
fn measure(command: &[&str], file: &Path, text: &str, typo: (&str, &str)) -> f64 {
    let accepts = || {
        Command::new(command[0])
            .args(&command[1..])
            .arg(file)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .success()
    };
    std::fs::write(file, text.replacen(typo.0, typo.1, 1)).unwrap();
    assert!(!accepts(), "{command:?} missed the typo");
    std::fs::write(file, text).unwrap();
    let once = |_| {
        let start = Instant::now();
        assert!(accepts(), "{command:?} refused {}", file.display());
        start.elapsed().as_secs_f64() * 1e3
    };
    (0..RUNS).map(once).fold(f64::MAX, f64::min)
}

fn main() {
    let binary = std::env::var("FLOW").unwrap_or(env!("CARGO_BIN_EXE_flow").to_owned());
    let folder = tempfile::tempdir().unwrap();
    let flow =
        |text: &str| measure(&[&binary, "check"], &folder.path().join("main.flow"), text, (".response", ".respnse"));
    let peer = std::env::var("ACTIONLINT").ok();

    println!("| lines in one file | `flow check`, ms | µs a line | actionlint, ms |\n|---|---|---|---|");
    for lines in [1_000, 10_000, 100_000] {
        let time = flow(&many_flows(lines));
        let lint = |peer: &str| {
            measure(
                &[peer, "-shellcheck=", "-pyflakes="],
                &folder.path().join("ci.yml"),
                &workflow(lines),
                ("steps.s1.", "steps.x."),
            )
        };
        let peer = peer.as_deref().map_or("not run".to_owned(), |peer| format!("{:.0}", lint(peer)));
        println!("| {lines} | {time:.1} | {:.1} | {peer} |", time * 1e3 / lines as f64);
    }
    println!("\n| nodes in one flow | `flow check`, ms | µs a node |\n|---|---|---|");
    for nodes in [100, 1_000, 10_000] {
        let time = flow(&one_flow(nodes));
        println!("| {nodes} | {time:.1} | {:.1} |", time * 1e3 / nodes as f64);
    }
}
