//! One call to a chat model, from its request to its reply.

mod call_format;
mod grammar;
mod prompt;
mod rambling;
mod sampler;
mod template;
mod vocabulary;
mod writer;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use flow_protocol::{FinishReason, FlowError, Message, ModelCall, ModelReply, Role, Sampling, ToolCall, Usage};
use llguidance::ParserFactory;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use serde_json::Value as Json;

use crate::files::Files;
use crate::llama::{Config, Llama, Memory};
use crate::loaded::Loaded;
use crate::{Watch, internal};
use call_format::{CallFormat, call_id};
use sampler::Sampler;
use template::Template;
use vocabulary::Vocabulary;
use writer::{Ending, Writer};

/// The most tokens in a reply when the call sets no limit. A small model can otherwise repeat itself for minutes.
const DEFAULT_MAX_TOKENS: u64 = 2048;

static MODELS: Loaded<ChatModel> = Loaded::new();

struct ChatModel {
    network: Llama,
    vocabulary: Arc<Vocabulary>,
    template: Template,
    takes_system_message: bool,
    calls: CallFormat,
    parsers: OnceLock<Result<ParserFactory, FlowError>>,
    /// Calls take turns: one already keeps every core busy.
    memory: Mutex<Memory>,
}

/// Answers with `call.model` itself. Retries and fallbacks are the caller's.
pub fn chat(call: &ModelCall, watch: &Watch) -> Result<ModelReply, FlowError> {
    let name = &call.model.name;
    let sampling = call.sampling.or(&call.model.sampling);
    refuse_unsupported(call, &sampling)?;
    let model = MODELS.get_or_load(name, watch, ChatModel::load)?;
    let (tokens, room) = model.read_prompt(call)?;
    let tools = if call.tools_withdrawn { &[] } else { &*call.tools };
    let matcher = grammar::matcher(&model, call, tools)?;

    let mut memory = watch.lock(&model.memory)?;
    let started = Instant::now();
    let limit = sampling.max_tokens.into_iter().chain(call.model.max_output_tokens).min();
    let mut writer = Writer {
        model: &model,
        memory: &mut memory,
        sampler: Sampler::new(&sampling),
        watch,
        prompt_length: tokens.len(),
        tokens,
        most_tokens: room.min(limit.unwrap_or(DEFAULT_MAX_TOKENS) as usize),
    };
    let (mut content, mut ending) = match call.schema {
        Some(_) => (String::new(), Ending::Trigger),
        None => {
            let trigger = matcher.is_some().then(|| model.calls.trigger());
            writer.free_text(sampling.stop.as_deref().unwrap_or_default(), trigger)?
        }
    };
    let mut tool_calls = Vec::new();
    if let (Ending::Trigger, Some(matcher)) = (ending, matcher) {
        let text;
        (text, ending) = writer.constrained(matcher, tools.is_empty())?;
        if let Some((name, arguments)) = model.calls.read(&text, tools) {
            let earlier: usize = call.messages.iter().map(|message| message.tool_calls.len()).sum();
            tool_calls.push(ToolCall { id: call_id(earlier + 1), name: name.into(), arguments: arguments.into() });
        } else if call.schema.is_some() {
            if !tools.is_empty() {
                (watch.on_token)(&text);
            }
            content = text;
        }
    }
    Ok(ModelReply {
        finish_reason: match ending {
            Ending::OutOfTokens => FinishReason::Length,
            _ if tool_calls.is_empty() => FinishReason::Stop,
            _ => FinishReason::ToolCalls,
        },
        message: Message { role: Role::Assistant, content, tool_calls, ..Message::default() },
        usage: Usage { prompt_tokens: writer.prompt_length as u64, completion_tokens: writer.written() as u64 },
        response_time_ms: started.elapsed().as_millis() as u64,
        ..ModelReply::default()
    })
}

fn refuse_unsupported(call: &ModelCall, sampling: &Sampling) -> Result<(), FlowError> {
    let problem = if call.messages.iter().any(|turn| !turn.attachments.is_empty() || !turn.image_urls.is_empty()) {
        "reads only text. For images and PDFs, connect an `openai` or `anthropic` model"
    } else if sampling.thinking_budget.is_some() {
        "does not think before it answers. Leave out `thinkingBudget`"
    } else if sampling.reasoning.as_ref().is_some_and(|effort| effort != "off") {
        "does not think before it answers. Leave out `reasoning`, or set it to \"off\""
    } else if call.schema.is_some() && sampling.stop.as_ref().is_some_and(|stops| !stops.is_empty()) {
        "ends a typed reply where its JSON ends, and `stop` could only break it. Leave out `stop`"
    } else {
        return Ok(());
    };
    Err(FlowError::configuration(format!("The local model `{}` {problem}.", call.model.name)))
}

impl ChatModel {
    fn load(files: &Files) -> Result<ChatModel, FlowError> {
        let config = Config::load(files)?;
        let template = Template::load(files)?;
        let tokenizer = files.tokenizer()?;
        let generation: Json = files.json("generation_config.json")?.unwrap_or_default();
        let listed = [&config.eos_token_id, &generation["eos_token_id"]].into_iter().flat_map(|ids| match ids {
            Json::Array(ids) => ids,
            id => std::slice::from_ref(id),
        });
        let named = template.eos_token.as_ref().and_then(|name| tokenizer.token_to_id(name));
        let mut ends: Vec<u32> = listed.filter_map(|id| id.as_u64()?.try_into().ok()).chain(named).collect();
        ends.sort_unstable();
        ends.dedup();

        let network = Llama::load(config, &files.weights()?).map_err(|error| files.damaged("the weights", error))?;
        let vocabulary = Vocabulary::new(tokenizer, network.config.vocab_size, &ends)
            .map_err(|error| files.damaged("tokenizer.json", error))?;
        Ok(ChatModel {
            network,
            calls: CallFormat::of(&template, &vocabulary),
            vocabulary: Arc::new(vocabulary),
            takes_system_message: template.takes_system_message(),
            template,
            parsers: OnceLock::new(),
            memory: Mutex::default(),
        })
    }

    /// The prompt's tokens, and how many more fit in the context window.
    fn read_prompt(&self, call: &ModelCall) -> Result<(Vec<u32>, usize), FlowError> {
        let declared = call.model.context_window.map_or(usize::MAX, |tokens| tokens as usize);
        let window = self.network.config.context_window().min(declared);
        let too_long = |size: String| {
            FlowError::validation(format!(
                "The prompt has {size}, which leaves no room for a reply in the context window of `{}` ({window} \
                 tokens). Shorten it, or use a model with a larger window.",
                call.model.name
            ))
        };
        let text = prompt::render(self, call)?;
        if text.len() / self.vocabulary.tok_trie().max_token_len().max(1) > window {
            return Err(too_long(format!("{} bytes", text.len())));
        }
        let tokens = self.vocabulary.encode(&text).map_err(internal)?;
        match window.saturating_sub(tokens.len()) {
            0 => Err(too_long(format!("{} tokens", tokens.len()))),
            room => Ok((tokens, room)),
        }
    }

    /// Built at first use, since plain replies need none.
    fn parsers(&self) -> Result<&ParserFactory, FlowError> {
        let built = self.parsers.get_or_init(|| {
            let vocabulary: TokEnv = self.vocabulary.clone();
            let mut factory = ParserFactory::new_simple(&vocabulary).map_err(internal)?;
            factory.quiet();
            Ok(factory)
        });
        built.as_ref().map_err(FlowError::clone)
    }
}
