//! Flows, toolsets, instances and subagents as tools, and running them from a node.

use flow_protocol::{Call, ErrorType};
use serde_json::json;

use super::script::*;

#[test]
fn a_flow_is_described_by_its_comments_and_takes_its_defaults() {
    let run = agent("", "tools <- [lookup]").script([
        calls(&[("lookup", r#"{"id":"1","detail":null}"#), ("lookup", r#"{"ID":2,"detail":"Long"}"#)]),
        says("ok"),
    ]);
    let parameters = json!({
        "type": "object",
        "properties": {
            "id": { "type": "integer", "description": "Its number." },
            "detail": { "type": "string", "enum": ["short", "long"] },
        },
        "required": ["id"],
        "additionalProperties": false,
    });
    assert_eq!(
        json!(run.asked()[0].tools),
        json!([{ "name": "lookup", "description": "Finds an order.", "parameters": parameters }])
    );
    assert_eq!(run.visited(), ["orders/1/short", "orders/2/long"]);
}

#[test]
fn toolsets_nest_and_keep_their_order() {
    let sets =
        "resource inner: toolset { tools <- [refund, echo] }\nresource outer: toolset { tools <- [lookup, inner] }";
    assert_eq!(agent(sets, "tools <- [outer]").script([says("ok")]).offered(0), ["lookup", "refund", "echo"]);
}

const SEND: &str = r#"
/// Sends.
flow send(text: string, team: string, key: secret, ai: model) -> string {
  node l: llm { ai <- ai, prompt: text }
  node post: http { url: "https://shop.test/{{ team }}", headers: { key: key } }
  output: l.response
}"#;

#[test]
fn an_instance_fixes_and_hides_arguments() {
    let instance = r#"resource tell: toolInstance {
      tool <- send
      description: "Tells sales."
      with: { team: "sales", key: secret("KEY"), ai <- other }
    }"#;
    let run = agent(&format!("{SEND}\n{instance}"), "tools <- [tell]").script([
        call("tell", r#"{"text":"Hi","team":"admin","key":"mine"}"#),
        says("sent"),
        says("ok"),
    ]);
    let spec = &run.asked()[0].tools[0];
    assert_eq!((&*spec.name, &*spec.description), ("tell", "Tells sales."));
    assert_eq!(spec.parameters["properties"], json!({ "text": { "type": "string" } }));
    assert_eq!((run.visited(), &*run.asked()[1].model.name), (vec!["sales"], "other"));
    assert!(
        run.calls()
            .iter()
            .any(|call| matches!(call, Call::Http(call) if call.headers.to_json()["key"] == "[secret KEY]"))
    );
}

#[test]
fn a_model_cannot_give_a_secret_that_has_a_default() {
    let keyed = r#"
      /// Calls.
      flow keyed(key: secret = secret("KEY")) -> int { node h: http { url: "https://shop.test/", headers: { key: key } }, output: h.status }"#;
    let run = agent(keyed, "tools <- [keyed]").script([call("keyed", r#"{"key":"mine"}"#), says("ok")]);
    assert_eq!(run.asked()[0].tools[0].parameters["properties"], json!({}));
    assert_has(run.last_said(1), r#"unknown argument "key""#);
}

#[test]
fn a_model_can_pass_on_only_the_files_of_its_conversation() {
    let run = sim(r#"
      /// Reads.
      flow read(doc: file) -> string { node r: readText { file: doc }, output: r.text }
      /// Makes.
      flow make() -> file { node w: writeText { name: "made.txt", text: "fresh" }, output: w.file }
      flow main() -> json {
        node given: writeText { name: "given.txt", text: "hello" }
        node hidden: writeText { name: "hidden.txt", text: "private" }
        node a: agent { ai <- m, tools <- [read, make], attachments: [given.file], prompt: "Go" }
        output: a
      }"#)
    .script([
        calls(&[("read", r#"{"doc":"given.txt"}"#), ("read", r#"{"doc":"hidden.txt"}"#), ("make", "")]),
        call("read", r#"{"doc":"made.txt"}"#),
        says("ok"),
    ]);
    assert_has(run.last_said(0), r#"Files in this conversation: ["given.txt"]"#);
    let results = run.column("toolsCalled", "result");
    assert_eq!([&results[0], &results[1], &results[3]], [&json!("hello"), &json!(null), &json!("fresh")]);
}

const HELPERS: &str = r#"
/// Looks things up.
resource finder: subagent { systemPrompt: "Find.", tools <- [lookup], temperature: 0 }
/// Writes.
resource writer: subagent { ai <- other }"#;

#[test]
fn a_subagent_has_its_own_conversation_and_its_callers_model() {
    let run = agent(HELPERS, "tools <- [finder, writer]").script([
        calls(&[("finder", r#"{"prompt":"A"}"#), ("writer", r#"{"prompt":"B"}"#)]),
        says("a"),
        overloaded(),
        says("ok"),
    ]);
    assert_eq!(run.asked()[0].tools[0].description, "Looks things up.");
    assert_eq!((run.system(1), run.said(1), run.offered(1)), ("Find.", vec!["A"], vec!["lookup"]));
    assert_eq!((&*run.asked()[1].model.name, &*run.asked()[2].model.name), ("main", "other"));
    assert_eq!(run.said(3)[2..], ["a", "Error: overloaded"]);
}

#[test]
fn agents_are_values_that_a_flow_can_run() {
    let run = sim(&format!(
        r#"{HELPERS}
        flow panel(agents: [agent]) -> [string] {{
          node all: for one in agents {{
            node r: one.run<int> {{ ai <- m, prompt: one.description }}
            output: "{{{{ one.name }}}} {{{{ r.model.name }}}} {{{{ r.value }}}}"
          }}
          output: all
        }}
        flow main() -> [string] {{ node p: panel {{ agents <- [finder, writer] }}, output: p }}"#
    ))
    .script([says("1"), says("2")]);
    assert_eq!((run.output(), run.said(1)), (json!(["finder main 1", "writer other 2"]), vec!["Writes."]));
}

fn run_tool(tool: &str, fields: &str) -> crate::support::Sim {
    sim(&format!(
        "{HELPERS}\nflow use1(t: tool) -> json {{ node r: t.run {{ {fields} }}, output: r }}
        flow main() -> json {{ node u: use1 {{ t <- {tool} }}, output: u }}"
    ))
}

#[test]
fn a_tool_runs_on_arguments_or_on_a_prompt() {
    let output = run_tool("lookup", "arguments: { id: 3 }").script([]).output();
    assert_eq!((&output["result"]["id"], &output["response"]), (&json!(3), &json!(r#"{"id":3,"status":"shipped"}"#)));
    let error = run_tool("lookup", "arguments: { id: true }").script([]).error();
    assert_eq!(error.error_type, ErrorType::ValidationError);
    assert_has(error, "at id: expected int");

    let run = run_tool("lookup", r#"ai <- m, prompt: "Order four""#).script([says("{}"), says(r#"{"id":4}"#)]);
    assert_eq!((run.visited(), &run.output()["usage"]["totalTokens"]), (vec!["orders/4/short"], &json!(30)));
    assert_eq!(run_tool("writer", r#"prompt: "Go""#).script([says("Gone")]).output()["response"], "Gone");
    assert_has(run_tool("finder", r#"prompt: "Go""#).script([]).error(), "`finder` has no model");
    assert_has(run_tool("lookup", r#"prompt: "Go""#).script([]).error(), "needs `ai`");
}
