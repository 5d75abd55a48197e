use serde_json::{Value as Json, json};

use super::{Client, FLOW, Project, edited, editing, position, range_of};
use crate::support::assert_has;

const SOURCE: &str = "const smile = \"😀\"\r
flow greet(name: string) -> string {\r
  node t: now {}\r
  let text = \"😀 {{ upper(name) }} {{ smile }}\"\r
  output: text + t.iso\r
}\r
test \"greets\": greet { input: { name: \"a\" } }\r
";

fn at(client: &Client, text: &str, part: &str) -> Json {
    client.at("main.flow", position(text, text.find(part).unwrap()))
}

#[test]
fn each_quick_fix_leaves_a_file_that_checks() {
    let branch = "flow f(go: bool) {\n  node s: switch { on: go }\n  node a: now {}\n  s.true -> a\n";
    let read = format!("{branch}  node b: writeText {{ name: \"a\", text: a.iso }}\n}}\n");
    let cases = [
        ("Change to `length`", "const length = 1\nconst b = lenght\n".to_owned()),
        ("Add `name: \"\"` and `text: \"\"`", "flow f() { node w: writeText {} }\n".to_owned()),
        ("Add `?? \"\"`", read.clone()),
        ("Add the edge `a -> b`", read),
        ("Join the edges with `|`", format!("{branch}  s.false -> a\n}}\n")),
        ("Change to `<-`", "flow f(m: model) { node a: llm { ai: m, prompt: \"a\" } }\n".to_owned()),
        ("Import `shared` from ./lib.flow", "const a = shared\n".to_owned()),
        ("Apply every safe fix", "flow f(m: model) { node a: llm { ai: m, Prompt: \"a\" } }\n".to_owned()),
    ];
    let project = Project::new("const a = 1");
    project.write("lib.flow", "const shared = 1");
    let mut client = Client::start(FLOW, project.path());
    for (title, text) in cases {
        let version = client.open("main.flow", &text);
        let mut params = client.document("main.flow");
        params["range"] = client.diagnostics_of("main.flow", version)[0]["range"].clone();
        params["context"] = json!({ "diagnostics": [], "only": ["quickfix", "source"] });
        let actions = client.request("textDocument/codeAction", params);
        let action = actions.as_array().unwrap().iter().find(|action| action["title"] == title);
        let edits =
            &action.unwrap_or_else(|| panic!("no {title} in {actions:#}"))["edit"]["changes"][client.uri("main.flow")];
        let version = client.change("main.flow", json!([{ "text": edited(&text, edits) }]));
        assert_eq!(client.diagnostics_of("main.flow", version), Vec::<Json>::new(), "after {title}");
    }
}

#[test]
fn snippets_go_only_to_a_client_that_takes_them() {
    let text = "flow f() { node n: sle }";
    for (takes, inserted) in [(true, "sleep {\n\tduration: $1\n}"), (false, "sleep")] {
        let project = Project::new(text);
        let mut client = Client::spawn(FLOW, project.path());
        let completion = json!({ "completionItem": { "snippetSupport": takes } });
        client.initialize(json!({ "capabilities": { "textDocument": { "completion": completion } } }));
        let items = client.request("textDocument/completion", at(&client, text, " }"));
        let item = items.as_array().unwrap().iter().find(|item| item["label"] == "sleep").unwrap();
        assert_eq!(item["textEdit"], json!({ "range": range_of(text, "sle"), "newText": inserted }));
    }
}

#[test]
fn the_standard_library_opens_as_a_read_only_file_that_can_be_explored() {
    let (_project, mut client) = editing(SOURCE);
    let found = client.request("textDocument/definition", at(&client, SOURCE, "now"));
    let file = found["uri"].as_str().unwrap().strip_prefix("file://").unwrap();
    let text = std::fs::read_to_string(file).unwrap();
    assert!(std::fs::metadata(file).unwrap().permissions().readonly());
    assert_eq!(found["range"]["start"], position(&text, text.find("now()").unwrap()));
    client.open(file, &text);
    let hover = client.request("textDocument/hover", client.at(file, found["range"]["start"].clone()));
    assert_has(hover["contents"]["value"].as_str().unwrap(), "Reads the clock.");
    let version = client.open("main.flow", SOURCE);
    client.diagnostics_of("main.flow", version);
    assert_eq!(client.published(file, |_| true).len(), 0);
}

#[test]
fn a_rename_reaches_a_file_that_was_never_opened() {
    let (project, mut client) = editing(SOURCE);
    let other = "use { smile } from \"../main.flow\"\nconst a = smile";
    project.write("sub/new.flow", format!("\u{feff}{other}"));
    let mut params = at(&client, SOURCE, "smile }}");
    let last = client.request("textDocument/prepareRename", params.clone());
    assert_eq!(last["start"], json!({ "line": 3, "character": 38 }));
    params["newName"] = "grin".into();
    let changes = &client.request("textDocument/rename", params.clone())["changes"];
    assert_eq!(changes[client.uri("main.flow")][1], json!({ "range": last, "newText": "grin" }));
    assert_eq!(edited(other, &changes[client.uri("sub/new.flow")]), other.replace("smile", "grin"));

    params["context"] = json!({ "includeDeclaration": false });
    assert_eq!(client.request("textDocument/references", params.clone()).as_array().unwrap().len(), 3);
    assert_eq!(client.request("textDocument/documentHighlight", params.clone())[1]["range"], last);
    params["newName"] = "greet".into();
    assert_has(client.attempt("textDocument/rename", params)["error"]["message"].as_str().unwrap(), "declared twice");
}

#[test]
fn what_is_shown_over_a_whole_file() {
    let project = Project::new(SOURCE);
    let mut client = Client::spawn(FLOW, project.path());
    let document = json!({ "documentSymbol": { "hierarchicalDocumentSymbolSupport": true } });
    let options = json!({ "commands": true });
    let offered =
        client.initialize(json!({ "capabilities": { "textDocument": document }, "initializationOptions": options }));
    let mut params = client.document("main.flow");
    params["range"] = range_of(SOURCE, SOURCE);
    let mut ask = |method: &str| client.request(&format!("textDocument/{method}"), params.clone());

    assert_eq!(ask("documentSymbol")[1]["children"][1]["selectionRange"], range_of(SOURCE, "text"));
    assert_eq!(ask("foldingRange"), json!([{ "startLine": 1, "endLine": 4 }]));
    assert_eq!(ask("inlayHint")[0]["position"], range_of(SOURCE, "text")["end"]);
    let lenses = ask("codeLens");
    let command = |lens: &Json| json!([lens["command"]["command"], lens["command"]["arguments"][1]]);
    let commands: Json = lenses.as_array().unwrap().iter().map(command).collect();
    assert_eq!(commands, json!([["flow.run", "greet"], ["flow.graph", "greet"], ["flow.test", "greets"]]));

    let tokens: Vec<usize> = serde_json::from_value(ask("semanticTokens/full")["data"].take()).unwrap();
    let (mut line, mut column, mut named) = (0, 0, Vec::new());
    for token in tokens.chunks(5) {
        (line, column) = (line + token[0], token[1] + if token[0] == 0 { column } else { 0 });
        let units: Vec<u16> = SOURCE.lines().nth(line).unwrap().encode_utf16().skip(column).take(token[2]).collect();
        let kind = offered["semanticTokensProvider"]["legend"]["tokenTypes"][token[3]].as_str().unwrap();
        named.extend((line == 3).then(|| format!("{} {kind} {}", String::from_utf16(&units).unwrap(), token[4])));
    }
    assert_eq!(named, ["text variable 1", "upper function 2", "name parameter 0", "smile variable 4"]);
    assert_eq!(client.request("workspace/symbol", json!({ "query": "GRT" }))[0]["name"], "greet");
    let help = client.request("textDocument/signatureHelp", at(&client, SOURCE, "name) }}"));
    assert_has(help["signatures"][0]["label"].as_str().unwrap(), "upper(");
}

#[test]
fn formatting_is_that_of_flow_fmt_and_leaves_broken_code() {
    let (project, mut client) = editing("const   a=[1,2]");
    project.write("main.flow", "const   a=[1,2]");
    let mut params = client.document("main.flow");
    params["options"] = json!({ "tabSize": 8, "insertSpaces": false });
    let edits = client.request("textDocument/formatting", params.clone());
    project.flow(&["fmt"]).with_code(0);
    assert_eq!(edited("const   a=[1,2]", &edits), project.read("main.flow"));
    client.change("main.flow", json!([{ "text": "const   a=[1," }]));
    assert_eq!(client.request("textDocument/formatting", params), Json::Null);
}

#[test]
fn a_graph_follows_the_buffer_and_its_mistakes() {
    let text = "flow one() { node alpha: now {} }\nflow two() { node beta: sleep { duration: nothing } }";
    let (_project, mut client) = editing(text);
    let graph = client.request("flow/graph", at(&client, text, "beta"));
    assert_eq!((&graph["flow"], &graph["flows"]), (&json!("two"), &json!(["one", "two"])));
    assert_has(graph["svg"].as_str().unwrap(), "beta");
    let mut named = at(&client, text, "beta");
    named["flow"] = "one".into();
    assert_has(client.request("flow/graph", named)["svg"].as_str().unwrap(), "alpha");
    assert_eq!(client.request("flow/graph", client.document("absent.flow")), Json::Null);
}
