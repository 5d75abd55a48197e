//! Completion, type definitions, and types that are half typed.

use serde_json::{Value as Json, json};

use super::{Client, edited, marked, position};
use crate::support::Project;

const LIB: &str = "//- lib.flow\ntype Ticket = { tags: [string], id: int, by: { name: string }, kind: Kind }\n\
    type Kind = \"low\" | \"high\" | \"top\"\nconst greeting = \"a\"\nconst count = 1\nfn double(n: int) -> int = n * 2\n\
    flow notify(text: string) {}\n";

fn completions(source: &str) -> (Project, Client, Vec<Json>) {
    let (project, mut client, params) = marked(source, json!({}));
    let items = client.request("textDocument/completion", params).as_array().unwrap().clone();
    (project, client, items)
}

fn labels(source: &str) -> Vec<String> {
    completions(source).2.iter().map(|item| item["label"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_name_from_another_file_brings_its_import() {
    for (text, label) in [
        ("const a: int = cou$0\n", "count"),
        ("const a = dou$0(1)\n", "double"),
        ("fn f(t: Tick$0) = t.id\n", "Ticket"),
        ("flow f() { node n: noti$0 { text: \"a\" } }\n", "notify"),
        ("use { count } from \"./lib.flow\"\nconst a = [count, len(gre$0)]\n", "greeting"),
    ] {
        let (project, _client, items) = completions(&format!("{text}{LIB}"));
        let item = items.iter().find(|item| item["label"] == label).unwrap_or_else(|| panic!("no {label} in {text}"));
        let edits = json!([item["textEdit"], item["additionalTextEdits"][0]]);
        project.write("main.flow", edited(&project.read("main.flow"), &edits));
        project.flow(&["check"]).with_code(0);
    }
    assert_eq!(
        labels(&format!("flow f(s: string, n: int) -> int {{ output: $0 }}\n{LIB}"))[..4],
        ["n", "count", "double", "s"]
    );
    let cyclic = "const a = 1\nconst b = $0\n//- user.flow\nuse { a } from \"./main.flow\"\nconst twice = a";
    assert!(!labels(cyclic).contains(&"twice".to_owned()));
}

#[test]
fn strings_and_tags_offer_what_fits_first() {
    let with = |text: &str| {
        labels(&format!("use {{ Ticket }} from \"./lib.flow\"\nfn f(ts: [Ticket], t: Ticket) = {text}\n{LIB}"))
    };
    for end in ["", "\")"] {
        assert_eq!(with(&format!("sortBy(ts, \"$0{end}")), ["id", "kind", "by.name", "tags", "by"]);
    }
    assert_eq!(with("groupBy(ts, \"$0")[..2], ["tags", "id"]);
    assert_eq!(with("pick(t, [\"$0").len(), 5);
    assert_eq!(with("t[\"$0\"]"), ["tags", "id", "by", "kind"]);
    assert_eq!(with("t.kind in [\"$0"), ["low", "high", "top"]);
    assert_eq!(with("t.kind not in [\"low\", \"$0\"]"), ["high", "top"]);
    assert_eq!(with("\"{% $0")[..2], ["if", "for"]);
    assert_eq!(with("\"{% if true %}a{% $0\"")[..3], ["endif", "else", "elif"]);
    assert_eq!(with("\"\"\"\n{% for x in ts %}\n{% e$0 %}\n\"\"\"")[0], "endfor");
}

#[test]
fn a_half_typed_type_costs_its_importers_nothing() {
    let main = "use { Ticket, Kind } from \"./lib.flow\"\n\
        flow f(t: Ticket, k: Kind) -> Ticket {\n node s: switch { on: k }\n node w: now {}\n s.low -> w\n s.default -> w2\n\
        node w2: sleep { duration: 1s, when: t.id > 0 and k == \"low\" }\n output: { id: t.id } }\n";
    let (_project, mut client, _) = marked(main, json!({}));
    for (ticket, kind) in [
        ("{ id: int, owner\n", "\"low\" | \"high\" |\n"),
        ("{\n id: int\n owner string\n}\n", "\"low\" | \"high\" | Oth\n"),
        ("{ id: int, owner: [\n", "\"low\" | \"high\" | \"\n"),
        ("{ id: int, owner: [str }\n", "\"low\" | \"high\"\n"),
    ] {
        client.open("lib.flow", &format!("type Ticket = {ticket}type Kind = {kind}"));
        let version = client.open("main.flow", main);
        assert_eq!(client.diagnostics_of("main.flow", version), Vec::<Json>::new(), "with {ticket}");
        let mut first = |before: &str| {
            let params = client.at("main.flow", position(main, main.find(before).unwrap() + before.len()));
            client.request("textDocument/completion", params)[0]["label"].clone()
        };
        assert_eq!([first("when: t."), first("k == \""), first("output: { ")], ["id", "high", "id"], "with {ticket}");
    }
}

#[test]
fn a_value_leads_to_its_type() {
    for (text, lines) in [
        ("fn f(t: Ticket) = $0t", vec![0]),
        ("fn f(ts: [Ticket]?) = $0ts", vec![0]),
        ("fn f(t: Ticket) = t.$0kind", vec![1]),
        ("fn f(t: Ticket) -> Kind = t.kind\nfn g(t: Ticket) = $0f(t)", vec![1]),
        ("fn f(x: Ticket | Kind) = $0x", vec![0, 1]),
        ("fn f(k: Kind) = if k == \"low\" then $0k else null", vec![1]),
        ("flow f(m: model) { node $0a: llm<Ticket> { ai <- m, prompt: \"\" } }", vec![0]),
        ("fn f(t: Ticket) = t.$0id", vec![]),
    ] {
        let (_project, mut client, params) =
            marked(&format!("use {{ Ticket, Kind }} from \"./lib.flow\"\n{text}\n{LIB}"), json!({}));
        let found = client.request("textDocument/typeDefinition", params);
        let found: Vec<Json> =
            found.as_array().into_iter().flatten().map(|it| json!([it["uri"], it["range"]["start"]])).collect();
        let expected = |line: &i32| json!([client.uri("lib.flow"), { "line": line, "character": 5 }]);
        assert_eq!(found, Vec::from_iter(lines.iter().map(expected)), "in {text}");
    }
}
