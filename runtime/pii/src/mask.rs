//! Swaps personal data for markers such as `[EMAIL_1]`, and back.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use flow_protocol::Markers;
use regex::{Captures, Regex};

use crate::detect::replace;
use crate::{Coverage, Detection, Evidence, Folding, Kind};

/// No marker is longer.
pub(crate) const MARKER_BYTES: usize = "[DATE_OF_BIRTH_12345678]".len();

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let labels = Vec::from_iter(Coverage::Full.hidden().iter().map(|kind| kind.label())).join("|");
    Regex::new(&format!(r"\[({labels})_[0-9]{{1,8}}\]")).expect("a fixed pattern")
});

/// Gives each value one marker. They are numbered in order of appearance, so the same texts get the same markers.
#[derive(Debug, Default)]
pub struct Masker {
    markers: Arc<Markers>,
    coverage: Coverage,
    by_value: HashMap<String, String>,
    /// By each value's ASCII form.
    kinds: HashMap<String, Kind>,
    counts: HashMap<Kind, usize>,
}

impl Masker {
    pub fn new(coverage: Coverage) -> Masker {
        Masker { coverage, ..Masker::default() }
    }

    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    pub fn mask(&mut self, text: &str) -> String {
        let mut found = self.coverage.detect_from(text, 0, &|value| self.kinds.get(value).copied());
        // A text that only looks like a marker is masked too, or it would be restored to someone else's data.
        let lookalikes = MARKER.captures_iter(text).filter_map(|parts| {
            let kind = *self.coverage.hidden().iter().find(|kind| kind.label() == parts[1])?;
            Some(Detection { kind, span: parts.get(0)?.range(), evidence: Evidence::Form })
        });
        found.extend(lookalikes);
        found.sort_by_key(|detection| detection.span.start);
        found.dedup_by(|later, earlier| later.span.start < earlier.span.end);
        replace(text, 0, found, |kind, value| self.marker_for(kind, value))
    }

    pub fn markers(&self) -> &Arc<Markers> {
        &self.markers
    }

    fn marker_for(&mut self, kind: Kind, value: &str) -> String {
        let marker = self.by_value.entry(value.to_owned()).or_insert_with(|| {
            let count = self.counts.entry(kind).or_default();
            *count += 1;
            let marker = format!("[{}_{count}]", kind.label());
            Arc::make_mut(&mut self.markers).0.insert(marker.clone(), value.to_owned());
            self.kinds.insert(Folding::default().apply_for(self.coverage, value).text.into_owned(), kind);
            marker
        });
        marker.clone()
    }
}

/// Puts the originals back. A marker that is not in the table stays.
pub fn restore(text: &str, markers: &Markers) -> String {
    let original = |found: &Captures| markers.0.get(&found[0]).map_or(&found[0], String::as_str).to_owned();
    MARKER.replace_all(text, original).into_owned()
}
