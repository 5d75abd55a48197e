//! Which `http` nodes have a `file`. Only those whose flow reads it do: any other reply costs no stored file, and its
//! result is plain JSON.

use flow_grammar::ast::{self, Action, ExprKind, ItemKind, LetValue};
use flow_ir::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use crate::LangItem;

const FILE: &str = "file";

pub(super) fn without_file(result: Type) -> Type {
    match result {
        Type::Record(fields) => Type::Record(fields.iter().filter(|field| *field.name != *FILE).cloned().collect()),
        other => other,
    }
}

impl Checker<'_> {
    pub(super) fn is_download(&mut self, node: &str) -> bool {
        let syntax = self.syntax;
        self.downloads.get_or_insert_with(|| downloads(syntax)).contains(node)
    }
}

/// It goes by syntax, since a node's type is needed before its readers are checked.
#[derive(Default)]
struct FileReads<'a> {
    /// The names before a `.file`. `data` is given as the node that reads it, with `true`.
    file_of: Vec<(&'a str, bool)>,
    /// The same for names that are used without any field.
    whole: Vec<(&'a str, bool)>,
    /// Something that has no name comes before a `.file`.
    is_indirect: bool,
    nodes: FxHashMap<&'a str, &'a Action>,
    sources: FxHashMap<&'a str, Vec<&'a [ast::Endpoint]>>,
}

fn downloads(flow: &ast::Item) -> FxHashSet<&str> {
    let mut reads = FileReads::default();
    let ItemKind::Flow { header, body } = &flow.kind else { return FxHashSet::default() };
    reads.body(body, "");
    let params: FxHashSet<&str> = header.own_params().map(|param| &*param.name.text).collect();
    // A `let` or an item may be the result of any node that is passed on whole.
    let is_alias = |name: &str| !params.contains(name) && !reads.nodes.contains_key(name);
    let mut pending = reads.file_of.clone();
    if reads.is_indirect || pending.iter().any(|&(name, _)| is_alias(name)) {
        pending.extend_from_slice(&reads.whole);
    }
    let mut seen = FxHashSet::default();
    while let Some((name, is_data)) = pending.pop() {
        // A `switch` passes on the `data` that it got.
        let names_switch = |kind: &ast::Ident| LangItem::of(&kind.text) == Some(LangItem::Switch);
        let is_switch = matches!(reads.nodes.get(name), Some(Action::Call(call)) if call.path.iter().any(names_switch));
        if seen.insert((name, is_data)) && (is_data || is_switch) {
            let sources = reads.sources.get(name).into_iter().flatten().copied().flatten();
            pending.extend(sources.map(|source| (&*source.node.text, false)));
        }
    }
    seen.into_iter().filter(|(_, is_data)| !is_data).map(|(name, _)| name).collect()
}

impl<'a> FileReads<'a> {
    fn body(&mut self, body: &'a ast::Body, owner: &'a str) {
        body.entries.iter().for_each(|entry| self.expr(&entry.value, owner));
        for value in &body.lets {
            match &value.value {
                LetValue::Expr { value, .. } => self.expr(value, owner),
                LetValue::Resource(call) => call.fields.values().for_each(|value| self.expr(value, owner)),
            }
        }
        for node in &body.nodes {
            let name = &*node.name.text;
            self.nodes.insert(name, &node.action);
            match &node.action {
                Action::Call(call) => call.fields.values().for_each(|value| self.expr(value, name)),
                Action::For { list: first, body, .. } | Action::Loop { initial: first, body, .. } => {
                    self.expr(first, name);
                    flow_ir::with_stack(|| self.body(body, name));
                }
            }
        }
        for stops in body.edges.iter().flat_map(|edge| edge.stops.windows(2)) {
            stops[1].iter().for_each(|target| self.sources.entry(&target.node.text).or_default().push(&stops[0]));
        }
    }

    fn expr(&mut self, expr: &'a ast::Expr, node: &'a str) {
        let named = |expr: &'a ast::Expr| match &expr.kind {
            ExprKind::Name(name) if &**name == "data" => Some((node, true)),
            ExprKind::Name(name) => Some((&**name, false)),
            _ => None,
        };
        let (of, field) = match &expr.kind {
            ExprKind::Field(of, field) => (&**of, &*field.text),
            ExprKind::Index(of, index) if let Some(field) = index.plain_text() => (&**of, field),
            other => {
                self.whole.extend(named(expr));
                return flow_ir::with_stack(|| other.for_each_child(&mut |child| self.expr(child, node)));
            }
        };
        match named(of) {
            Some(name) => self.file_of.extend((field == FILE).then_some(name)),
            None => {
                self.is_indirect |= field == FILE;
                flow_ir::with_stack(|| self.expr(of, node));
            }
        }
    }
}
