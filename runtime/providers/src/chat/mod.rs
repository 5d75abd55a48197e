//! OpenAI's Chat Completions, and the servers that imitate it.

mod chunks;
mod history;

use flow_protocol::FlowError;
use serde_json::{Map, Value as Json, json};

pub(crate) use history::WireMessage;

use crate::body::{History, Tool};
use crate::dialect::Provider;
use crate::json::*;
use crate::output_schema::Format;
use crate::prompt::Prompt;
use crate::protocol::*;
use crate::{errors, finish};

/// The fields of a message that Flow reads or that no server wants back. Any other is opaque, and goes back.
const MESSAGE_FIELDS: [&str; 9] =
    ["role", "content", "tool_calls", "refusal", "annotations", "audio", "function_call", "index", "channel"];
const CALL_FIELDS: [&str; 4] = ["id", "type", "function", "index"];

pub(crate) struct Chat;

impl Protocol for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn settings(&self, prompt: &Prompt, tools: Vec<Tool>) -> Json {
        let mut body = object([("model", json!(prompt.model.name))]);
        if !tools.is_empty() {
            let tools = tools
                .into_iter()
                .map(|tool| object([("type", json!("function")), ("function", tool.into_json("parameters"))]));
            body["tools"] = tools.collect();
            set(&mut body, "tool_choice", prompt.tools_withdrawn.then_some("none"));
        }
        let format = prompt.output.format.as_ref().map(|format| match format {
            Format::AnyObject => json!({ "type": "json_object" }),
            Format::Schema { schema, strict } => {
                json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema, "strict": strict } })
            }
        });
        set(&mut body, "response_format", format);
        set_sampling(&mut body, &prompt.sampling);
        set(&mut body, "stop", prompt.sampling.stop.as_ref());
        let has_new_cap = prompt.provider.is_openai() || prompt.refusals.max_tokens;
        set(&mut body, if has_new_cap { "max_completion_tokens" } else { "max_tokens" }, prompt.sampling.max_tokens);
        set_reasoning(&mut body, prompt);
        if prompt.stream {
            body["stream"] = json!(true);
            body["stream_options"] = json!({ "include_usage": true });
        }
        body
    }

    fn history<'a>(&self, prompt: &'a Prompt) -> History<'a> {
        History::Chat(history::messages(prompt))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<chunks::Chunks>::default()
    }

    fn read(&self, body: Json) -> Result<WireReply, FlowError> {
        let (choice, usage) = (&body["choices"][0], &body["usage"]);
        let message = &choice["message"];
        check_choice(choice)?;
        if !message.is_object() && !finish::is_fault(text_of(&choice["finish_reason"])) {
            return Err(errors::malformed_reply(&body.to_string()));
        }
        let prompt_tokens = count_of(&usage["prompt_tokens"]);
        // Gemini counts thinking in the total only.
        let rest_of_total = count_of(&usage["total_tokens"]).saturating_sub(prompt_tokens);
        let mut draft = WireReply::new(&body, prompt_tokens, count_of(&usage["completion_tokens"]).max(rest_of_total));
        let refusal = text_of(&message["refusal"]);
        draft.text = content_text(&message["content"]) + refusal;
        draft.reasoning = message["reasoning_content"].as_str().unwrap_or(text_of(&message["reasoning"])).into();

        let calls = items_of(&message["tool_calls"]);
        for call in calls {
            draft.add_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"])?;
        }
        if !has_only(message, &MESSAGE_FIELDS) || !calls.iter().all(|call| has_only(call, &CALL_FIELDS)) {
            let calls: Vec<_> = calls.iter().map(|call| opaque(call, &CALL_FIELDS)).collect();
            draft.payload = Some(json!({ "message": opaque(message, &MESSAGE_FIELDS), "calls": calls }));
        }
        // OpenRouter may say `stop` where the model's own provider named a fault.
        let native = text_of(&choice["native_finish_reason"]);
        Ok(draft.finished(match text_of(&choice["finish_reason"]) {
            _ if !refusal.is_empty() => "refusal",
            _ if finish::is_fault(native) => native,
            reason => reason,
        }))
    }
}

fn set_reasoning(body: &mut Json, prompt: &Prompt) {
    match (prompt.provider, effort(&prompt.sampling), prompt.sampling.thinking_budget) {
        (Provider::DeepSeek, Some("none"), _) => body["thinking"] = json!({ "type": "disabled" }),
        (Provider::Gemini, None, Some(budget)) => {
            body["extra_body"] = json!({ "google": { "thinking_config": { "thinking_budget": budget } } });
        }
        (Provider::OpenRouter, None, Some(budget)) => body["reasoning"] = json!({ "max_tokens": budget }),
        (Provider::OpenRouter, Some(effort), _) => body["reasoning"] = json!({ "effort": effort }),
        (_, effort, _) => set(body, "reasoning_effort", effort),
    }
}

fn opaque(json: &Json, known: &[&str]) -> Map<String, Json> {
    let fields = json.as_object().into_iter().flatten();
    let fields = fields.filter(|(key, value)| !known.contains(&key.as_str()) && !is_empty(value));
    fields.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Content is text, or on some servers a list of parts.
fn content_text(content: &Json) -> String {
    items_of(content).iter().map(|part| text_of(&part["text"])).chain([text_of(content)]).collect()
}

/// OpenRouter reports a failure that comes after generation began inside the choice.
fn check_choice(choice: &Json) -> Result<(), FlowError> {
    if errors::is_error(choice) { Err(errors::classify(None, choice)) } else { Ok(()) }
}
