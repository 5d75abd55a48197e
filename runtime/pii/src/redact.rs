//! Removes personal data for good.

use std::collections::BTreeMap;

use crate::detect::replace;
use crate::{Coverage, Kind};

/// Puts `[REDACTED_EMAIL]` and the like in place of personal data, and counts what it removed.
#[derive(Debug, Default)]
pub struct Redactor {
    coverage: Coverage,
    removed: BTreeMap<Kind, usize>,
}

impl Redactor {
    pub fn new(coverage: Coverage) -> Redactor {
        Redactor { coverage, ..Redactor::default() }
    }

    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    pub fn redact(&mut self, text: &str) -> String {
        self.redact_from(text, 0)
    }

    /// Redacts and returns `text` from byte `start`. What comes before, such as a field's name, is only read.
    pub(crate) fn redact_from(&mut self, text: &str, start: usize) -> String {
        replace(text, start, self.coverage.detect_from(text, start, &|_| None), |kind, _| {
            *self.removed.entry(kind).or_default() += 1;
            format!("[REDACTED_{}]", kind.label())
        })
    }

    pub fn removed(&self) -> &BTreeMap<Kind, usize> {
        &self.removed
    }
}
