//! `toolMode: "text"`: tool calls written as plain text, for models that have none of their own.

use std::sync::LazyLock;

use flow_protocol::{Message, Role, ToolCall, ToolSpec};
use regex::Regex;

use crate::declared::*;
use crate::models::user;

/// Where a model that went on would make up a tool's result.
pub(super) const STOP: &str = "\nObservation:";
pub(super) const ANSWER: &str = "FINAL ANSWER:";
pub(super) const REMINDER: &str = "Go on with `Action:` and `Action Input:`, or with `FINAL ANSWER:`.";

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let at_line_start = r"(?m:^)[ \t*#>]*((?i-u:thought|action input|action|observation|final answer))";
    Regex::new(&format!(r"(?:{at_line_start}|\**(FINAL ANSWER))\**[ \t]*:(?:\*\*)?")).expect("a fixed pattern")
});

pub(super) fn instructions(tools: &[ToolSpec], answer_schema: Option<&Json>) -> String {
    let mut text = String::new();
    if !tools.is_empty() {
        text += "You have these tools:\n";
        for ToolSpec { name, description, parameters } in tools {
            text += &format!("\n{name}: {description}\nArguments: {parameters}\n");
        }
        text += "\nTo use a tool, write these three lines and stop. Its result comes back as an Observation.\n\n\
            Thought: what you need to do\nAction: the tool's name\nAction Input: its arguments, as a JSON object\n\n";
    }
    text += "When you know the answer, write:\n\nFINAL ANSWER: the answer";
    text + &answer_schema.map(|schema| format!(", as JSON that fits this schema: {schema}")).unwrap_or_default()
}

#[derive(Default)]
pub(super) struct Parsed {
    pub thought: String,
    pub calls: Vec<ToolCall>,
    /// `None` if the model called tools, or only thought.
    pub answer: Option<String>,
    /// The model went on past its calls, to results that it cannot know.
    pub ran_on: bool,
}

/// `turn` sets the ids of the calls apart from those of other turns.
pub(super) fn parse(text: &str, turn: usize) -> Parsed {
    let mut parsed = Parsed::default();
    let Some(first) = LABEL.find(text) else { return Parsed { answer: Some(text.to_owned()), ..parsed } };
    let mut thoughts = vec![text[..first.start()].trim()];
    let mut position = first.start();
    while let Some(found) = LABEL.captures_at(text, position) {
        let start = found.get(0).map_or(text.len(), |whole| whole.end());
        let label = found.get(1).or(found.get(2)).map(|label| label.as_str().to_ascii_lowercase()).unwrap_or_default();
        position = LABEL.find_at(text, start).map_or(text.len(), |next| next.start());
        let body = text[start..position].trim();
        match label.as_str() {
            "observation" | "final answer" if !parsed.calls.is_empty() => {
                parsed.ran_on = true;
                break;
            }
            "final answer" => {
                parsed.answer = Some(text[start..].trim().to_owned());
                break;
            }
            "action" => {
                let name = body.lines().next().unwrap_or_default().trim_matches([' ', '`', '*', '"', '\'', '[', ']']);
                if !["", "none", "n/a"].contains(&name.to_ascii_lowercase().as_str()) {
                    let id = format!("call_{turn}_{}", parsed.calls.len());
                    parsed.calls.push(ToolCall { id, name: name.to_owned(), arguments: String::new() });
                }
            }
            "action input" => {
                let input = text[start..].trim_start().trim_start_matches('`');
                let input = input.strip_prefix("json").unwrap_or(input).trim_start();
                // A label inside the JSON is a part of it.
                let arguments = match flow_reply::parse_prefix(input) {
                    Ok((json, rest)) if json.is_object() => {
                        position = text.len() - rest.len();
                        &input[..input.len() - rest.len()]
                    }
                    _ => body,
                };
                if let Some(call) = parsed.calls.last_mut() {
                    arguments.clone_into(&mut call.arguments);
                }
            }
            _ => thoughts.push(body),
        }
    }
    thoughts.retain(|thought| !thought.is_empty());
    Parsed { thought: thoughts.join("\n"), ..parsed }
}

/// A message of the history, as a model without tool calls reads it.
pub(super) fn as_text(message: Message) -> Message {
    if message.role == Role::Tool {
        return Message { tool_images: message.tool_images, ..user(format!("Observation: {}", message.content)) };
    }
    if message.tool_calls.is_empty() {
        return message;
    }
    let thought = (!message.content.is_empty()).then(|| format!("Thought: {}", message.content));
    let actions =
        message.tool_calls.iter().map(|call| format!("Action: {}\nAction Input: {}", call.name, call.arguments));
    Message { role: Role::Assistant, ..user(thought.into_iter().chain(actions).collect::<Vec<_>>().join("\n")) }
}
