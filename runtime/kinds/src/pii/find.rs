//! The exact parts of `detectPii`: cutting the text, and finding the positions.

use flow_pii::{Claim, Finder, Kind, Options};

use super::{detections, folding, warnings};
use crate::args::PiiCriteriaMode as Mode;
use crate::declared::*;
use crate::models::coverage;

pub(crate) async fn pii_chunks(cx: &Cx, args: args::PiiChunks<'_>) -> Res<results::PiiChunks> {
    let chunks: Vec<_> = flow_pii::chunks(args.text, args.chunk_size as usize).collect();
    let most = args.max_chunks as usize;
    if chunks.len() > most {
        return Err(FlowError::validation(format!(
            "the document has {} chunks, and `maxChunks` is {most}; raise that or `chunkSize`",
            chunks.len()
        )));
    }
    // Where a pattern is broken, no model is paid first.
    finder(cx, args.pii_criteria)?;
    Ok(results::PiiChunks { chunks: chunks.into_iter().map(Into::into).collect() })
}

fn finder(cx: &Cx, criteria: args::PiiCriteria) -> Res<Finder> {
    let taught = criteria.examples.iter().flat_map(|example| example.entities);
    let types = criteria.types.iter().map(|wanted| wanted.name.to_owned());
    let options = Options {
        uses_patterns: criteria.mode != Some(Mode::Model),
        patterns: criteria.patterns.iter().map(|pattern| (pattern.r#type.into(), pattern.regex.into())).collect(),
        types: (!criteria.types.is_empty()).then(|| types.collect()),
        label_mapping: criteria.label_mapping.iter().map(|(label, name)| (label.to_string(), name.into())).collect(),
        taught_labels: taught.map(|entity| entity.r#type.to_owned()).collect(),
        regions: criteria.regions.to_strings(),
        threshold: criteria.threshold,
        folding: folding(criteria.pii_spelling, false),
        leeway: folding(criteria.pii_spelling, true),
        coverage: coverage(cx),
    };
    Finder::new(options).map_err(FlowError::validation)
}

pub(crate) async fn locate_pii(cx: &Cx, args: args::LocatePii<'_>) -> Res<results::LocatePii> {
    let args::LocatePii { text, claims, pii_criteria: criteria } = args;
    let finder = finder(cx, criteria)?;
    if criteria.mode == Some(Mode::Regex)
        && let Some(name) = finder.types_without_pattern().first()
    {
        let built_in = Kind::ALL.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ");
        return Err(FlowError::validation(format!(
            "no pattern finds the type `{name}`. Add one to `patterns`, or use a model with `mode: \"both\"`. \
             The built-in patterns are {built_in}"
        )));
    }
    let claim = |claim: args::PiiEntity| Claim {
        label: claim.r#type.into(),
        value: claim.value.into(),
        confidence: claim.confidence,
    };
    let found = finder.find(text, &Vec::from_iter(claims.iter().map(claim))).map_err(FlowError::validation)?;
    let values: IndexSet<_> = found.findings.iter().map(|finding| &text[finding.span.clone()]).collect();
    let allowed = folding(criteria.pii_spelling, true);
    let advice = match allowed.case && allowed.whitespace {
        true => "",
        false => " `ignoreCase` and `normalizeWhitespace` find those that it only spelled otherwise.",
    };
    let dropped = [
        (found.absent, "are not in the text", advice),
        (found.unwanted, "are of no type in `types`", " `labelMapping` gives a model's labels their types."),
    ];
    let dropped = dropped.into_iter().filter(|(count, ..)| *count > 0).map(|(count, reason, advice)| {
        format!("Values that the model named {reason}, and were dropped ({count}).{advice}")
    });
    Ok(results::LocatePii {
        detections: detections::to_results(text, &found.findings),
        values: values.into_iter().map(Into::into).collect(),
        warnings: warnings(cx, dropped),
    })
}
