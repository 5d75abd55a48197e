//! Finding entries by the words that they share with a query, for memories that have no embeddings.

use flow_ir::Edition;
use flow_protocol::{Found, Read, Select};

use super::{Memory, Query, scripts};
use crate::declared::*;

const MAX_WORDS: usize = 64;
/// Only this many entries are ranked: those that have the most of the words, and of equals the latest.
const CANDIDATES: u32 = 1000;
const TOO_COMMON: &str = "a about an and are as at be by can did do does for from had has have how i in is it me my \
    of on or s t that the this to was we were what when where which who why will with you your";

pub(crate) struct Words {
    terms: Vec<String>,
    edition: Edition,
}

impl Words {
    pub fn of(cx: &Cx, query: &str) -> Words {
        let edition = cx.program().edition;
        let query = fold(edition, query);
        let all: IndexSet<&str> = match edition.is_first() {
            true => scripts::plain_words(&query).collect(),
            false => scripts::terms(&query).collect(),
        };
        let is_particle = |word: &str| !edition.is_first() && scripts::is_particle(word);
        let telling = |word: &&str| !TOO_COMMON.split(' ').any(|common| common == *word) && !is_particle(word);
        let only_common = !all.iter().any(telling);
        let terms = all.into_iter().filter(|word| only_common || telling(word)).take(MAX_WORDS);
        Words { terms: terms.map(str::to_owned).collect(), edition }
    }

    /// The share of these words that the text has.
    pub fn share_in(&self, text: &str) -> f64 {
        let text = fold(self.edition, text);
        let has = if self.edition.is_first() { scripts::has_plain_word } else { scripts::has };
        let shared = self.terms.iter().filter(|word| has(&text, word)).count();
        shared as f64 / self.terms.len().max(1) as f64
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

fn fold(edition: Edition, text: &str) -> String {
    if edition.is_first() { text.to_lowercase() } else { Read::fold(text) }
}

pub(crate) async fn search(cx: &Cx, memory: &Memory<'_>, query: Query<'_>, select: Select) -> Res<Vec<Found>> {
    let words = Words::of(cx, query.text);
    if words.terms.is_empty() {
        return Ok(Vec::new());
    }
    let limit = Some(query.limit.max(CANDIDATES));
    let candidates =
        memory.read(cx, Read { select, containing: words.terms.clone(), newest_first: true, limit }).await?;
    Ok(words.rank(candidates, query))
}
