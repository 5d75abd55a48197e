//! Counts what one call is charged, over all its attempts and models.

use std::sync::Mutex;

use flow_protocol::Charge;

use crate::locked;

#[derive(Default)]
pub(super) struct Charges(Mutex<Vec<Charge>>);

/// Adds to a call's charges, for one of its models.
#[derive(Clone, Copy)]
pub(super) struct Meter<'a> {
    charges: &'a Charges,
    model: usize,
}

impl Charges {
    /// `model` is a position among the candidates.
    pub fn meter(&self, model: usize) -> Meter<'_> {
        Meter { charges: self, model }
    }

    pub fn take(&self) -> Vec<Charge> {
        std::mem::take(&mut *locked(&self.0))
    }

    /// For a reply, which lists none if they come to `plain`: the charge that its own fields imply.
    pub fn beyond(&self, plain: Charge, answered_by: usize) -> Vec<Charge> {
        let charges = self.take();
        if charges == [Charge { model: answered_by, ..plain }] { Vec::new() } else { charges }
    }
}

impl Meter<'_> {
    /// Charges that are priced alike are added up, so that many batches make one.
    pub fn add(self, charge: Charge) {
        let is_alike = |sum: &&mut Charge| {
            sum.model == self.model
                && sum.units.or(charge.units).is_none()
                && sum.reported_usd.is_some() == charge.reported_usd.is_some()
        };
        let mut charges = locked(&self.charges.0);
        match charges.iter_mut().find(is_alike) {
            Some(sum) => {
                sum.usage = sum.usage.plus(charge.usage);
                sum.cache_read_tokens = sum.cache_read_tokens.saturating_add(charge.cache_read_tokens);
                sum.cache_write_tokens = sum.cache_write_tokens.saturating_add(charge.cache_write_tokens);
                sum.reported_usd = sum.reported_usd.zip(charge.reported_usd).map(|(a, b)| (a + b).min(f64::MAX));
            }
            None => charges.push(Charge { model: self.model, ..charge }),
        }
    }
}
