//! The kind of `entities.flow`: merging what the parts of a document gave.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::args::ExtractedEntity;
use crate::declared::*;
use crate::documents::Folded;

/// A mention inside another of its type is a repeat from an overlap, or a piece that a cut left.
pub(crate) async fn merge_mentions(_: &Cx, args: args::MergeMentions<'_>) -> Res<results::MergeMentions> {
    let span = |entity: &ExtractedEntity| entity.start.zip(entity.end);
    let order =
        |entity: &ExtractedEntity| span(entity).map_or((i64::MAX, Reverse(0)), |(start, end)| (start, Reverse(end)));
    let mut entities = Vec::from_iter(args.entities);
    entities.sort_by(|a, b| order(a).cmp(&order(b)).then(b.confidence.total_cmp(&a.confidence)));
    let (mut reached, mut listed) = (FxHashMap::default(), FxHashSet::default());
    entities.retain(|entity| {
        let is_new = listed.insert((entity.r#type, entity.value));
        let Some((_, end)) = span(entity) else { return is_new };
        let reached = reached.entry(entity.r#type).or_insert(0);
        end > std::mem::replace(reached, end.max(*reached))
    });
    let list = Vec::from_iter(entities.iter().map(to_result));
    let mut distinct = IndexMap::new();
    for entity in &list {
        distinct.entry((&entity.r#type, Folded::of(&entity.value).text)).or_insert(entity);
    }
    let distinct = distinct.into_values().cloned().collect();
    Ok(results::MergeMentions { list, distinct })
}

fn to_result(entity: &ExtractedEntity) -> results::ExtractedEntity {
    results::ExtractedEntity {
        r#type: entity.r#type.into(),
        value: entity.value.into(),
        normalized: entity.normalized.map(Into::into),
        fields: entity.fields.map(|fields| fields.iter().map(|(name, value)| (name.clone(), value.into())).collect()),
        confidence: entity.confidence,
        filename: entity.filename.into(),
        start: entity.start,
        end: entity.end,
    }
}
