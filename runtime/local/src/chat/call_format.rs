//! How a model spells a tool call.

use flow_protocol::ToolSpec;
use serde_json::{Value as Json, json};

use super::template::{Template, spaced_json};
use super::vocabulary::Vocabulary;

/// A call is `before`, the tool's name, `between`, its arguments in JSON, and `after`.
pub struct CallFormat {
    pub before: String,
    pub between: String,
    pub after: String,
    /// The template itself lists tools and renders their calls and results.
    pub native: bool,
}

impl CallFormat {
    /// The template's format, or for a template without one, the format that the prompt then describes.
    pub fn of(template: &Template, vocabulary: &Vocabulary) -> CallFormat {
        CallFormat::learn(template, vocabulary).unwrap_or_else(|| CallFormat {
            before: r#"<tool_call>[{"name": ""#.into(),
            between: r#"", "arguments": "#.into(),
            after: "}]</tool_call>".into(),
            native: false,
        })
    }

    /// Has the template render a made-up call, and keeps what stands around its name and arguments.
    fn learn(template: &Template, vocabulary: &Vocabulary) -> Option<CallFormat> {
        let (name, arguments) = ("probe_tool", json!({ "probe": 1 }));
        let parameters = json!({ "type": "object", "properties": {} });
        let tools = [tool_json(&ToolSpec { name: name.into(), description: "Probes.".into(), parameters })];
        let turns = [
            json!({ "role": "user", "content": "?" }),
            json!({ "role": "assistant", "content": "", "tool_calls": [call_json(0, name, &arguments)] }),
        ];
        let opening = template.render(&turns[..1], &tools, true).ok().filter(|text| text.contains(name))?;
        let whole = template.render(&turns, &tools, false).ok()?;
        let (before, rest) = whole.strip_prefix(&opening)?.split_once(name)?;
        let (between, rest) = rest.split_once(&spaced_json(&arguments))?;
        let ends = vocabulary.special.iter().filter(|(_, token)| vocabulary.ends_reply(*token));
        let after = &rest[..ends.filter_map(|(text, _)| rest.find(text)).min()?];
        let format = CallFormat {
            before: before.trim_start().into(),
            between: between.into(),
            after: after.into(),
            native: true,
        };
        (!format.before.is_empty()).then_some(format)
    }

    /// The text by which a model shows that it is starting a call: the opening tag, if there is one.
    pub fn trigger(&self) -> &str {
        let tag = self.before.starts_with(['<', '[']).then(|| self.before.find(['>', ']'])).flatten();
        tag.map_or(self.before.trim_end_matches([' ', '"']), |end| &self.before[..=end])
    }

    /// All of a call that comes before its arguments.
    pub fn opening(&self, name: &str) -> String {
        let quoted = json!(name).to_string();
        format!("{}{}{}", self.before, &quoted[1..quoted.len() - 1], self.between)
    }

    pub fn write(&self, name: &str, arguments: &str) -> String {
        format!("{}{arguments}{}", self.opening(name), self.after)
    }

    /// The tool that `text` calls, and its arguments, which are cut off if the text is.
    pub fn read<'a>(&self, text: &'a str, tools: &'a [ToolSpec]) -> Option<(&'a str, &'a str)> {
        let (tool, rest) = tools.iter().find_map(|tool| Some((tool, text.strip_prefix(&self.opening(&tool.name))?)))?;
        Some((&tool.name, rest.strip_suffix(&self.after).unwrap_or(rest)))
    }
}

pub fn tool_json(tool: &ToolSpec) -> Json {
    let function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters });
    json!({ "type": "function", "function": function })
}

pub fn call_json(number: usize, name: &str, arguments: &Json) -> Json {
    json!({ "id": call_id(number), "type": "function", "function": { "name": name, "arguments": arguments } })
}

/// Nine letters and digits, which some templates insist on.
pub fn call_id(number: usize) -> String {
    format!("call{number:05}")
}
