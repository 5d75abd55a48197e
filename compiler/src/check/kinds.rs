//! What the kind of a node or a resource refers to.

use std::sync::Arc;

use flow_grammar::ast::{self, Ident, ItemKind};
use flow_ir::{Expr, LockedTool, Param, Sort, Type};

use super::{Checker, Header, Typed, header, standard_header};
use crate::LangItem;
use crate::diagnostic::Code;
use crate::diagnostic::suggest::as_key;
use crate::known::KnownResource;
use crate::resolve::recursion::names_standard_kind;
use crate::resolve::{self, Binding, Role, item_ast};
use crate::{lock, stdlib};

pub(super) enum Callee<'a> {
    Kind(&'a Header),
    Flow(&'a Header),
    /// An operation, its resource, and that resource's type argument.
    Operation(&'a Header, Expr, Option<Type>),
    McpTool(Header, Expr),
}

/// The sort of resource that a kind declares. A node's kind has none.
pub(crate) fn sort_of(header: &Header) -> Option<Sort> {
    if let Type::Resource(sort) = header.signature.result { Some(sort) } else { None }
}

/// The parameters and the result of a locked tool.
pub(super) fn mcp_header(server: &KnownResource, tool: &LockedTool) -> Header {
    let (fields, is_open) = lock::parameters(tool);
    let param = |field: &flow_ir::Field| Param {
        name: field.name.clone(),
        ty: field.ty.clone(),
        default: matches!(field.ty, Type::Optional(_) | Type::Null).then_some(Expr::NULL),
        doc: field.doc.clone(),
    };
    let header = Header::plain(
        server.key.clone(),
        tool.name.as_str().into(),
        fields.iter().map(param).collect(),
        lock::result(tool),
    );
    // Any other argument is taken as it is, just as one that a syntax error may hide is.
    Header { broken: is_open, ..header }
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
        if let Some(server) = resource.filter(|resource| resource.is(LangItem::Mcp)) {
            let tool = self.locked_tool(server, name, Code::UnknownKind)?;
            return Some(Callee::McpTool(mcp_header(server, tool), receiver.expr));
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

    /// A server's tools, if they are locked. A lock that cannot be read is reported at the server's declaration.
    pub(super) fn locked_tools(&self, server: &KnownResource) -> Option<&'a Arc<[LockedTool]>> {
        lock::tools(self.db, &server.key).ok().flatten()
    }

    pub(super) fn locked_header(&self, server: &KnownResource, name: &str) -> Option<Header> {
        self.locked_tools(server)?.iter().find(|tool| tool.name == name).map(|tool| mcp_header(server, tool))
    }

    pub(super) fn locked_tool(&mut self, server: &KnownResource, name: &Ident, code: Code) -> Option<&'a LockedTool> {
        let problem = match lock::tools(self.db, &server.key).ok()? {
            None => Code::InvalidConfig
                .at(name.span, format!("the tools of `{}` are not in `flow.lock`", server.name))
                .help("Run `flow lock`, which starts the server once and saves its tools' schemas."),
            Some(tools) => match tools.iter().find(|tool| *tool.name == *name.text) {
                Some(tool) if super::tools::is_allowed(server, &tool.name) => return Some(tool),
                Some(_) => code.at(name.span, format!("the `allow` of `{}` leaves out `{}`", server.name, name.text)),
                None => {
                    let choices: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
                    let message = format!("the server `{}` has no tool `{}`", server.name, as_key(&name.text));
                    code.at(name.span, message).suggest(&name.text, &choices, "In `flow.lock` it has")
                }
            },
        };
        self.report(problem);
        None
    }

    /// `server.tool` as a value. Without a lock, any name is taken on trust until the run.
    pub(super) fn mcp_tool(&mut self, of: &Typed, name: &Ident) -> Option<Typed> {
        if of.ty != Type::Resource(Sort::Tool) || !name.quoted && matches!(&*name.text, "name" | "description") {
            return None;
        }
        let known = self.known(&of.expr);
        let server = known.resource().filter(|resource| resource.is(LangItem::Mcp))?;
        if self.locked_tools(server).is_some() && self.locked_tool(server, name, Code::UnknownField).is_none() {
            return Some(Typed::error());
        }
        Some(Typed { expr: Expr::McpTool(Box::new(of.expr.clone()), name.text.clone()), ..of.clone() })
    }
}
