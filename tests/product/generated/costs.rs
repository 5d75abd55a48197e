//! No run spends more than `flow check --cost` says. The stand-in takes all that each request allows.

use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value as Json, json};

use super::seeds;
use crate::server::{CHAT, Reply, Seen, Server};
use crate::support::Project;

/// What a reply with no cap takes.
const UNCAPPED_TOKENS: u64 = 100_000;

/// A model's name is its price in USD for 1,000 tokens. That of one that is down has a `-` before it.
fn model(name: &str, price: u32, is_down: bool, more: &str) -> String {
    let sign = if is_down { "-" } else { "" };
    format!(
        "resource {name}: openai {{ name: \"{sign}{price}\", baseUrl: \"URL/v1\", price: {{ input: 0, output: {price}000 }}, \
         retry: {{ attempts: 2, backoff: 1ms }}\n{more} }}\n"
    )
}

struct Writer {
    random: StdRng,
    names: u32,
}

impl Writer {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices.choose(&mut self.random).unwrap().to_string()
    }

    fn program(&mut self) -> String {
        let mut source = model("small", 1, false, "maxOutputTokens: 10");
        source += &model("big", 7, false, &self.pick(&["maxOutputTokens: 500", "maxTokens: 300"]));
        let extras = ["max_tokens: 999", "max_completion_tokens: 70", "n: 3", "user: \"u\"", "top_k: 2"];
        source += &model("odd", 2, false, &format!("maxOutputTokens: 20, extra: {{ {} }}", self.pick(&extras)));
        source += &model(
            "down",
            1,
            true,
            &format!("maxOutputTokens: 5, fallback <- {}", self.pick(&["[big]", "[odd, big]"])),
        );
        source += "resource guard: guardrail { maxTokensPerResponse: 400, maxIterations: 2 }
            resource notes: semanticMemory { ai <- small, collection: \"notes\" }
            resource talk: session<{ name: string? }> { key: \"k\", recentTurns: 1 }
            /// Helps.
            resource helper: subagent { tools <- [ask], maxIterations: 1, maxToolCalls: 1 }
            /// Asks.
            flow ask(ai: model = small) { node a: llm { ai <- ai, prompt: \"Hi\" } }
            resource relayed: toolInstance { tool <- ask }
            resource dear: toolInstance { tool <- relayed, with: { ai <- big } }
            flow main(c: bool, n: int, docs: [string], chosen: model = big) {\n";
        let fallback =
            self.pick(&["if c then [big] else []", "if c then [small] else [odd]", "[if c then big else down]"]);
        source += &model("local", 1, true, &format!("maxOutputTokens: 5, fallback <- {fallback}"));
        source + &self.body(2) + "}\n"
    }

    fn body(&mut self, depth: u32) -> String {
        (0..self.random.random_range(1..=depth + 1)).map(|_| self.node(depth)).collect()
    }

    fn node(&mut self, depth: u32) -> String {
        self.names += 1;
        let name = format!("n{}", self.names);
        let ai = self.pick(&["small", "small", "big", "odd", "down", "local", "chosen", "if c then small else big"]);
        let cap = self.pick(&["", "", "maxTokens: 8", "maxTokens: if c then 3 else 200"]);
        let action = match self.random.random_range(0..if depth == 0 { 7 } else { 11 }) {
            0 => format!("llm {{ ai <- {ai}, prompt: \"Hi\"\n{cap} }}"),
            1 => format!(
                "llm<{{ n: int }}> {{ ai <- {ai}, prompt: \"Hi\", repairs: {}\n{cap} }}",
                self.pick(&["0", "2"])
            ),
            2 => {
                format!("ask {{ ai <- {ai}\n{} }}", self.pick(&["", "when: c", "retry: { attempts: 2, backoff: 1ms }"]))
            }
            3 => {
                let texts = ["text: \"a\"", "texts: docs", "texts: [\"t{{ i }}\" for i in range(230)]"];
                format!("embeddings {{ ai <- small, {} }}", self.pick(&texts))
            }
            4 | 5 => {
                let tools = self.pick(&["[ask]", "[dear]", "[helper]", "if c then [dear] else [ask]"]);
                let more = self.pick(&[
                    "",
                    "guardrails <- [guard]",
                    "memory <- [talk, notes]",
                    "knowledge <- [notes]",
                    "mode: \"subagents\"",
                    "mode: \"subagents\", step: true",
                ]);
                let limits = self.pick(&["maxIterations: 1, maxToolCalls: 1", "maxIterations: 2, maxToolCalls: 2"]);
                format!("agent {{ ai <- {ai}, prompt: \"Hi\", tools <- {tools}, {limits}\n{more}\n{cap} }}")
            }
            6 => self.pick(&[
                "dear.run { ai <- small, prompt: \"Hi\" }",
                "helper.run { ai <- odd, prompt: \"Hi\" }",
                "notes.store { text: \"Hi\" }",
                "talk.append { ai <- big, prompt: \"Hi\", response: \"Hi\" }",
                "reflection { ai <- small, content: \"Hi\", maxRevisions: 1 }",
            ]),
            7 | 8 => {
                let list = self.pick(&[
                    "docs",
                    "range(n)",
                    "range(n)",
                    "[1, 2]",
                    "slice(docs, 0, 1)",
                    "if c then [1] else []",
                ]);
                format!("for item in {list} {{\n{}}}", self.body(depth - 1))
            }
            9 => {
                format!("loop state = 0 {{\nmax: {}\n{}output: state\n}}", self.pick(&["2", "n"]), self.body(depth - 1))
            }
            _ => {
                let arm = |writer: &mut Writer, port: &str| {
                    let target = writer.names + 1;
                    format!("{}{name}.{port} -> n{target}\n", writer.node(depth - 1))
                };
                return format!("node {name}: switch {{ on: c }}\n{}{}", arm(self, "true"), arm(self, "false"));
            }
        };
        // A failure is handled, so that the run goes on spending.
        format!("node {name}: {action}\nnode after{name}: now {{}}\n{name}.error -> after{name}\n")
    }
}

/// Calls, output tokens and their price.
type Spent = [f64; 3];

/// With `is_flaky`, each model spoils its first attempts after it has written them.
fn answer(seen: &Seen, spent: &mut Spent, is_flaky: bool) -> Reply {
    let price: f64 = seen.body["model"].as_str().unwrap().parse().unwrap();
    if price < 0.0 {
        spent[0] += f64::from(is_flaky);
        return Reply::status(503);
    }
    spent[0] += 1.0;
    if seen.path != CHAT {
        let vectors = seen.body["input"].as_array().unwrap().iter().map(|_| json!({ "embedding": [1.0, 0.5] }));
        return Reply::json(json!({ "data": vectors.collect::<Json>(), "usage": { "prompt_tokens": 1 } }));
    }
    let cap = ["max_tokens", "max_completion_tokens"].iter().filter_map(|name| seen.body[name].as_u64()).max();
    let tokens = cap.unwrap_or(UNCAPPED_TOKENS) * seen.body["n"].as_u64().unwrap_or(1);
    spent[1] += tokens as f64;
    spent[2] += tokens as f64 * price / 1000.0;
    if is_flaky && seen.earlier % 3 != 2 {
        return Reply::status(500);
    }
    let tool =
        seen.body["tools"].as_array().and_then(|tools| tools.last()).filter(|_| seen.body["tool_choice"] != "none");
    let (message, reason) = match tool.map(|tool| &tool["function"]) {
        Some(tool) => {
            let arguments: Json = ["prompt", "query"]
                .into_iter()
                .filter(|name| tool["parameters"]["properties"].get(name).is_some())
                .map(|name| (name, "Hi"))
                .collect();
            let function = json!({ "name": tool["name"], "arguments": arguments.to_string() });
            let calls = json!([{ "id": format!("call_{}", seen.earlier), "type": "function", "function": function }]);
            (json!({ "role": "assistant", "tool_calls": calls }), "tool_calls")
        }
        // It fits no type, so each repair is made.
        None => (json!({ "role": "assistant", "content": "Well." }), "stop"),
    };
    Reply::json(json!({
        "choices": [{ "index": 0, "message": message, "finish_reason": reason }],
        "usage": { "prompt_tokens": 100, "completion_tokens": tokens },
    }))
}

/// `None` for "unbounded".
fn value_of(bound: &Json, input: &Json) -> Option<f64> {
    let n = input["n"].as_f64().unwrap();
    let factor = |factor: &str| match factor {
        "n" => n,
        "max(n, 0)" => n.max(0.0),
        "len(docs)" => input["docs"].as_array().unwrap().len() as f64,
        number => number.parse().unwrap(),
    };
    let sum =
        |formula: &str| formula.split(" + ").map(|term| term.split(" * ").map(factor).product::<f64>()).sum::<f64>();
    bound["most"].as_f64().or(bound["formula"].as_str().map(sum))
}

struct Meter {
    server: Server,
    spent: Arc<Mutex<Spent>>,
    is_flaky: bool,
}

impl Meter {
    fn start(is_flaky: bool) -> Meter {
        let spent = Arc::new(Mutex::new(Spent::default()));
        let counted = spent.clone();
        Meter {
            server: Server::start(move |seen| answer(seen, &mut counted.lock().unwrap(), is_flaky)),
            spent,
            is_flaky,
        }
    }

    /// Runs the flow `main`, and gives each figure's bound with what was spent.
    fn measure(&self, source: &str, input: &Json) -> [(Option<f64>, f64); 3] {
        let project = Project::new(&source.replace("URL", &self.server.url));
        let mut check = vec!["check", "--cost", "--format", "json"];
        check.extend(self.is_flaky.then_some("--with-retries"));
        let checked = project.flow(&check);
        assert_eq!(checked.code, Some(0), "{}{}\n{source}", checked.stdout, checked.stderr);
        let mut lines = checked.stdout.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
        let cost = lines.find(|line| line["flow"] == "main").unwrap();
        let ended = project.run(&["--input", &input.to_string()]);
        assert!(matches!(ended.code, Some(0 | 1)) && !ended.stdout.contains("INTERNAL"), "{ended:?}\n{source}");
        let spent = std::mem::take(&mut *self.spent.lock().unwrap());
        let names = ["modelCalls", "outputTokens", "outputUsd"];
        std::array::from_fn(|index| (value_of(&cost[names[index]], input), spent[index]))
    }
}

fn is_passed((bound, spent): &(Option<f64>, f64)) -> bool {
    bound.is_some_and(|bound| *spent > bound + 1e-6)
}

fn try_seeds(is_flaky: bool, usual: u64) {
    let meter = Meter::start(is_flaky);
    let (mut passed, mut tested, mut reached) = (Vec::new(), 0, 0);
    for seed in seeds(usual) {
        let mut writer = Writer { random: StdRng::seed_from_u64(seed), names: 0 };
        let source = writer.program();
        let random = &mut writer.random;
        let docs = vec!["a"; random.random_range(0..3)];
        let input = json!({ "c": random.random::<bool>(), "n": random.random_range(-2..3), "docs": docs });
        let figures = meter.measure(&source, &input);
        passed.extend(figures.iter().any(is_passed).then(|| format!("seed {seed}, {input}: {figures:?}\n{source}")));
        tested += usize::from(figures[1].0.is_some() && figures[1].1 > 0.0);
        reached += usize::from(figures[1].1 > 0.0 && figures[1].0 == Some(figures[1].1));
    }
    let all = seeds(usual).count();
    println!(
        "Of {all} flows, {tested} wrote tokens under a bound, {reached} reached it, and {} passed one.",
        passed.len()
    );
    assert!(passed.is_empty(), "{}", passed[0]);
    assert!(tested * 3 >= all, "too few flows have a bound to test");
}

#[test]
fn no_run_passes_its_cost() {
    try_seeds(false, 40);
}

#[test]
fn no_run_with_failing_attempts_passes_its_cost_with_retries() {
    try_seeds(true, 15);
}

#[test]
fn the_bound_holds_where_a_run_decides_or_a_request_is_changed() {
    let meter = Meter::start(false);
    let models = model("small", 1, false, "maxOutputTokens: 10") + &model("big", 7, false, "maxOutputTokens: 500");
    let asking = |resource: String| resource + "node a: llm { ai <- m, prompt: \"Hi\" }";
    let bodies = [
        asking(model("m", 1, true, "maxOutputTokens: 5, fallback <- if c then [big] else []")),
        asking(model("m", 1, false, "maxOutputTokens: 5, extra: { max_tokens: 999 }")),
        asking(model("m", 1, false, "maxOutputTokens: 5, extra: { n: 4 }")),
        "node a: embeddings { ai <- small, texts: [\"t{{ i }}\" for i in range(5000)] }".to_owned(),
        "node a: llm { ai <- small, prompt: \"Hi\" }\nnode b: for i in range(n) { node c: llm { ai <- small, prompt: \"Hi\" } }"
            .to_owned(),
        "node a: agent { ai <- small, prompt: \"Hi\", tools <- [idle], mode: \"subagents\", step: true, maxToolCalls: 4, \
         maxIterations: 20 }"
            .to_owned(),
        model("low", 1, false, "maxTokens: 3")
            + &model("m", 1, true, "maxOutputTokens: 2, fallback <- [low]")
            + "resource g: guardrail { maxTokensPerResponse: 400 }
               node a: agent { ai <- m, prompt: \"Hi\", guardrails <- [g] }",
    ];
    let wrong = bodies.into_iter().filter_map(|body| {
        let source =
            format!("{models}/// Idles.\nflow idle() {{}}\nflow main(c: bool, n: int, docs: [string]) {{\n{body}\n}}");
        let figures = meter.measure(&source, &json!({ "c": true, "n": -3, "docs": [] }));
        let is_wrong = figures[0].1 == 0.0 || figures.iter().any(|figure| figure.0.is_none() || is_passed(figure));
        is_wrong.then(|| format!("{figures:?}: {body}"))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}
