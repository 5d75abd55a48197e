//! What requests to models cost.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Answer, Api, Model, Usage};

/// Anthropic's usual rate, as a share of the input price. Others' discounts vary too much to assume one.
const MESSAGES_CACHE_READ: f64 = 0.1;
/// The rate of those who charge for writing to a cache at all.
const CACHE_WRITE: f64 = 1.25;

/// In USD a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

/// What is to be paid for requests to one model, whether or not their replies could be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Charge {
    /// As a position in [`Model::candidates`].
    pub model: usize,
    pub usage: Usage,
    /// The images, characters or seconds of audio that the price applies to, in place of tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<Usage>,
    /// These two are parts of the prompt's tokens.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_read_tokens: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// The provider's own figure, which wins over the price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported_usd: Option<f64>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Charge {
    pub fn tokens(usage: Usage) -> Charge {
        Charge { usage, ..Charge::default() }
    }

    /// For `tokens` if the provider counted any, and otherwise for `units`.
    pub fn media(tokens: Usage, units: Usage) -> Charge {
        Charge { units: (tokens.total() == 0).then_some(units), ..Charge::tokens(tokens) }
    }

    /// `called` is the model that the call named. `None` if the one that was asked has no price.
    pub fn cost_usd(&self, called: &Model) -> Option<f64> {
        self.reported_usd.or_else(|| {
            let model = *called.candidates().get(self.model)?;
            let (price, billed) = (model.price?, self.units.unwrap_or(self.usage));
            let read_share = if model.api == Api::Messages { MESSAGES_CACHE_READ } else { 1.0 };
            let cached = self.cache_read_tokens.saturating_add(self.cache_write_tokens);
            let parts = [
                (billed.prompt_tokens.saturating_sub(cached), price.input),
                (self.cache_read_tokens, price.cache_read.unwrap_or(price.input * read_share)),
                (self.cache_write_tokens, price.cache_write.unwrap_or((price.input * CACHE_WRITE).min(f64::MAX))),
                (billed.completion_tokens, price.output),
            ];
            Some(parts.into_iter().map(|(count, rate)| count as f64 * rate).sum::<f64>() / 1e6)
        })
    }
}

impl Answer {
    /// A reply lists its charges only where its `usage` does not say it all.
    pub fn charges(&self) -> Cow<'_, [Charge]> {
        let (listed, model, plain) = match self {
            Answer::Model(reply) => (&reply.charges, reply.answered_by, Charge::tokens(reply.usage)),
            Answer::Embed(reply) => (&reply.charges, reply.answered_by, Charge::tokens(reply.usage)),
            Answer::Media(reply) => (&reply.charges, reply.answered_by, Charge::media(reply.usage, reply.billed)),
            _ => return Cow::Borrowed(&[]),
        };
        if listed.is_empty() { Cow::Owned(vec![Charge { model, ..plain }]) } else { Cow::Borrowed(listed.as_slice()) }
    }
}
