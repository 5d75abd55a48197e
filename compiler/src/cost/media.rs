//! The most model calls that the kinds of `media.flow` and `web.flow` make.

use flow_ir::Value;

use super::models::{Payers, most, or_else};
use super::{Bound, Cost, Estimator};
use crate::known::Known;

const MOST_STEPS: f64 = 100.0;
const MOST_IMAGES: f64 = 4.0;

impl Estimator<'_> {
    pub(super) fn media_kind(&self, node: &str, kind: &str, fields: &Known) -> Option<Cost> {
        let model = fields.field("ai");
        Some(match kind {
            "imageGeneration" => {
                let images = most(&fields.field("count")).unwrap_or(MOST_IMAGES);
                self.candidates(node, &model, Payers::Each, &|model| self.drawing(node, model, images))
            }
            "speechToText" | "textToSpeech" => {
                self.candidates(node, &model, Payers::One, &|model| self.uncapped(node, model))
            }
            "webAgent" => {
                let steps = fields.field("maxSteps").number().unwrap_or(MOST_STEPS);
                self.call(node, &model, &[]).times(&Bound::of(steps + 1.0))
            }
            _ => return None,
        })
    }

    /// One request, for which nothing can set a most of tokens.
    fn uncapped(&self, node: &str, model: &Known) -> Cost {
        let unknown = Bound::none(format!("the output of `{node}` has no cap"));
        Cost { output_tokens: unknown.clone(), output_usd: unknown, ..self.request(model) }
    }

    /// A job is paid for by the image, and `extra` can ask for more of them.
    fn drawing(&self, node: &str, model: &Known, images: f64) -> Cost {
        let price = model.resource().filter(|model| &*model.kind == "fal").and_then(|model| {
            let asked = or_else(&model.fields.field("extra").field("num_images"), &Known::Value(Value::Float(images)));
            Some(most(&model.fields.field("price"))? * most(&asked)?)
        });
        match price {
            Some(price) => Cost { output_usd: Bound::of(price), ..self.request(model) },
            None => self.uncapped(node, model),
        }
    }
}
