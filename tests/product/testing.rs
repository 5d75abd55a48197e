//! `flow test` with mocks: what a test can say, and how its result is shown.

use crate::support::{Project, assert_has};

const MODELS: &str = r#"
resource spare: openai { name: "spare", apiKey: secret("UNSET_KEY") }
resource fast: openai { name: "fast", apiKey: secret("UNSET_KEY"), fallback <- [spare] }
"#;

const SUPPORT: &str = r#"
flow support(text: string = "Hi") -> string {
  node triage: llm<{ urgent: bool }> { ai <- fast, prompt: "Urgent? {{ text }}", tokenBudget: 100 }
  node route: switch { on: data.value.urgent }
  node page: http {
    method: "POST", url: "https://pager.example.com/", body: { text: text, key: secret("PAGER") }
    retry: { attempts: 3, backoff: 1h }
  }
  node answer: llm { ai <- fast, prompt: text }
  node giveUp: fail { message: data.message, errorType: "CONFLICT" }
  triage -> route
  route.true -> page
  route.default -> answer
  page.error -> giveUp
  output: answer.response ?? "paged"
}
"#;

fn project(tests: &str) -> Project {
    Project::new(&[tests, SUPPORT, MODELS].concat())
}

#[track_caller]
fn passes(project: &Project, tests: usize) -> String {
    let report = project.flow(&["test"]).with_code(0).stdout;
    assert_has(&report, &format!("\n{tests} passed, 0 failed\n"));
    report
}

#[track_caller]
fn fails(project: &Project) -> String {
    project.flow(&["test"]).with_code(1).stdout
}

#[test]
fn mocks_answer_nodes_ports_and_models_in_turn() {
    let project = project(
        r#"
test "a retry takes the next answer": support {
  mock triage: { value: { urgent: true } }
  mock page.error: { errorType: "UPSTREAM_TOOL_ERROR" }
  mock page: { status: 202 }
  expect [call.method for call in callsOf(page)] == ["POST", "POST"]
  expect callsOf(page)[0].body == { text: "Hi", key: "[secret PAGER]" }
  expect page.status == 202 and page.text == "" and answer == null and error == null
}
test "the last answer repeats": support {
  mock triage: { value: { urgent: true } }
  mock page.error: { errorType: "UPSTREAM_TOOL_ERROR", message: "down" }
  expect len(callsOf(page)) == 3 and errorOf(page).retryable
  expect error.errorType == "CONFLICT" and error.message == "down" and output == null
}
test "a model is asked to repair": support {
  input: { text: "Hello" }
  mock fast: { response: "no idea", usage: { promptTokens: 3, completionTokens: 4 } }
  mock fast: { value: { urgent: false }, usage: { totalTokens: 10 } }
  mock fast: { response: "Welcome" }
  expect output == "Welcome" and usageOf(triage).totalTokens == 17
  expect callsOf(fast)[0].prompt == "Urgent? Hello" and len(callsOf(fast)[1].messages) == 3
}
test "a mocked model spends the budget": support {
  mock fast: { response: "no idea", usage: { totalTokens: 101 } }
  expect errorOf(triage).errorType == "BUDGET_EXCEEDED"
}
test "a failed model falls back": support {
  mock triage: {}
  mock fast.error: { errorType: "UPSTREAM_LLM_ERROR" }
  mock spare: { response: "From the spare" }
  expect output == "From the spare" and answer.model.name == "spare"
}
"#,
    );
    assert!(!passes(&project, 5).contains("Not reached"));
    assert!(!project.path().join(".flow").exists());
}

#[test]
fn mocks_reach_into_bodies_and_flows_and_take_files() {
    let project = Project::new(
        r#"
resource ai: local { name: "absent/model" }
flow fetch(id: int) -> string {
  node get: http { url: "https://example.com/{{ id }}" }
  output: get.text
}
flow main(notes: file) -> string {
  node read: readText { file: notes }
  node all: for id in [1, 2, 3] {
    node one: fetch { id: id }
    output: one
  }
  node saved: writeText { name: "out.txt", text: read.text + join(all) }
  node again: readText { file: saved.file }
  node vector: embeddings { ai <- ai, text: again.text }
  output: "{{ again.text }} {{ vector.dimensions }}"
}
test "a path": main {
  input: { notes: "data/a.txt" }
  mock all.one.get: { text: "x" }
  mock all.one.get: { text: "y" }
  mock ai: { value: [[0.6, 0.8]] }
  expect output == "Axyy 2"
  expect [call.id for call in callsOf(fetch)] == [1, 2, 3]
}
test "a flow and a file": main {
  input: { notes: "data/a.txt" }
  mock fetch: "z"
  mock saved: { file: "data/b.txt" }
  mock vector: {}
  expect all == ["z", "z", "z"] and output == "B 0"
}
"#,
    );
    project.write("data/a.txt", "A");
    assert_has(&fails(&project), "This mock cannot be used");
    project.write("data/b.txt", "B");
    passes(&project, 2);
    // Paths start at the file, wherever the command is run.
    let from_inside =
        project.command(crate::support::FLOW).current_dir(project.path().join("data")).args(["test", ".."]).output();
    assert!(from_inside.unwrap().status.success());
}

#[test]
fn time_is_virtual_and_people_are_mocked() {
    let project = Project::new(
        r#"
flow main(limit: duration = 400d) -> string {
  node wait: sleep { duration: 365d, timeout: limit }
  node ask: approval { message: "Go on?" }
  node time: now {}
  wait -> ask
  ask.approved -> time
  output: time.iso ?? ask.comment ?? env("PATH") ?? "nothing"
}
test "approved": main {
  mock ask.approved: {}
  expect output == "2027-01-01T00:00:00.000Z"
}
test "rejected": main {
  mock ask.rejected: { comment: "No" }
  expect output == "No"
}
test "the environment is empty": main {
  mock ask.rejected: {}
  expect output == "nothing"
}
test "nobody decides": main { expect error.errorType == "APPROVAL_TIMEOUT" }
test "too slow": main {
  input: { limit: 1d }
  expect error.errorType == "RUN_TIMEOUT"
}
"#,
    );
    passes(&project, 5);
}

#[test]
fn a_failure_shows_both_values_at_its_place() {
    let tests = r#"test "wrong": support {
  mock triage: {}
  mock answer: { response: "Héllo" }
  expect len(callsOf(answer)) == 1 and output == "Bye"
  expect startsWith(output, "B")
  expect page.status + 1 > 200
}
test "long": support {
  input: { text: "{% for i in range(30) %}line {{ i }}\n{% endfor %}" }
  mock triage: {}
  mock answer: {}
  expect callsOf(answer)[0].prompt == replace("{% for i in range(30) %}line {{ i }}\n{% endfor %}", "17", "71")
}
test "unexpected": support { mock triage.error: { errorType: "NOT_FOUND", message: "gone" } }
"#;
    let report = fails(&project(tests));
    insta::assert_snapshot!(report);
    let windows = Project::new(&format!("\u{feff}{}", [tests, SUPPORT, MODELS].concat().replace('\n', "\r\n")));
    let place = |report: &str| report.lines().skip(3).take(10).collect::<String>();
    assert_eq!(place(&fails(&windows)), place(&report));
}

#[test]
fn what_no_test_reached_is_listed_over_all_files() {
    let project = project(r#"test "calm": support { mock triage: {}, mock answer: {} }"#);
    assert_has(&passes(&project, 1), "main.flow `support`: nodes page, giveUp; ports route.true\n");
    let urgent = r#"use { support } from "../main.flow"
test "urgent": support { mock triage: { value: { urgent: true } }, mock page: {} }"#;
    project.write("more/urgent.flow", urgent);
    assert_has(&passes(&project, 2), "main.flow `support`: nodes giveUp; ports page.error\n");
}

#[test]
fn a_filter_chooses_tests_and_none_is_an_error() {
    let project = project(
        r#"test "Good one": support { mock triage: {}, mock answer: {} }
test "bad one": support { mock triage: {}, mock answer: {}, expect false }"#,
    );
    assert_has(&fails(&project), "1 passed, 1 failed");
    assert_eq!(
        project.flow(&["test", "--filter", "good"]).with_code(0).stdout,
        "main.flow\n  ok   Good one\n\n1 passed, 0 failed\n"
    );
    assert_has(&project.flow(&["test", "--filter", "ugly"]).with_code(2).stderr, "no test has \"ugly\"");
    assert_has(&self::project("").flow(&["test"]).with_code(2).stderr, "there are no tests");
    assert_has(&project.flow(&["test", "absent.flow"]).with_code(2).stderr, "absent.flow");
}

#[test]
fn junit_has_passes_failures_and_files_that_do_not_check() {
    let project = project(
        r#"test "a <b> & \"c\"": support { mock triage: {}, mock answer: {} }
test "bad": support { mock triage.error: { message: parseJson("\"\\u001b]]>\"") as string } }"#,
    );
    project.write("wrong.flow", "flow f() -> int { output: 1 }\ntest \"t\": f { expect output == \"one\" }");
    let ended = project.flow(&["test", "--junit", "out/junit.xml"]).with_code(1);
    assert_has(&ended.stderr, "type-mismatch");
    assert_has(&ended.stdout, "1 passed, 1 failed, 1 file could not be tested");
    let xml = project.read("out/junit.xml");
    assert_has(&xml, r#"<testsuites name="flow test" tests="3" failures="1" errors="1""#);
    assert_has(
        &xml,
        r#"<testcase name="a &lt;b&gt; &amp; &quot;c&quot;" classname="main.flow" file="main.flow" line="1""#,
    );
    assert_has(&xml, r#"<failure message="The run failed at `triage` with CONFIGURATION_ERROR.">"#);
    assert_has(&xml, "\u{fffd}]]&gt;");
    assert_has(&xml, "<testcase name=\"wrong.flow\" classname=\"wrong.flow\">\n      <error ");
    assert!(!ended.stdout.contains('\u{1b}'));
}

#[test]
fn a_test_needs_no_flow_and_may_set_variables() {
    let source = r#"
const stage = env("STAGE") ?? "dev"
fn host(name: string) -> string = "{{ name }}.{{ stage }}"
flow main(name: string = "api") -> string { output: host(name) }

test "unset" { expect host("a") == "a.dev" }
test "set" {
  env: { STAGE: "prod", OTHER: null }
  expect host("a") == "a.prod" and env("OTHER") == null
}
test "in a run": main {
  env: { STAGE: "prod" }
  input: { name: stage }
  expect output == "prod.prod"
}
"#;
    passes(&Project::new(source), 3);
    let report = fails(&Project::new(&source.replace("\"a.dev\"", "\"a.qa\"")));
    assert_has(&report, " left: \"a.dev\"");
    assert_has(&report, "2 passed, 1 failed");
}

#[test]
fn a_mock_reaches_a_node_of_a_flow_wherever_that_is_called() {
    let source = r#"
/// Refunds an order.
flow refund(order: string) -> string {
  node gate: approval { message: order }
  node parts: for part in [1, 2] { node pay: http { url: "https://shop.example.com/{{ part }}" }, output: pay.status }
  output: "{{ gate.decision }} {{ sum(parts) }}"
}

flow assist() -> [string] {
  node answer: agent { ai <- fast, tools <- [refund], prompt: "Refund A" }
  node direct: refund { order: "B" }
  answer -> direct
  output: [answer.response, direct]
}

test "as a tool and as a node": assist {
  mock fast: { toolCalls: [{ name: "refund", arguments: { order: "A" } }] }
  mock fast: { response: "Done." }
  mock refund.gate.approved: {}
  mock direct.gate.rejected: {}
  mock refund.parts.pay: { status: 200 }
  expect callsOf(fast)[1].messages[-1].content == "approved 400"
  expect output == ["Done.", "rejected 400"]
  expect [call.message for call in callsOf(refund.gate)] == ["A", "B"]
}
"#;
    passes(&Project::new(&[source, MODELS].concat()), 1);
}

#[test]
fn a_mock_that_contradicts_its_switch_is_named() {
    let source = r#"
flow main(action: { kind: "refund", cents: int } | { kind: "reply", text: string }) {
  node route: switch { on: action.kind }
  node pay: fail { message: "{{ action.cents + 1 }}" }
  node log: now {}
  route.refund -> pay
  route.reply -> log
}

test "against its value": main {
  input: { action: { kind: "reply", text: "Hi" } }
  mock route.refund: {}
}
"#;
    let report = fails(&Project::new(source));
    assert_has(&report, "The mock of `route` takes the port `refund`, but the switch is on \"reply\".");
    assert!(!report.contains("INTERNAL"), "{report}");
}
