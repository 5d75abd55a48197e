//! Records the kinds of nodes and resources, operations, and the locked tools of MCP servers.

use std::sync::Arc;

use flow_grammar::ast::{ExprKind, Ident};
use flow_ir::{Key, LockedTool, Name, Signature, Sort, Type};

use super::name_span;
use crate::LangItem;
use crate::check::bind::BoundFields;
use crate::check::kinds::mcp_header;
use crate::check::tools::is_allowed;
use crate::check::{Checker, Header, Typed, header, standard_header};
use crate::diagnostic::suggest::as_key;
use crate::ide::facts::{Kind, Offer, Symbol, item_symbol};
use crate::known::KnownResource;
use crate::resolve::{Role, item_ast};
use crate::{lock, stdlib, types};

fn choice(name: &str, kind: Kind, header: &Header) -> (Symbol, Arc<Signature>) {
    (Symbol::new(&as_key(name), kind).doc(&header.signature.doc), header.signature.clone())
}

fn tool_symbol(tool: &LockedTool) -> Symbol {
    let doc = Some(&*tool.description).filter(|doc| !doc.is_empty()).map(Name::from);
    Symbol::new(&as_key(&tool.name), Kind::Tool).typed(Type::Resource(Sort::Tool)).doc(&doc)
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
        let tools =
            || resource.into_iter().flat_map(|server| self.allowed_tools(server).map(move |tool| (server, tool)));
        if let Some((_, tool)) = tools().find(|(_, tool)| *tool.name == *name.text) {
            self.note(name_span(name), tool_symbol(tool));
        }
        self.offer(name.span, || {
            let mut kinds: Vec<_> =
                tools().map(|(of, tool)| (tool_symbol(tool), mcp_header(of, tool).signature)).collect();
            let is_owner = |owner: &str| {
                resource.is_some_and(|resource| *resource.kind == *owner)
                    || Sort::ALL.iter().any(|other| other.name() == owner && sort.fits(*other))
            };
            for full in stdlib::names(&["kind"]).filter(|_| resource.is_none_or(|resource| !resource.is(LangItem::Mcp)))
            {
                if let Some((_, operation)) = full.split_once('.').filter(|(owner, _)| is_owner(owner)) {
                    kinds.push(choice(operation, Kind::Kind, standard_header(self.db, full)));
                }
            }
            Offer::Kinds { kinds, in_scope: self.values_in_scope(), of_nodes: false }
        });
    }

    fn allowed_tools<'s>(&self, server: &'s KnownResource) -> impl Iterator<Item = &'a LockedTool> + use<'a, 's> {
        let locked = server.is(LangItem::Mcp).then(|| self.locked_tools(server)).flatten();
        locked.into_iter().flat_map(|tools| tools.iter()).filter(|tool| is_allowed(server, &tool.name))
    }

    /// The locked tools of a value that is an MCP server.
    pub(super) fn server_tools(&self, value: &Typed) -> Vec<Symbol> {
        if *types::shape(self.db, &value.ty) != Type::Resource(Sort::Tool) {
            return Vec::new();
        }
        self.known(&value.expr).resource().map(|server| self.tools_of(server)).unwrap_or_default()
    }

    pub(super) fn tools_of(&self, server: &KnownResource) -> Vec<Symbol> {
        self.allowed_tools(server).map(tool_symbol).collect()
    }

    /// The strings in a server's `allow` are the names of its locked tools.
    pub(in crate::check) fn offer_allowed(&self, server: &Key, binding: &BoundFields) {
        if let Some((_, entry)) = binding.written("allow").filter(|(_, entry)| self.is_at_cursor(entry.value.span))
            && let (ExprKind::List(_), Ok(Some(tools))) = (&entry.value.kind, lock::tools(self.db, server))
        {
            let names: Vec<Type> = tools.iter().map(|tool| Type::StringLiteral(tool.name.as_str().into())).collect();
            self.update(|facts| facts.wanted = Some(Type::union(&names)));
        }
    }
}
