//! Which `http` nodes have a `file` or `links`. Only those whose flow reads the field do: any other reply costs no stored
//! file, and its result is plain JSON with nothing in it twice.

use flow_grammar::ast::{self, Action, ExprKind, ItemKind, LetValue};
use flow_ir::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use crate::LangItem;

pub(super) const FILE: &str = "file";
pub(super) const LINKS: &str = "links";

impl Checker<'_> {
    /// Takes `field` out of the node's `result` unless the flow reads it, and tells whether it stays.
    pub(super) fn keep_if_read(&mut self, node: &str, field: &'static str, result: &mut Type) -> bool {
        let syntax = self.syntax;
        // An editor offers the field before anything reads it.
        let stays = self.recorder.is_some()
            || self.read_from.entry(field).or_insert_with(|| read_from(syntax, field)).contains(node);
        if let (Type::Record(fields), false) = (&*result, stays) {
            *result = Type::Record(fields.iter().filter(|own| *own.name != *field).cloned().collect());
        }
        stays
    }
}

/// It goes by syntax, since a node's type is needed before its readers are checked.
#[derive(Default)]
struct FieldReads<'a> {
    field: &'a str,
    /// The names before the field. `data` is given as the node that reads it, with `true`.
    field_of: Vec<(&'a str, bool)>,
    /// The same for names that are used without any field.
    whole: Vec<(&'a str, bool)>,
    /// Something that has no name comes before the field.
    is_indirect: bool,
    /// The names in `name.value.field`. A call's `value` is data from outside, and no node's result.
    values_of: Vec<&'a str>,
    nodes: FxHashMap<&'a str, &'a Action>,
    sources: FxHashMap<&'a str, Vec<&'a [ast::Endpoint]>>,
}

/// The nodes whose `field` the flow may read.
fn read_from<'a>(flow: &'a ast::Item, field: &'a str) -> FxHashSet<&'a str> {
    let mut reads = FieldReads { field, ..FieldReads::default() };
    let ItemKind::Flow { header, body } = &flow.kind else { return FxHashSet::default() };
    reads.body(body, "");
    let params: FxHashSet<&str> = header.own_params().map(|param| &*param.name.text).collect();
    // A `let` or an item may be the result of any node that is passed on whole.
    let is_alias = |name: &str| !params.contains(name) && !reads.nodes.contains_key(name);
    let mut pending = reads.field_of.clone();
    let is_indirect =
        reads.is_indirect || reads.values_of.iter().any(|name| !matches!(reads.nodes.get(name), Some(Action::Call(_))));
    if is_indirect || pending.iter().any(|&(name, _)| is_alias(name)) {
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

impl<'a> FieldReads<'a> {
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
            Some(name) => self.field_of.extend((field == self.field).then_some(name)),
            None => {
                match &of.kind {
                    _ if field != self.field => {}
                    ExprKind::Field(owner, inner)
                        if &*inner.text == "value"
                            && let ExprKind::Name(name) = &owner.kind =>
                    {
                        self.values_of.push(name);
                    }
                    _ => self.is_indirect = true,
                }
                flow_ir::with_stack(|| self.expr(of, node));
            }
        }
    }
}
