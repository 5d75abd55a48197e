//! Where a text holds a value, and the merging of what its parts gave.

use std::cmp::Reverse;

use flow_ir::Value;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{int, strings};
use crate::model::Fields;

/// A text in lower case, with plain quotes and dashes, and one space for each run of white space.
#[derive(Default)]
struct Folded {
    text: String,
    /// For each byte, the position of the character that it came from.
    origins: Vec<usize>,
}

impl Folded {
    fn of(text: &str) -> Folded {
        let mut folded = Folded::default();
        for (position, character) in text.chars().enumerate() {
            match character {
                space if space.is_whitespace() && folded.text.ends_with(' ') => {}
                space if space.is_whitespace() => folded.text.push(' '),
                '‘' | '’' => folded.text.push('\''),
                '“' | '”' => folded.text.push('"'),
                '‐' | '‑' | '–' | '—' | '−' => folded.text.push('-'),
                other => folded.text.extend(other.to_lowercase()),
            }
            folded.origins.resize(folded.text.len(), position);
        }
        folded
    }
}

pub(super) fn find(fields: Fields) -> Value {
    let text = fields.text("text").unwrap_or_default();
    let (characters, folded) = (Vec::from_iter(text.chars()), Folded::of(text));
    let offset: usize = fields.number("start").unwrap_or_default();
    let (mut mentions, mut missing) = (Vec::new(), Vec::new());
    for value in fields.list("values").iter().filter_map(Value::as_str).collect::<IndexSet<_>>() {
        let wanted = Folded::of(value.trim()).text;
        let places = folded.text.match_indices(&wanted).filter(|_| !wanted.is_empty());
        let places = places.map(|(at, found)| (folded.origins[at], folded.origins[at + found.len() - 1] + 1));
        let places = places.filter(|(start, end)| is_edge(&characters, *start) && is_edge(&characters, *end));
        let mut places =
            Vec::from_iter(places.map(|(start, end)| (String::from_iter(&characters[start..end]), start, end)));
        // Where the text has both `US` and `us`, the letter case tells which is meant.
        let has_its_case = |written: &str| written.split_whitespace().eq(value.split_whitespace());
        if places.iter().any(|(written, ..)| has_its_case(written)) {
            places.retain(|(written, ..)| has_its_case(written));
        }
        missing.extend(places.is_empty().then_some(value));
        let mention = |(written, start, end): (String, usize, usize)| {
            Value::record([
                ("value", Value::string(written)),
                ("start", int(offset + start)),
                ("end", int(offset + end)),
            ])
        };
        mentions.push((value, Value::list(places.into_iter().map(mention))));
    }
    Value::record([("mentions", Value::record(mentions)), ("missing", strings(missing))])
}

/// Whether a position is outside any word and any number: `Ann` is not in `Anna`, nor `100` in `1,100.50`.
fn is_edge(text: &[char], at: usize) -> bool {
    // From Thai on, scripts join their words or their particles.
    let is_letter = |c: &char| c.is_alphabetic() && (*c < '\u{e00}' || ('\u{1e00}'..'\u{2000}').contains(c));
    let is_inside_number = |run: &[char]| matches!(run, [a, '.' | ',', b] if a.is_ascii_digit() && b.is_ascii_digit());
    let around = |before: usize, length: usize| text.get(at.checked_sub(before)?..at + length - before);
    let pair = around(1, 2).is_some_and(|pair| pair.iter().all(is_letter) || pair.iter().all(char::is_ascii_digit));
    !pair && !around(1, 3).is_some_and(is_inside_number) && !around(2, 3).is_some_and(is_inside_number)
}

/// Of one document. A mention inside another of its type is a repeat from an overlap, or a piece that a cut left.
pub(super) fn merge(fields: Fields) -> Value {
    let place = |entity: &Fields| entity.number::<i64>("start").zip(entity.number::<i64>("end"));
    let confidence = |entity: &Fields| entity.float("confidence").unwrap_or_default();
    let mut entities = Vec::from_iter(fields.records("entities"));
    entities.sort_by(|a, b| {
        let order = |entity| place(entity).map_or((i64::MAX, Reverse(0)), |(start, end)| (start, Reverse(end)));
        order(a).cmp(&order(b)).then(confidence(b).total_cmp(&confidence(a)))
    });
    let (mut reached, mut listed) = (FxHashMap::default(), FxHashSet::default());
    entities.retain(|entity| match place(entity) {
        Some((_, end)) => {
            listed.insert((entity.text("type"), entity.text("value")));
            let reached = reached.entry(entity.text("type")).or_insert(0);
            end > std::mem::replace(reached, end.max(*reached))
        }
        None => listed.insert((entity.text("type"), entity.text("value"))),
    });
    let mut distinct = IndexMap::new();
    for entity in &entities {
        distinct.entry((entity.text("type"), Folded::of(&entity.string("value")).text)).or_insert(*entity);
    }
    let value = |entity: Fields| Value::Record(entity.0.clone().into());
    Value::record([
        ("list", Value::list(entities.into_iter().map(value))),
        ("distinct", Value::list(distinct.into_values().map(value))),
    ])
}
