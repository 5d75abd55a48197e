//! The exact part of `redactPii`: the new text, its file's name, the audit and the summary.

use flow_pii::{Action, Folding, position_of};

use super::{folding, read_detections};
use crate::args::PiiAction;
use crate::declared::*;

/// Files that are read as their text alone.
const CONVERTED: [&str; 10] = ["html", "htm", "xhtml", "pdf", "docx", "pptx", "xlsx", "xlsm", "xls", "ods"];

pub(crate) async fn rewrite_pii(cx: &Cx, args: args::RewritePii<'_>) -> Res<results::RewritePii> {
    let (text, types) = (args.text, Vec::from_iter(args.types));
    let names: Vec<_> = types.iter().map(|wanted| wanted.name.to_owned()).collect();
    let mut actions = IndexMap::new();
    let mut findings = Vec::new();
    for finding in read_detections(text, args.detections)? {
        let (_, action) = *actions
            .entry(finding.name)
            .or_insert_with(|| action(position_of(&names, finding.name).map(|position| types[position]), args.action));
        findings.push((finding, action));
    }
    let folding = Folding { case: folding(args.pii_spelling, false).case, ..folding(args.pii_spelling, true) };
    let rewritten = flow_pii::rewrite(text, &findings, folding);

    let hidden = findings.iter().filter(|(_, action)| *action != Action::Keep);
    let hidden = hidden.map(|(finding, _)| &text[finding.span.clone()]);
    let filename = filename(args.name, |stem| !cx.program().edition.is_first() && gives_away(stem, hidden));

    let (mut entries, mut values) = (Vec::new(), IndexMap::new());
    let (mut by_type, mut by_action) = (IndexMap::new(), IndexMap::new());
    for (given, replacement) in args.detections.iter().zip(rewritten.replacements) {
        let (action, replacement) = (actions[given.r#type].0, replacement.map(Arc::<str>::from));
        *by_type.entry(given.r#type).or_default() += 1;
        *by_action.entry(action).or_default() += 1;
        let first: &mut Option<Arc<str>> = values.entry((given.r#type, given.value)).or_default();
        if first.is_none() {
            first.clone_from(&replacement);
        }
        entries.push(results::PiiAuditDetections {
            r#type: given.r#type.into(),
            action: action.into(),
            start: given.start as i64,
            end: given.end as i64,
            replacement,
            value: args.emit_detection_values.then(|| given.value.into()),
        });
    }
    let values = values.into_iter().filter(|_| args.emit_values).map(|((name, value), replacement)| {
        results::PiiAuditValues { r#type: name.into(), value: value.into(), replacement }
    });
    let counts = |counts: IndexMap<&str, i64>| counts.into_iter().map(|(key, count)| (key.into(), count)).collect();
    Ok(results::RewritePii {
        text: rewritten.text.into(),
        filename: filename.into(),
        summary: results::PiiSummary {
            total: entries.len() as i64,
            by_type: counts(by_type),
            by_action: counts(by_action),
        },
        audit: results::PiiAudit { detections: entries, values: values.collect() },
    })
}

/// That of a type's entry, or else that of the node, with its name.
fn action(entry: Option<args::PiiType>, of_node: PiiAction) -> (&'static str, Action) {
    let chosen = entry.and_then(|entry| entry.action).unwrap_or(of_node);
    let action = match chosen {
        PiiAction::Redact => Action::Redact,
        PiiAction::Mask => Action::Mask { visible: entry.and_then(|entry| entry.visible).unwrap_or(0) as usize },
        PiiAction::Label => Action::Label,
        PiiAction::Pseudonymize => Action::Pseudonymize,
        PiiAction::Keep => Action::Keep,
    };
    (chosen.as_str(), action)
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
