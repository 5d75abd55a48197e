//! The values that cross the selection's border: the new flow's parameters and its result.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_grammar::ast::{self, ExprKind, LetValue, Operator};
use flow_grammar::{Rule, Span, is_word_char};
use flow_ir::{Field, Name, Type};
use indexmap::IndexMap;

use super::edges::is_switch;
use super::{Manner, Selection, holds};
use crate::db::{Compiler, Db};
use crate::ide::edits::Edit;
use crate::ide::facts::{Kind, Symbol};
use crate::ide::nodes_around;
use crate::resolve::parse;
use crate::types;

/// The statements of the new flow, but for its edges.
pub(super) struct Contents {
    pub moved: Vec<Span>,
    /// The `let` values that both flows need. One is computed only where it is used, which an argument is not.
    pub copied: Vec<Span>,
    /// The body's `output`, if it is among those that move.
    pub output: Option<Span>,
}

pub(super) struct Param {
    pub name: String,
    pub ty: String,
    pub connects: bool,
    pub argument: String,
}

pub(super) struct Inputs {
    pub params: Vec<Param>,
    /// Of `data`, where it becomes a parameter.
    pub rewrites: Vec<(Span, String)>,
}

pub(super) struct Outputs {
    /// The name of the new node.
    pub call: String,
    pub ty: Option<String>,
    pub value: Option<String>,
    pub rewrites: Vec<Edit>,
}

/// How one value is read.
#[derive(Default)]
struct Reads {
    types: Vec<Type>,
    fields: BTreeSet<String>,
    is_whole: bool,
}

impl Reads {
    /// `after` is the text that follows the name.
    fn add(&mut self, ty: Option<&Type>, after: &str) {
        self.types.extend(ty.cloned());
        match after.strip_prefix('.').and_then(|rest| rest.split(|c| !is_word_char(c)).next()) {
            Some(field) if !field.is_empty() => drop(self.fields.insert(field.to_owned())),
            _ => self.is_whole = true,
        }
    }

    /// A record with no name, such as a node's result, is cut down to the fields that are read.
    fn needed(&self, ty: &Type) -> Type {
        match ty {
            Type::Optional(inner) => self.needed(inner).optional(),
            Type::Record(fields) if !self.is_whole => {
                Type::record(fields.iter().filter(|field| self.fields.contains(&*field.name)).cloned())
            }
            other => other.clone(),
        }
    }
}

/// Whether computing it can neither fail nor take long.
fn is_total(expr: &ast::Expr) -> bool {
    let mut total = match &expr.kind {
        ExprKind::Call(..) | ExprKind::Cast(..) | ExprKind::Negate(_) | ExprKind::Comprehension { .. } => false,
        ExprKind::Binary(operator, ..) => !matches!(
            operator,
            Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Divide | Operator::Remainder
        ),
        _ => true,
    };
    expr.kind.for_each_child(&mut |child| total &= flow_ir::with_stack(|| is_total(child)));
    total
}

/// The built-in function whose first argument starts at the end of `before`, or whose path goes on there.
fn function_before(before: &str) -> &str {
    let before = before.trim_end_matches(|c| is_word_char(c) || c == '.').trim_end();
    before.strip_suffix('(').and_then(|call| call.trim_end().rsplit(|c| !is_word_char(c)).next()).unwrap_or_default()
}

fn is_in_mock_path(compiler: &Compiler, file: &str, offset: u32) -> bool {
    let around = nodes_around(parse(compiler, compiler.file(file)).tree.root(), offset);
    around.windows(2).any(|pair| pair[0].rule() == Rule::mock && pair[1].rule() == Rule::path)
}

impl Contents {
    fn has(&self, span: Span) -> bool {
        self.moved.iter().chain(&self.copied).any(|own| holds(*own, span))
    }
}

impl<'a> Selection<'a> {
    /// Where the item declares what `symbol` names, if it does.
    fn declaration(&self, symbol: &Symbol) -> Option<Span> {
        let is_member = matches!(symbol.kind, Kind::Parameter | Kind::Node | Kind::Variable | Kind::Resource);
        symbol.identity().filter(|own| is_member && own.item == self.key).map(|own| own.span)
    }

    fn symbols_in(&self, span: Span) -> impl Iterator<Item = &'a (Span, Symbol)> + use<'a> {
        let all = &self.facts.symbols;
        all[all.partition_point(|(own, _)| own.start < span.start)..]
            .iter()
            .take_while(move |(own, _)| own.end <= span.end)
    }

    /// The places that name what is declared at `name`, other than that one.
    fn uses_of(&self, name: Span) -> impl Iterator<Item = Span> {
        let uses = self
            .facts
            .symbols
            .iter()
            .filter(move |(span, symbol)| *span != name && self.declaration(symbol) == Some(name));
        uses.map(|(span, _)| *span)
    }

    pub(super) fn reads_error_of(&self, node: &ast::Node) -> bool {
        self.uses_of(node.name.span).any(|span| function_before(&self.text[..span.start as usize]) == "errorOf")
    }

    pub(super) fn contents(&self, manner: Manner) -> Result<Contents, String> {
        let entry = self.body.entries.iter().find(|entry| manner.takes_output && &*entry.key.text == "output");
        let output = entry.map(|entry| entry.key.span.to(Span::at(self.end_of_entry(entry))));
        let own: Vec<Span> = self.nodes.iter().map(|node| node.span).chain(output).collect();
        let lets: BTreeMap<Span, &ast::Let> = self.body.lets.iter().map(|value| (value.name.span, value)).collect();
        let lets_in =
            |span: Span| self.symbols_in(span).filter_map(|(_, symbol)| lets.get(&self.declaration(symbol)?).copied());
        let reach = |starts: &[Span]| {
            let (mut found, mut pending) = (BTreeMap::new(), starts.to_vec());
            while let Some(span) = pending.pop() {
                let values = lets_in(span).filter(|value| matches!(value.value, LetValue::Expr { .. }));
                pending
                    .extend(values.filter(|value| found.insert(value.span, *value).is_none()).map(|value| value.span));
            }
            found
        };
        // A `let` stays if anything that stays reads it.
        let (needed, mut stays) = (reach(&own), Vec::<Span>::new());
        for value in needed.values() {
            let is_within = |used: Span| own.iter().chain(needed.keys()).any(|span| holds(*span, used));
            stays.extend((!self.uses_of(value.name.span).all(is_within)).then_some(value.span));
        }
        let stays = reach(&stays);
        let moved: Vec<Span> =
            own.iter().chain(needed.keys().filter(|span| !stays.contains_key(*span))).copied().collect();
        let can_be_passed = |value: &ast::Let| {
            reach(&[value.span]).values().all(|part| {
                let reads_selected = self.symbols_in(part.span).filter_map(|(_, symbol)| self.declaration(symbol));
                matches!(&part.value, LetValue::Expr { value, .. } if is_total(value))
                    && !Vec::from_iter(reads_selected)
                        .iter()
                        .any(|name| self.nodes.iter().any(|node| node.name.span == *name))
            })
        };
        let (mut copied, mut pending) = (Vec::<Span>::new(), moved.clone());
        while let Some(span) = pending.pop() {
            for value in lets_in(span).filter(|value| stays.contains_key(&value.span) && !can_be_passed(value)) {
                if !copied.contains(&value.span) {
                    copied.push(value.span);
                    pending.push(value.span);
                }
            }
        }
        if manner.takes_output && (output.is_none() || !self.entrance()?.is_empty()) {
            return Err("The `output` cannot move with these nodes.".to_owned());
        }
        Ok(Contents { moved, copied, output })
    }

    /// A value's span leaves out the brackets around it.
    fn end_of_entry(&self, entry: &ast::Entry) -> u32 {
        let root = parse(self.compiler, self.compiler.file(self.path)).tree.root();
        let around = nodes_around(root, entry.key.span.start + self.placed.offset);
        let written = around.iter().rfind(|node| node.rule() == Rule::entry);
        written.map_or(entry.value.span.end, |node| node.span().end - self.placed.offset)
    }

    pub(super) fn inputs(&self, contents: &Contents, manner: Manner) -> Result<Inputs, String> {
        let (mut read, mut rewrites) = (IndexMap::<Name, Reads>::new(), Vec::new());
        let data = self.fresh("incoming");
        for (span, symbol) in self.facts.symbols.iter().filter(|(span, _)| contents.has(*span)) {
            let after = &self.text[span.end as usize..];
            if symbol.kind == Kind::TypeParameter {
                return Err(format!("These nodes use the flow's `<{}>`.", symbol.name));
            } else if symbol.kind == Kind::Data {
                // In a body, `data` is that of an inner node.
                let is_own = |node: &&&ast::Node| holds(node.span, *span) && !self.is_in_inner_node(node, *span);
                if let Some(node) = self.nodes.iter().find(is_own)
                    && self.has_outer_data(&node.name.text)?
                {
                    read.entry("data".into()).or_default().add(symbol.ty.as_ref(), after);
                    rewrites.push((*span, data.clone()));
                }
            } else if self.declaration(symbol).is_some_and(|declared| !contents.has(declared)) {
                if let function @ ("errorOf" | "usageOf") = function_before(&self.text[..span.start as usize]) {
                    return Err(format!("`{function}({0})` needs the node itself. Select `{0}` too.", symbol.name));
                }
                read.entry(symbol.name.clone()).or_default().add(symbol.ty.as_ref(), after);
            }
        }
        let param = |(name, reads): (&Name, &Reads)| {
            let ty = match self.declared_type(name, reads) {
                Type::StringLiteral(_) if manner.widens => Type::String,
                ty => reads.needed(&ty),
            };
            let own = if &**name == "data" && !rewrites.is_empty() { data.clone() } else { name.to_string() };
            let connects = ty.connector_sort().is_some();
            Ok(Param { name: own, ty: self.type_text(&ty)?, connects, argument: name.to_string() })
        };
        let params = read.iter().map(param).collect::<Result<_, String>>()?;
        Ok(Inputs { params, rewrites })
    }

    /// What covers each use. Where the selected nodes narrow a value themselves, that is its type where it is declared.
    fn declared_type(&self, name: &str, reads: &Reads) -> Type {
        let joined = types::join(self.compiler, reads.types.iter().cloned());
        let mut declared =
            self.facts.symbols.iter().filter(|(span, own)| *own.name == *name && self.declaration(own) == Some(*span));
        let is_same = |own: &&Type| {
            [(*own, &joined), (&joined, *own)].iter().all(|(a, b)| types::fit(self.compiler, a, b).is_ok())
        };
        declared.find_map(|(_, own)| own.ty.as_ref().filter(is_same).cloned()).unwrap_or_else(|| joined.clone())
    }

    fn is_in_inner_node(&self, node: &ast::Node, span: Span) -> bool {
        node.action.body().is_some_and(|body| body.nodes.iter().any(|inner| holds(inner.span, span)))
    }

    pub(super) fn outputs(&self, contents: &Contents, importers: &BTreeSet<Arc<str>>) -> Result<Outputs, String> {
        self.refuse_merged_data(contents)?;
        let mut read: IndexMap<&str, Reads> = IndexMap::new();
        // Each place that reads a selected node, by name or as `data`, and each that mocks one.
        let (mut reads, mut mocks) = (Vec::new(), Vec::new());
        for file in importers {
            let text = self.compiler.contents(file).as_deref().unwrap_or_default();
            if **file != *self.path && !self.nodes.iter().any(|node| text.contains(&*node.name.text)) {
                continue;
            }
            self.compiler.refuse_syntax_errors(file)?;
            let own = self.placed.item.span.shifted(self.placed.offset);
            for (span, symbol) in self.compiler.symbols_in(file) {
                let local = (**file == *self.path && holds(own, span))
                    .then(|| Span { start: span.start - self.placed.offset, end: span.end - self.placed.offset });
                let mut statements = contents.moved.iter().chain(self.body.edges.iter().map(|edge| &edge.span));
                let source = symbol
                    .definition
                    .as_ref()
                    .filter(|it| it.item == self.key && matches!(symbol.kind, Kind::Node | Kind::Data));
                let Some(node) = source.and_then(|source| self.nodes.iter().find(|node| node.name.span == source.span))
                else {
                    continue;
                };
                let (name, function) = (&*node.name.text, function_before(&text[..span.start as usize]));
                if local.is_some_and(|local| statements.any(|statement| holds(*statement, local))) {
                    continue;
                } else if function == "callsOf" || is_in_mock_path(self.compiler, file, span.start) {
                    mocks.push((file, span));
                } else if matches!(function, "errorOf" | "usageOf") {
                    return Err(format!("`{function}({name})` needs the node itself, and is outside the selection."));
                } else {
                    read.entry(name).or_default().add(None, &text[span.end as usize..]);
                    reads.push((file, span, name, symbol.kind == Kind::Data));
                }
            }
        }
        let field = |(name, reads): (&&str, &Reads)| {
            let declared = self.node(name).and_then(|node| self.facts.at(node.name.span.start)?.1.ty.as_ref());
            let ty = reads.needed(declared.unwrap_or(&Type::Null));
            Field::new(*name, if self.is_sure(name) { ty } else { ty.optional() })
        };
        let fields: Vec<Field> = read.iter().map(field).collect();
        let mut rewrites = Vec::new();
        let (call, ty, value) = match (contents.output, fields.as_slice()) {
            (Some(_), []) => (self.fresh("part"), Some(self.result_text()?), None),
            (Some(_), [first, ..]) => return Err(format!("`{}` is also read outside the `output`.", first.name)),
            (None, []) => (self.fresh("part"), None, None),
            (None, [only]) => (only.name.to_string(), Some(self.type_text(&only.ty)?), Some(only.name.to_string())),
            (None, _) => {
                let call = self.fresh("part");
                let through = |(file, span, name, is_data): (&Arc<str>, Span, &str, bool)| {
                    Edit::new(file, span, format!("{}.{name}", if is_data { "data" } else { &call }))
                };
                rewrites.extend(reads.into_iter().map(through));
                let entries = Vec::from_iter(fields.iter().map(|field| format!("{0}: {0}", field.name))).join(", ");
                (call, Some(self.type_text(&Type::record(fields.clone()))?), Some(format!("{{ {entries} }}")))
            }
        };
        rewrites
            .extend(mocks.into_iter().map(|(file, span)| Edit::new(file, Span::at(span.start), format!("{call}."))));
        Ok(Outputs { call, ty, value, rewrites })
    }

    /// After a `|`, nothing says whose result `data` is. A `switch` could bring it there from a selected node.
    fn refuse_merged_data(&self, contents: &Contents) -> Result<(), String> {
        let is_merged = |(span, symbol): &(Span, Symbol)| {
            symbol.kind == Kind::Data && symbol.definition.is_none() && !contents.has(*span)
        };
        let is_outer_switch = |name: &str| {
            self.node(name).is_none() && self.body.nodes.iter().any(|node| *node.name.text == *name && is_switch(node))
        };
        match self.hops().find(|hop| self.is_inside(&hop.sources[0]) && is_outer_switch(hop.target)) {
            Some(hop) if self.facts.symbols.iter().any(is_merged) => {
                Err(format!("`{0}` passes a selected node's result on as `data`. Select `{0}` too.", hop.target))
            }
            _ => Ok(()),
        }
    }

    /// The result type that the flow has, if the selection is directly in it.
    fn result_text(&self) -> Result<String, String> {
        let is_direct = self.placed.item.body().is_some_and(|body| body.span == self.body.span);
        let written = self.placed.item.header().filter(|header| is_direct && header.type_param.is_none());
        let result = written.and_then(|header| header.result.as_ref()).ok_or("The `output` has no written type.")?;
        Ok(self.text[result.span.range()].to_owned())
    }
}
