//! A call made ready for one server, in no protocol yet.

use flow_protocol::{Api, FlowError, Model, ModelCall, Role, Sampling, ToolSpec};
use serde_json::Value as Json;

use crate::dialect::Provider;
use crate::output_schema::Output;
use crate::refusals::Refusals;
use crate::sampling;
use crate::turn::Turn;

const OPENAI_TOOL_LIMIT: usize = 128;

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
    /// About the settings that do not go as they were asked for.
    pub warnings: Vec<String>,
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
        let in_prompt_only = refusals.structured_output || !tools.is_empty() && !provider.owns_protocol();
        // Servers of one's own take any root, or ignore the schema, and then a wrapper would only be in the way.
        let needs_object = provider != Provider::Other || refusals.other_roots;
        let output =
            call.schema.as_ref().map(|schema| Output::new(schema, model.api, provider, in_prompt_only, needs_object));
        let output = output.unwrap_or_default();
        let system = call.system.iter().chain(&output.instruction).filter(|text| !text.is_empty());
        let system = system.cloned().reduce(|first, second| format!("{first}\n\n{second}"));

        let (mut sampling, warnings) = sampling::to_send(model, provider, refusals, call);
        let server_stops = model.api != Api::Responses && !refusals.stop;
        let own_stops = sampling.stop.take_if(|_| !server_stops).unwrap_or_default();
        let (tools_withdrawn, stream) = (call.tools_withdrawn, call.stream);
        let mut prompt = Prompt {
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
            warnings,
        };
        let warning = prompt.tool_images_warning();
        prompt.warnings.extend(warning);
        prompt.check_length()?;
        Ok(prompt)
    }

    /// What this very model needs back with a turn of its own.
    pub(crate) fn payload(&self, turn: &Turn<'a>) -> Option<&'a Json> {
        let payload = turn.message.payload.as_ref()?;
        (payload.api == self.model.api && payload.model == self.model.name).then_some(&payload.data)
    }

    /// Whether to ask for the prompt to be cached. Only Anthropic's models must be asked, and a write costs extra, so
    /// the conversation must be likely to go on. A `cache_control` in `extra` takes the choice over.
    pub(crate) fn caches(&self) -> bool {
        let is_routed = self.provider == Provider::OpenRouter && self.model.name.contains("anthropic/");
        (self.model.api == Api::Messages || is_routed)
            && !self.refusals.cache_control
            && self.model.extra.as_ref().is_none_or(|extra| extra.get("cache_control").is_none())
            && (!self.tools.is_empty() || self.turns.iter().any(|turn| turn.message.role == Role::Assistant))
    }

    /// All the prose and arguments that the model reads.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        let turns = self
            .turns
            .iter()
            .flat_map(|turn| turn.message.tool_calls.iter().map(|call| call.arguments.as_str()).chain([&*turn.text]));
        turns.chain(self.system.as_deref()).chain(self.tools.iter().map(|tool| &*tool.description))
    }
}
