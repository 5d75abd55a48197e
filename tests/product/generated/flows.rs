//! Makes flows that go as far as the checker lets them.
//!
//! Each node is drawn with no regard for what has run, and is kept if the file still checks. Every read ends in
//! arithmetic, so an absent value or a wrong type cannot pass unnoticed.

use std::sync::Arc;

use flow_compiler::Compiler;
use flow_ir::Program;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

const OPENING: &str = r#"type R = { n: int, m: int?, k: "x" | "y" | "z" }
resource ai: openai { name: "m" }
resource careful: guardrail { destructive: "ask", onReject: "continue" }
/// Takes a step.
flow step(n: int) -> { value: R } {
  node get: http<R> { url: "http://localhost/{{ n + 1 }}" }
  output: get
}
/// Takes a risk.
@destructive
flow risky(n: int) -> int {
  node inner: step { n: n }
  output: inner.value.n
}
flow main(p: bool, q: bool, o: int?) -> int {
"#;
const TRIES: usize = 4;

pub struct Generated {
    pub source: String,
    pub program: Arc<Program>,
    /// How many drawn nodes and outputs the checker refused.
    pub refused: usize,
}

#[derive(Clone)]
struct Node {
    name: String,
    /// As written after its name in an edge.
    ports: &'static [&'static str],
    /// An `int` in its result.
    read: &'static str,
}

struct Writer {
    compiler: Compiler,
    random: StdRng,
    text: String,
    /// The nodes so far of each graph that is open, outermost first.
    graphs: Vec<Vec<Node>>,
    lets: Vec<Vec<String>>,
    names: usize,
    refused: usize,
    has_data: bool,
}

pub fn generate(seed: u64) -> Generated {
    let (random, text) = (StdRng::seed_from_u64(seed), OPENING.to_owned());
    let compiler = Compiler::new(|_: &str| Err(String::new()));
    let mut writer = Writer {
        compiler,
        random,
        text,
        graphs: vec![vec![]],
        lets: vec![vec![]],
        names: 0,
        refused: 0,
        has_data: false,
    };
    writer.graph(4..10);
    let source = writer.text;
    let program = flow_compiler::compile_source(&source).unwrap_or_else(|errors| panic!("{source}\n{errors}"));
    Generated { source, program: Arc::new(program), refused: writer.refused }
}

impl Writer {
    /// Keeps `more` if the file checks with it, and with `open` graphs closed in the plainest way.
    fn offer(&mut self, more: &str, open: usize) -> bool {
        let text = [&self.text, more, &"output: 0\n}\n".repeat(open)].concat();
        self.compiler.set_contents("main.flow", Ok(text.into()));
        let accepted = self.compiler.checks("main.flow");
        if accepted {
            self.text += more;
        }
        self.refused += usize::from(!accepted);
        accepted
    }

    /// Fills and closes the innermost graph.
    fn graph(&mut self, size: std::ops::Range<usize>) {
        for _ in 0..self.random.random_range(size) {
            (0..TRIES).any(|_| self.node());
        }
        self.has_data = false;
        let open = self.graphs.len() - 1;
        if !(0..2 * TRIES).any(|_| {
            let output = format!("output: {} + {}\n}}\n", self.int(2), self.int(1));
            self.offer(&output, open)
        }) {
            self.text += "output: 0\n}\n";
        }
        self.graphs.pop();
        self.lets.pop();
    }

    fn node(&mut self) -> bool {
        self.names += 1;
        let name = format!("n{}", self.names);
        let edges: Vec<String> = (0..self.pick(&[0, 0, 1, 1, 1, 1, 2])).filter_map(|_| self.edge(&name)).collect();
        self.has_data = edges.len() == 1;
        let mut options = String::new();
        for (field, value, odds) in [
            ("when", self.truth(2), 3),
            ("retry", "{ attempts: 2, backoff: 0ms }".to_owned(), 8),
            ("timeout", "1h".to_owned(), 8),
            ("tokenBudget", "40".to_owned(), 6),
        ] {
            if self.random.random_ratio(1, odds) {
                options += &format!("{field}: {value}\n");
            }
        }
        let (number, plain, nested) = (self.int(2), &["", "", "", ".error"][..], self.graphs.len() > 2);
        let choice = self.random.random_range(0..if nested { 13 } else { 16 });
        let (kind, ports, read): (String, &[&str], _) = match choice {
            0..3 => (format!("http<R> {{\nurl: \"http://localhost/{{{{ {number} + 1 }}}}\""), plain, ".value.n"),
            3..5 => (format!("step {{\nn: {number}"), plain, ".value.n"),
            5 => (format!("switch {{\non: {}", self.truth(1)), &[".true", ".false", ".true", ".false", ".error"], ""),
            6 | 7 => {
                let on = format!("{}.value.k{}", self.reference().name, self.pick(&["", " ?? \"z\""]));
                let on = if on.starts_with("data") { "if p then \"x\" else if q then \"y\" else \"z\"" } else { &on };
                (format!("switch {{\non: {on}"), &[".x", ".y", ".z", ".default"], "")
            }
            8 => {
                (format!("approval {{\nmessage: \"{{{{ {number} + 1 }}}}\""), &[".approved", ".rejected", ".error"], "")
            }
            9 if !edges.is_empty() => (format!("fail {{\nmessage: \"{{{{ {number} + 1 }}}}\""), &[], ""),
            9 | 10 => {
                self.has_data = false;
                let value = format!("let {name} = {}\n", self.int(2));
                let accepted = self.offer(&value, self.graphs.len());
                self.lets.last_mut().unwrap().extend(accepted.then_some(name));
                return accepted;
            }
            11 | 12 => {
                let wiring = "ai <- ai, tools <- [step, risky], guardrails <- [careful], maxIterations: 2";
                (format!("agent<R> {{\n{wiring}, prompt: \"{{{{ {number} + 1 }}}}\""), plain, ".value.n")
            }
            13 | 14 => {
                (format!("for {name}item in [{number}, 1] {{\nconcurrency: {}", self.pick(&[1, 2])), plain, "[0] ?? 0")
            }
            _ => (
                format!("loop {name}item: int = {number} {{\nmax: 2, until: {name}item > 2, onMax: \"stop\""),
                plain,
                " + 0",
            ),
        };
        let has_body = choice >= 13;
        let text = format!("{}node {name}: {kind}\n{options}{}", edges.concat(), if has_body { "" } else { "}\n" });
        if !self.offer(&text, self.graphs.len() + usize::from(has_body)) {
            return false;
        }
        if has_body {
            self.graphs.push(Vec::new());
            self.lets.push(vec![format!("{name}item")]);
            self.graph(1..4);
        }
        self.graphs.last_mut().unwrap().extend((!ports.is_empty()).then_some(Node { name, ports, read }));
        true
    }

    fn edge(&mut self, target: &str) -> Option<String> {
        let mut sources = Vec::new();
        for _ in 0..self.pick(&[1, 1, 1, 2, 2, 3]) {
            let nodes = self.graphs.last().unwrap();
            let node = nodes[nodes.len().saturating_sub(4)..].choose(&mut self.random)?;
            sources.push(format!("{}{}", node.name, node.ports.choose(&mut self.random)?));
        }
        sources.sort();
        sources.dedup();
        Some(format!("{} -> {target}\n", sources.join(" | ")))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    /// Any earlier node in sight, or `data`.
    fn reference(&mut self) -> Node {
        let data = Node { name: "data".to_owned(), ports: &[], read: ".value.n" };
        let nodes: Vec<&Node> = self.graphs.iter().flatten().chain(self.has_data.then_some(&data)).collect();
        nodes.choose(&mut self.random).copied().unwrap_or(&data).clone()
    }

    fn read(&mut self) -> String {
        let readable = (0..TRIES).map(|_| self.reference()).find(|node| !node.read.is_empty());
        match readable.filter(|node| node.name != "data" || self.has_data) {
            Some(Node { name, read: ".value.n", .. }) => {
                format!("{name}.value.{}", self.pick(&["n", "n", "n", "n", "m"]))
            }
            Some(Node { name, read: " + 0", .. }) => name,
            Some(Node { name, read, .. }) => format!("({name}{read})"),
            None => self.pick(&["o", "1", "2"]).to_owned(),
        }
    }

    fn int(&mut self, depth: usize) -> String {
        match self.random.random_range(0..if depth == 0 { 5 } else { 15 }) {
            0..4 => self.read(),
            4 => self.lets.concat().choose(&mut self.random).cloned().unwrap_or_else(|| "1".to_owned()),
            5..8 => format!("({} ?? {})", self.read(), self.int(depth - 1)),
            8..11 => format!("(if {} then {} else {})", self.truth(1), self.int(depth - 1), self.int(depth - 1)),
            11 => format!("len(\"{{% if {} %}}{{{{ {} + 1 }}}}{{% endif %}}\")", self.truth(1), self.read()),
            12 if self.has_data => "len(data.message)".to_owned(),
            12 => format!("len(errorOf({}).message)", self.reference().name),
            13 => format!("sum([{} + i for i in [1] if {}])", self.read(), self.truth(1)),
            _ => "1".to_owned(),
        }
    }

    fn truth(&mut self, depth: usize) -> String {
        let test = self.pick(&["!= null", "!= null", "== null"]);
        match self.random.random_range(0..if depth == 0 { 8 } else { 12 }) {
            0 | 1 => self.pick(&["p", "q", "not p", "o != null"]).to_owned(),
            2 | 3 => format!("{} {test}", self.read()),
            4 | 5 => format!("{} {test}", self.reference().name),
            6 => format!("errorOf({}) {test}", self.reference().name),
            7 => format!("{} > 1", self.read()),
            8 => format!("not ({})", self.truth(depth - 1)),
            _ => format!("({} {} {})", self.truth(depth - 1), self.pick(&["and", "or"]), self.truth(depth - 1)),
        }
    }
}
