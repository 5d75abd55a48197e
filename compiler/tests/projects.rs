//! What takes more than one file: imports, skills and `flow.lock`.

use flow_compiler::Compiler;

use crate::support::{MAIN, assert_marks, host};

const LOCK: &str = r#"{ "version": 1, "servers": { "main.flow#files": [
  { "name": "read_file", "destructive": false,
    "inputSchema": { "type": "object", "required": ["path"],
      "properties": { "path": { "type": "string" }, "head": { "type": "integer", "minimum": 1 }, "timeout": { "type": "number" } } },
    "outputSchema": { "type": "object", "required": ["content"], "properties": { "content": { "type": "string" } } } },
  { "name": "get-info", "destructive": false, "inputSchema": { "type": "object", "additionalProperties": true } },
  { "name": "write_file", "destructive": true, "inputSchema": { "type": "object", "properties": {} } }
] } }"#;

#[test]
fn imports_bring_names_from_beside_the_file() {
    assert_marks(&[
        (
            "app/main.flow",
            r#"use { Order, find, limit, lable } from "../lib/orders.flow" //~ unused unknown-import
            use { gone } from "./gone.flow" //~ unknown-import
            flow main(order: Order) -> int {
              node a: find { id: order.id }
              node b: gone { x: lable }
              output: a.totl //~ unknown-field
            }"#,
        ),
        (
            "lib/orders.flow",
            "type Order = { id: string, total: int }\nconst limit = 1\nconst label = 2
            flow find(id: string) -> Order { output: { id: id, total: 1 } }",
        ),
    ]);
}

#[test]
fn an_import_cycle_is_reported_once() {
    assert_marks(&[
        ("a.flow", "use { b } from \"./b.flow\" //~ cycle\nconst a = b"),
        ("b.flow", "use { a } from \"./a.flow\"\nconst b = a"),
    ]);
}

#[test]
fn an_error_in_an_import_stops_the_program() {
    let compiler =
        Compiler::new(host(&[(MAIN, "use { a } from \"a.flow\"\nconst b = a"), ("a.flow", "const a: int = \"\"")]));
    assert!(compiler.diagnostics(MAIN).is_empty());
    assert!(compiler.program(MAIN).is_none());
}

#[test]
fn locked_tools_are_checked_offline() {
    let source = r#"resource files: mcp { command: ["files"], prefix: "fs_", allow: ["read_file", "get-info", "write_file", "red_file"] } //~ unknown-name
    resource loose: mcp { command: ["loose"] }
    flow main(path: string) -> string {
      node a: files.read_file { path: path, head: 2, "timeout": 1.5, timeout: 5s }
      node b: files."get-info" { anything: [1, "a"] }
      node c: files.read_fil { path: path } //~ unknown-kind
      node d: files.read_file { pth: path } //~ unknown-field
      node e: files.read_file { path: 1 } //~ type-mismatch
      node f: files.read_file { path: path, head: 0 } //~ out-of-range
      node g: files.read_file {} //~ missing-field
      node h: loose.anything {} //~ invalid-config
      output: a.content + a.text + b.text
    }
    resource top: toolInstance { tool <- files.read_file, with: { head: "1" } } //~ type-mismatch
    resource keyed: toolInstance { tool <- files.read_file, with: { path: secret("PATH") } }
    resource none: toolInstance { tool <- files.reed_file } //~ unknown-field
    resource trusted: toolInstance { tool <- loose.anything, with: { a: 1 } }"#;
    assert_marks(&[(MAIN, source), ("flow.lock", LOCK)]);
}

#[test]
fn a_guardrail_names_only_tools_that_exist() {
    let source = r#"use { shared } from "./policy.flow"
    resource files: mcp { command: ["files"], prefix: "fs_" }
    /// Refunds.
    flow refund() {}
    resource careful: guardrail {
      blockedTools: ["write_file", "fs_write_file", "files.write_file", "files", "refund"]
      allowedTools: ["wrte_file"] //~ unknown-name
      rules: [{ text: "No.", tool: "refnd" }] //~ unknown-name
    }
    flow main(ai: model) {
      node a: agent { ai <- ai, prompt: "", tools <- [files, refund], guardrails <- [careful] }
      node b: agent { ai <- ai, prompt: "", tools <- [files, files] } //~ duplicate-tool duplicate-tool duplicate-tool
      node c: agent { ai <- ai, prompt: "", guardrails <- [shared] } //~ unknown-name
    }"#;
    let policy = r#"resource shared: guardrail { blockedTools: ["launchMissiles", "refnud"] }"#;
    assert_marks(&[(MAIN, source), ("policy.flow", policy), ("flow.lock", LOCK)]);
}

#[test]
fn a_damaged_or_newer_lock_is_reported_at_its_servers() {
    let source =
        "resource files: mcp { command: [\"files\"] } //~ invalid-config\nflow main() { node a: files.read_file {} }";
    for lock in ["<<<<<<< HEAD", r#"{ "version": 2, "servers": [] }"#] {
        assert_marks(&[(MAIN, source), ("flow.lock", lock)]);
    }
}

#[test]
fn a_skill_is_read_into_the_ir() {
    let source = "resource s: skill { path: \"./tone\" }
        flow main(ai: model) { node a: agent { ai <- ai, prompt: \"\", skills <- [s] } }";
    let skill = "\u{feff}---\r\nname: tone\r\n---\r\n\r\nBe {{ brief }}.\r\nAlways.\r\n";
    let ir = Compiler::new(host(&[(MAIN, source), ("tone/SKILL.md", skill)])).program(MAIN).unwrap().to_json();
    assert!(ir.contains(r#"["instructions",{"literal":{"string":"Be {{ brief }}.\nAlways."}}]"#), "{ir}");
    assert_marks(&[(MAIN, "resource s: skill { path: \"./tone\" } //~ invalid-config")]);
}

#[test]
fn a_skill_may_point_to_500_files() {
    for (count, checks) in [(500, true), (501, false)] {
        let compiler = Compiler::new(move |path: &str| {
            Ok(match path {
                MAIN => "resource s: skill { path: \"s\" }".into(),
                "s/SKILL.md" => "See parts/.".into(),
                "s/" => "SKILL.md\nparts/".into(),
                "s/parts/" => String::from_iter((0..count).map(|number| format!("{number}.md\n"))).into(),
                _ => "".into(),
            })
        });
        assert_eq!(crate::support::rendered(&compiler, MAIN).contains("more than 500 files"), !checks);
    }
}
