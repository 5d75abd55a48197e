//! Worst cases, against figures worked out by hand.

use crate::support::{MAIN, compiler, rendered};

const MODELS: &str = r#"resource m: openai { name: "m", maxOutputTokens: 1000, price: { input: 1, output: 10 } }
resource free: openai { name: "free" }
/// Asks.
flow ask() { node a: llm { ai <- m, prompt: "", maxTokens: 100 } }
"#;

/// The calls, output tokens and price of a flow with this body.
fn worst(body: &str) -> [String; 3] {
    let compiler =
        compiler(&format!("{MODELS}flow main(docs: [string], go: bool, n: int, tools: [tool]) {{\n{body}\n}}"));
    assert_eq!(rendered(&compiler, MAIN), "");
    let (_, cost) = compiler.costs(MAIN).pop().unwrap();
    [cost.calls, cost.output_tokens, cost.output_usd].map(|bound| bound.to_string())
}

#[test]
fn calls_add_up_and_repairs_count() {
    assert_eq!(worst(""), ["0", "0", "0"]);
    assert_eq!(worst("node a: ask {}, node b: llm<int> { ai <- m, prompt: \"\" }"), ["4", "3100", "0.031"]);
    assert_eq!(worst("node a: ask { retry: { attempts: 3 } }"), ["3", "300", "0.003"]);
}

#[test]
fn only_the_dearest_branch_counts() {
    let body =
        "node s: switch { on: go }, node a: ask {}, node b: ask {}, node c: ask {}\ns.true -> a -> b\ns.false -> c";
    assert_eq!(worst(body), ["2", "200", "0.002"]);
}

#[test]
fn an_input_s_length_gives_a_formula() {
    let each = "node e: for d in docs { node l: loop s = 0 { max: 5, node a: ask {}, output: s } }, node b: ask {}";
    assert_eq!(worst(each), ["1 + 5 * len(docs)", "100 + 500 * len(docs)", "0.001 + 0.005 * len(docs)"]);
    assert_eq!(worst("node e: for i, d in docs { node a: ask {} }")[0], "len(docs)");
    assert_eq!(worst("node e: for key, d in { ...{ a: n, b: 1 }, a: 2 } { node a: ask {} }")[0], "2");
    assert_eq!(worst("node e: for i, row in [[n], [1, 2]] { node f: for x in row { node a: ask {} } }")[0], "3");
    assert_eq!(worst("node e: for d in slice(docs, 0, 3) { node a: ask {} }")[0], "3");
    assert_eq!(
        worst("node e: for i in range(n) { node f: for d in [x for x in docs if x != \"\"] { node a: ask {} } }")[0],
        "len(docs) * max(n, 0)"
    );
}

#[test]
fn an_agent_pays_for_its_rounds_and_its_tools() {
    let agent = "node a: agent { ai <- m, prompt: \"\", maxIterations: 4, maxToolCalls: 6, tools <- [ask] }";
    assert_eq!(worst(agent), ["11", "5600", "0.056"]);
}

#[test]
fn memories_pay_for_embeddings_summaries_and_facts() {
    let memories = r#"resource plain: session { key: "k" }
        resource rich: session<{ name: string? }> { key: "k", recentTurns: 2 }
        resource notes: semanticMemory { ai <- m, collection: "c" }
        resource brief: contextBuffer { ai <- m, strategy: "summarize" }
        resource graph: knowledgeGraph { name: "g" }
        node all: retrieve { query: "", from <- [plain, rich, notes, brief, graph] }"#;
    // `all` embeds its query once.
    let calls = |node: &str| worst(&format!("{memories}\nnode it: {node}"))[0].parse::<u32>().unwrap() - 1;
    let agent = |fields: &str| {
        calls(&format!("agent {{ ai <- m, prompt: \"\", maxIterations: 1, maxToolCalls: 5, {fields} }}"))
    };
    assert_eq!(
        ["plain", "rich", "notes", "brief", "graph"].map(|name| agent(&format!("memory <- [{name}]"))),
        [2, 6, 4, 3, 5]
    );
    assert_eq!([agent("knowledge <- [notes]"), agent("knowledge <- [notes], autoRetrieve: false")], [8, 7]);
    assert_eq!(calls(r#"rich.append { ai <- m, prompt: "", response: "" }"#), 4);
    assert_eq!(
        [calls(r#"notes.store { text: "a" }"#), calls("brief.store { data: 1 }"), calls("rich.recall {}")],
        [1, 1, 0]
    );
    assert_eq!([calls("notes.recall {}"), calls(r#"graph.append { ai <- m, prompt: "", response: "" }"#)], [1, 3]);
    assert_eq!(calls(r#"askKnowledge { ai <- m, from <- [notes], question: "" }"#), 2);
}

#[test]
fn a_choice_costs_as_its_dearest_side() {
    let ask = |fields: &str| {
        worst(&format!("resource it: openai {{ name: \"it\", {fields} }}\nnode a: llm {{ ai <- it, prompt: \"\" }}"))
    };
    assert_eq!(ask("maxTokens: 5, fallback <- if go then [m] else []")[1], "1000");
    assert_eq!(ask("maxTokens: 5, extra: if go then { max_tokens: 9, n: 2 } else null")[1], "18");
    for extra in
        ["{ max_tokens: null }", "{ max_tokens: n }", "{ options: { num_predict: -1 } }", "parseJson(docs[0] ?? \"\")"]
    {
        assert_eq!(
            ask(&format!("maxTokens: 5, extra: {extra}"))[1],
            "unbounded: the `extra` of `it` may lift the cap on a reply"
        );
    }
}

#[test]
fn what_cannot_be_known_says_why() {
    assert_eq!(
        worst("node e: for w in split(docs[0] ?? \"\", \" \") { node a: ask {} }")[0],
        "unbounded: the list of `e` has no known length"
    );
    assert_eq!(
        worst("node a: agent { ai <- m, prompt: \"\", tools <- tools }")[0],
        "unbounded: the tools of `a` are chosen during the run"
    );
    assert_eq!(
        worst("node a: llm { ai <- free, prompt: \"\", maxTokens: 5 }"),
        ["1", "5", "unbounded: `free` has no known `price`"]
    );
    assert!(
        worst("node a: llm { ai <- free, prompt: \"\" }")[1].starts_with("unbounded: `a` has no constant `maxTokens`")
    );
}
