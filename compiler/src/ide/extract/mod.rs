//! Moves selected nodes into a new flow, and leaves a node that calls it. What they read becomes its parameters, and
//! what is read of them its result. The outcome is compiled first, and refused if a node could run at other times.

mod edges;
mod text;
mod values;

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_grammar::Span;
use flow_grammar::ast::{self, Body, ItemKind, PlacedItem};
use flow_ir::Key;

use super::edits::Edit;
use super::facts::{Facts, facts};
use super::item_at;
use crate::db::{Compiler, Db};
use crate::diagnostic::{self, suggest::as_key};
use crate::resolve;

/// The nodes to extract. Spans count from their item.
struct Selection<'a> {
    compiler: &'a Compiler,
    path: &'a str,
    key: Key,
    placed: &'a PlacedItem,
    /// The file's text from the item's start.
    text: &'a str,
    facts: &'a Facts,
    /// The body that holds them.
    body: &'a Body,
    nodes: Vec<&'a ast::Node>,
}

/// The ways to write the new flow, which are tried until one checks.
#[derive(Clone, Copy)]
struct Manner {
    /// A `let` that holds a string is passed as a `string`, not as that one string.
    widens: bool,
    /// The `output` moves too. Only there is it known which branches exclude each other.
    takes_output: bool,
}

fn holds(outer: Span, inner: Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Compiler {
    /// `None` unless the selection holds the name of a node and goes past it. Tests are sought in `files`.
    pub fn extract_flow(&self, path: &str, selected: Span, files: &[Arc<str>]) -> Option<Result<Vec<Edit>, String>> {
        let (id, placed) = item_at(self, self.file(path), selected.start)?;
        let ItemKind::Flow { body, .. } = &placed.item.kind else { return None };
        let selected = Span { start: selected.start - placed.offset, end: selected.end.checked_sub(placed.offset)? };
        let inner = |body: &&'_ Body| holds(body.span, selected);
        let mut body = body;
        while let Some(deeper) = body.nodes.iter().filter_map(|node| node.action.body()).find(inner) {
            body = deeper;
        }
        let is_selected = |node: &&ast::Node| holds(selected, node.name.span) && selected.end > node.name.span.end;
        let nodes: Vec<&ast::Node> = body.nodes.iter().filter(is_selected).collect();
        let text = self.contents(path).as_deref().ok()?.get(placed.offset as usize..).filter(|_| !nodes.is_empty())?;
        let facts = facts(self, id);
        Some(Selection { compiler: self, path, key: id.key(self), placed, text, facts, body, nodes }.extract(files))
    }
}

impl Selection<'_> {
    fn extract(&self, files: &[Arc<str>]) -> Result<Vec<Edit>, String> {
        let compiler = self.compiler;
        if !compiler.checks(self.path) {
            return Err("This file or one that it imports has an error. Fix it first.".to_owned());
        }
        let mut importers = compiler.reached_from(self.path, files);
        importers.retain(|file| compiler.with_imports(file).iter().any(|imported| **imported == *self.path));
        self.entrance()?;
        let attempt = |manner: Manner| -> Result<Vec<Edit>, String> {
            let edits = self.edits(manner, &importers)?;
            let trial = compiler.trial(&edits, |path| Some(path.to_owned()));
            // A test in another file can reach these nodes only by their names.
            let names = |file: &&Arc<str>| {
                let text = compiler.contents(file).as_deref().unwrap_or_default();
                self.nodes.iter().any(|node| text.contains(&*node.name.text))
            };
            importers.iter().filter(names).try_for_each(|file| compiler.refuse_new_errors(file, &trial, file))?;
            Ok(edits)
        };
        let manners = [(true, false), (false, false), (false, true)];
        let mut outcomes = manners.into_iter().map(|(widens, takes_output)| attempt(Manner { widens, takes_output }));
        let first: Result<Vec<Edit>, String> = outcomes.next().unwrap_or(Ok(Vec::new()));
        first.or_else(|reason| outcomes.flatten().next().ok_or(reason))
    }

    fn edits(&self, manner: Manner, importers: &BTreeSet<Arc<str>>) -> Result<Vec<Edit>, String> {
        let flow = self.fresh("extracted");
        let contents = self.contents(manner)?;
        let inputs = self.inputs(&contents, manner)?;
        let outputs = self.outputs(&contents, importers)?;
        let edges = self.rewire(&outputs.call)?;

        let mut statements: Vec<(u32, String)> = edges.inside;
        for span in contents.moved.iter().chain(&contents.copied).map(|span| self.with_comments(*span)) {
            let own = inputs.rewrites.iter().filter(|(at, _)| holds(span, *at));
            let own: Vec<_> = own
                .map(|(at, new)| (Span { start: at.start - span.start, end: at.end - span.start }, new.clone()))
                .collect();
            statements.push((span.start, diagnostic::apply(&self.text[span.range()], own.iter().collect())));
        }
        statements.sort();
        let lines =
            statements.into_iter().map(|(_, text)| text).chain(outputs.value.map(|value| format!("output: {value}")));
        let lines: String = lines.map(|line| format!("  {line}\n")).collect();
        let params: Vec<String> = inputs.params.iter().map(|param| format!("{}: {}", param.name, param.ty)).collect();
        let result = outputs.ty.map(|ty| format!(" -> {ty}")).unwrap_or_default();
        let written = format!("flow {flow}({}){result} {{\n{lines}}}\n", params.join(", ")).replace("\r\n", "\n");
        let written = flow_grammar::format(&written).unwrap_or(written);

        let field = |param: &values::Param| {
            let is_option = matches!(&*param.name, "when" | "retry" | "timeout" | "tokenBudget" | "costLimitUsd");
            let key = if is_option { format!("{:?}", param.name) } else { as_key(&param.name) };
            format!("{key}{} {}", if param.connects { " <-" } else { ":" }, param.argument)
        };
        let fields: Vec<String> = inputs.params.iter().map(field).collect();
        let fields = if fields.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", fields.join(", ")) };

        let mut changes = vec![
            (self.with_comments(self.nodes[0].span), format!("node {}: {flow} {fields}", outputs.call)),
            (Span::at(self.end_of_item()), format!("\n\n{}", written.trim_end())),
        ];
        let mut removed = edges.removed;
        for span in contents.moved.iter().filter(|span| **span != self.nodes[0].span) {
            match contents.output == Some(*span) {
                true => changes.push((self.with_comments(*span), format!("output: {}", outputs.call))),
                false => removed.push(*span),
            }
        }
        changes.extend(edges.replaced);
        changes.extend(self.removals(removed));
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let edit = |(span, new): (Span, String)| {
            Edit::new(self.path, span.shifted(self.placed.offset), new.replace('\n', newline))
        };
        let mut edits: Vec<Edit> = changes.into_iter().map(edit).chain(outputs.rewrites).collect();
        edits.sort_by(|a, b| a.place.cmp(&b.place));
        Ok(edits)
    }

    fn node(&self, name: &str) -> Option<&ast::Node> {
        self.nodes.iter().copied().find(|node| *node.name.text == *name)
    }

    /// A name like `stem` that means nothing in the file or in the standard library.
    fn fresh(&self, stem: &str) -> String {
        let text = self.compiler.contents(self.path).as_deref().unwrap_or_default();
        let words: BTreeSet<&str> = text.split(|c| !flow_grammar::is_word_char(c)).collect();
        let mut names = std::iter::once(stem.to_owned()).chain((2usize..).map(|number| format!("{stem}{number}")));
        names.find(|name| !words.contains(name.as_str()) && resolve::standard(name).is_none()).unwrap_or_default()
    }
}
