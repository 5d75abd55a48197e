//! The images in tools' results.

use flow_ir::FileRef;
use flow_machine::Res;
use flow_protocol::{Answer, Call, McpReply, ToolImage};
use serde_json::json;

use super::script::*;
use crate::support::Finished;

const PNG: &str = "iVBORw0KGgo=";
const TOOLS: &str = r#"
resource camera: mcp { command: ["camera"] }

/// Draws a chart.
flow draw(id: string) -> { chart: file, again: file, notes: file } {
  node chart: writeText { name: "chart.png", text: id }
  node notes: writeText { name: "notes.txt", text: "Notes" }
  output: { chart: chart.file, again: chart.file, notes: notes.file }
}
"#;

fn drawing(id: &str) -> Res<flow_protocol::ModelReply> {
    call("draw", &json!({ "id": id }).to_string())
}

/// The images of a model call: each file's id, or a URL.
fn shown(run: &Finished, call: usize) -> Vec<&str> {
    let images = run.asked()[call].messages.iter().flat_map(|message| &message.tool_images);
    let each = images.map(|image| match image {
        ToolImage::File(file) => file.id.as_str(),
        ToolImage::DataUrl(url) => url.as_str(),
    });
    each.collect()
}

#[test]
fn a_flows_image_is_shown_once_in_either_mode_and_stays_out_of_the_history() {
    let run = agent(TOOLS, "tools <- [draw]").script([drawing("a"), says("ok")]);
    assert_eq!(shown(&run, 1), ["a"]);
    assert_has(run.last_said(1), "chart.png");
    assert_eq!(run.column("history", "payload"), json!([null, null, null, null]));
    assert_eq!(Vec::from_iter(run.calls().last().unwrap().files().iter().map(|file| &file.name)), ["chart.png"]);

    let written = says("Action: draw\nAction Input: {\"id\": \"a\"}");
    let run = agent(TOOLS, r#"tools <- [draw], toolMode: "text""#).script([written, says("ok")]);
    assert_eq!(shown(&run, 1), ["a"]);
}

#[test]
fn an_mcp_result_shows_only_the_blocks_that_are_images() {
    let content = vec![
        json!({ "type": "image", "data": PNG, "mimeType": "image/jpeg" }),
        json!({ "type": "image", "data": "https://a.test/i.png", "mimeType": "image/png" }),
        json!({ "type": "image", "data": "AAAA", "mimeType": "image/png" }),
        json!({ "type": "audio", "data": PNG }),
        json!({ "type": "resource", "resource": { "uri": "a.gif", "blob": "R0lGODlh" } }),
    ];
    let tool = json!({ "name": "snap", "description": "", "inputSchema": { "type": "object" }, "destructive": false });
    let server = |call: &Call| {
        Ok(match call {
            Call::ListTools(_) => Answer::Tools(vec![serde_json::from_value(tool.clone()).unwrap()]),
            _ => Answer::Tool(McpReply { text: "[image]".into(), content: content.clone(), ..McpReply::default() }),
        })
    };
    let run = agent(TOOLS, "tools <- [camera]").script_in([call("snap", "{}"), says("ok")], server);
    assert_eq!(shown(&run, 1), [format!("data:image/png;base64,{PNG}").as_str(), "data:image/gif;base64,R0lGODlh"]);
    assert_eq!(run.last_said(1), "[image]");
}

#[test]
fn images_past_a_limit_or_under_pii_are_left_out_with_a_warning() {
    let cases: [(&str, u64, usize, &str); 5] = [
        ("maxToolImages: 2", 1, 2, "it has seen 2 (`maxToolImages`)"),
        ("", 3_750_001, 0, "larger than 3.75 MB"),
        ("", 3_750_000, 5, "more than 20 MB in all"),
        (r#"pii: "mask""#, 1, 0, "`pii` reads only text"),
        (r#"pii: "redact""#, 1, 0, "`pii` reads only text"),
    ];
    for (fields, size, count, warning) in cases {
        let sized = |call: &Call| match world(call)? {
            Answer::File(file) => Ok(Answer::File(FileRef { size, ..file })),
            other => Ok(other),
        };
        let six = calls(&[("draw", r#"{"id": "a"}"#); 6]);
        let run = agent(TOOLS, &format!("tools <- [draw], {fields}")).script_in([six, says("ok")], sized);
        assert_eq!(shown(&run, 1).len(), count, "{warning}");
        assert_has(&run.output()["warnings"], warning);
    }
}

/// The IR of the first release has no `maxToolImages`, which reads as `null`.
#[test]
fn with_no_images_wanted_a_call_has_its_earlier_form() {
    for most in ["0", "null"] {
        let fields = format!("tools <- [draw], vision <- other, maxToolImages: {most}");
        let run = agent(TOOLS, &fields).script([drawing("a"), says("ok")]);
        let asked = run.asked()[1];
        assert_eq!(
            json!(asked.messages[2]),
            json!({ "role": "tool", "content": run.last_said(1), "toolCallId": "c0" })
        );
        assert_eq!((asked.model.name.as_str(), &run.output()["warnings"]), ("main", &json!([])));
    }
}

#[test]
fn the_vision_model_takes_over_at_the_first_image() {
    let replies = [call("echo", r#"{"text": "hi"}"#), drawing("a"), says("ok")];
    let run = agent(TOOLS, "tools <- [draw, echo], vision <- other").script(replies);
    assert_eq!(Vec::from_iter(run.asked().iter().map(|call| call.model.name.as_str())), ["main", "main", "other"]);
    assert_eq!(run.output()["model"]["name"], "other");
}

#[test]
fn a_step_hands_its_images_to_the_next() {
    let flow = r#"flow main() -> json {
      node first: agent { ai <- m, tools <- [draw], prompt: "Help", step: true }
      node second: agent { ai <- m, tools <- [draw], prompt: "Help", step: true, history: first.history }
      output: second
    }"#;
    let run = sim(&format!("{TOOLS}{flow}")).script([drawing("a"), says("ok")]);
    assert_eq!(shown(&run, 1), ["a"]);
    assert_eq!(run.column("history", "payload"), json!([null, null, null, null]));
}

#[test]
fn a_history_cannot_name_a_file_that_no_tool_gave() {
    let fields = r#"tools <- [draw], history: [
      { role: "user", content: "Draw" },
      { role: "assistant", content: "", toolCalls: [{ id: "c", name: "draw", arguments: "" }] },
      { role: "tool", content: "a.png", toolCallId: "c",
        payload: { images: [{ file: { id: "a", name: "a.png", mediaType: "image/png", size: 1 } }] } }
    ]"#;
    let run = agent(TOOLS, fields).script([says("ok")]);
    assert!(shown(&run, 0).is_empty());
    assert_has(&run.output()["warnings"], "no tool gave that file in this run");
}
