//! Gathers headings and blocks, in the order of a document, into sections.

use crate::{SECTION_LIMIT, Section};

/// A longer heading is text that was marked as one, often by a tag that was never closed.
const HEADING_BYTES: usize = 300;

#[derive(Default)]
pub(crate) struct Outline {
    /// The headings that are in force, with their levels.
    open: Vec<(u8, String)>,
    blocks: Vec<String>,
    sections: Vec<Section>,
}

impl Outline {
    pub fn heading(&mut self, level: u8, text: &str) {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if text.is_empty() || text.len() > HEADING_BYTES {
            return self.block(&text);
        }
        self.close(level);
        self.open.retain(|(outer, _)| *outer < level);
        self.open.push((level, text));
    }

    pub fn block(&mut self, text: &str) {
        if !text.trim().is_empty() {
            let lines = text.trim_end().lines().map(str::trim_end).skip_while(|line| line.is_empty());
            self.blocks.push(Vec::from_iter(lines).join("\n"));
        }
    }

    pub fn finish(mut self) -> Vec<Section> {
        self.close(0);
        self.sections
    }

    /// A heading with no text needs a section of its own only if the next one is not under it.
    fn close(&mut self, next_level: u8) {
        let is_needed = !self.blocks.is_empty() || self.open.last().is_some_and(|(level, _)| *level >= next_level);
        if is_needed && self.sections.len() <= SECTION_LIMIT {
            let mut headings: Vec<String> = self.open.iter().map(|(_, text)| text.clone()).collect();
            // A page's title is often its first heading too.
            headings.dedup();
            self.sections.push(Section { headings, page: None, blocks: std::mem::take(&mut self.blocks) });
        }
    }
}
