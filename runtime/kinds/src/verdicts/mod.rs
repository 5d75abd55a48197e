//! The exact parts of `validatePii`: the cases that a model judges, and what follows from its verdicts.

use std::collections::{BTreeMap, BTreeSet};

use flow_ir::Value;
use flow_pii::Verdict;
use flow_protocol::FlowError;
use indexmap::IndexSet;

use super::{detections, int, read_or_problems, warnings};
use crate::model::Fields;
use crate::{Cx, Res};

pub(super) fn batches(fields: Fields) -> Res<Value> {
    let text = fields.text("text").unwrap_or_default();
    let [around, batch_size, chunk_size, most] =
        ["contextChars", "batchSize", "chunkSize", "maxChunks"].map(|name| fields.number(name).unwrap_or(usize::MAX));
    let mut cases = IndexSet::new();
    for finding in detections::read(text, fields)? {
        let (start, end) = (finding.span.start, finding.span.end);
        let before = text[..start].char_indices().rev().take(around).last().map_or(start, |(at, _)| at);
        let after = text[end..].char_indices().nth(around).map_or(text.len(), |(at, _)| end + at);
        cases.insert((finding.name, &text[start..end], &text[before..after]));
    }
    let (mut batches, mut characters) = (Vec::<Vec<Value>>::new(), 0);
    for (name, value, context) in cases {
        let length = context.chars().count();
        if batches.last().is_none_or(|batch| batch.len() == batch_size || characters + length > chunk_size) {
            batches.push(Vec::new());
            characters = 0;
        }
        if batches.len() > most {
            let message = format!("the detections fill more than {most} batches; raise `maxChunks` or `batchSize`");
            return Err(FlowError::validation(message));
        }
        characters += length;
        if let Some(batch) = batches.last_mut() {
            batch.push(Value::record([
                ("id", int(batch.len() + 1)),
                ("type", Value::string(name)),
                ("value", Value::string(value)),
                ("context", Value::string(context)),
            ]));
        }
    }
    Ok(Value::record([("batches", Value::list(batches.into_iter().map(Value::list)))]))
}

pub(super) fn read_verdicts(fields: Fields) -> Value {
    let verdict = |Verdict { id, is_pii }| Value::record([("id", Value::Int(id)), ("isPii", Value::Bool(is_pii))]);
    let (reply, count) = (fields.string("reply"), fields.number("count").unwrap_or_default());
    let read = flow_pii::read_verdicts(flow_reply::without_reasoning(&reply), count);
    read_or_problems("verdicts", read.map(|verdicts| verdicts.into_iter().map(verdict).collect()))
}

fn subject(fields: Fields<'_>) -> (Option<&str>, Option<&str>) {
    (fields.text("type"), fields.text("value"))
}

fn place(detection: &Value) -> (i64, i64) {
    let at = |name| Fields::of(detection).and_then(|fields| fields.number(name)).unwrap_or_default();
    (at("start"), at("end"))
}

/// A value that is personal in one place would be given away in another, so it stays in all.
pub(super) fn settle(cx: &Cx, fields: Fields) -> Value {
    let keeps_unjudged = fields.text("missingVerdict") == Some("keep");
    let (mut confirmed, mut unjudged) = (BTreeSet::new(), 0);
    for case in fields.records("cases") {
        let verdicts = case.list("verdicts");
        unjudged += usize::from(verdicts.is_empty());
        if verdicts.contains(&Value::Bool(true)) || verdicts.is_empty() && keeps_unjudged {
            confirmed.insert(subject(case));
        }
    }
    let stays = |detection: &Value| Fields::of(detection).is_some_and(|fields| confirmed.contains(&subject(fields)));
    let (mut kept, rejected): (Vec<_>, Vec<_>) = fields.list("detections").iter().cloned().partition(stays);

    // How far the kept detections reach that start at or before each place.
    kept.sort_by_key(place);
    let mut furthest = 0;
    let reach = kept.iter().map(place).map(|(start, end)| {
        furthest = end.max(furthest);
        (start, furthest)
    });
    let reach: BTreeMap<_, _> = reach.collect();
    let judged: BTreeSet<_> = rejected.iter().map(place).collect();
    let is_new = |detection: &&Value| {
        let (start, end) = place(detection);
        !judged.contains(&(start, end)) && reach.range(..=start).next_back().is_none_or(|(_, reach)| *reach < end)
    };
    let added: Vec<_> = fields.list("recalled").iter().filter(is_new).cloned().collect();
    kept.extend(added.iter().cloned());
    kept.sort_by_key(|detection| (place(detection).0, -place(detection).1));

    let fate = if keeps_unjudged { "kept" } else { "dropped" };
    let warning = (unjudged > 0).then(|| format!("Detections got no verdict, and were {fate} ({unjudged})."));
    Value::record([
        ("detections", Value::list(kept)),
        ("rejected", Value::list(rejected)),
        ("added", Value::list(added)),
        warnings(cx, warning),
    ])
}
