//! Records the kinds of nodes and resources, operations, and what `flow.lock` holds for an `mcp` or an `openapi`.

use std::sync::Arc;

use flow_grammar::ast::{ExprKind, Ident};
use flow_ir::{Field, Key, Name, Signature, Sort, Type};

use super::name_span;
use crate::check::bind::BoundFields;
use crate::check::locked::{Locked, param_of};
use crate::check::tools::is_allowed;
use crate::check::{Checker, Header, Typed, header, standard_header};
use crate::diagnostic::suggest::as_key;
use crate::ide::facts::{Kind, Offer, Symbol, item_symbol};
use crate::known::KnownResource;
use crate::resolve::{Role, item_ast};
use crate::{stdlib, types};

fn choice(name: &str, kind: Kind, header: &Header) -> (Symbol, Arc<Signature>) {
    (Symbol::new(&as_key(name), kind).doc(&header.signature.doc), header.signature.clone())
}

/// For a list of completions. A service may have thousands of operations, so each gives only its route and its summary.
fn tool_symbol(locked: Locked, name: &str) -> Symbol {
    let paragraphs = if matches!(locked, Locked::Service(_)) { 2 } else { usize::MAX };
    let doc = locked.doc(name).map(|doc| Name::from(Vec::from_iter(doc.split("\n\n").take(paragraphs)).join("\n\n")));
    Symbol::new(&as_key(name), Kind::Tool).typed(Type::Resource(Sort::Tool)).doc(&doc)
}

/// As much of a signature as a completion's snippet needs, which for an operation reads none of the shared schemas.
fn outline(locked: Locked, key: &Key, name: &str) -> Option<Arc<Signature>> {
    let Locked::Service(service) = locked else { return Some(locked.header(key, name)?.signature) };
    let operation = service.operation(name)?;
    let parameters = operation.parameters.iter().filter(|it| it.required).map(|it| (it.field(), &it.schema));
    let required = parameters.chain(operation.body.iter().filter(|it| it.required).map(|it| ("body", &it.schema)));
    let params = required.map(|(name, schema)| {
        let is_text = schema["type"] == "string" && schema["format"] != "binary";
        param_of(&Field::new(name, if is_text { Type::String } else { Type::Json }))
    });
    Some(Arc::new(Signature::new(name.into(), params.collect(), Type::Json)))
}

impl<'a> Checker<'a> {
    /// The kind that `path` turned out to name.
    pub(in crate::check) fn note_kind(&self, path: &[Ident], header: &Header) {
        let Some(name) = path.last().filter(|_| self.recorder.is_some()) else { return };
        // The header of an MCP tool has its server's key.
        if item_ast(self.db, self.item_at(&header.key)).is_some_and(|item| item.header().is_some()) {
            let symbol = item_symbol(self.db, &header.key);
            let symbol = symbol.map(|symbol| if path.len() == 1 { symbol.called(&name.text) } else { symbol });
            symbol.into_iter().for_each(|symbol| self.note(name_span(name), symbol));
        }
    }

    pub(in crate::check) fn offer_kinds(&self, name: &Ident, of_resources: bool) {
        self.offer(name.span, || {
            let mut kinds = Vec::new();
            for flow in self.all_top_level(if of_resources { &[] } else { &[Role::Flow] }) {
                let other = flow.definition.filter(|definition| definition.item != self.key);
                kinds.extend(
                    other.map(|other| choice(&flow.name, Kind::Flow, header(self.db, self.item_at(&other.item)))),
                );
            }
            let standard = self.standard_kinds(of_resources).into_iter();
            kinds.extend(standard.map(|name| choice(name, Kind::Kind, standard_header(self.db, name))));
            Offer::Kinds { kinds, in_scope: self.values_in_scope(), of_nodes: !of_resources }
        });
    }

    pub(in crate::check) fn note_operation(&self, receiver: &Typed, name: &Ident, sort: Sort) {
        if self.recorder.is_none() {
            return;
        }
        let known = self.known(&receiver.expr);
        let resource = known.resource();
        let group = resource.and_then(|resource| Some((resource, self.locked(resource)?)));
        if let Some((group, locked)) = group.filter(|(group, it)| it.has(&name.text) && is_allowed(group, &name.text)) {
            let mut symbol = tool_symbol(locked, &name.text).doc(&locked.doc(&name.text).map(Name::from));
            if let (Locked::Service(_), Some(header)) = (locked, locked.header(&group.key, &name.text)) {
                let fields =
                    header.signature.params.iter().map(|param| Field::new(param.name.clone(), param.ty.clone()));
                symbol = symbol.typed(Type::record(fields));
            }
            self.note(name_span(name), symbol);
        }
        self.offer(name.span, || {
            let mut kinds = Vec::new();
            if let Some((group, locked)) = group {
                let names = locked.names().into_iter().filter(|name| is_allowed(group, name));
                kinds.extend(names.filter_map(|it| Some((tool_symbol(locked, it), outline(locked, &group.key, it)?))));
            }
            let is_owner = |owner: &str| {
                resource.is_some_and(|resource| *resource.kind == *owner)
                    || Sort::ALL.iter().any(|other| other.name() == owner && sort.fits(*other))
            };
            for full in stdlib::names(&["kind"]).filter(|_| resource.is_none_or(|resource| !resource.is_lockable())) {
                if let Some((_, operation)) = full.split_once('.').filter(|(owner, _)| is_owner(owner)) {
                    kinds.push(choice(operation, Kind::Kind, standard_header(self.db, full)));
                }
            }
            Offer::Kinds { kinds, in_scope: self.values_in_scope(), of_nodes: false }
        });
    }

    /// The resource, if the value is a group of tools that may be locked.
    pub(super) fn group_in(&self, value: &Typed) -> Option<Arc<KnownResource>> {
        if *types::shape(self.db, &value.ty) != Type::Resource(Sort::Tool) {
            return None;
        }
        self.known(&value.expr).resource().filter(|resource| resource.is_lockable()).cloned()
    }

    pub(super) fn tools_of(&self, group: &KnownResource) -> Vec<Symbol> {
        let Some(locked) = self.locked(group) else { return Vec::new() };
        locked
            .names()
            .into_iter()
            .filter(|name| is_allowed(group, name))
            .map(|name| tool_symbol(locked, name))
            .collect()
    }

    /// The strings in a server's `allow` are the names of its locked tools.
    pub(in crate::check) fn offer_allowed(&self, server: &Key, binding: &BoundFields) {
        if let Some((_, entry)) = binding.written("allow").filter(|(_, entry)| self.is_at_cursor(entry.value.span))
            && let (ExprKind::List(_), Ok(Some(locked))) =
                (&entry.value.kind, Locked::of(self.db, binding.header.attributes.lang, server))
        {
            let names: Vec<Type> = locked.names().into_iter().map(|name| Type::StringLiteral(name.into())).collect();
            self.update(|facts| facts.wanted = Some(Type::union(&names)));
        }
    }
}
