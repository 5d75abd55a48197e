//! The grammar of a typed reply or a tool call, in llguidance's Lark.

use flow_protocol::{FlowError, ModelCall, ToolSpec};
use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value as Json, json};

use super::ChatModel;
use super::vocabulary::Vocabulary;

/// Admits the typed reply, if the call has a schema, and a call of any of `tools`. `None` if there is neither.
pub fn matcher(model: &ChatModel, call: &ModelCall, tools: &[ToolSpec]) -> Result<Option<Matcher>, FlowError> {
    let text = |text: &str| literal(&model.vocabulary, text);
    let reply = call.schema.iter().map(|schema| ("the reply's type".to_owned(), json_rule(schema)));
    let calls = tools.iter().map(|tool| {
        let (opening, after) = (text(&model.calls.opening(&tool.name)), text(&model.calls.after));
        let mut parameters = tool.parameters.clone();
        if let Some(fields) = parameters.as_object_mut() {
            fields.entry("type").or_insert(json!("object"));
            // Servers often leave it out, and a small model would then make up arguments.
            if fields.contains_key("properties")
                && !["allOf", "anyOf", "oneOf", "$ref"].iter().any(|k| fields.contains_key(*k))
            {
                fields.entry("additionalProperties").or_insert(json!(false));
            }
        }
        (format!("the parameters of the tool `{}`", tool.name), format!("{opening} {} {after}", json_rule(&parameters)))
    });
    let choices: Vec<(String, String)> = reply.chain(calls).collect();
    if choices.is_empty() {
        return Ok(None);
    }
    let factory = model.parsers()?;
    compile(factory, &choices).map(Some).map_err(|reason| {
        let culprit = choices.chunks(1).find(|choice| compile(factory, choice).is_err());
        let what = culprit.map_or("these schemas", |choice| &choice[0].0);
        FlowError::configuration(format!("A local model cannot be held to {what}: {reason}"))
    })
}

fn compile(factory: &ParserFactory, choices: &[(String, String)]) -> Result<Matcher, String> {
    let names: Vec<String> = (0..choices.len()).map(|index| format!("choice{index}")).collect();
    let rules = names.iter().zip(choices).map(|(name, (_, rule))| format!("{name}: {rule}\n"));
    let lark = format!("start: {}\n{}", names.join(" | "), rules.collect::<String>());
    let matcher = Matcher::new(factory.create_parser(TopLevelGrammar::from_lark(lark)));
    match matcher.get_error() {
        Some(error) => Err(error.lines().next().unwrap_or_default().to_owned()),
        None => Ok(matcher),
    }
}

/// White space is fixed, or a model could write it forever. Keywords that no grammar can express are left to the
/// validation that follows every reply.
fn json_rule(schema: &Json) -> String {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    let options = json!({
        "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "coerce_one_of": true, "lenient": true,
    });
    schema.insert("x-guidance".into(), options);
    format!("%json {}", Json::Object(schema))
}

/// Exactly this text, with special tokens where it spells them.
fn literal(vocabulary: &Vocabulary, text: &str) -> String {
    let found = vocabulary.special.iter().filter_map(|(name, token)| Some((text.split_once(name)?, token))).min();
    match found {
        Some(((before, after), token)) => {
            format!("{} <[{token}]> {}", literal(vocabulary, before), literal(vocabulary, after))
        }
        None if text.is_empty() => String::new(),
        None => json!(text).to_string(),
    }
}
