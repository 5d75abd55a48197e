//! Puts the chunks of a streamed chat completion together.

use flow_protocol::FlowError;
use serde_json::{Map, Value as Json, json};

use super::{CALL_FIELDS, check_choice, content_text, opaque};
use crate::json::{append, is_json_object, items_of, object, take, text_of};
use crate::protocol::{Assembler, CALL_LIMIT, too_many_calls};

/// How many of the latest `reasoning_details` a fragment can continue.
const OPEN_DETAILS: usize = 16;

#[derive(Default)]
pub(super) struct Chunks {
    message: Map<String, Json>,
    calls: Vec<OpenCall>,
    finish_reason: Json,
    native_finish_reason: Json,
    fingerprint: Json,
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
            (&mut self.native_finish_reason, "/choices/0/native_finish_reason"),
            (&mut self.fingerprint, "/system_fingerprint"),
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
                ("reasoning_details", _, Json::Array(fragments)) => {
                    if let Json::Array(details) = self.message.entry(key.as_str()).or_insert_with(|| json!([])) {
                        fragments.into_iter().for_each(|fragment| add_detail(details, fragment));
                    }
                }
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
        let choice = object([
            ("message", self.message.into()),
            ("finish_reason", self.finish_reason),
            ("native_finish_reason", self.native_finish_reason),
        ]);
        object([
            ("model", self.model),
            ("usage", self.usage),
            ("system_fingerprint", self.fingerprint),
            ("choices", is_reply.then_some(choice).into_iter().collect()),
        ])
    }
}

/// A signature covers a whole detail, so the fragments of one type and index are joined. Encrypted ones come whole.
fn add_detail(details: &mut Vec<Json>, fragment: Json) {
    let is_same = |detail: &&mut Json| ["type", "index"].iter().all(|field| detail[*field] == fragment[*field]);
    let is_open = |detail: &&mut Json| {
        let is_signed = !text_of(&detail["signature"]).is_empty();
        let has_other_id = detail["id"].as_str().zip(fragment["id"].as_str()).is_some_and(|(old, new)| old != new);
        detail["data"].is_null() && !has_other_id && (!is_signed || text_of(&fragment["text"]).is_empty())
    };
    let open = details.iter_mut().rev().take(OPEN_DETAILS).find(is_same).filter(is_open);
    let (Some(Json::Object(detail)), Json::Object(fields)) = (open, &fragment) else { return details.push(fragment) };
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null() && **value != "") {
        match key.as_str() {
            "text" | "summary" => append(detail, key, text_of(value)),
            _ => drop(detail.insert(key.clone(), value.clone())),
        }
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
