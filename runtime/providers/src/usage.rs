//! A reply's tokens and cost: as the server counts them, and estimated where it does not.

use flow_protocol::{Charge, MEDIA_TOKENS, Usage, estimate_tokens};
use serde_json::Value as Json;

use crate::json::count_of;
use crate::{Prompt, Provider, WireReply};

/// For a turn's role and separators.
const TURN_TOKENS: u64 = 4;

/// What OpenRouter, or a gateway like it, says that a request cost.
pub fn reported_cost(usage: &Json) -> Option<f64> {
    // With a key of one's own, `cost` is only OpenRouter's fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    let cost = usage["cost"].as_f64()? + upstream.unwrap_or(0.0);
    (cost >= 0.0 && cost.is_finite()).then_some(cost)
}

/// `cost`, unless it is the 0 that other gateways give for a model whose price they do not know.
pub fn trusted_cost(cost: Option<f64>, provider: Provider) -> Option<f64> {
    cost.filter(|cost| *cost > 0.0 || provider == Provider::OpenRouter)
}

/// The tokens that were read from a cache, and written to it.
pub(crate) fn cached_tokens(usage: &Json) -> (u64, u64) {
    let details = [&usage["prompt_tokens_details"], &usage["input_tokens_details"]];
    let in_details = |field: &str| details.iter().map(|details| count_of(&details[field])).fold(0, u64::max);
    let at_top = |field: &str| count_of(&usage[field]);
    let read =
        in_details("cached_tokens").max(at_top("cache_read_input_tokens")).max(at_top("prompt_cache_hit_tokens"));
    let written = in_details("cache_write_tokens").max(at_top("cache_creation_input_tokens"));
    (read, written)
}

impl Prompt<'_> {
    pub(crate) fn estimated_tokens(&self) -> u64 {
        let schemas = self.tools.iter().map(|tool| estimate_tokens(&tool.parameters.to_string()));
        let media = self.turns.iter().map(|turn| turn.media.len() + self.tool_images(turn).len());
        let turns = media.map(|count| TURN_TOKENS + MEDIA_TOKENS * count as u64);
        self.texts().map(estimate_tokens).chain(schemas).chain(turns).sum()
    }

    /// For a request that the server did not count, to which the model wrote about this many tokens.
    pub fn estimated_usage(&self, written: u64) -> Usage {
        let completion_tokens = written.min(self.sampling.max_tokens.unwrap_or(u64::MAX));
        Usage { prompt_tokens: self.estimated_tokens(), completion_tokens }
    }

    /// What `draft` is charged at, with an estimate for each count that it lacks.
    pub fn charge(&self, draft: &WireReply) -> Charge {
        let mut usage = draft.usage;
        if usage.prompt_tokens == 0 || usage.completion_tokens == 0 {
            let calls = draft.calls.iter().flat_map(|call| [&call.name, &call.arguments]);
            let written = calls.chain([&draft.text, &draft.reasoning]).map(|text| estimate_tokens(text)).sum();
            let estimate = self.estimated_usage(written);
            let or = |counted: u64, estimated: u64| if counted == 0 { estimated } else { counted };
            usage.prompt_tokens = or(usage.prompt_tokens, estimate.prompt_tokens);
            usage.completion_tokens = or(usage.completion_tokens, estimate.completion_tokens);
        }
        Charge {
            cache_read_tokens: draft.cache_read_tokens,
            cache_write_tokens: draft.cache_write_tokens,
            reported_usd: trusted_cost(draft.reported_usd, self.provider),
            ..Charge::tokens(usage)
        }
    }
}
