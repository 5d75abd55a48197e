//! No text, position or order of messages ends or stalls the server.

use serde_json::{Value as Json, json};

use super::{Client, FLOW, Project, editing};

const METHODS: [&str; 16] = [
    "textDocument/completion",
    "textDocument/signatureHelp",
    "textDocument/hover",
    "textDocument/definition",
    "textDocument/references",
    "textDocument/documentHighlight",
    "textDocument/prepareRename",
    "textDocument/rename",
    "textDocument/codeAction",
    "textDocument/formatting",
    "textDocument/documentSymbol",
    "textDocument/semanticTokens/full",
    "textDocument/foldingRange",
    "textDocument/inlayHint",
    "textDocument/codeLens",
    "flow/graph",
];

/// Each request is answered, though a rename may be refused.
#[track_caller]
fn ask_everything(client: &mut Client, uri: &str, line: u32, character: u32) {
    let position = json!({ "line": line, "character": character });
    let params = json!({
        "textDocument": { "uri": uri },
        "position": position,
        "range": { "start": position, "end": { "line": 0, "character": 0 } },
        "context": { "diagnostics": [], "includeDeclaration": true, "triggerKind": 1, "isRetrigger": false },
        "options": { "tabSize": 2, "insertSpaces": true },
        "newName": "other",
    });
    for method in METHODS {
        let error = &client.attempt(method, params.clone())["error"];
        assert!(error.is_null() || method.ends_with("ename") && error["code"] == -32803, "{method}: {error}");
    }
}

#[test]
fn any_position_in_any_text() {
    let (_project, mut client) = editing("");
    let nested = |open: &str, close: &str, depth| format!("const a = {}b{}", open.repeat(depth), close.repeat(depth));
    let texts = [
        String::new(),
        "\u{feff}const a = \"😀{{ a.\r\n\r".to_owned(),
        "const a = 1\0".to_owned(),
        "use { a } from \"./main.flow\"\nflow a() { node a: a { a: a }, a -> a }\ntest \"\": a { mock a.a.a: a }"
            .to_owned(),
        nested("[", "]", 250),
        nested("len(", "", 5000),
        nested("\"{{ ", " }}\"", 120),
        format!("flow f() {{ {} }}", "node a: for x in [1] { ".repeat(200)),
    ];
    let uri = client.uri("main.flow");
    for text in texts {
        client.change("main.flow", json!([{ "text": text }]));
        for (line, character) in [(0, 0), (0, 7), (0, 13), (0, 261), (1, 20), (0, u32::MAX), (u32::MAX, u32::MAX)] {
            ask_everything(&mut client, &uri, line, character);
        }
    }
}

#[test]
fn documents_that_are_not_open_or_not_files() {
    let (_project, mut client) = editing("const a = 1");
    for uri in [client.uri("absent.flow"), client.uri(""), "untitled:Untitled-1".to_owned(), "file:".to_owned()] {
        let document = json!({ "uri": uri, "version": 1, "languageId": "flow", "text": "const a = 1" });
        client
            .notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": [{ "text": "x" }] }));
        client.notify("textDocument/didClose", json!({ "textDocument": document }));
        ask_everything(&mut client, &uri, 0, 6);
        client.notify("textDocument/didOpen", json!({ "textDocument": document }));
        let params = json!({ "textDocument": document, "position": { "line": 0, "character": 6 } });
        assert_eq!(client.request("textDocument/definition", params)["uri"], uri);
    }
}

#[test]
fn edits_outside_the_text_or_inside_a_character_are_clamped() {
    let (_project, mut client) = editing("const a = \"😀\"\r\n");
    let range = |line: u32, from: u32, to: u32| json!({ "start": { "line": line, "character": from }, "end": { "line": line, "character": to } });
    let changes = json!([
        { "range": range(0, 99, 99), "text": " + b" },
        { "range": range(0, 12, 12), "text": "é" },
        { "range": range(9, 5, 0), "text": "const b = \"\"" },
    ]);
    let version = client.change("main.flow", changes);
    assert_eq!(client.diagnostics_of("main.flow", version).len(), 0);
    let hover = client.request("textDocument/hover", client.at("main.flow", json!({ "line": 0, "character": 6 })));
    assert_eq!(hover["contents"]["value"], "```flow\nconst a = \"é😀\" + b\n```");
}

#[test]
fn a_message_that_cannot_be_read_is_refused_and_the_next_is_served() {
    let (_project, mut client) = editing("const a = 1");
    for (body, code) in [(&b"{ not json"[..], -32700), (b"\xff", -32700), (b"[]", -32600), (b"{\"method\":1}", -32600)]
    {
        client.send(body);
        assert_eq!(client.next_response()["error"]["code"], code);
    }
    client.send(r#"{"jsonrpc":"2.0","id":987,"result":null}"#);
    client.notify("$/cancelRequest", json!({ "id": 654 }));
    client.notify("textDocument/didChange", json!({ "textDocument": 1 }));
    assert_eq!(client.attempt("textDocument/hover", json!({}))["error"]["code"], -32602);
    assert_eq!(client.attempt("no/such", json!({}))["error"]["code"], -32601);

    let document = json!({ "uri": client.uri("main.flow"), "version": 77 });
    let params = json!({ "textDocument": document, "contentChanges": [{ "text": "const a = \"HALF\" + b" }] });
    let message = json!({ "jsonrpc": "2.0", "method": "textDocument/didChange", "params": params });
    client.send(message.to_string().replace("HALF", r"\ud83d \ud83d\ude00"));
    assert_eq!(client.diagnostics_of("main.flow", 77)[0]["range"]["start"]["character"], 19);
}

#[test]
fn a_burst_of_edits_and_requests_is_answered_in_step() {
    let (_project, mut client) = editing("");
    let mut waiting = std::collections::HashMap::new();
    for number in 0..500 {
        client.change("main.flow", json!([{ "text": format!("const n{number} = 1") }]));
        let id = client.ask("textDocument/documentSymbol", client.document("main.flow"));
        if number % 3 == 0 {
            client.notify("$/cancelRequest", json!({ "id": id }));
        }
        waiting.insert(id, number);
    }
    while !waiting.is_empty() {
        let response = client.next_response();
        let number = waiting.remove(&response["id"]).unwrap();
        let is_cancelled = number % 3 == 0 && response["error"]["code"] == -32800;
        assert!(is_cancelled || response["result"][0]["name"] == format!("n{number}"), "{number}: {response}");
    }
}

#[test]
fn the_start_and_the_end_in_any_order() {
    let project = Project::new("const a = 1");
    let mut client = Client::spawn(FLOW, project.path());
    client.open("main.flow", "too early");
    assert_eq!(client.attempt("shutdown", Json::Null)["error"]["code"], -32002);
    client.initialize(json!({ "capabilities": {} }));
    assert_eq!(client.attempt("initialize", json!({ "capabilities": {} }))["error"]["code"], -32600);
    assert_eq!(client.request("textDocument/documentSymbol", client.document("main.flow"))[0]["name"], "a");
    client.request("shutdown", Json::Null);
    assert_eq!(client.attempt("textDocument/documentSymbol", client.document("main.flow"))["error"]["code"], -32600);
    client.notify("exit", Json::Null);
    assert_eq!(client.server.wait().unwrap().code(), Some(0));

    let mut client = Client::start(FLOW, project.path());
    client.notify("exit", Json::Null);
    assert_eq!(client.server.wait().unwrap().code(), Some(1));
    project.flow(&["lsp"]).with_code(1);
}
