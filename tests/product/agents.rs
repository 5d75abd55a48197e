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

#[cfg(unix)]
#[test]
fn an_agent_reads_the_files_that_its_skill_points_to_and_nothing_outside_the_folder() {
    const ASKED: [&str; 10] = [
        "forms.md",
        "guides/long way.md",
        "guides/more.txt",
        "assets/deep/a.csv",
        "guides/unnamed.md",
        "../private.txt",
        "link.txt",
        "linked/private.txt",
        ".env",
        "assets/logo.png",
    ];
    let server = Server::start(|seen| match seen.earlier {
        0 => Reply::calls(&ASKED.map(|path| ("readSkillFile", json!({ "skill": "pdf", "path": path })))),
        _ => Reply::says("ok"),
    });
    let project = server.project(
        r#"resource pdf: skill { path: "pdf", files: { "own.md": "Written in place." } }
        flow main() -> string { node a: agent { ai <- ai, skills <- [pdf], prompt: "Hi" }, output: a.response }"#,
    );
    let skill = "Read FORMS.md, [this](./guides/long way.md) and all in `assets/`. \
        Also ../private.txt, link.txt, linked/private.txt and .env.";
    project.write("pdf/SKILL.md", skill);
    project.write("pdf/forms.md", "Fill in {{ all }}.");
    project.write("pdf/guides/long way.md", "See more.txt.");
    project.write("pdf/guides/more.txt", "Back to forms.md.");
    project.write("pdf/assets/deep/a.csv", "a,b");
    project.write("pdf/assets/logo.png", b"\x89PNG");
    for path in ["pdf/guides/unnamed.md", "pdf/.env", "private.txt"] {
        project.write(path, "a private note");
    }
    for (link, target) in [("pdf/link.txt", "../private.txt"), ("pdf/linked", "..")] {
        std::os::unix::fs::symlink(target, project.path().join(link)).unwrap();
    }
    project.flow(&["compile", "main.flow", "-o", "main.json"]).with_code(0);
    assert!(!project.read("main.json").contains("a private note"));
    std::fs::remove_dir_all(project.path().join("pdf")).unwrap();
    project.flow(&["run", "main.json"]).output();
    let seen = server.seen();
    let results = seen[1].said_by("tool");
    assert_eq!(results[..4], ["Fill in {{ all }}.", "See more.txt.", "Back to forms.md.", "a,b"]);
    results[4..].iter().for_each(|result| assert_has(result, "There is no text file"));
    assert_has(results[9], "own.md");
}

#[test]
fn a_destructive_tool_waits_with_no_guardrail_but_not_in_a_test() {
    let server = Server::start(|seen| match seen.path.as_str() {
        "/erase" => Reply::text("ok"),
        _ if seen.said_by("tool").is_empty() => Reply::calls(&[("erase", json!({}))]),
        _ => Reply::says("Gone."),
    });
    let project = server.project(
        r#"/// Erases all.
        @destructive
        flow erase() -> string { node call: http { method: "POST", url: "URL/erase" }, output: call.text }
        flow main() -> string { node a: agent { ai <- ai, tools <- [erase], prompt: "Go" }, output: a.response }
        test "erases": main {
          mock ai: { toolCalls: [{ name: "erase" }] }
          mock ai: { response: "Gone." }
          mock erase: "ok"
          expect len(callsOf(erase)) == 1 and output == "Gone."
        }"#,
    );
    project.flow(&["test"]).with_code(0);
    project.run(&["--id", "r"]).with_code(3);
    assert_eq!(server.count("/erase"), 0);
    assert_eq!((project.flow(&["approve", "r"]).output(), server.count("/erase")), (json!("Gone."), 1));
}

#[test]
fn a_cut_reply_is_told_on_stderr() {
    let cut =
        json!({ "choices": [{ "message": { "role": "assistant", "content": "It is" }, "finish_reason": "length" }] });
    let server = Server::start(move |_| Reply::json(cut.clone()));
    let project =
        server.project(r#"flow main() -> string { node a: llm { ai <- ai, prompt: "Go" }, output: a.response }"#);
    assert_has(&project.run(&[]).with_code(0).stderr, "The reply was cut off by the token limit.");
}
