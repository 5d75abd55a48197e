//! Resource declarations, and the checks that only some kinds need.

use flow_grammar::ast::{self, ExprKind, Ident};
use flow_ir::{Expr, Key, Name, ResourceExpr, SecretPart, Type, Value};

use super::bind::{BoundField, BoundFields, Given, record_of};
use super::credentials::find;
use super::{Checker, Typed, header};
use crate::LangItem;
use crate::diagnostic::Code;
use crate::known::Known;

/// The text of a constant string, also where it was given as a secret.
pub(super) fn plain_text(known: &Known) -> Option<&str> {
    match known {
        Known::Value(Value::Secret(secret)) if let [SecretPart::Text(text)] = &*secret.0 => Some(text),
        other => other.text(),
    }
}

/// The string literal inside `expr` that has this text, or else `expr` itself.
pub(super) fn find_text<'e>(expr: &'e ast::Expr, text: &str) -> &'e ast::Expr {
    find(expr, &|part| part.plain_text() == Some(text)).unwrap_or(expr)
}

/// A server's key is often an argument of its tools, and a `toolInstance` may bind a secret there.
fn taking_secrets(mut header: super::Header) -> super::Header {
    for param in &mut std::sync::Arc::make_mut(&mut header.signature).params {
        if *param.ty.required() == Type::String {
            param.ty = Type::union(&[param.ty.clone(), Type::Secret]);
        }
    }
    header
}

impl<'a> Checker<'a> {
    pub(super) fn resource(&mut self, name: &'a Ident, doc: &Option<Name>, key: Key, call: &'a ast::Call) -> Typed {
        let entries = self.distinct(call.fields.entries());
        let Some(header) = self.resource_kind(&call.path) else {
            self.check_unbound(&entries);
            return Typed::error();
        };
        self.note_kind(&call.path, header);
        let type_argument = self.type_argument(call, header);
        let given = Given::new(header, name, entries, Some(&call.fields));
        let mut binding = self.bind(Given { type_argument: type_argument.as_ref(), ..given });
        let kind = header.signature.name.clone();
        match header.attributes.lang {
            Some(LangItem::Mcp) => self.check_server(&key, name, &binding),
            Some(LangItem::Openapi) => self.check_locked(&key, name, &binding),
            Some(LangItem::Skill) => self.read_skill(&mut binding),
            Some(LangItem::ToolInstance) => self.bind_fixed_arguments(name, &mut binding),
            Some(LangItem::Guardrail) => self.check_guardrail(&key, &binding),
            Some(LangItem::Schedule) => self.check_schedule(&key, name, &mut binding),
            Some(LangItem::Toolset) => {}
            _ => self.check_tools(&binding),
        }
        let (name, doc, arguments) = (name.text.clone(), doc.clone(), binding.into_arguments());
        let expr = Expr::Resource(Box::new(ResourceExpr { kind, key, name, doc, type_argument, arguments }));
        self.note_tools(&self.known(&expr));
        Typed::sure(expr, header.signature.result.clone())
    }

    fn check_server(&mut self, key: &Key, name: &Ident, binding: &BoundFields) {
        if let Some((_, entry)) =
            binding.written("command").filter(|(command, _)| matches!(command, Known::List(words) if words.is_empty()))
        {
            self.report(Code::InvalidConfig.at(entry.value.span, "`command` needs a program to run"));
        }
        self.check_locked(key, name, binding);
    }

    /// Checks `with` against the tool's own parameters.
    fn bind_fixed_arguments(&mut self, name: &'a Ident, binding: &mut BoundFields<'a, '_>) {
        let mut tool = binding.known("tool");
        while let Some(inner) = tool.resource().filter(|resource| resource.is(LangItem::ToolInstance)) {
            tool = inner.fields.field("tool");
        }
        if let Some((group, (_, entry))) = tool
            .resource()
            .filter(|r| r.is_lockable() || r.is(LangItem::Toolset) || r.dialect().is_some())
            .zip(binding.written("tool"))
        {
            let problem = Code::WrongWire
                .at(entry.value.span, format!("`{}` is a group of tools, and one tool is needed", group.name));
            self.report(problem.help("Connect a flow, or one tool of a server, as in `files.read_file`."));
        }
        let Some(BoundField { expr, entry: Some(entry), .. }) = binding.get_mut("with") else { return };
        let locked = match &tool {
            Known::McpTool(server, name) => self.locked_header(server, name).map(taking_secrets),
            _ => None,
        };
        let header =
            if let Known::Flow(key) = &tool { Some(header(self.db, self.item_at(key))) } else { locked.as_ref() };
        *expr = match (&entry.value.kind, header) {
            (ExprKind::Record(record), Some(header)) => {
                let entries = self.distinct(record.entries());
                let given = Given { partial: true, ..Given::new(header, name, entries, Some(record)) };
                let arguments = self.bind(given).into_arguments();
                record_of(arguments.into_iter().chain(self.further_arguments(header, record)))
            }
            _ => {
                let value = self.container(&entry.value);
                match crate::types::shape(self.db, &value.ty) {
                    Type::Map(_) => value.expr,
                    ty if crate::types::has_fixed_fields(self.db, ty) => value.expr,
                    _ => self.refuse(&entry.value, &value, "`with` takes a record of arguments").expr,
                }
            }
        };
    }

    /// The arguments of an MCP tool that its schema allows but does not name.
    pub(super) fn further_arguments(&mut self, header: &super::Header, record: &'a ast::Record) -> flow_ir::Arguments {
        let is_option = |key: &Ident| self.site.data.is_some() && super::node::is_option(key);
        let others: Vec<&ast::Entry> = record
            .entries()
            .filter(|e| header.broken && header.position(&e.key.text).is_none() && !is_option(&e.key))
            .collect();
        let wanted = super::coerce::Wanted::new(&Type::Json, super::coerce::Why::Plain);
        others.into_iter().map(|entry| (entry.key.text.clone(), self.expect(&entry.value, wanted))).collect()
    }
}
