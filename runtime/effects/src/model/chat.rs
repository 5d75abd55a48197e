//! OpenAI's Chat Completions, and the servers that imitate it.

use flow_protocol::{FinishReason, FlowError, Role};
use serde_json::{Map, Value as Json, json};

use super::attachments::{Media, Turn};
use super::dialect::Provider;
use super::failure::{self, TRANSIENT};
use super::names;
use super::output_schema::Format;
use super::prompt::Prompt;
use super::protocol::*;

/// The fields of a message that Flow reads or that no server wants back. Any other is opaque, and goes back.
const MESSAGE_FIELDS: [&str; 8] =
    ["role", "content", "tool_calls", "refusal", "annotations", "audio", "function_call", "index"];
const CALL_FIELDS: [&str; 4] = ["id", "type", "function", "index"];

pub(super) struct Chat;

impl Protocol for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn request(&self, prompt: &Prompt) -> Json {
        let system = prompt.system.iter().map(|text| json!({ "role": "system", "content": text }));
        let messages = system.chain(prompt.turns.iter().map(|turn| message(prompt, turn))).collect();
        let mut body = object([("model", json!(prompt.model.name)), ("messages", messages)]);
        if !prompt.tools.is_empty() {
            let tools = prompt.tools.iter().map(|tool| {
                let function =
                    json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters });
                object([("type", json!("function")), ("function", function)])
            });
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

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Chunks>::default()
    }

    fn read(&self, body: Json) -> Result<Draft, FlowError> {
        let (choice, usage) = (&body["choices"][0], &body["usage"]);
        let message = &choice["message"];
        check_choice(choice)?;
        if !message.is_object() {
            return Err(failure::nonsense(&body.to_string()));
        }
        let prompt_tokens = count_of(&usage["prompt_tokens"]);
        // Gemini counts thinking in the total only.
        let rest_of_total = count_of(&usage["total_tokens"]).saturating_sub(prompt_tokens);
        let mut draft = Draft::new(&body, prompt_tokens, count_of(&usage["completion_tokens"]).max(rest_of_total));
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
        Ok(draft.finished(match text_of(&choice["finish_reason"]) {
            _ if !refusal.is_empty() => FinishReason::Refusal,
            "stop" | "tool_calls" | "" => FinishReason::Stop,
            "length" => FinishReason::Length,
            "content_filter" => FinishReason::ContentFilter,
            _ => FinishReason::Other,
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

fn message(prompt: &Prompt, turn: &Turn) -> Json {
    let call_id = |id: &str| if prompt.provider.is_openai() { json!(names::foreign_call_id(id)) } else { json!(id) };
    let mut message = object([("role", json!(turn.message.role)), ("content", content(turn))]);
    match turn.message.role {
        Role::System | Role::User => {}
        Role::Tool => message["tool_call_id"] = call_id(turn.message.tool_call_id.as_deref().unwrap_or_default()),
        Role::Assistant => {
            let payload = prompt.payload(turn).unwrap_or(&Json::Null);
            let calls = turn.message.tool_calls.iter().enumerate().map(|(position, call)| {
                let function = json!({ "name": names::tool_name(&call.name), "arguments": replayed_arguments(call) });
                let call = object([("id", call_id(&call.id)), ("type", json!("function")), ("function", function)]);
                with_fields(call, &payload["calls"][position])
            });
            if !turn.message.tool_calls.is_empty() {
                message["tool_calls"] = calls.collect();
                set(&mut message, "content", turn.text.is_empty().then_some(Json::Null));
            }
            // DeepSeek wants the field on every turn, even one that another model wrote.
            let needs_reasoning = prompt.provider == Provider::DeepSeek && !prompt.tools.is_empty();
            set(&mut message, "reasoning_content", needs_reasoning.then_some(""));
            message = with_fields(message, &payload["message"]);
        }
    }
    message
}

fn content(turn: &Turn) -> Json {
    if turn.media.is_empty() {
        return json!(turn.text);
    }
    let media = turn.media.iter().map(|media| match media {
        Media::Image(url) => json!({ "type": "image_url", "image_url": { "url": url } }),
        Media::Pdf { name, data_url } => json!({ "type": "file", "file": { "filename": name, "file_data": data_url } }),
    });
    [json!({ "type": "text", "text": turn.text })].into_iter().chain(media).collect()
}

fn with_fields(mut target: Json, more: &Json) -> Json {
    more.as_object().into_iter().flatten().for_each(|(key, value)| set(&mut target, key, Some(value)));
    target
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
    if failure::is_error(choice) {
        return Err(failure::classify(None, choice));
    }
    match text_of(&choice["finish_reason"]) {
        reason @ ("error" | "insufficient_system_resource") => {
            Err(FlowError::new(TRANSIENT, format!("The provider gave up on the reply, with the reason \"{reason}\".")))
        }
        _ => Ok(()),
    }
}

#[derive(Default)]
struct Chunks {
    message: Map<String, Json>,
    calls: Vec<OpenCall>,
    finish_reason: Json,
    usage: Json,
    model: Json,
}

#[derive(Default)]
struct OpenCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    opaque: Map<String, Json>,
}

impl Assembler for Chunks {
    fn take(&mut self, mut event: Json, on_text: &mut dyn FnMut(&str)) -> Result<(), FlowError> {
        check_choice(&event["choices"][0])?;
        let latest = [
            (&mut self.usage, "/usage"),
            (&mut self.model, "/model"),
            (&mut self.finish_reason, "/choices/0/finish_reason"),
        ];
        for (kept, pointer) in latest {
            let value = take(&mut event, pointer);
            if !value.is_null() && value != "" {
                *kept = value;
            }
        }
        let Json::Object(delta) = take(&mut event, "/choices/0/delta") else { return Ok(()) };
        for (key, value) in delta.into_iter().filter(|(_, value)| !value.is_null()) {
            match (key.as_str(), self.message.get_mut(&key), value) {
                ("tool_calls", _, calls) => items_of(&calls).iter().try_for_each(|call| self.take_fragment(call))?,
                ("content" | "refusal", _, content) => {
                    let text = content_text(&content);
                    on_text(&text);
                    append(&mut self.message, &key, &text);
                }
                ("reasoning" | "reasoning_content", _, text) => append(&mut self.message, &key, text_of(&text)),
                (_, Some(Json::Array(items)), Json::Array(more)) => items.extend(more),
                (_, _, value) => drop(self.message.insert(key, value)),
            }
        }
        Ok(())
    }

    fn is_whole(&self) -> bool {
        !self.finish_reason.is_null()
    }

    /// The usage comes after the finish reason.
    fn has_ended(&self) -> bool {
        false
    }

    fn into_body(mut self: Box<Self>) -> Json {
        let is_reply = self.is_whole() || !self.message.is_empty() || !self.calls.is_empty();
        let calls = self.calls.into_iter().map(|mut call| {
            call.opaque.insert("id".into(), call.id.into());
            call.opaque.insert("function".into(), json!({ "name": call.name, "arguments": call.arguments }));
            call.opaque
        });
        self.message.insert("tool_calls".into(), calls.collect());
        let choice = object([("message", self.message.into()), ("finish_reason", self.finish_reason)]);
        object([
            ("model", self.model),
            ("usage", self.usage),
            ("choices", is_reply.then_some(choice).into_iter().collect()),
        ])
    }
}

impl Chunks {
    /// A fragment continues the latest call that its index and its id, where it has them, both agree with.
    fn take_fragment(&mut self, fragment: &Json) -> Result<(), FlowError> {
        let (index, id) = (fragment["index"].as_u64(), text_of(&fragment["id"]));
        let name = text_of(&fragment["function"]["name"]);
        let arguments = match &fragment["function"]["arguments"] {
            parsed @ Json::Object(_) => parsed.to_string(),
            text => text_of(text).to_owned(),
        };
        let continued = self.calls.iter().rposition(|call| {
            index.zip(call.index).is_none_or(|(new, old)| new == old)
                && (id.is_empty() || call.id.is_empty() || call.id == id)
        });
        // Gemini can send whole calls with neither, so a named fragment after a complete call opens the next.
        let opens_next = |call: &OpenCall| {
            !name.is_empty() && (name != call.name || !arguments.is_empty()) && is_json_object(&call.arguments)
        };
        let position = match continued.filter(|&position| !opens_next(&self.calls[position])) {
            Some(position) => position,
            None if self.calls.len() == CALL_LIMIT => return Err(too_many_calls()),
            None => {
                self.calls.push(OpenCall { index, ..OpenCall::default() });
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[position];
        if call.id.is_empty() {
            call.id = id.into();
        }
        if call.name != name {
            call.name.push_str(name);
        }
        call.arguments.push_str(&arguments);
        call.opaque.extend(opaque(fragment, &CALL_FIELDS));
        Ok(())
    }
}
