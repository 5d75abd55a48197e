//! Finding entries by the words that they share with a query, for memories that have no embeddings.

use flow_protocol::{Found, Read, Select};
use indexmap::IndexSet;

use super::scripts;
use super::shelf::{Memory, Query};
use crate::{Cx, Res};

const MAX_WORDS: usize = 64;
/// Only this many entries are ranked: those that have the most of the words, and of equals the latest.
const CANDIDATES: u32 = 1000;
const TOO_COMMON: &str = "a about an and are as at be by can did do does for from had has have how i in is it me my \
    of on or s t that the this to was we were what when where which who why will with you your";

pub(super) struct Words(Vec<String>);

impl Words {
    pub fn of(query: &str) -> Words {
        let query = Read::fold(query);
        let all: IndexSet<&str> = scripts::terms(&query).collect();
        let telling = |word: &&str| !TOO_COMMON.split(' ').any(|common| common == *word) && !scripts::is_particle(word);
        let only_common = !all.iter().any(telling);
        Words(all.into_iter().filter(|word| only_common || telling(word)).take(MAX_WORDS).map(str::to_owned).collect())
    }

    /// The share of these words that the text has.
    pub fn share_in(&self, text: &str) -> f64 {
        let text = Read::fold(text);
        let shared = self.0.iter().filter(|word| scripts::has(&text, word)).count();
        shared as f64 / self.0.len().max(1) as f64
    }

    /// The entries that have any of these words, best first. Equal ones stay in their order.
    pub fn rank(&self, mut entries: Vec<Found>, query: Query) -> Vec<Found> {
        for found in &mut entries {
            found.similarity = self.share_in(&found.entry.text);
            found.score = found.similarity * query.decay.map_or(1.0, |decay| decay.factor(found.entry.time_ms));
        }
        entries.retain(|found| found.similarity > 0.0);
        entries.sort_by(|a, b| b.score.total_cmp(&a.score));
        entries.truncate(query.limit as usize);
        entries
    }
}

pub(super) async fn search(cx: &Cx, memory: &Memory<'_>, query: Query<'_>, select: Select) -> Res<Vec<Found>> {
    let words = Words::of(query.text);
    if words.0.is_empty() {
        return Ok(Vec::new());
    }
    let limit = Some(query.limit.max(CANDIDATES));
    let candidates = memory.read(cx, Read { select, containing: words.0.clone(), newest_first: true, limit }).await?;
    Ok(words.rank(candidates, query))
}
