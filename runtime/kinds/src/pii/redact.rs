//! The exact part of `redactPii`: the new text, its file's name, the audit and the summary.

use flow_ir::Value;
use flow_pii::{Action, Folding, position_of};
use indexmap::IndexMap;

use super::{detections, folding, int, leeway};
use crate::model::Fields;
use crate::{Cx, Res};

/// Files that are read as their text alone.
const CONVERTED: [&str; 6] = ["html", "htm", "xhtml", "pdf", "xlsx", "xlsm"];

pub(super) fn rewrite(cx: &Cx, fields: Fields) -> Res<Value> {
    let text = fields.text("text").unwrap_or_default();
    let types: Vec<_> = fields.records("types").collect();
    let names: Vec<_> = types.iter().map(|wanted| wanted.string("name")).collect();
    let mut actions = IndexMap::new();
    let mut findings = Vec::new();
    for finding in detections::read(text, fields)? {
        let (_, action) = *actions
            .entry(finding.name)
            .or_insert_with(|| action(position_of(&names, finding.name).map(|position| types[position]), fields));
        findings.push((finding, action));
    }
    let rewritten = flow_pii::rewrite(text, &findings, Folding { case: folding(fields).case, ..leeway(fields) });

    let hidden = findings.iter().filter(|(_, action)| *action != Action::Keep);
    let hidden = hidden.map(|(finding, _)| &text[finding.span.clone()]);
    let filename =
        filename(&fields.string("name"), |stem| !cx.program().edition.is_first() && gives_away(stem, hidden));

    let (mut entries, mut values) = (Vec::new(), IndexMap::new());
    let (mut by_type, mut by_action) = (IndexMap::new(), IndexMap::new());
    let each = findings.iter().zip(fields.records("detections")).zip(rewritten.replacements);
    for (((finding, _), given), replacement) in each {
        let (name, action, value) = (finding.name, actions[finding.name].0, given.get("value"));
        let replacement = replacement.map_or(Value::Null, Value::string);
        *by_type.entry(name).or_default() += 1;
        *by_action.entry(action).or_default() += 1;
        let first: &mut Value = values.entry((name, &text[finding.span.clone()])).or_default();
        if first.is_null() {
            first.clone_from(&replacement);
        }
        entries.push(Value::record([
            ("type", given.get("type").clone()),
            ("action", Value::string(action)),
            ("start", given.get("start").clone()),
            ("end", given.get("end").clone()),
            ("replacement", replacement),
            ("value", if fields.flag("emitDetectionValues") { value.clone() } else { Value::Null }),
        ]));
    }
    let values = values.into_iter().filter(|_| fields.flag("emitValues")).map(|((name, value), replacement)| {
        Value::record([("type", Value::string(name)), ("value", Value::string(value)), ("replacement", replacement)])
    });
    let counts = |counts: IndexMap<&str, usize>| Value::record(counts.into_iter().map(|(key, n)| (key, int(n))));
    let summary = [("total", int(entries.len())), ("byType", counts(by_type)), ("byAction", counts(by_action))];
    Ok(Value::record([
        ("text", Value::string(rewritten.text)),
        ("filename", Value::string(filename)),
        ("audit", Value::record([("detections", Value::list(entries)), ("values", Value::list(values))])),
        ("summary", Value::record(summary)),
    ]))
}

/// That of a type's entry, or else that of the node.
fn action<'a>(entry: Option<Fields<'a>>, node: Fields<'a>) -> (&'a str, Action) {
    let name = entry.and_then(|entry| entry.text("action")).or(node.text("action")).unwrap_or_default();
    let action = match name {
        "mask" => Action::Mask { visible: entry.and_then(|entry| entry.number("visible")).unwrap_or(0) },
        "label" => Action::Label,
        "pseudonymize" => Action::Pseudonymize,
        "keep" => Action::Keep,
        _ => Action::Redact,
    };
    (name, action)
}

/// Whether a file's name holds personal data, or one of the `hidden` values as `Ada_King_CV` does.
fn gives_away<'a>(stem: &str, mut hidden: impl Iterator<Item = &'a str>) -> bool {
    let words = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        format!(" {} ", Vec::from_iter(words).join(" ").to_lowercase())
    };
    let own = words(stem);
    !flow_pii::detect(stem).is_empty() || hidden.any(|value| own.contains(&words(value)))
}

fn filename(original: &str, is_personal: impl FnOnce(&str) -> bool) -> String {
    let (stem, ending) = original.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).unwrap_or((original, "txt"));
    let stem = if is_personal(stem) { "document" } else { stem };
    let is_converted = CONVERTED.iter().any(|converted| converted.eq_ignore_ascii_case(ending));
    format!("{stem}.redacted.{}", if is_converted { "txt" } else { ending })
}
