//! Finds the function calls in a provider's whole reply, and in text.

use flow_ir::Edition;
use serde_json::Value as Json;

use crate::extract::{Candidate, split};
use crate::problem::describe;
use crate::{parse, parse_arguments};

/// Where a reply keeps its messages, blocks, calls and text. `toolCalls` and `response` are Flow's own.
const HOLDERS: [&str; 8] =
    ["message", "output", "content", "tool_calls", "function_call", "toolCalls", "response", "text"];
const CALL_HOLDERS: [&str; 3] = ["tool_calls", "function_call", "toolCalls"];
const NAME_KEYS: [&str; 3] = ["name", "tool", "function"];
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "input", "args"];
/// What models write before a call.
const MARKERS: [&str; 4] = ["<tool_call>", "<function_call>", "[TOOL_CALLS]", "<|python_tag|>"];
const CUT_OFF: &str = "the reply was cut off by the token limit";

#[derive(Clone, Debug, PartialEq)]
pub struct FoundCall {
    pub id: Option<String>,
    /// Empty if the call is too broken to tell.
    pub name: String,
    /// An object, or why there is none.
    pub arguments: Result<Json, String>,
}

impl FoundCall {
    /// `arguments` is an object, its JSON text, or `null` for none.
    pub fn new(id: Option<&str>, name: &str, arguments: &Json) -> FoundCall {
        let arguments = match arguments {
            _ if name.is_empty() => Err("it has no name".to_owned()),
            Json::Null => Ok(Json::Object(Default::default())),
            Json::String(text) => parse_arguments(text).map_err(|error| error.to_string()),
            other => Ok(other.clone()),
        };
        let arguments = arguments.and_then(|json| match json {
            Json::Object(_) => Ok(json),
            other => Err(format!("its arguments are {}, and not an object", describe(&other))),
        });
        FoundCall { id: id.map(str::to_owned), name: name.to_owned(), arguments }
    }

    /// Data has names too, so one without arguments is a call only if `is_call` says so or it is among `names`.
    fn from_object(json: &Json, is_call: bool, names: &[&str]) -> Option<FoundCall> {
        let call = Some(&json["function"]).filter(|inner| inner.is_object()).unwrap_or(json);
        let name = NAME_KEYS.iter().find_map(|key| call[key].as_str()).unwrap_or_default();
        // With a description, it declares a function.
        let arguments =
            ARGUMENT_KEYS.iter().find_map(|key| call.get(key)).filter(|_| call.get("description").is_none());
        let id = json["call_id"].as_str().or(json["id"].as_str());
        let has_nothing_else =
            call.as_object()?.keys().all(|key| ["id", "call_id", "type"].contains(&&**key) || call[key] == name);
        match arguments {
            Some(arguments) if is_call || !name.is_empty() => Some(FoundCall::new(id, name, arguments)),
            None if (is_call || names.contains(&name)) && has_nothing_else => {
                Some(FoundCall::new(id, name, &Json::Null))
            }
            _ if is_call => Some(FoundCall::broken(name, "it has no `arguments`")),
            _ => None,
        }
    }

    fn broken(name: &str, reason: impl ToString) -> FoundCall {
        FoundCall { id: None, name: name.to_owned(), arguments: Err(reason.to_string()) }
    }
}

/// The calls and the text of a reply in Chat Completions, Responses or Messages, whole or in part, parsed or not.
pub fn calls_in_reply(reply: &Json) -> Result<(Vec<FoundCall>, String), String> {
    if let Json::String(text) = reply {
        let is_reply = |json: &Json| ["choices", "object", "role", "error"].iter().any(|key| json.get(key).is_some());
        return parse(text).ok().filter(is_reply).map_or(Ok((Vec::new(), text.clone())), |json| calls_in_reply(&json));
    }
    if let Some(error) = reply.get("error").filter(|error| !error.is_null()) {
        return Err(format!("the response is a provider's error: {}", error.get("message").unwrap_or(error)));
    }
    let (mut calls, mut text) = (Vec::new(), String::new());
    // Further choices are other answers to the same request, and their calls would be made twice.
    let answer = reply["choices"].get(0).unwrap_or(reply);
    if !gather(answer, false, &mut calls, &mut text) {
        return Err(format!("the response is {}, and neither text nor a model's reply", describe(reply)));
    }
    let reasons = [&answer["finish_reason"], &reply["stop_reason"], &reply["incomplete_details"]["reason"]];
    let is_cut_off =
        reasons.iter().any(|why| matches!(why.as_str(), Some("length" | "max_tokens" | "max_output_tokens")));
    if let Some(last) = calls.last_mut().filter(|_| is_cut_off) {
        last.arguments = Err(CUT_OFF.to_owned());
    }
    Ok((calls, text))
}

/// Says whether `json` is a part of a reply at all. `is_call` says that it stands where only calls do.
fn gather(json: &Json, is_call: bool, calls: &mut Vec<FoundCall>, text: &mut String) -> bool {
    match (json, json["type"].as_str()) {
        (Json::String(more), _) => text.extend([more, "\n"]),
        (Json::Array(items), _) => {
            return items.iter().filter(|item| gather(item, is_call, calls, text)).count() > 0 || items.is_empty();
        }
        (_, Some("function_call" | "tool_use" | "function")) => calls.extend(FoundCall::from_object(json, true, &[])),
        // Reasoning, and the tools that a provider runs itself.
        (_, Some(kind)) if !["message", "text", "output_text"].contains(&kind) => {}
        (Json::Object(_), _) if json["role"].as_str().is_some_and(|role| role != "assistant") => {}
        (Json::Object(fields), _) => {
            let call = FoundCall::from_object(json, is_call, &[]);
            let held = HOLDERS.iter().filter(|_| call.is_none()).filter_map(|key| Some((key, fields.get(*key)?)));
            let mut is_known = call.is_some();
            for (key, inner) in held {
                gather(inner, CALL_HOLDERS.contains(key), calls, text);
                is_known = true;
            }
            calls.extend(call);
            return is_known;
        }
        _ => return false,
    }
    true
}

/// Calls written as JSON, among prose, in fences or after a model's marker. `names` are the functions that exist.
pub fn calls_in_text(text: &str, names: &[&str]) -> Vec<FoundCall> {
    let mut calls = Vec::new();
    for Candidate { json, before, source, .. } in split(Edition::LATEST, text).1 {
        let before = before.trim_end();
        let before = before.strip_suffix("```json").or(before.strip_suffix("```")).unwrap_or(before).trim_end();
        let is_marked = MARKERS.iter().any(|marker| before.ends_with(marker));
        let has_key = |keys: &[&str]| keys.iter().any(|key| source.contains(&format!("\"{key}\"")));
        match (json, name_in_tag(before)) {
            (Ok(json), Some(name)) => calls.push(FoundCall::new(None, name, &json)),
            (Ok(json), None) => {
                let items = json.get("tool_calls").unwrap_or(&json);
                let items = items.as_array().map_or(std::slice::from_ref(items), Vec::as_slice);
                calls.extend(items.iter().filter_map(|item| FoundCall::from_object(item, is_marked, names)));
            }
            (Err(error), name) if name.is_some() || is_marked || has_key(&NAME_KEYS) && has_key(&ARGUMENT_KEYS) => {
                calls.push(FoundCall::broken(name.unwrap_or_default(), error));
            }
            (Err(_), _) => {}
        }
    }
    if calls.is_empty() && MARKERS.iter().any(|marker| split(Edition::LATEST, text).0.contains(marker)) {
        calls.push(FoundCall::broken("", "it is not written as JSON"));
    }
    calls
}

/// The name in a `<function=name>` that ends the text.
fn name_in_tag(text: &str) -> Option<&str> {
    let inside = text.strip_suffix('>')?;
    let start = inside.trim_end_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c));
    start.ends_with("<function=").then(|| &inside[start.len()..])
}
