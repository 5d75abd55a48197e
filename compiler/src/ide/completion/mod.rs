//! Completion. The tree says what sort of thing is being typed, and a check of the [`Draft`] says what fits there.

mod draft;
mod importable;
mod keywords;
mod offers;

use std::sync::Arc;

use flow_grammar::ast::ItemKind;
use flow_grammar::{Node, Rule, Span, is_word_char};
use flow_ir::Key;

use super::facts::{Facts, Kind, Offer, item_symbol};
use super::imports::relative;
use super::item_at;
use crate::check::{header, key_symbols, record, standard_header};
use crate::db::{Compiler, Db, File, ItemId, beside};
use crate::resolve::{self, Binding, Role, items};
use crate::stdlib;
use crate::types::written::built_in_types;
use draft::Draft;
use importable::Importable;
use keywords::keywords;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completions {
    /// What has been typed of it, which each one replaces.
    pub span: Span,
    /// The likeliest first.
    pub items: Vec<Completion>,
    /// Other files have more names than are offered, so more of the word would give others.
    pub is_partial: bool,
}

/// The edit that brings a completion into scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// The path as a `use` writes it.
    pub from: String,
    pub edits: Vec<(Span, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    pub label: String,
    pub kind: Kind,
    pub detail: Option<String>,
    pub doc: Option<String>,
    pub text: String,
    /// To insert in place of `text`, where the editor can: `$1` and `${2:name}` are stops, and `$0` is the last.
    pub snippet: Option<String>,
    pub import: Option<Import>,
    /// The top-level item that it names.
    item: Option<Key>,
}

impl Completion {
    fn plain(text: &str, kind: Kind) -> Completion {
        let label = text.trim_matches('"').into();
        Completion { label, kind, detail: None, doc: None, text: text.into(), snippet: None, import: None, item: None }
    }

    /// For a cursor that is inside the quotes already.
    fn unquoted(self) -> Completion {
        let inside = self.text.strip_prefix('"').and_then(|text| Some(&text[..text.rfind('"')?]));
        Completion { text: inside.unwrap_or(&self.label).to_owned(), snippet: None, ..self }
    }
}

/// The keys of the entries in a record or a body, as they are written.
fn keys_in<'t>(parent: &Node<'t>) -> Vec<&'t str> {
    let entries = parent.children().filter(|child| child.rule() == Rule::entry);
    entries.filter_map(|entry| entry.children().next()).map(Node::text).collect()
}

impl Compiler {
    /// `files` are those that a `use` could name.
    pub fn completions(&self, path: &str, offset: u32, files: &[Arc<str>]) -> Completions {
        let file = self.file(path);
        let text = self.contents(path).as_deref().unwrap_or_default();
        let Some((before, after)) = text.split_at_checked(offset as usize) else { return Completions::default() };
        let start = before.trim_end_matches(is_word_char).len();
        let end = text.len() - after.trim_start_matches(is_word_char).len();

        // Only the item at the cursor is parsed again.
        let item = item_at(self, file, start as u32);
        let from = item.map_or(0, |(_, placed)| placed.offset as usize);
        let mut later = items(self, file).values().map(|placed| placed.offset as usize);
        let to = later.find(|next| *next > start && *next >= end).unwrap_or(text.len());
        let draft = Draft::new(&text[from..start], &text[end..to]);
        let around = draft.around();

        if let Some(tags) = keywords::tags(&around, &text[from..start]) {
            return Completions { span: Span::new(start, offset as usize), items: tags, is_partial: false };
        }
        let others = Importable::new(self, path, files, &text[start..offset as usize]);
        let quotes = match around.as_slice() {
            [.., string, part] if part.rule() == Rule::text => Some(string),
            [.., quoted] if quoted.rule() == Rule::quoted => Some(quoted),
            _ if text[start..end].starts_with(|c: char| c.is_ascii_digit()) => return Completions::default(),
            _ => None,
        };
        let mut items = self
            .by_syntax(file, &draft, &around, &others)
            .unwrap_or_else(|| item.map(|(id, _)| self.by_checking(id, &draft, &around, &others)).unwrap_or_default());
        let mut seen = rustc_hash::FxHashSet::default();
        let is_partial = others.add_imports(&mut items);
        let source = |item: &Completion| item.import.as_ref().map(|import| import.from.clone());
        items.retain(|item| seen.insert((item.text.clone(), item.kind == Kind::Function, source(item))));
        match quotes {
            Some(quotes) => Completions {
                span: Span::new(from + quotes.span().start as usize + 1, offset as usize),
                items: items.into_iter().map(Completion::unquoted).collect(),
                is_partial,
            },
            None => Completions { span: Span::new(start, offset as usize), items, is_partial },
        }
    }

    fn by_syntax(&self, file: File, draft: &Draft, around: &[Node], others: &Importable) -> Option<Vec<Completion>> {
        let rules: Vec<Rule> = around.iter().map(|node| node.rule()).collect();
        let path_here = file.path(self);
        let on_its_line = || {
            let before = draft.parse.tree.text()[..draft.marker as usize].trim_end_matches([' ', '\t', '\u{feff}']);
            before.is_empty() || before.ends_with('\n')
        };
        Some(match rules.as_slice() {
            [.., Rule::top_junk] if on_its_line() => keywords(keywords::ITEMS),
            [.., Rule::attribute, Rule::word] => keywords(keywords::ATTRIBUTES),
            [.., Rule::test_body, Rule::entry, Rule::word] => keywords(keywords::IN_TESTS),
            [.., Rule::named_type, Rule::word] => self.types(file, draft, others),
            [.., Rule::use_item, Rule::quoted] => {
                let others = others.files.iter().filter(|other| *other != path_here);
                others.map(|other| Completion::plain(&relative(path_here, other), Kind::File)).collect()
            }
            [.., Rule::imports, Rule::word] => self.importable(file, draft),
            [.., Rule::comment | Rule::raw_text | Rule::long_raw_text | Rule::long_text | Rule::top_junk] => Vec::new(),
            _ => return None,
        })
    }

    fn types(&self, file: File, draft: &Draft, others: &Importable) -> Vec<Completion> {
        let param = draft.parse.items.first().and_then(|placed| placed.item.header()?.type_param.as_ref());
        let declared = |name: &str| match resolve::lookup(self, file, name)? {
            Binding::Item(_, key) => Some(self.named(&item_symbol(self, &key)?)),
            Binding::Broken => None,
        };
        let mut found = Vec::from_iter(param.map(|param| Completion::plain(&param.text, Kind::TypeParameter)));
        found.extend(resolve::names_of(self, file, &[Role::Type]).into_iter().filter_map(declared));
        found.extend(built_in_types().map(|word| Completion::plain(word, Kind::Type)).chain(keywords(keywords::MAP)));
        found.extend(stdlib::names(&["type"]).filter_map(declared));
        found.extend(others.symbols(&[Role::Type], &[]).iter().map(|symbol| self.named(symbol)));
        found
    }

    /// What the file of a `use` declares and the `use` does not list yet.
    fn importable(&self, file: File, draft: &Draft) -> Vec<Completion> {
        let Some(item) = draft.parse.items.first().map(|placed| &placed.item) else { return Vec::new() };
        let ItemKind::Use(listed) = &item.kind else { return Vec::new() };
        let source = self.file(&beside(file.path(self), &item.name.text));
        let others = items(self, source).keys().filter(|name| listed.iter().all(|own| own.name.text != **name));
        let symbols = others.filter_map(|name| item_symbol(self, &ItemId::new(self, source, name.clone()).key(self)));
        symbols.filter(|symbol| !symbol.name.is_empty()).map(|symbol| self.named(&symbol)).collect()
    }

    fn by_checking(&self, id: ItemId, draft: &Draft, around: &[Node], others: &Importable) -> Vec<Completion> {
        let Some(placed) = draft.parse.items.first().filter(|placed| placed.offset == 0) else { return Vec::new() };
        let Facts { offer, wanted, .. } = record(self, id, &placed.item, Some(draft.marker + 1));
        let parent = |rule: Rule| around.iter().rfind(|node| node.rule() == rule);
        match offer {
            None if around.last().is_some_and(|node| node.rule() == Rule::text) => {
                self.literals(wanted.as_ref()).into_iter().filter(|literal| literal.text.starts_with('"')).collect()
            }
            None => Vec::new(),
            Some(Offer::Values(mut symbols)) => {
                symbols.extend(others.symbols(&[Role::Constant, Role::Resource, Role::Flow, Role::Function], &symbols));
                self.values(&symbols, wanted.as_ref())
            }
            Some(Offer::Names(mut symbols)) => {
                if matches!(around, [.., test, _] if test.rule() == Rule::test_item) {
                    symbols.extend(others.symbols(&[Role::Flow], &[]));
                } else if symbols.first().is_some_and(|symbol| symbol.kind == Kind::Function) {
                    symbols.extend(others.symbols(&[Role::Function], &[]));
                }
                let names = symbols.iter().map(|symbol| self.named(symbol));
                self.statements(draft, around).into_iter().chain(names).collect()
            }
            Some(Offer::Keys(keys)) => {
                let holder = around.iter().rfind(|node| matches!(node.rule(), Rule::record | Rule::body));
                self.keys(keys, &holder.map(keys_in).unwrap_or_default(), draft.is_bare)
            }
            Some(Offer::Kinds { mut kinds, in_scope, of_nodes }) => {
                for flow in others.symbols(if of_nodes { &[Role::Flow] } else { &[] }, &[]) {
                    let own = flow.definition.as_ref().map(|own| header(self, ItemId::from_key(self, &own.item)));
                    kinds.extend(own.map(|own| (flow, own.signature.clone())));
                }
                let is_bare = parent(Rule::call)
                    .is_some_and(|call| call.child(Rule::record).is_none() && call.child(Rule::union).is_none());
                let kinds = kinds.iter().map(|(kind, signature)| self.kind(kind, signature, &in_scope, is_bare));
                kinds.chain(if of_nodes { self.other_actions(&in_scope) } else { Vec::new() }).collect()
            }
        }
    }

    /// What can start a statement, beside the name of a node.
    fn statements(&self, draft: &Draft, around: &[Node]) -> Vec<Completion> {
        let [.., owner, body, edge, _, _, _] = around else { return Vec::new() };
        if !draft.is_bare || edge.rule() != Rule::edge || edge.span().start != draft.marker {
            return Vec::new();
        }
        let groups: &[&str] = match owner.rule() {
            Rule::for_action => &["ForOptions", "EveryNode"],
            Rule::loop_action => &["LoopOptions", "EveryNode"],
            _ => &[],
        };
        let options = groups.iter().flat_map(|group| key_symbols(standard_header(self, group), None)).collect();
        let written = keys_in(body);
        let mut found = keywords(keywords::STATEMENTS);
        found.retain(|keyword| !written.contains(&&*keyword.label));
        found.extend(self.keys(options, &written, true));
        found
    }
}
