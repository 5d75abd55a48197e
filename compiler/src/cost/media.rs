//! The most model calls that the kinds of `media.flow` and `web.flow` make.

use flow_ir::Value;

use super::{Bound, Cost, Estimator};
use crate::known::Known;

const MOST_STEPS: f64 = 100.0;
const MOST_IMAGES: f64 = 4.0;

impl Estimator<'_> {
    pub(super) fn media_kind(&self, node: &str, kind: &str, fields: &Known) -> Option<Cost> {
        let model = fields.field("ai");
        Some(match kind {
            "imageGeneration" => self.drawing(node, &model, fields.field("count").number().unwrap_or(MOST_IMAGES)),
            "speechToText" | "textToSpeech" => self.uncapped(node, &model),
            "webAgent" => {
                let steps = fields.field("maxSteps").number().unwrap_or(MOST_STEPS);
                self.call(node, &model, &[]).times(&Bound::of(steps + 1.0))
            }
            _ => return None,
        })
    }

    /// One call, for which no request can set a most of tokens.
    fn uncapped(&self, node: &str, model: &Known) -> Cost {
        let unknown = Bound::none(format!("the output of `{node}` has no cap"));
        let call = self.call(node, model, &[Known::Value(Value::Int(0))]);
        Cost { output_tokens: unknown.clone(), output_usd: unknown, ..call }
    }

    /// A job is paid for by the image, and one that fails is followed by the next model's call.
    fn drawing(&self, node: &str, model: &Known, images: f64) -> Cost {
        let resource = model.resource();
        let mut own = self.uncapped(node, model);
        let Some(resource) = resource else { return own };
        let is_job = &*resource.kind == "fal";
        if let Some(price) = resource.fields.field("price").number().filter(|_| is_job) {
            own = Cost { output_tokens: Bound::default(), output_usd: Bound::of(price * images), ..own };
        }
        let fallbacks = resource.fields.field("fallback");
        let fallbacks = fallbacks.items().unwrap_or_default().iter();
        fallbacks.fold(own, |sum, fallback| sum.plus(&self.drawing(node, fallback, images)))
    }
}
