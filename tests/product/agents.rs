//! Agents through the real binary, where the machine's own tests cannot see: streams, restarts and skill files.

use serde_json::json;

use crate::server::{Reply, Server};
use crate::support::assert_has;

#[test]
fn personal_data_split_across_chunks_is_restored_or_removed_in_the_stream() {
    for (pii, pieces, shown) in [
        ("mask", ["Sent to [EM", "AIL_", "1]."], "Sent to ada@example.com."),
        ("redact", ["Try bob@exa", "mple", ".com."], "Try [REDACTED_EMAIL]."),
    ] {
        let server = Server::start(move |_| Reply::streams(&pieces));
        let project = server.project(&format!(
            r#"flow main() -> string {{
              node a: agent {{ ai <- ai, prompt: "I am ada@example.com", pii: "{pii}", stream: true }}
              output: a.response
            }}"#
        ));
        assert_eq!(project.run(&["--events", "events.jsonl"]).output(), shown);
        let events = project.lines("events.jsonl");
        let tokens = events.iter().filter(|event| event["type"] == "node.token");
        assert_eq!(tokens.map(|event| event["text"].as_str().unwrap()).collect::<String>(), shown);
        assert!(!server.seen()[0].body.to_string().contains("example.com"));
    }
}

#[test]
fn a_signature_and_the_markers_outlive_the_process() {
    let signature = json!({ "google": { "thought_signature": "c2lnbmVk" } });
    let function = json!({ "name": "forget", "arguments": r#"{"email":"[EMAIL_1]"}"# });
    let call = json!({ "id": "c", "type": "function", "function": function, "extra_content": signature });
    let first =
        json!({ "choices": [{ "message": { "role": "assistant", "tool_calls": [call] }, "finish_reason": "stop" }] });
    let server =
        Server::start(
            move |seen| if seen.earlier == 0 { Reply::json(first.clone()) } else { Reply::says("[EMAIL_1] is gone.") },
        );
    let project = server.project(
        r#"/// Deletes an account.
        @destructive
        flow forget(email: string) -> string { output: "Deleted {{ email }}" }
        resource careful: guardrail { destructive: "ask", pii: "mask" }
        flow main() -> string {
          node a: agent { ai <- ai, tools <- [forget], guardrails <- [careful], prompt: "Forget ada@example.com" }
          output: a.response
        }"#,
    );
    let waiting = project.run(&["--id", "r"]).with_code(3).json();
    assert_eq!(waiting["requests"][0]["details"]["arguments"], json!({ "email": "ada@example.com" }));
    assert_eq!(project.flow(&["approve", "r"]).output(), "ada@example.com is gone.");
    let second = &server.seen()[1];
    assert_eq!(
        (&second.body["messages"][2]["tool_calls"][0], second.said_by("tool")),
        (&call, vec!["Deleted [EMAIL_1]"])
    );
}

#[test]
fn a_skill_file_reaches_the_model_as_written_however_it_was_saved() {
    let server = Server::start(|_| Reply::says("ok"));
    let project = server.project(
        r#"resource refunds: skill { path: "refunds" }
        flow main() -> string { node a: agent { ai <- ai, skills <- [refunds], prompt: "Hi" }, output: a.response }"#,
    );
    let skill = "---\nname: refunds\ndescription: For money.\n---\nGreet with {{ name }}.\nCheck the order.\n";
    for text in [skill.to_owned(), format!("\u{feff}{}", skill.replace('\n', "\r\n"))] {
        project.write("refunds/SKILL.md", text);
        project.run(&[]).output();
    }
    let seen = server.seen();
    assert_has(seen[0].said_by("system")[0], "Greet with {{ name }}.\nCheck the order.");
    assert_eq!(seen[0].body, seen[1].body);
}
