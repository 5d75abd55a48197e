//! `reasoning` and `thinkingBudget`, and the nearest thing to them that a model takes.

use flow_protocol::{Api, Sampling};

use crate::protocol::effort;
use crate::refusals::RefusalText;

/// From least to most. Any other word is the user's own, and is never replaced.
const LEVELS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
/// The least that Messages takes.
const SMALLEST_BUDGET: u64 = 1024;

const ABOUT_THE_LEVEL: [&str; 9] = [
    "reasoning_effort",
    "reasoningeffort",
    "reasoning.effort",
    "output_config.effort",
    "effort level",
    "thinking level",
    "reasoning is mandatory",
    "only works in thinking mode",
    "does not support thinking",
];
const NO_LEVEL_AT_ALL: [&str; 6] = [
    "unsupported parameter",
    "unknown parameter",
    "unrecognized",
    "not permitted",
    "does not support parameter",
    "does not support thinking",
];
const NOT_ADAPTIVE: [&str; 4] =
    ["adaptive thinking is not", "'thinking.type.adaptive' is not", "tag 'adaptive'", "the effort parameter"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ReasoningRefusals {
    /// Thinking that is `disabled`. Its least is `between_tools`.
    pub disabled: bool,
    budget: bool,
    /// A level on Messages. It takes a budget.
    adaptive: bool,
    /// What it takes in place of the level that was asked for.
    level: Option<&'static str>,
    everything: bool,
}

impl ReasoningRefusals {
    pub fn and(mut self, complaint: &RefusalText, api: Api, sent: &Sampling) -> ReasoningRefusals {
        let is_messages = api == Api::Messages;
        match (effort(sent), sent.thinking_budget) {
            (Some("none"), _) if is_messages => {
                if !self.disabled && complaint.says("between_tools") {
                    self.disabled = true;
                } else if complaint.says("thinking") && complaint.says_any(&["disabled", "between_tools"]) {
                    self.level = Some("low");
                }
            }
            (_, Some(_)) if is_messages && complaint.says("'thinking.type.enabled' is not") => {
                (self.everything, self.budget) = (self.budget, true);
            }
            (Some(_), _) if is_messages && complaint.says_any(&NOT_ADAPTIVE) => self.adaptive = true,
            (Some(level), _) if complaint.says_any(&ABOUT_THE_LEVEL) => {
                let Some(rank) = LEVELS.iter().position(|known| *known == level) else { return self };
                match nearest_level(rank, complaint).filter(|_| self.level.is_none()) {
                    Some(nearest) => self.level = Some(nearest),
                    None => self.everything = true,
                }
            }
            _ => {}
        }
        self
    }

    pub fn apply(self, sampling: &mut Sampling) {
        if self.everything {
            (sampling.reasoning, sampling.thinking_budget) = (None, None);
        }
        if let Some(budget) = sampling.thinking_budget.take_if(|_| self.budget) {
            sampling.reasoning.get_or_insert_with(|| level_for(budget).into());
        }
        if let (Some(asked), Some(level)) = (&mut sampling.reasoning, self.level) {
            *asked = level.into();
        }
        if let Some(level) = sampling.reasoning.take_if(|_| self.adaptive) {
            sampling.thinking_budget = sampling.thinking_budget.or(budget_for(&level, sampling.max_tokens));
        }
    }
}

/// Of the levels that the refusal lists, or else of those that nearly every model has. Reasoning is never turned off.
fn nearest_level(rank: usize, complaint: &RefusalText) -> Option<&'static str> {
    if complaint.says_any(&NO_LEVEL_AT_ALL) {
        return None;
    }
    let list =
        ["supported values", "supported levels", "one of"].iter().find_map(|start| complaint.0.split_once(start));
    let words: Vec<&str> = match list {
        Some((_, rest)) => rest.split(|character: char| !character.is_alphanumeric() && character != '_').collect(),
        None if matches!(LEVELS[rank], "low" | "medium" | "high") => return None,
        None => vec!["low", "high"],
    };
    let others = (1..LEVELS.len()).filter(|other| *other != rank && words.contains(&LEVELS[*other]));
    others.min_by_key(|other| other.abs_diff(rank)).map(|nearest| LEVELS[nearest])
}

fn level_for(budget: u64) -> &'static str {
    match budget {
        ..4000 => "low",
        4000..12_000 => "medium",
        _ => "high",
    }
}

/// Half of `max_tokens` is left for the answer.
fn budget_for(level: &str, max_tokens: Option<u64>) -> Option<u64> {
    let budget: u64 = match level {
        "minimal" => SMALLEST_BUDGET,
        "low" => 2000,
        "medium" => 8000,
        "high" => 16_000,
        _ => 32_000,
    };
    Some(max_tokens.map_or(budget, |most| budget.min(most / 2))).filter(|budget| *budget >= SMALLEST_BUDGET)
}
