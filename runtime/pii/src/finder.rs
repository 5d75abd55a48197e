//! Joins what the built-in patterns, a user's patterns and a model found into one list of places in a text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use flow_eval::Rereading;
use regex::{Regex, RegexBuilder};

use crate::detect::detect_all;
use crate::plans::Regions;
use crate::{Coverage, Evidence, Folding, Kind, occurrences, position_of};

const MAX_FINDINGS: usize = 500_000;
/// A search stops at this many places, before those that repeat or lie within others are dropped.
pub(crate) const MAX_PLACES: usize = 2 * MAX_FINDINGS;
/// A longer match of a user's pattern is not looked for elsewhere.
const MAX_REPEATED_BYTES: usize = 1000;
/// What a model is asked for besides the built-in kinds, unless the types are given.
const MODEL_TYPES: [&str; 2] = ["person", "address"];
/// For a model's own label, which could itself be personal data.
const OTHER: &str = "other";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether the patterns run, built-in or not.
    pub uses_patterns: bool,
    /// A type and a regex each.
    pub patterns: Vec<(String, String)>,
    /// All others are dropped. With none, there are all but `url`.
    pub types: Option<Vec<String>>,
    /// From a model's label to a type.
    pub label_mapping: Vec<(String, String)>,
    /// The labels that a model was shown in examples.
    pub taught_labels: Vec<String>,
    pub regions: Vec<String>,
    pub threshold: f64,
    pub folding: Folding,
    /// Beyond `folding`, how the text may differ from a value that a model names. Another letter case counts only for
    /// a value of several words, or one that is not found otherwise: `will` is seldom `Will`.
    pub leeway: Folding,
    pub coverage: Coverage,
}

/// A value that a model says is in the text.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub label: String,
    pub value: String,
    pub confidence: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding<'a> {
    pub name: &'a str,
    /// In bytes.
    pub span: Range<usize>,
    pub confidence: f64,
}

#[derive(Debug)]
pub struct Found<'a> {
    /// By start, the longer first. None lies within another of its type.
    pub findings: Vec<Finding<'a>>,
    /// How many of the claimed values are not in the text.
    pub absent: usize,
    /// How many claims are of a type that was not asked for.
    pub unwanted: usize,
}

/// The work that one of a user's patterns may spend on text that it has read before, in states of its automaton.
const MAX_REREADING: usize = 25_000_000;
const REREADING_A_BYTE: usize = 64;

pub struct Finder {
    options: Options,
    /// A type is a position in these.
    names: Vec<String>,
    built_in: BTreeMap<Kind, usize>,
    patterns: Vec<(usize, Regex)>,
    regions: Regions,
}

/// Each value to look for, with its type and its highest confidence.
type Values<'a> = BTreeMap<(&'a str, usize), f64>;

impl Finder {
    /// Fails for a pattern that is no regex, or a region that is no country.
    pub fn new(options: Options) -> Result<Finder, String> {
        let names = options.types.clone().unwrap_or_else(|| default_types(&options));
        let mut patterns = Vec::new();
        for (name, source) in &options.patterns {
            let regex = RegexBuilder::new(source).case_insensitive(options.folding.case).build().map_err(|error| {
                let error = error.to_string();
                let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("the pattern for `{name}` is not a regex: {reason}")
            })?;
            patterns.extend(position_of(&names, name).map(|position| (position, regex)));
        }
        let kinds = Kind::ALL.iter().filter(|kind| **kind != Kind::Url || options.types.is_some());
        let built_in = kinds.filter_map(|kind| Some((*kind, position_of(&names, kind.name())?))).collect();
        Ok(Finder { regions: Regions::new(&options.regions)?, options, names, built_in, patterns })
    }

    /// The types that were asked for and that only a model could find.
    pub fn types_without_pattern(&self) -> Vec<&str> {
        let patterned = self.built_in.values().chain(self.patterns.iter().map(|(position, _)| position));
        let patterned: Vec<_> = patterned.map(|position| &self.names[*position]).collect();
        let asked = self.options.types.iter().flatten();
        asked.filter(|name| position_of(&patterned, name).is_none()).map(String::as_str).collect()
    }

    pub fn find(&self, text: &str, claims: &[Claim]) -> Result<Found<'_>, String> {
        let (mut findings, mut values) = (Vec::new(), Values::new());
        if self.options.uses_patterns {
            self.match_patterns(text, &mut findings, &mut values)?;
        }
        let (mut claimed, mut unwanted) = (BTreeSet::new(), 0);
        for Claim { label, value, confidence } in claims {
            let (value, confidence) = (value.trim(), confidence.unwrap_or(1.0));
            match self.type_of(label) {
                _ if confidence < self.options.threshold || !value.contains(char::is_alphanumeric) => {}
                Some(position) => {
                    claimed.insert(value);
                    note(&mut values, (value, position), confidence);
                }
                None => unwanted += 1,
            }
        }
        let needles: Vec<_> = values.keys().map(|(value, _)| *value).collect();
        let places = self.places(text, &needles, &claimed)?;
        for (((value, position), confidence), spans) in values.into_iter().zip(places) {
            if !spans.is_empty() {
                claimed.remove(value);
            }
            findings.extend(spans.into_iter().map(|span| Finding { name: &self.names[position], span, confidence }));
        }
        let findings = in_order(findings);
        if findings.len() > MAX_FINDINGS {
            return Err(too_many());
        }
        Ok(Found { findings, absent: claimed.len(), unwanted })
    }

    /// The spans of each value. Those in `claimed` are a model's.
    fn places(&self, text: &str, values: &[&str], claimed: &BTreeSet<&str>) -> Result<Vec<Vec<Range<usize>>>, String> {
        let Options { folding, leeway, coverage, .. } = self.options;
        let folding = Folding { whitespace: folding.whitespace || leeway.whitespace, ..folding };
        let mut places = occurrences::find(text, values, folding, coverage)?;
        if leeway.case && !folding.case {
            let is_loose = |at: &usize| {
                claimed.contains(values[*at]) && (places[*at].is_empty() || values[*at].contains(char::is_whitespace))
            };
            let loose = Vec::from_iter((0..values.len()).filter(is_loose));
            let needles = Vec::from_iter(loose.iter().map(|at| values[*at]));
            let found = occurrences::find(text, &needles, Folding { case: true, ..folding }, coverage)?;
            loose.into_iter().zip(found).for_each(|(at, spans)| places[at].extend(spans));
        }
        Ok(places)
    }

    fn match_patterns<'t, 'f>(
        &'f self,
        text: &'t str,
        findings: &mut Vec<Finding<'f>>,
        values: &mut Values<'t>,
    ) -> Result<(), String> {
        let spacing = Folding { case: false, ..self.options.folding };
        // A user's pattern may spell out the wide characters that it means.
        let (spaced, in_ascii) = (spacing.apply(text), spacing.apply_for(self.options.coverage, text));
        let mut add = |position: usize, span: Range<usize>, confidence, may_recur_unseen: bool| {
            if may_recur_unseen && span.len() <= MAX_REPEATED_BYTES {
                note(values, (&text[span.clone()], position), confidence);
            }
            findings.push(Finding { name: &self.names[position], span, confidence });
            if findings.len() > MAX_PLACES { Err(too_many()) } else { Ok(()) }
        };
        let with_urls = self.built_in.contains_key(&Kind::Url);
        for found in detect_all(&in_ascii.text, &self.regions, self.options.coverage, with_urls) {
            let confidence = found.evidence.confidence();
            if let Some(position) = self.built_in.get(&found.kind).filter(|_| confidence >= self.options.threshold) {
                // Whether these count depends on what is around them.
                let is_number = matches!(found.kind, Kind::Phone | Kind::Card | Kind::Ssn);
                let may_recur_unseen = is_number || found.evidence < Evidence::Sure;
                add(*position, in_ascii.original(found.span), confidence, may_recur_unseen)?;
            }
        }
        for (position, regex) in &self.patterns {
            let mut rereading = Rereading::new(regex.as_str(), self.options.folding.case, &spaced.text);
            let mut left = MAX_REREADING + text.len() * REREADING_A_BYTE;
            let mut pay = |states: usize| {
                left.checked_sub(states).map(|rest| left = rest).ok_or_else(|| {
                    let name = &self.names[*position];
                    format!("the pattern for `{name}` reads too far past each match; put a bound on its `*` or `+`")
                })
            };
            for parts in regex.captures_iter(&spaced.text) {
                rereading.after_match(parts.get_match().end(), &mut pay)?;
                let value = parts.name("value").unwrap_or(parts.get_match());
                if !value.as_str().trim().is_empty() {
                    add(*position, spaced.original(value.range()), 1.0, true)?;
                }
            }
        }
        Ok(())
    }

    fn type_of(&self, label: &str) -> Option<usize> {
        let position = position_of(&self.names, mapped(&self.options, label));
        position.or_else(|| position_of(&self.names, OTHER).filter(|_| self.options.types.is_none()))
    }
}

pub(crate) fn too_many() -> String {
    format!("there are more than {MAX_FINDINGS} detections; split the document")
}

fn mapped<'a>(options: &'a Options, label: &'a str) -> &'a str {
    let labels: Vec<_> = options.label_mapping.iter().map(|(label, _)| label).collect();
    position_of(&labels, label).map_or(label, |position| &options.label_mapping[position].1)
}

/// The user's spellings come first, so that they are the ones reported.
fn default_types(options: &Options) -> Vec<String> {
    let own = options.patterns.iter().map(|(name, _)| name).chain(options.label_mapping.iter().map(|(_, name)| name));
    let taught = options.taught_labels.iter().map(|label| mapped(options, label));
    let standard = Kind::ALL.iter().map(|kind| kind.name()).chain(MODEL_TYPES).chain([OTHER]);
    let mut names: Vec<String> = Vec::new();
    for name in own.map(String::as_str).chain(taught).chain(standard) {
        if position_of(&names, name).is_none() {
            names.push(name.to_owned());
        }
    }
    names
}

fn note<'a>(values: &mut Values<'a>, value: (&'a str, usize), confidence: f64) {
    let highest = values.entry(value).or_insert(confidence);
    *highest = highest.max(confidence);
}

fn in_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    let place = |finding: &Finding| (finding.span.start, Reverse(finding.span.end));
    findings.sort_by(|a, b| place(a).cmp(&place(b)).then(b.confidence.total_cmp(&a.confidence)));
    let mut reach = BTreeMap::new();
    findings.retain(|finding| {
        let end = reach.entry(finding.name).or_insert(0);
        std::mem::replace(end, finding.span.end.max(*end)) < finding.span.end
    });
    findings
}
