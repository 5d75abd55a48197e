//! How long an editor waits for `flow lsp`, beside a cold `flow check` of the same project: 10,000 lines in 20 files.
//!
//! `cargo bench --bench editor`, or `cargo bench --bench editor -- PATH` to measure another `flow` binary.

#[allow(dead_code, reason = "the benchmark needs only a part of it")]
#[path = "../tests/product/lsp/client.rs"]
mod client;
mod timing;

use std::process::Command;

use client::{Client, position};
use serde_json::json;
use timing::{PAUSE, percentile, timed};

const FILES: usize = 20;
const FLOWS_A_FILE: usize = 16;
/// Typed into one flow of each file, just after [`TYPED_AFTER`]. Most of its beginnings are mistakes.
const TYPED: &str = " + data.value.summary";
const TYPED_AFTER: &str = "prompt: ticket.text";

/// Each file imports a type, a model and a flow from the first, and a flow from the one before it.
fn source(file: usize) -> String {
    let mut text = match file {
        0 => "type Ticket = { id: string, text: string }\n\
              resource fast: openai { name: \"fast\", apiKey: secret(\"KEY\") }\n\
              flow first(ticket: Ticket) -> string { output: ticket.id }\n"
            .to_owned(),
        _ => format!(
            "use {{ Ticket, fast }} from \"./part0.flow\"\nuse {{ step{0}x0 }} from \"./part{0}.flow\"\n\n",
            file - 1
        ),
    };
    text += "type Triage = { priority: \"routine\" | \"urgent\", summary: string }\n";
    let earlier = if file == 0 { "first".to_owned() } else { format!("step{}x0", file - 1) };
    for flow in 0..FLOWS_A_FILE {
        text += &format!(
            r#"
/// Answers a ticket, or pages someone.
flow step{file}x{flow}(ticket: Ticket) -> string {{
  node triage: llm<Triage> {{
    ai <- fast
    prompt: "Triage this ticket: {{{{ ticket.text }}}}"
  }}
  node route: switch {{ on: data.value.priority }}
  node page: http {{
    method: "POST"
    url: "https://pager.example.com/tickets/{{{{ ticket.id }}}}"
    body: {{ text: triage.value.summary, step: {flow} }}
    retry: {{ attempts: 3, backoff: 2s }}
  }}
  node answer: llm {{
    ai <- fast
    {TYPED_AFTER}
  }}
  node notes: for line in split(ticket.text, "\n") {{
    node note: llm {{ ai <- fast, prompt: "Summarize: {{{{ line }}}}" }}
    output: note.response
  }}
  node earlier: {earlier} {{ ticket: ticket }}
  let reply = answer.response ?? "An engineer has been paged."

  triage -> route
  route.urgent -> page
  route.routine -> answer

  output: "{{{{ reply }}}} {{{{ join(notes, ", ") }}}} {{{{ earlier }}}}"
}}
"#
        );
    }
    text
}

fn main() {
    let flow = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let flow = flow.as_deref().unwrap_or(env!("CARGO_BIN_EXE_flow"));
    let root = tempfile::tempdir().unwrap();
    let files: Vec<(String, String)> = (0..FILES).map(|file| (format!("part{file}.flow"), source(file))).collect();
    files.iter().for_each(|(name, text)| std::fs::write(root.path().join(name), text).unwrap());
    let check = || {
        let checked = Command::new(flow).args(["check", "--deny-warnings"]).arg(root.path()).output().unwrap();
        assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
    };

    let mut client = Client::start(flow, root.path());
    for (name, text) in &files {
        let version = client.open(name, text);
        client.diagnostics_of(name, version);
    }
    let (mut cold, mut diagnostics, mut completions) = (Vec::new(), Vec::new(), Vec::new());
    for (name, text) in &files {
        let start =
            position(text, text.match_indices(TYPED_AFTER).nth(FLOWS_A_FILE / 2).unwrap().0 + TYPED_AFTER.len());
        let after = |typed: usize| json!({ "line": start["line"], "character": start["character"].as_u64().unwrap() as usize + typed });
        for completes in [false, true] {
            let version = client.change(name, json!([{ "text": text }]));
            client.diagnostics_of(name, version);
            // Among the keystrokes, so that both meet the same load, and once the server is idle.
            std::thread::sleep(PAUSE * 2);
            cold.push(timed(check));
            for (typed, key) in TYPED.chars().enumerate() {
                std::thread::sleep(PAUSE);
                let edit = json!([{ "range": { "start": after(typed), "end": after(typed) }, "text": key }]);
                let time = timed(|| {
                    let version = client.change(name, edit);
                    if completes {
                        let items = client.request("textDocument/completion", client.at(name, after(typed + 1)));
                        assert!(key != '.' || items != json!([]));
                    } else {
                        let found = client.diagnostics_of(name, version);
                        assert!(key != '.' || !found.is_empty());
                    }
                });
                if completes { &mut completions } else { &mut diagnostics }.push(time);
            }
        }
    }

    let lines: usize = files.iter().map(|(_, text)| text.lines().count()).sum();
    let whole = percentile(&mut cold, 50);
    println!("{lines} lines in {FILES} files; {} keystrokes for each row.\n", diagnostics.len());
    println!("| wall time | median, ms | 95th percentile, ms | that over a cold check's median |\n|---|---|---|---|");
    println!("| a cold `flow check` | {whole:.1} | {:.1} | |", percentile(&mut cold, 95));
    for (work, times) in [("its diagnostics", &mut diagnostics), ("a completion", &mut completions)] {
        let (median, slow) = (percentile(times, 50), percentile(times, 95));
        println!("| from a keystroke to {work} | {median:.1} | {slow:.1} | {:.2} |", slow / whole);
    }
}
