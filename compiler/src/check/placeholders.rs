//! Warns of `{name}` and `${name}`, which other languages fill in and Flow leaves as text.

use flow_grammar::Span;
use flow_grammar::ast::{Part, Placeholder};

use super::Checker;
use super::graph::Member;
use crate::diagnostic::{Code, Diagnostic};
use crate::resolve::{self, Binding, Role};

impl Checker<'_> {
    pub(super) fn check_placeholders(&mut self, parts: &[Part], string: Span) {
        let all = &self.syntax.placeholders;
        let from_here = &all[all.partition_point(|found| found.string < string.start)..];
        // Its span may begin earlier, at a bracket around it.
        let Some(first) = from_here.first().filter(|found| found.string < string.end) else { return };
        let own = &from_here[..from_here.partition_point(|found| found.string == first.string)];
        let mut variables = rustc_hash::FxHashSet::default();
        let mut pending = vec![parts];
        while let Some(parts) = pending.pop() {
            for part in parts {
                match part {
                    Part::If { then, otherwise, .. } => pending.extend([then.as_slice(), otherwise.as_slice()]),
                    Part::For { binder, body, .. } => {
                        variables.extend(binder.names().map(|name| &*name.text));
                        pending.push(body);
                    }
                    Part::Text(_) | Part::Value(_) => {}
                }
            }
        }
        let names_groups =
            self.site.replacement.is_some_and(|with| with.start <= string.start && string.end <= with.end);
        for found in own.iter().filter(|found| !(names_groups && found.has_dollar)) {
            let name = found.path.split('.').next().unwrap_or_default();
            if variables.contains(name) || self.is_value(name, found.path.contains('.')) {
                self.remarks.push(unfilled(found));
            }
        }
    }

    /// `data` alone is too common a word to count.
    fn is_value(&self, name: &str, has_fields: bool) -> bool {
        match self.member(name) {
            _ if self.is_local(name) => true,
            Some((level, Member::Node(index))) => self.frames[level].current != Some(index),
            Some(_) => true,
            None if name == "data" && has_fields && self.site.data.is_some() => true,
            None => matches!(resolve::lookup(self.db, self.file, name), Some(Binding::Item(Role::Constant, _))),
        }
    }
}

fn unfilled(Placeholder { braces, has_dollar, path, .. }: &Placeholder) -> Diagnostic {
    let span = Span { start: braces.start - u32::from(*has_dollar), ..*braces };
    let (dollar, hole) = (if *has_dollar { "$" } else { "" }, format!("{{{{ {path} }}}}"));
    Code::UnfilledPlaceholder
        .at(span, format!("`{dollar}{{{path}}}` is not filled in, and stays as typed"))
        .help(format!("Write `{hole}` for the value, or `{dollar}\\{{{path}}}` if the braces are meant."))
        .fix(format!("Change to `{hole}`"), vec![(span, hole.clone())])
        .fix("Escape the brace", vec![(Span::at(braces.start), "\\".to_owned())])
}
