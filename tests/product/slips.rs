//! Source that would run, and leak a key or send a prompt with its blanks unfilled.

use serde_json::Value as Json;

use crate::support::Project;

/// Each diagnostic of the source.
fn found(source: &str) -> Vec<Json> {
    let printed = Project::new(source).flow(&["check", "--format", "json"]).stdout;
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The lines that have this diagnostic, which must be the only one, are those that end in `//!`.
#[track_caller]
fn assert_marked(code: &str, source: &str) {
    let marked = source.lines().zip(1..).filter(|(line, _)| line.ends_with("//!"));
    let expected: Vec<(Json, Json)> = marked.map(|(_, number): (_, u32)| (code.into(), number.into())).collect();
    let all = found(source);
    assert_eq!(Vec::from_iter(all.iter().map(|it| (it["code"].clone(), it["line"].clone()))), expected, "{all:#?}");
    assert!(all.iter().all(|it| it["help"].is_string()));
}

#[test]
fn a_credential_that_the_journal_would_keep_is_an_error() {
    assert_marked(
        "exposed-credential",
        r#"const SETTINGS = { name: "a-model-with-a-long-name-4", key: env("KEY") ?? "" }
fn either(given: string?) -> string = given ?? ""
resource a: openai { name: "m", apiKey: env("KEY") ?? "" } //!
resource b: anthropic { name: "m", apiKey: "sk-1" } //!
resource c: openai { name: "m", apiKey: SETTINGS.key } //!
resource d: fal { name: "m", apiKey: either(env("KEY")) } //!
resource d2: fal { name: "m", apiKey: replace(env("KEY") ?? "", "\n", "") } //!
resource d3: fal { name: "m", apiKey: split(env("KEYS") ?? "", ",")[0] ?? "" } //!
resource e: openai { name: "m", headers: { "api-key": env("AZURE") ?? "" } } //!
resource f: neo4j { url: "bolt://localhost", user: "neo4j", password: "hunter2" } //!
resource g: milvus { url: "http://localhost:19530", token: env("MILVUS") } //!
resource h: postgres { url: "postgres://ann:hunter2@localhost/db" } //!
resource i: mongodb { url: env("MONGO") ?? "", database: "d" } //!
resource j: postgres { url: "postgres://ann:{{ env("PW") ?? "" }}@localhost/db" } //!
resource k: mcp { command: ["crm"], env: { CRM_TOKEN: env("CRM") ?? "" } } //!
flow ask(key: string, other: secret = "0123456789abcdef") { //!
  resource m: openai { name: "m", apiKey: key }
  node a: llm { ai <- m, prompt: "" }
}
flow main() {
  let bearer = "Bearer {{ env("SHOP") ?? "" }}"
  node a: ask { key: env("KEY") ?? "" } //!
  node b: ask { key: "none", other: env("KEY") ?? "" } //!
  node c: http { url: "https://a.example", headers: { Authorization: bearer } } //!
  node d: http { url: "https://a.example", query: { key: env("MAPS_API_KEY") } } //!
  node e: http { url: "https://a.example", headers: { authorization: "Bearer 0123456789abcdef" } } //!
}
resource l: openai { name: SETTINGS.name, baseUrl: env("BASE"), apiKey: "ollama", headers: { region: env("REGION") ?? "" } }
resource n: postgres { url: "postgres://ann:{{ secret("PW") }}@{{ env("HOST") ?? "localhost" }}/db" }
resource o: mcp { url: env("CRM_URL") ?? "http://localhost:3000/mcp" }
flow notify(token: string) { node a: http { url: "https://a.example/{{ token }}", query: { pageToken: env("PAGE") } } }
flow relay() { node a: notify { token: env("BOT") ?? "" } }
"#,
    );
}

#[test]
fn a_placeholder_of_another_language_is_warned_of() {
    assert_marked(
        "unfilled-placeholder",
        r#"const TONE = "kind"
fn a(name: string) = "Hello ${name}" //!
fn b(name: string) = ("Hello {name}, {{ name }}") //!
fn c(user: { name: string }) = """
  Hello
  ${ user.name } //!
"""
fn d(names: [string]) = "{% for one in names %}{one}{% endfor %}" //!
flow e(tone: string = "Be {TONE}") {} //!
fn f(name: string) = "\{name} {other} { name } {\"name\": 1} ${{ name }} a{2}" + r"{name}"
flow g(ai: model) { node answer: llm { ai <- ai, prompt: "Reply as {answer}" } }
"#,
    );
}

#[test]
fn a_credential_is_followed_through_an_index() {
    assert_marked(
        "exposed-credential",
        r#"const CFG = { dev: { name: "m", key: "none" }, prod: { name: "m", key: env("KEY") ?? "" } }
const BY_NAME: map<{ name: string, key: string }> = CFG
const stage = env("STAGE") ?? "dev"
resource a: openai { name: "m", apiKey: CFG[stage].key ?? "" } //!
resource b: openai { name: "m", apiKey: BY_NAME[stage].key ?? "" } //!
resource c: openai { name: "m", apiKey: [CFG.prod][0].key ?? "" } //!
resource d: openai { name: CFG[stage].name ?? "m", apiKey: BY_NAME["dev"].key ?? "" }
"#,
    );
}

#[test]
fn a_group_in_a_replacement_is_no_placeholder() {
    assert_marked(
        "unfilled-placeholder",
        r#"fn a(id: string) -> string = replaceMatches(id, r"(?<id>\d+)", "${id}s")
fn b(id: string) -> string = replaceMatches(id, r"(?<id>\d+)", "{id}") //!
fn c(id: string) -> string = replaceMatches("${id}", r"\d", id) //!
"#,
    );
}
