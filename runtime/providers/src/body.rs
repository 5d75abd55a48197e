//! The body of a chat request.

use std::borrow::Cow;

use flow_protocol::{Api, FlowError, Model};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::json::{items_of, object};
use crate::prompt::Prompt;
use crate::protocol::protocol;
use crate::{chat, messages, names, responses, tool_schema};

#[derive(Serialize)]
pub struct Body<'a> {
    #[serde(flatten)]
    pub(crate) settings: Json,
    #[serde(flatten)]
    history: Option<History<'a>>,
}

/// It is sent again in every round, so it borrows its texts and is never built as a JSON tree.
#[derive(Serialize)]
pub(crate) enum History<'a> {
    #[serde(rename = "messages")]
    Chat(Vec<chat::WireMessage<'a>>),
    #[serde(rename = "input")]
    Responses(Vec<responses::Item<'a>>),
    #[serde(rename = "messages")]
    Messages(Vec<messages::WireMessage<'a>>),
}

/// A message's text, or a list of parts where it has media too.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Content<'a> {
    Text(&'a str),
    Written(String),
    Parts(Json),
}

pub(crate) struct Tool<'a> {
    /// On the wire.
    name: Cow<'a, str>,
    description: &'a str,
    parameters: Json,
}

impl Tool<'_> {
    pub(crate) fn into_json(self, schema_field: &str) -> Json {
        object([("name", self.name.into()), ("description", self.description.into()), (schema_field, self.parameters)])
    }
}

impl<'a> Body<'a> {
    pub fn new(prompt: &'a Prompt) -> Result<Body<'a>, FlowError> {
        let protocol = protocol(prompt.model.api);
        let tools = prompt.tools.iter().map(|tool| {
            let parameters = tool_schema::rewrite(tool, prompt.provider)?;
            Ok(Tool { name: names::tool_name(&tool.name), description: &tool.description, parameters })
        });
        let tools = tools.collect::<Result<_, FlowError>>()?;
        let (mut settings, history) = (protocol.settings(prompt, tools), protocol.history(prompt));
        if prompt.model.api != Api::Messages && prompt.caches() {
            settings["cache_control"] = cache_control();
        }
        let has_more_tools = prompt.model.extra.as_ref().is_some_and(|extra| !items_of(&extra["tools"]).is_empty());
        let own_tools = settings.get_mut("tools").filter(|_| has_more_tools).map(Json::take);
        merge_extra(&mut settings, prompt.model)?;
        if let Some(Json::Array(own)) = own_tools {
            settings["tools"] = beside(own, items_of(&settings["tools"]));
        }
        let field = if matches!(history, History::Responses(_)) { "input" } else { "messages" };
        let is_replaced = prompt.model.extra.as_ref().is_some_and(|extra| extra.get(field).is_some());
        Ok(Body { settings, history: (!is_replaced).then_some(history) })
    }
}

/// An agent's tools, and then those of `extra`. One of the same name takes the place of the agent's.
fn beside(mut own: Vec<Json>, more: &[Json]) -> Json {
    fn name(tool: &Json) -> &Json {
        &tool.get("function").unwrap_or(tool)["name"]
    }
    own.retain(|tool| more.iter().all(|other| name(other) != name(tool)));
    own.extend_from_slice(more);
    own.into()
}

pub(crate) fn cache_control() -> Json {
    json!({ "type": "ephemeral" })
}

/// Applies the model's `extra` as a JSON merge patch: records merge, `null` removes, and all else replaces.
pub fn merge_extra(body: &mut Json, model: &Model) -> Result<(), FlowError> {
    match &model.extra {
        None | Some(Json::Null) => Ok(()),
        Some(extra @ Json::Object(_)) => {
            merge(body, extra);
            Ok(())
        }
        Some(_) => Err(FlowError::configuration("Its `extra` must be a record, to merge into the request.")),
    }
}

fn merge(target: &mut Json, patch: &Json) {
    match (target, patch) {
        (Json::Object(target), Json::Object(patch)) => {
            for (key, value) in patch {
                if value.is_null() {
                    target.shift_remove(key);
                } else {
                    merge(target.entry(key).or_insert(Json::Null), value);
                }
            }
        }
        (target, patch) => *target = patch.clone(),
    }
}
