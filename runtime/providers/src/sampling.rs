//! The sampling settings that go to a server, and how they differ from those that were asked for.

use flow_protocol::{Api, Model, ModelCall, Sampling};

use crate::protocol::effort;
use crate::{Provider, Refusals};

/// Those that a call can do without, by their names on the wire and in Flow.
pub(crate) const OPTIONAL_SETTINGS: [(&str, &str); 6] = [
    ("temperature", "temperature"),
    ("top_p", "topP"),
    ("top_k", "topK"),
    ("seed", "seed"),
    ("frequency_penalty", "frequencyPenalty"),
    ("presence_penalty", "presencePenalty"),
];

/// Which settings a call has. A model that refuses one may take it in other company, so lessons are kept by this.
#[derive(PartialEq, Eq, Hash)]
pub struct SettingsUsed {
    reasoning: Option<String>,
    has_budget: bool,
    optional: [bool; OPTIONAL_SETTINGS.len()],
}

impl SettingsUsed {
    pub fn new(model: &Model, call: &ModelCall) -> SettingsUsed {
        let asked = call.sampling.or(&model.sampling);
        let (optional, has_budget) = (optional(&asked), asked.thinking_budget.is_some());
        SettingsUsed { reasoning: asked.reasoning, has_budget, optional }
    }
}

/// Whether each of [`OPTIONAL_SETTINGS`] is set.
fn optional(sampling: &Sampling) -> [bool; OPTIONAL_SETTINGS.len()] {
    [
        sampling.temperature.is_some(),
        sampling.top_p.is_some(),
        sampling.top_k.is_some(),
        sampling.seed.is_some(),
        sampling.frequency_penalty.is_some(),
        sampling.presence_penalty.is_some(),
    ]
}

/// What to send, and a warning for each setting that does not go as it was asked for.
pub(crate) fn to_send(
    model: &Model,
    provider: Provider,
    refusals: Refusals,
    call: &ModelCall,
) -> (Sampling, Vec<String>) {
    let asked = call.sampling.or(&model.sampling);
    let mut sent = asked.clone();
    sent.max_tokens = sent.max_tokens.into_iter().chain(model.max_output_tokens).min();
    if let Some(stops) = &mut sent.stop {
        stops.retain(|stop| !stop.is_empty());
    }
    sent.stop.take_if(|stops| stops.is_empty());
    refusals.reasoning.apply(&mut sent);

    let reasons = match effort(&sent) {
        Some(level) => level != "none",
        None => sent.thinking_budget.is_some() && model.api == Api::Messages,
    };
    // The makers refuse the first three while a model reasons.
    let barred = reasons && provider.owns_protocol();
    let [temperature, top_p, top_k, seed, frequency_penalty, presence_penalty] = refusals.settings;
    sent.temperature.take_if(|_| temperature || barred);
    sent.top_p.take_if(|_| top_p || barred);
    sent.top_k.take_if(|_| top_k || barred);
    sent.seed.take_if(|_| seed);
    sent.frequency_penalty.take_if(|_| frequency_penalty);
    sent.presence_penalty.take_if(|_| presence_penalty);

    let (name, mut warnings) = (&model.name, Vec::new());
    for (((_, field), was_set), is_set) in OPTIONAL_SETTINGS.into_iter().zip(optional(&asked)).zip(optional(&sent)) {
        if was_set && !is_set {
            warnings.push(format!("The model {name} does not take `{field}` in this call, so it was left out."));
        }
    }
    let instead = match effort(&sent) {
        Some("none") if refusals.reasoning.disabled => Some("its least thinking, `between_tools`".to_owned()),
        _ if (&sent.reasoning, sent.thinking_budget) == (&asked.reasoning, asked.thinking_budget) => None,
        _ => Some(thinking(&sent)),
    };
    warnings.extend(
        instead.map(|instead| format!("The model {name} does not take {}, so it got {instead}.", thinking(&asked))),
    );
    (sent, warnings)
}

fn thinking(sampling: &Sampling) -> String {
    let level = sampling.reasoning.as_ref().map(|level| format!("`reasoning: {level:?}`"));
    let budget = sampling.thinking_budget.map(|budget| format!("`thinkingBudget: {budget}`"));
    let both = level.into_iter().chain(budget).reduce(|level, budget| format!("{level} with {budget}"));
    both.unwrap_or_else(|| "its own default".to_owned())
}
