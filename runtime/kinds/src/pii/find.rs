//! The exact parts of `detectPii`: cutting the text, reading a reply in tags, and finding the positions.

use flow_ir::Value;
use flow_pii::{Claim, Finder, Kind, Options};
use flow_protocol::FlowError;
use indexmap::IndexSet;

use super::{coverage, detections, folding, leeway, read_or_problems, warnings};
use crate::model::Fields;
use crate::{Cx, Res};

pub(super) fn chunks(cx: &Cx, fields: Fields) -> Res<Value> {
    let (text, size) = (fields.text("text").unwrap_or_default(), fields.number("chunkSize").unwrap_or(usize::MAX));
    let chunks: Vec<_> = flow_pii::chunks(text, size).collect();
    let most = fields.number("maxChunks").unwrap_or(usize::MAX);
    if chunks.len() > most {
        return Err(FlowError::validation(format!(
            "the document has {} chunks, and `maxChunks` is {most}; raise that or `chunkSize`",
            chunks.len()
        )));
    }
    // Where a pattern is broken, no model is paid first.
    finder(cx, fields)?;
    Ok(Value::record([("chunks", Value::list(chunks.into_iter().map(Value::string)))]))
}

pub(super) fn read_claims(fields: Fields) -> Value {
    let claim = |claim: Claim| {
        Value::record([
            ("type", Value::string(claim.label)),
            ("value", Value::string(claim.value)),
            ("confidence", claim.confidence.map_or(Value::Null, Value::Float)),
        ])
    };
    let reply = fields.string("reply");
    let read = flow_pii::read_claims(flow_reply::without_reasoning(&reply), fields.text("untagged"));
    read_or_problems("claims", read.map(|claims| claims.into_iter().map(claim).collect()))
}

fn finder(cx: &Cx, fields: Fields) -> Res<Finder> {
    let mapping = fields.record("labelMapping").into_iter().flat_map(|mapping| mapping.0.iter());
    let taught = fields.records("examples").flat_map(|example| example.records("entities"));
    let types = fields.records("types").map(|wanted| wanted.string("name"));
    let options = Options {
        uses_patterns: fields.text("mode") != Some("model"),
        patterns: fields.records("patterns").map(|pattern| (pattern.string("type"), pattern.string("regex"))).collect(),
        types: Some(types.collect::<Vec<_>>()).filter(|types| !types.is_empty()),
        label_mapping: mapping.filter_map(|(label, name)| Some((label.to_string(), name.as_str()?.into()))).collect(),
        taught_labels: taught.map(|entity| entity.string("type")).collect(),
        regions: fields.strings("regions").unwrap_or_default(),
        threshold: fields.float("threshold").unwrap_or_default(),
        folding: folding(fields),
        leeway: leeway(fields),
        coverage: coverage(cx),
    };
    Finder::new(options).map_err(FlowError::validation)
}

pub(super) fn locate(cx: &Cx, fields: Fields) -> Res<Value> {
    let (text, finder) = (fields.text("text").unwrap_or_default(), finder(cx, fields)?);
    if fields.text("mode") == Some("regex")
        && let Some(name) = finder.types_without_pattern().first()
    {
        let built_in = Kind::ALL.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ");
        return Err(FlowError::validation(format!(
            "no pattern finds the type `{name}`. Add one to `patterns`, or use a model with `mode: \"both\"`. \
             The built-in patterns are {built_in}"
        )));
    }
    let claim = |claim: Fields| Claim {
        label: claim.string("type"),
        value: claim.string("value"),
        confidence: claim.float("confidence"),
    };
    let found =
        finder.find(text, &Vec::from_iter(fields.records("claims").map(claim))).map_err(FlowError::validation)?;
    let values: IndexSet<_> = found.findings.iter().map(|finding| &text[finding.span.clone()]).collect();
    let advice = match leeway(fields).case && leeway(fields).whitespace {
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
    Ok(Value::record([
        ("detections", detections::write(text, &found.findings)),
        ("values", Value::list(values.into_iter().map(Value::string))),
        warnings(cx, dropped),
    ]))
}
