//! What the kind of a node or a resource refers to.

use flow_grammar::ast::{self, Ident, ItemKind};
use flow_ir::{Expr, Sort, Type};

use super::{Checker, Header, Typed, header, standard_header};
use crate::LangItem;
use crate::diagnostic::Code;
use crate::resolve::recursion::names_standard_kind;
use crate::resolve::{self, Binding, Role, item_ast};
use crate::stdlib;

pub(super) enum Callee<'a> {
    Kind(&'a Header),
    Flow(&'a Header),
    /// An operation, its resource, and that resource's type argument.
    Operation(&'a Header, Expr, Option<Type>),
    /// A locked tool of an `mcp`, or an operation of an `openapi`, and that resource.
    McpTool(Header, Expr),
}

/// The sort of resource that a kind declares. A node's kind has none.
pub(crate) fn sort_of(header: &Header) -> Option<Sort> {
    if let Type::Resource(sort) = header.signature.result { Some(sort) } else { None }
}

impl<'a> Checker<'a> {
    pub(super) fn callee(&mut self, path: &'a [Ident]) -> Option<Callee<'a>> {
        match path {
            _ if path.iter().any(Ident::is_missing) => None,
            [] => None,
            [kind] => self.node_kind(kind),
            [first, middle @ .., operation] => {
                let receiver = self.written_name(&first.text, first.span);
                let receiver = middle.iter().fold(receiver, |of, name| self.written_field(of, name));
                self.operation(receiver, first, operation)
            }
        }
    }

    fn node_kind(&mut self, kind: &Ident) -> Option<Callee<'a>> {
        self.offer_kinds(kind, false);
        let own = resolve::scope(self.db, self.file).get(&kind.text);
        let own = own.filter(|_| !names_standard_kind(&self.syntax.name.text, &kind.text));
        let unknown = |message: String| Code::UnknownKind.at(kind.span, message);
        let problem = match (own, resolve::standard(&kind.text)) {
            (Some(Binding::Item(Role::Flow, key)), _) => return Some(Callee::Flow(header(self.db, self.item_at(key)))),
            (Some(Binding::Broken), _) => return None,
            (Some(Binding::Item(Role::Kind, _)), None) if self.is_standard() => {
                return Some(Callee::Kind(standard_header(self.db, &kind.text)));
            }
            (_, Some(Binding::Item(Role::Flow, _))) => return Some(Callee::Flow(standard_header(self.db, &kind.text))),
            (_, Some(Binding::Item(Role::Kind, _))) => match standard_header(self.db, &kind.text) {
                header if sort_of(header).is_none() => return Some(Callee::Kind(header)),
                _ => unknown(format!("`{}` is a kind of resource, not of node", kind.text))
                    .help("Declare it with `resource`, and connect it to a node with `<-`."),
            },
            _ if self.may_be_unread(&kind.text) => return None,
            (Some(Binding::Item(role, _)), _) => {
                let help = match role {
                    Role::Function => "Call it in an expression, or in a `let`.".to_owned(),
                    Role::Resource => {
                        format!("Connect it to a node with `<-`, or call an operation such as `{}.run`.", kind.text)
                    }
                    _ => "A node's kind is built in, or is a flow.".to_owned(),
                };
                unknown(format!("`{}` is {}, not a kind of node", kind.text, role.noun())).help(help)
            }
            (None, _) => {
                let flows = resolve::candidates(self.db, self.file, &[Role::Flow]);
                let choices: Vec<&str> =
                    self.standard_kinds(false).into_iter().chain(["for", "loop"]).chain(flows).collect();
                let message = format!("there is no kind or flow named `{}`", kind.text);
                unknown(message).suggest(&kind.text, &choices, "The kinds are")
            }
        };
        self.report(problem);
        None
    }

    pub(super) fn resource_kind(&mut self, path: &[Ident]) -> Option<&'a Header> {
        let kind = path.first().filter(|kind| !kind.is_missing())?;
        self.offer_kinds(kind, true);
        let is_standard = path.len() == 1 && matches!(stdlib::keyword_of(&kind.text), Some("kind" | "flow"));
        let header = is_standard.then(|| standard_header(self.db, &kind.text));
        if header.is_some_and(|header| sort_of(header).is_some()) {
            return header;
        }
        let problem = match header {
            Some(_) => Code::UnknownKind
                .at(kind.span, format!("`{}` is a kind of node, not of resource", kind.text))
                .help("Declare it with `node`, inside a flow."),
            None => Code::UnknownKind
                .at(kind.span, format!("there is no kind of resource named `{}`", kind.text))
                .suggest(&kind.text, &self.standard_kinds(true), "The kinds are"),
        };
        self.report(problem);
        None
    }

    pub(super) fn standard_kinds(&self, of_resources: bool) -> Vec<&'static str> {
        let is_wanted =
            |name: &&str| !name.contains('.') && sort_of(standard_header(self.db, name)).is_some() == of_resources;
        stdlib::names(&["kind", "flow"]).filter(is_wanted).collect()
    }

    /// The sort of a top-level resource, from its kind alone.
    pub(super) fn declared_sort(&self, name: &str) -> Option<Sort> {
        let Binding::Item(_, key) = resolve::scope(self.db, self.file).get(name)? else { return None };
        let ItemKind::Resource(ast::Call { path, .. }) = &item_ast(self.db, self.item_at(key))?.kind else {
            return None;
        };
        let kind = path.first().filter(|kind| stdlib::keyword_of(&kind.text) == Some("kind"))?;
        sort_of(standard_header(self.db, &kind.text))
    }

    fn operation(&mut self, receiver: Typed, written: &Ident, name: &Ident) -> Option<Callee<'a>> {
        let Type::Resource(sort) = *crate::types::shape(self.db, &receiver.ty) else {
            if !receiver.is_error() {
                let message =
                    format!("only a resource has operations, and this is {}", crate::types::shown(&receiver.ty));
                self.report(Code::UnknownKind.at(written.span.to(name.span), message));
            }
            return None;
        };
        self.note_operation(&receiver, name, sort);
        if !self.is_sure(receiver.present) {
            let absent = Code::MayBeAbsent.at(written.span, format!("`{}` may be absent", written.text));
            self.report(absent.help(format!("Add `when: {} != null`.", written.text)));
        }
        let known = self.known(&receiver.expr);
        let resource = known.resource();
        if let Some(server) = resource.filter(|resource| resource.is_lockable()) {
            let header = self.locked_callee(server, name, Code::UnknownKind)?;
            self.replies.extend(server.is(LangItem::Openapi).then(|| header.signature.result.clone()));
            return Some(Callee::McpTool(header, receiver.expr));
        }
        let owners: Vec<&str> = resource
            .map(|r| &*r.kind)
            .into_iter()
            .chain([sort.name()])
            .chain((sort == Sort::Agent).then_some(Sort::Tool.name()))
            .collect();
        if let Some(kind) =
            owners.iter().map(|owner| format!("{owner}.{}", name.text)).find(|kind| stdlib::keyword_of(kind).is_some())
        {
            // A memory with no `<T>` holds any JSON, so its operations still give their `value`.
            let untyped = (sort == Sort::Memory).then_some(Type::Json);
            let type_argument = resource.and_then(|resource| resource.type_argument.clone()).or(untyped);
            return Some(Callee::Operation(standard_header(self.db, &kind), receiver.expr, type_argument));
        }
        let operations = stdlib::names(&["kind"]).filter_map(|kind| kind.split_once('.'));
        let choices: indexmap::IndexSet<&str> =
            operations.filter(|(owner, _)| owners.contains(owner)).map(|(_, name)| name).collect();
        let unknown = Code::UnknownKind.at(name.span, format!("`{}` has no operation `{}`", written.text, name.text));
        self.report(unknown.suggest(&name.text, &Vec::from_iter(choices), "It has"));
        None
    }
}
