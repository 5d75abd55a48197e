//! The most that images and speech cost.

use flow_ir::Value;

use super::models::{most, or_else};
use super::{Bound, Cost, Estimator};
use crate::known::Known;

impl Estimator<'_> {
    /// One request, for which nothing can set a most of tokens.
    pub(super) fn uncapped(&self, node: &str, model: &Known) -> Cost {
        let unknown = Bound::none(format!("the output of `{node}` has no cap"));
        Cost { output_tokens: unknown.clone(), output_usd: unknown, ..self.request(model) }
    }

    /// A job is paid for by the image, and `extra` can ask for more of them.
    pub(super) fn drawing(&self, node: &str, model: &Known, images: f64) -> Cost {
        let price =
            model.resource().filter(|model| self.kind_of(model).attributes.priced_per_image).and_then(|model| {
                let asked =
                    or_else(&model.fields.field("extra").field("num_images"), &Known::Value(Value::Float(images)));
                Some(most(&model.fields.field("price"))? * most(&asked)?)
            });
        match price {
            Some(price) => Cost { output_usd: Bound::of(price), ..self.request(model) },
            None => self.uncapped(node, model),
        }
    }
}
