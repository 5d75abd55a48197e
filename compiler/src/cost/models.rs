//! The most that one call of a model costs, with its fallbacks.

use super::{Attempts, Bound, Cost, Estimator, count, is_set, or_unbounded};
use crate::known::{Known, NULL};

/// The fields of a request that cap its reply, on one server or another. `extra` replaces what Flow sends.
const CAPS: [&str; 8] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
    "maxOutputTokens",
    "maxTokens",
    "num_predict",
    "n_predict",
];
/// Those that have several replies written.
const COPIES: [&str; 2] = ["n", "best_of"];

/// How the costs of a model and its fallbacks combine.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Payers {
    /// Only the one that answers is paid.
    One,
    /// One can do a part of the work, and then fail.
    Each,
}

/// `first`, or `second` wherever that is `null`.
pub(super) fn or_else(first: &Known, second: &Known) -> Known {
    match first {
        Known::OneOf(choices) => Known::OneOf(choices.iter().map(|choice| or_else(choice, second)).collect()),
        first if *first == NULL => second.clone(),
        first => first.clone(),
    }
}

impl Estimator<'_> {
    /// One reply. `caps` are limits on it, the node's own first.
    pub(super) fn call(&self, node: &str, model: &Known, caps: &[Known]) -> Cost {
        self.candidates(node, model, Payers::One, &|model| self.reply(node, model, caps))
    }

    pub(super) fn repaired_reply(&self, node: &str, fields: &Known, repairs: &Bound) -> Cost {
        self.call(node, &fields.field("ai"), &[fields.field("maxTokens")]).times(&repairs.plus(&Bound::of(1.0)))
    }

    /// One call that writes no tokens.
    pub(super) fn tokenless(&self, node: &str, model: &Known) -> Cost {
        self.candidates(node, model, Payers::One, &|model| self.request(model))
    }

    /// Texts go in batches, which a server or their length can shrink to one text each.
    pub(super) fn embeddings(&self, node: &str, fields: &Known) -> Cost {
        let model = fields.field("ai");
        let one = if is_set(&fields.field("text")) { self.tokenless(node, &model) } else { Cost::default() };
        let texts = or_else(&fields.field("texts"), &Known::List([].into()));
        let texts = or_unbounded(texts.length(), || format!("the `texts` of `{node}` have no known count"));
        self.candidates(node, &model, Payers::Each, &|model| self.request(model)).times(&texts).max(&one)
    }

    /// `alone` gives the cost of one attempt at one model.
    pub(super) fn candidates(&self, node: &str, model: &Known, payers: Payers, alone: &dyn Fn(&Known) -> Cost) -> Cost {
        let adds_up = payers == Payers::Each || self.attempts == Attempts::All;
        let unknown = || Cost::unbounded(format!("the models of `{node}` are chosen during the run"));
        self.costliest(model, &|model| {
            let resource = match model {
                Known::Resource(resource) => resource,
                model if *model == NULL => return Cost::default(),
                // The bound of a flow that is given its model is that for a plain one.
                Known::Input(_) if self.attempts == Attempts::Answered => return alone(model),
                _ if adds_up => return unknown(),
                _ => return alone(model),
            };
            let fields = self.resource_fields(resource);
            let own = match self.attempts {
                Attempts::Answered => alone(model),
                Attempts::All => alone(model).times(&count(&fields.field("retry").field("attempts"), node, "retry")),
            };
            let combine = |a: Cost, b: Cost| if adds_up { a.plus(&b) } else { a.max(&b) };
            let next = |model: &Known| flow_ir::with_stack(|| self.candidates(node, model, payers, alone));
            let fallbacks = self.costliest(&fields.field("fallback"), &|fallbacks| match fallbacks.items() {
                Some(fallbacks) => fallbacks.iter().map(next).fold(Cost::default(), combine),
                None => next(&Known::Nothing),
            });
            combine(own, fallbacks)
        })
    }

    /// One request to this model alone, without what it writes.
    pub(super) fn request(&self, model: &Known) -> Cost {
        let unpriced = model.resource().filter(|model| !is_set(&model.fields.field("price")));
        Cost { calls: Bound::of(1.0), unpriced: unpriced.map(|model| model.key.clone()), ..Cost::default() }
    }

    fn reply(&self, node: &str, model: &Known, caps: &[Known]) -> Cost {
        let name = model.resource().map_or_else(|| format!("a model of `{node}`"), |model| format!("`{}`", model.name));
        let fields = model.resource().map_or(Known::Nothing, |model| model.fields.clone());
        let own = or_else(caps.first().unwrap_or(&NULL), &fields.field("maxTokens"));
        let limits = [own, fields.field("maxOutputTokens")].into_iter().chain(caps.iter().skip(1).cloned());
        let cap = limits.filter_map(|limit| most(&limit)).reduce(f64::min);
        let extra = if matches!(model, Known::Input(_)) { NULL } else { fields.field("extra") };
        let tokens = match (cap, model) {
            (None, _) => Bound::none(format!("`{node}` has no constant `maxTokens`, and {name} no `maxOutputTokens`")),
            (Some(cap), Known::Resource(_) | Known::Input(_)) => with_extra(cap, &extra)
                .map_or_else(|| Bound::none(format!("the `extra` of {name} may lift the cap on a reply")), Bound::of),
            _ => Bound::none(format!("{name} is chosen during the run")),
        };
        let price = most(&fields.field("price").field("output")).map(|price| Bound::of(price / 1e6));
        let cost = Cost {
            output_usd: tokens.times(&price.unwrap_or_else(|| Bound::none(format!("{name} has no known `price`")))),
            output_tokens: tokens,
            ..self.request(model)
        };
        let has_own_tools = ["tools", "mcp_servers"].iter().any(|name| is_set(&extra.field(name)));
        match model.resource().filter(|_| has_own_tools).and_then(|model| self.kind_of(model).attributes.pauses) {
            Some(pauses) => cost.times(&Bound::of(pauses as f64 + 1.0)),
            None => cost,
        }
    }
}

/// The most that a number can be.
pub(super) fn most(number: &Known) -> Option<f64> {
    match number {
        Known::OneOf(choices) => choices.iter().try_fold(0.0, |so_far: f64, choice| Some(so_far.max(most(choice)?))),
        number => number.number(),
    }
}

/// The most tokens of a request with this `cap`, once `extra` is merged into it.
fn with_extra(cap: f64, extra: &Known) -> Option<f64> {
    match extra {
        Known::OneOf(choices) => {
            choices.iter().try_fold(0.0, |so_far: f64, choice| Some(so_far.max(with_extra(cap, choice)?)))
        }
        Known::Record(fields) => {
            let (mut cap, mut copies) = (cap, 1.0_f64);
            for (name, value) in fields.iter() {
                if CAPS.contains(&&**name) {
                    // Some servers take 0 or less for no cap at all.
                    cap = cap.max(most(value).filter(|_| is_positive(value))?);
                } else if COPIES.contains(&&**name) && *value != NULL {
                    copies = copies.max(most(value)?);
                } else if matches!(value, Known::Record(_)) {
                    cap = with_extra(cap, value)?;
                }
            }
            Some(cap * copies)
        }
        extra => (*extra == NULL).then_some(cap),
    }
}

fn is_positive(number: &Known) -> bool {
    match number {
        Known::OneOf(choices) => choices.iter().all(is_positive),
        number => number.number().is_some_and(|number| number > 0.0),
    }
}
