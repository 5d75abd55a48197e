//! A call made ready for one server, in no protocol yet.

use flow_protocol::{Api, FlowError, Model, ModelCall, Sampling, ToolSpec};
use serde_json::Value as Json;

use crate::dialect::{Provider, Refusals};
use crate::output_schema::Output;
use crate::turn::Turn;

const OPENAI_TOOL_LIMIT: usize = 128;
const SMALLEST_WINDOW: u64 = 512;

pub struct Prompt<'a> {
    pub model: &'a Model,
    pub provider: Provider,
    pub refusals: Refusals,
    pub system: Option<String>,
    pub turns: &'a [Turn<'a>],
    pub tools: &'a [ToolSpec],
    pub tools_withdrawn: bool,
    pub output: Output,
    /// What goes to the server.
    pub sampling: Sampling,
    /// The stop sequences that the server does not take, so that the reply is cut here.
    pub own_stops: Vec<String>,
    pub stream: bool,
}

impl<'a> Prompt<'a> {
    pub fn new(
        model: &'a Model,
        provider: Provider,
        refusals: Refusals,
        call: &'a ModelCall,
        turns: &'a [Turn<'a>],
    ) -> Result<Prompt<'a>, FlowError> {
        // Ollama ignores `tool_choice`, so only a tool that is not listed is withdrawn there. Messages must keep
        // listing them, as its signatures cover the tools.
        let unlisted = call.tools_withdrawn && provider == Provider::Other && model.api != Api::Messages;
        let tools = if unlisted { &[] } else { &call.tools[..] };
        if provider.is_openai() && tools.len() > OPENAI_TOOL_LIMIT {
            return Err(FlowError::configuration(format!(
                "It takes {OPENAI_TOOL_LIMIT} tools at most, and was given {}. Choose an MCP server's with `allow`.",
                tools.len()
            )));
        }

        // Most servers enforce a schema on all that the model writes, which leaves it no way to call a tool.
        let in_prompt_only = refusals.structured_output || !tools.is_empty() && !provider.is_maker();
        // Servers of one's own take any root, or ignore the schema, and then a wrapper would only be in the way.
        let needs_object = provider != Provider::Other || refusals.other_roots;
        let output =
            call.schema.as_ref().map(|schema| Output::new(schema, model.api, provider, in_prompt_only, needs_object));
        let output = output.unwrap_or_default();
        let system = call.system.iter().chain(&output.instruction).filter(|text| !text.is_empty());
        let system = system.cloned().reduce(|first, second| format!("{first}\n\n{second}"));

        let mut sampling = sampling(model, provider, call);
        let server_stops = model.api != Api::Responses && !refusals.stop;
        let own_stops = sampling.stop.take_if(|_| !server_stops).unwrap_or_default();
        let (tools_withdrawn, stream) = (call.tools_withdrawn, call.stream);
        let prompt = Prompt {
            model,
            provider,
            refusals,
            system,
            turns,
            tools,
            tools_withdrawn,
            output,
            sampling,
            own_stops,
            stream,
        };
        prompt.check_length()?;
        Ok(prompt)
    }

    /// What this very model needs back with a turn of its own.
    pub(crate) fn payload(&self, turn: &Turn<'a>) -> Option<&'a Json> {
        let payload = turn.message.payload.as_ref()?;
        (payload.api == self.model.api && payload.model == self.model.name).then_some(&payload.data)
    }

    /// Ollama cuts a long prompt to its window and answers as usual. Only the count of tokens shows it.
    pub fn check_read_whole(&self, read: u64) -> Result<(), FlowError> {
        let may_be_window = self.provider == Provider::Other && read >= SMALLEST_WINDOW && read.is_power_of_two();
        if !may_be_window || self.fewest_tokens() <= read {
            return Ok(());
        }
        Err(FlowError::validation(format!(
            "The server read only {read} tokens of a prompt that has at least {}. \
             Shorten the prompt, or raise the server's context length (OLLAMA_CONTEXT_LENGTH on Ollama).",
            self.fewest_tokens()
        )))
    }

    fn check_length(&self) -> Result<(), FlowError> {
        match self.model.context_window.map(|window| (self.fewest_tokens(), window)) {
            Some((least, window)) if least > window => Err(FlowError::validation(format!(
                "The prompt has at least {least} tokens, and its `contextWindow` is {window}. \
                 Shorten the prompt, or use a model that reads more."
            ))),
            _ => Ok(()),
        }
    }

    /// A count that no usual tokenizer goes under: a token for each word, and more for a long one.
    fn fewest_tokens(&self) -> u64 {
        let turns = self
            .turns
            .iter()
            .flat_map(|turn| turn.message.tool_calls.iter().map(|call| call.arguments.as_str()).chain([&*turn.text]));
        let texts = turns.chain(self.system.as_deref()).chain(self.tools.iter().map(|tool| &*tool.description));
        texts.flat_map(str::split_whitespace).map(|word| word.len().div_ceil(10) as u64).sum()
    }
}

fn sampling(model: &Model, provider: Provider, call: &ModelCall) -> Sampling {
    let mut sampling = call.sampling.or(&model.sampling);
    sampling.max_tokens = sampling.max_tokens.into_iter().chain(model.max_output_tokens).min();
    if let Some(stops) = &mut sampling.stop {
        stops.retain(|stop| !stop.is_empty());
    }
    sampling.stop.take_if(|stops| stops.is_empty());
    let reasons = match sampling.reasoning.as_deref() {
        Some(level) => !matches!(level, "off" | "none"),
        None => sampling.thinking_budget.is_some() && model.api == Api::Messages,
    };
    // The makers refuse these while a model reasons.
    if reasons && provider.is_maker() {
        (sampling.temperature, sampling.top_p, sampling.top_k) = (None, None, None);
    }
    sampling
}
