//! The most model calls that the kinds of `media.flow` make.

use super::{Cost, Estimator};
use crate::known::Known;

impl Estimator<'_> {
    pub(super) fn media_kind(&self, _: &str, _: &str, _: &Known) -> Option<Cost> {
        None
    }
}
