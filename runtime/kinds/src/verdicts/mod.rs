//! The exact parts of `validatePii`: the cases that a model judges, and what follows from its verdicts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use flow_pii::Verdict;

use crate::args::PiiDetection;
use crate::declared::*;
use crate::pii::{items_or_problems, read_detections, warnings};

pub(crate) async fn pii_cases(_: &Cx, args: args::PiiCases<'_>) -> Res<results::PiiCases> {
    let text = args.text;
    let [around, batch_size, chunk_size, most] =
        [args.context_chars, args.batch_size, args.chunk_size, args.max_chunks].map(|number| number as usize);
    let mut cases = IndexSet::new();
    for finding in read_detections(text, args.detections)? {
        let (start, end) = (finding.span.start, finding.span.end);
        let before = text[..start].char_indices().rev().take(around).last().map_or(start, |(at, _)| at);
        let after = text[end..].char_indices().nth(around).map_or(text.len(), |(at, _)| end + at);
        cases.insert((finding.name, &text[start..end], &text[before..after]));
    }
    let (mut batches, mut characters) = (Vec::<Vec<results::PiiCase>>::new(), 0);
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
            let id = batch.len() as i64 + 1;
            batch.push(results::PiiCase { id, r#type: name.into(), value: value.into(), context: context.into() });
        }
    }
    Ok(results::PiiCases { batches })
}

pub(crate) async fn read_pii_verdicts(_: &Cx, args: args::ReadPiiVerdicts<'_>) -> Res<results::ReadPiiVerdicts> {
    let (verdicts, problems) =
        items_or_problems(flow_pii::read_verdicts(flow_reply::without_reasoning(args.reply), args.count as usize));
    let verdicts = verdicts.into_iter().map(|Verdict { id, is_pii }| results::PiiVerdict { id, is_pii }).collect();
    Ok(results::ReadPiiVerdicts { verdicts, problems })
}

fn span(detection: &PiiDetection) -> (u64, u64) {
    (detection.start, detection.end)
}

fn to_results(detections: Vec<PiiDetection>) -> Vec<results::PiiDetection> {
    let each =
        detections.into_iter().map(|PiiDetection { r#type, value, start, end, confidence }| results::PiiDetection {
            r#type: r#type.into(),
            value: value.into(),
            start: start as i64,
            end: end as i64,
            confidence,
        });
    each.collect()
}

/// A value that is personal in one place would be given away in another, so it stays in all.
pub(crate) async fn settle_pii(cx: &Cx, args: args::SettlePii<'_>) -> Res<results::SettlePii> {
    let keeps_unjudged = args.missing_verdict == args::SettlePiiMissingVerdict::Keep;
    let (mut confirmed, mut unjudged) = (BTreeSet::new(), 0);
    for case in args.cases {
        unjudged += usize::from(case.verdicts.is_empty());
        if case.verdicts.iter().any(|is_pii| is_pii) || case.verdicts.is_empty() && keeps_unjudged {
            confirmed.insert((case.r#type, case.value));
        }
    }
    let (mut kept, rejected): (Vec<_>, Vec<_>) =
        args.detections.iter().partition(|detection| confirmed.contains(&(detection.r#type, detection.value)));

    // How far the kept detections reach that start at or before each place.
    kept.sort_by_key(span);
    let mut furthest = 0;
    let reach = kept.iter().map(span).map(|(start, end)| {
        furthest = end.max(furthest);
        (start, furthest)
    });
    let reach: BTreeMap<_, _> = reach.collect();
    let judged: BTreeSet<_> = rejected.iter().map(span).collect();
    let is_new = |detection: &PiiDetection| {
        let (start, end) = span(detection);
        !judged.contains(&(start, end)) && reach.range(..=start).next_back().is_none_or(|(_, reach)| *reach < end)
    };
    let added: Vec<_> = args.recalled.iter().filter(is_new).collect();
    kept.extend(&added);
    kept.sort_by_key(|detection| (detection.start, Reverse(detection.end)));

    let fate = if keeps_unjudged { "kept" } else { "dropped" };
    let warning = (unjudged > 0).then(|| format!("Detections got no verdict, and were {fate} ({unjudged})."));
    Ok(results::SettlePii {
        detections: to_results(kept),
        rejected: to_results(rejected),
        added: to_results(added),
        warnings: warnings(cx, warning),
    })
}
