//! Single calls: `llm`, `transform`, `vision`, `embeddings` and `model.info`.

use flow_ir::Secret;
use flow_protocol::{Answer, Api, Call, EmbedReply, ErrorType, FinishReason, Retry, Role, Sampling, Usage};
use serde_json::json;

use super::script::*;

const SAMPLING: &str = r#"temperature: 0.5, topP: 0.9, topK: 40, maxTokens: 99, seed: -7, stop: ["END"]
    frequencyPenalty: 0.1, presencePenalty: 0.2, reasoning: "low", thinkingBudget: 2000"#;

fn sampling() -> Sampling {
    Sampling {
        temperature: Some(0.5),
        top_p: Some(0.9),
        top_k: Some(40),
        max_tokens: Some(99),
        seed: Some(-7),
        stop: Some(vec!["END".into()]),
        frequency_penalty: Some(0.1),
        presence_penalty: Some(0.2),
        reasoning: Some("low".into()),
        thinking_budget: Some(2000),
    }
}

#[test]
fn a_call_sends_only_what_was_set_and_gives_its_whole_result() {
    let run = node("", "llm", "").script([with(says("Hello"), |reply| reply.model_id = Some("main-0131".into()))]);
    let asked = run.asked()[0];
    assert_eq!(
        (&asked.sampling, &asked.system, &asked.schema, asked.stream),
        (&Sampling::default(), &None, &None, false)
    );
    assert_eq!(run.said(0), ["Help"]);
    let model = json!({
        "id": "main-0131", "name": "main", "provider": "openai", "type": "chat",
        "contextWindow": null, "maxOutputTokens": null,
    });
    let usage = json!({ "promptTokens": 10, "completionTokens": 5, "totalTokens": 15 });
    assert_eq!(
        run.output(),
        json!({
            "response": "Hello", "model": model, "usage": usage, "costUsd": 0.02, "finishReason": "stop",
            "responseTimeMs": 7, "warnings": [],
        })
    );
}

#[test]
fn sampling_and_stream_reach_the_call_from_every_kind() {
    for (kind, more) in [("llm", "stream: true"), ("agent", "stream: true"), ("vision", r#"image: "https://a.test/i""#)]
    {
        let run = node("", kind, &format!("{SAMPLING}\n{more}\nsystemPrompt: \"Be brief.\"")).script([says("ok")]);
        assert_eq!(run.asked()[0].sampling, sampling(), "{kind}");
        assert_eq!((run.system(0), run.asked()[0].stream), ("Be brief.", kind != "vision"), "{kind}");
    }
}

#[test]
fn a_model_resource_is_passed_on_whole_and_a_fallback_is_named_in_the_result() {
    let run = sim(&format!(
        r#"resource full: openai {{
          name: "full", baseUrl: "https://llm.test/v1", apiKey: secret("KEY"), headers: {{ team: "a" }}, extra: {{ n: 1 }}
          contextWindow: 8000, maxOutputTokens: 500, maxConcurrent: 2, requestsPerMinute: 60, requestTimeout: 5s
          retry: {{ attempts: 4, backoff: 2s }}
          fallback <- [other]
          {SAMPLING}
        }}
        flow main() -> json {{
          node a: llm {{ ai <- full, prompt: "Hi" }}
          node about: full.info {{}}
          output: {{ answered: a.model.provider, cost: a.costUsd, about: about }}
        }}"#
    ))
    .script([with(says("ok"), |reply| reply.answered_by = 1)]);
    let model = &run.asked()[0].model;
    assert_eq!((model.api, model.base_url.as_deref()), (Api::Chat, Some("https://llm.test/v1")));
    assert_eq!((&model.api_key, &model.extra), (&Some(Secret::variable("KEY")), &Some(json!({ "n": 1 }))));
    assert_eq!(model.headers, [("team".to_owned(), Secret::text("a"))]);
    assert_eq!((model.max_concurrent, model.requests_per_minute, model.request_timeout_ms), (Some(2), Some(60), 5000));
    assert_eq!((model.retry, &model.sampling), (Retry { attempts: 4, backoff_ms: 2000 }, &sampling()));
    assert_eq!((model.fallback[0].api, model.fallback[0].retry.attempts), (Api::Messages, 3));
    let about = json!({
        "id": "full", "name": "full", "provider": "openai", "type": "chat", "contextWindow": 8000, "maxOutputTokens": 500,
    });
    assert_eq!(run.output(), json!({ "answered": "anthropic", "cost": null, "about": about }));
}

#[test]
fn the_protocol_follows_from_the_kind_and_its_fields() {
    for (resource, api) in [
        (r#"openai { name: "x" }"#, Api::Responses),
        (r#"openai { name: "x", api: "chat" }"#, Api::Chat),
        (r#"openai { name: "x", api: "responses", baseUrl: "https://llm.test" }"#, Api::Responses),
        (r#"local { name: "x" }"#, Api::Local),
    ] {
        let flow = r#"flow main() -> string { node a: llm { ai <- x, prompt: "Hi" }, output: a.response }"#;
        assert_eq!(sim(&format!("resource x: {resource}\n{flow}")).script([says("")]).asked()[0].model.api, api);
    }
}

#[test]
fn a_typed_reply_is_read_generously_and_a_fence_in_a_string_is_kept() {
    let run = node("type Fix = {\n/// What to run.\ncode: string\nn: int\n}", "llm<Fix>", "")
        .script([says("<think>{}</think>Sure:\n```json\n{code: \"```sh\\nls\\n```\", 'n': \"3\",}\n```")]);
    assert_eq!(run.output()["value"], json!({ "code": "```sh\nls\n```", "n": 3 }));
    assert_eq!(run.asked()[0].schema.as_ref().unwrap()["properties"]["code"]["description"], "What to run.");
}

#[test]
fn what_does_not_fit_goes_back_with_its_path_and_no_item_is_dropped() {
    let wrong = r#"[{"n":1},{"n":"x"}]"#;
    let run = node("", "llm<[{ n: int }]>", "").script([says(wrong), says(r#"[{"n":1},{"n":2}]"#)]);
    assert_eq!(run.said(1)[..2], ["Help", wrong]);
    assert_has(run.last_said(1), r#"at [1].n: expected int, found "x""#);
    let output = run.output();
    assert_eq!(output["value"], json!([{ "n": 1 }, { "n": 2 }]));
    assert_eq!((&output["usage"]["totalTokens"], &output["responseTimeMs"]), (&json!(30), &json!(14)));
    assert_eq!(run.nodes("node.repairing"), ["a"]);
}

#[test]
fn repairs_run_out() {
    let error = node("", "llm<int>", "").script([says("a"), says("b"), says("c")]).error();
    assert_eq!(
        (error.error_type, error.details.as_deref()),
        (ErrorType::ValidationError, Some(&json!({ "response": "c" })))
    );
    assert_has(node("", "llm<int>", "repairs: 0").script([says("a")]).error(), "expected JSON for int");
}

#[test]
fn a_reply_that_was_cut_off_or_refused_is_never_read() {
    let run = node("", "llm<int>", "repairs: 1").script([cut_off(says("12")), cut_off(says("12"))]);
    assert_has(run.error(), "cut off by the token limit; raise `maxTokens`");
    let refusal = with(says("No."), |reply| reply.finish_reason = FinishReason::Refusal);
    assert_has(node("", "llm<string>", "").script([refusal]).error(), "refused to answer: No.");
    let output = node("", "llm", "").script([cut_off(says("Once"))]).output();
    assert_eq!((&output["response"], &output["finishReason"]), (&json!("Once"), &json!("length")));
    assert_has(&output["warnings"], "cut off");
}

#[test]
fn any_json_and_leading_reasoning() {
    assert_eq!(node("", "llm<json>", "").script([says("Here: {a: [1]}")]).output()["value"], json!({ "a": [1] }));
    assert_eq!(node("", "llm", "").script([says("<think>Hm.</think>\nYes")]).output()["response"], "Yes");
}

#[test]
fn a_history_is_sent_first_and_an_interrupted_call_gets_a_result() {
    let history = r#"history: [
      { role: "user", content: "Find 1" }
      { role: "assistant", content: "", toolCalls: [{ id: "c", name: "lookup", arguments: "{}" }] }
    ]"#;
    let run = node("", "llm", history).script([says("ok")]);
    let messages = &run.asked()[0].messages;
    assert_eq!(Vec::from_iter(messages.iter().map(|m| m.role)), [Role::User, Role::Assistant, Role::Tool, Role::User]);
    assert_eq!((messages[2].tool_call_id.as_deref(), messages[2].is_error), (Some("c"), true));
    let orphan = node("", "llm", r#"history: [{ role: "tool", content: "x", toolCallId: "c" }]"#).script([]);
    assert_has(orphan.error(), "at history[0]: `toolCallId`");
}

#[test]
fn transform_puts_the_text_apart_from_the_task() {
    for (task, word) in [("classify", "label"), ("extract", "facts"), ("summarize", "summary"), ("rewrite", "new text")]
    {
        let run = sim(&format!(
            r#"flow main() -> string {{
              node t: transform {{ ai <- m, text: "Some text", task: "{task}", instructions: "In French." }}
              output: t.response
            }}"#
        ))
        .script([says("fait")]);
        assert_has(run.system(0), &format!("{word} alone.\n\nIn French."));
        assert_eq!((run.said(0), run.output()), (vec!["Some text"], json!("fait")));
    }
}

#[test]
fn an_image_is_a_file_a_url_or_base64() {
    let sent = |image: &str| node("", "vision<int>", &format!("image: \"{image}\"")).script([says("2")]);
    assert_eq!(sent("https://a.test/i.png").asked()[0].messages[0].image_urls, ["https://a.test/i.png"]);
    let run = sent("iVBORw0K\\nGgo=");
    assert_eq!(run.asked()[0].messages[0].image_urls, ["data:image/png;base64,iVBORw0KGgo="]);
    assert_eq!(run.output()["value"], 2);
    assert_has(node("", "vision", r#"image: "photo.png""#).script([]).error(), "for a path, use a `file`");

    let run = sim(r#"flow main() -> string {
      node f: writeText { name: "a.png", text: "pixels" }
      node v: vision { ai <- m, image: f.file, prompt: "What?" }
      node l: llm { ai <- m, attachments: [f.file], prompt: v.response }
      output: l.response
    }"#)
    .script([says("A cat"), says("ok")]);
    assert!(run.asked().iter().all(|asked| asked.messages[0].attachments[0].name == "a.png"));
}

#[test]
fn embeddings_give_a_vector_for_each_text() {
    let embed = |fields: &str, embeddings: Vec<Vec<f32>>| {
        let usage = Usage { prompt_tokens: 4, completion_tokens: 0 };
        let reply = EmbedReply { embeddings, usage, response_time_ms: 3, ..EmbedReply::default() };
        sim(&format!("flow main() -> json {{ node e: embeddings {{ ai <- m, {fields} }}, output: e }}"))
            .run(|_| Ok(Answer::Embed(reply.clone())))
    };
    let run = embed(r#"texts: ["a", "b"], dimensions: 2"#, vec![vec![0.5, 1.0], vec![0.0, -1.0]]);
    assert!(matches!(run.calls()[..], [Call::Embed(call)] if call.texts == ["a", "b"] && call.dimensions == Some(2)));
    let output = run.output();
    assert_eq!(output["embeddings"], json!([[0.5, 1.0], [0.0, -1.0]]));
    let facts = ["dimensions", "count", "costUsd", "responseTimeMs"].map(|field| output[field].clone());
    assert_eq!((json!(facts), &output["model"]["type"]), (json!([2, 2, 0.004, 3]), &json!("embedding")));
    assert_eq!(embed(r#"text: "a""#, vec![vec![1.0]]).output()["count"], 1);
    assert!(embed("texts: []", vec![]).calls().is_empty());
    assert_eq!(embed(r#"texts: ["a", "b"]"#, vec![vec![1.0]]).error().error_type, ErrorType::UpstreamLlmError);
}
