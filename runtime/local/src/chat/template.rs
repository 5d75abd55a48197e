//! The model's own chat template, run as Hugging Face's library runs it.

use flow_protocol::FlowError;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, Error, ErrorKind, Value};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::files::Files;

const NAME: &str = "chat";

pub struct Template {
    environment: Environment<'static>,
    bos_token: Option<String>,
    pub eos_token: Option<String>,
}

impl Template {
    pub fn load(files: &Files) -> Result<Template, FlowError> {
        let config: Json = files.json("tokenizer_config.json")?.unwrap_or_default();
        let inline = match &config["chat_template"] {
            Json::Array(named) => named.iter().find(|one| one["name"] == "default").map(|one| &one["template"]),
            single => Some(single),
        };
        let source = match inline.and_then(Json::as_str) {
            Some(source) => source.to_owned(),
            None => files.text("chat_template.jinja")?.ok_or_else(|| {
                FlowError::configuration(format!(
                    "`{}` has no chat template, so it is not a chat model. Choose its \"Instruct\" version.",
                    files.name
                ))
            })?,
        };
        let environment = environment(source).map_err(|error| files.damaged("the chat template", error))?;
        let token = |key: &str| config[key].as_str().or(config[key]["content"].as_str()).map(str::to_owned);
        Ok(Template { environment, bos_token: token("bos_token"), eos_token: token("eos_token") })
    }

    /// With `open_reply`, the text ends where the assistant's next turn begins.
    pub fn render(&self, messages: &[Json], tools: &[Json], open_reply: bool) -> Result<String, Error> {
        self.environment.get_template(NAME)?.render(Serde(json!({
            "messages": messages,
            "tools": Some(tools).filter(|tools| !tools.is_empty()),
            "add_generation_prompt": open_reply,
            "enable_thinking": false,
            "bos_token": self.bos_token.as_deref().unwrap_or_default(),
            "eos_token": self.eos_token.as_deref().unwrap_or_default(),
        })))
    }

    /// Some templates refuse a system message, or drop it.
    pub fn takes_system_message(&self) -> bool {
        let messages =
            [json!({ "role": "system", "content": "probe_system" }), json!({ "role": "user", "content": "?" })];
        self.render(&messages, &[], true).is_ok_and(|text| text.contains("probe_system"))
    }
}

fn environment(source: String) -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| {
        Err::<Value, _>(Error::new(ErrorKind::InvalidOperation, message))
    });
    // The built-in filter escapes for HTML, which the model never saw in training.
    environment.add_filter("tojson", |value: Value, options: Kwargs| match options.get::<Option<usize>>("indent")? {
        Some(width) => {
            Ok(write_json(&value, serde_json::ser::PrettyFormatter::with_indent(&vec![b' '; width.min(16)])))
        }
        None => Ok::<_, Error>(spaced_json(&value)),
    });
    environment.add_template_owned(NAME, source)?;
    Ok(environment)
}

/// JSON as Python writes it, and so as models have learnt it: on one line, with a space after `,` and `:`.
pub fn spaced_json(value: &impl Serialize) -> String {
    write_json(value, Spaced)
}

fn write_json(value: &impl Serialize, formatter: impl serde_json::ser::Formatter) -> String {
    let mut bytes = Vec::new();
    match value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter)) {
        Ok(()) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(_) => "null".to_owned(),
    }
}

struct Spaced;

impl serde_json::ser::Formatter for Spaced {
    fn begin_array_value<W: ?Sized + std::io::Write>(&mut self, writer: &mut W, first: bool) -> std::io::Result<()> {
        writer.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + std::io::Write>(&mut self, writer: &mut W, first: bool) -> std::io::Result<()> {
        self.begin_array_value(writer, first)
    }

    fn begin_object_value<W: ?Sized + std::io::Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
        writer.write_all(b": ")
    }
}
