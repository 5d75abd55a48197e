//! What a flow, a function or a kind takes and gives: all that its callers may depend on.

use std::sync::Arc;

use flow_grammar::ast::{self, ItemKind, ParamEntry};
use flow_ir::{Expr, Key, Name, Param, Signature, Sort, Type};

use super::Checker;
use super::attributes::{Attributes, text_of};
use super::coerce::{Wanted, Why};
use super::credentials::Credential;
use super::graph::Frame;
use crate::db::{Db, ItemId};
use crate::diagnostic::{Code, Diagnostic};
use crate::known::Known;
use crate::resolve::item_ast;
use crate::{stdlib, types};

/// The groups of fields that a user writes directly, each after the keyword that it is known by.
pub(crate) const GROUPS: [(&str, &str); 3] = [("node", "EveryNode"), ("for", "ForOptions"), ("loop", "LoopOptions")];

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Header {
    pub key: Key,
    pub signature: Arc<Signature>,
    /// One for each parameter.
    pub details: Vec<ParamDetail>,
    /// It takes a `<T>`.
    pub generic: bool,
    /// A syntax error may hide a parameter.
    pub broken: bool,
    pub has_result: bool,
    pub attributes: Attributes,
    pub diagnostics: Vec<Diagnostic>,
    /// The first place that has the error type.
    pub unchecked: Option<flow_grammar::Span>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ParamDetail {
    /// The item or the group of fields.
    pub declared_in: Key,
    pub default: Known,
    /// From `@format`.
    pub format: Option<Name>,
    /// From `@encodeValues`.
    pub encodes: bool,
    /// From `@escapeValues`.
    pub escapes: bool,
    /// From `@credential`.
    pub credential: Option<Credential>,
    /// From `@refuses`: kinds of resource that cannot serve this connector, each with the reason.
    pub refuses: Vec<(Name, Name)>,
}

impl Header {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.signature.params.iter().position(|param| *param.name == *name)
    }

    pub fn params(&self) -> impl Iterator<Item = (&Param, &ParamDetail)> {
        self.signature.params.iter().zip(&self.details)
    }

    /// The type of one of its parameters, where `argument` is given for its `<T>`.
    pub fn type_of(&self, param: &Param, argument: Option<&Type>) -> Type {
        if self.generic { param.ty.instantiate_param(argument) } else { param.ty.clone() }
    }

    /// One with no attributes, for parameters that are not declared in Flow.
    pub fn plain(key: Key, name: Name, params: Vec<Param>, result: Type) -> Header {
        let details = params.iter().map(|_| ParamDetail::plain(key.clone())).collect();
        let signature = Arc::new(Signature::new(name, params, result));
        Header { key, signature, details, has_result: true, ..Header::default() }
    }
}

impl ParamDetail {
    fn plain(declared_in: Key) -> ParamDetail {
        ParamDetail { declared_in, default: crate::known::NULL, ..ParamDetail::default() }
    }
}

#[salsa::tracked]
pub(crate) fn header<'db>(db: &'db dyn Db, item: ItemId<'db>) -> Header {
    match item_ast(db, item).and_then(|syntax| Some((syntax, syntax.header()?))) {
        Some((syntax, written)) => flow_ir::with_stack(|| Checker::new(db, item, syntax).header(written)),
        None => Header { broken: true, ..Header::plain(item.key(db), item.name(db).clone(), Vec::new(), Type::Any) },
    }
}

pub(crate) fn standard_header<'db>(db: &'db dyn Db, name: &str) -> &'db Header {
    header(db, ItemId::from_key(db, &stdlib::key(name)))
}

impl<'a> Checker<'a> {
    fn header(mut self, written: &'a ast::Header) -> Header {
        let (mut params, mut details) = (Vec::new(), Vec::new());
        let mut seen = rustc_hash::FxHashMap::default();
        for entry in &written.params {
            match entry {
                ParamEntry::Param(param) => match seen.insert(&param.name.text, param.name.span) {
                    Some(first) => {
                        let what = format!("the parameter `{}` is declared", param.name.text);
                        self.report(Diagnostic::duplicate(Code::DuplicateName, what, first, param.name.span));
                    }
                    None => {
                        let (param, detail) = self.param(param);
                        params.push(param);
                        details.push(detail);
                    }
                },
                ParamEntry::Group(name) if self.is_standard() => {
                    let group = standard_header(self.db, &name.text);
                    params.extend_from_slice(&group.signature.params);
                    details.extend_from_slice(&group.details);
                }
                ParamEntry::Group(name) => {
                    self.report(Code::Syntax.at(name.span, "expected a parameter such as `name: string`"));
                }
            }
        }
        let result = self.result(written);
        let frame = Frame::of_params(&params, self.value_ids.fresh());
        self.frames.push(frame);
        let mut signature = Signature::new(self.shown_name(), params, result);
        signature.doc = self.syntax.doc.clone();
        let mut attributes = Attributes::default();
        for attribute in &self.syntax.attributes {
            self.attribute(attribute, &mut signature, &mut attributes);
        }
        self.diagnostics.append(&mut self.remarks);
        Header {
            key: self.key,
            signature: Arc::new(signature),
            details,
            generic: written.type_param.is_some(),
            broken: written.broken,
            has_result: written.result.is_some(),
            attributes,
            diagnostics: self.diagnostics,
            unchecked: self.unchecked,
        }
    }

    fn shown_name(&self) -> Name {
        let group = GROUPS.iter().find(|(_, group)| self.is_standard() && **group == *self.syntax.name.text);
        group.map_or_else(|| self.syntax.name.text.clone(), |(shown, _)| Name::from(*shown))
    }

    pub(super) fn is_standard(&self) -> bool {
        stdlib::owns(self.file.path(self.db))
    }

    fn result(&mut self, header: &'a ast::Header) -> Type {
        let is_function = matches!(self.syntax.kind, ItemKind::Fn { .. });
        if let Some(param) = header.type_param.as_ref().filter(|_| is_function) {
            self.report(Code::Syntax.at(param.span, "only a flow can take a type"));
        }
        let Some(written) = &header.result else { return if header.broken { Type::Any } else { Type::Null } };
        let ty = self.read_type(written);
        if !is_function && types::holds_secret(self.db, &ty) {
            let leak = Code::SecretLeak.at(written.span, "a flow's result cannot hold a secret");
            return self.report(leak.help("Pass the secret to the flow that needs it, as a parameter.")).ty;
        }
        ty
    }

    fn param(&mut self, written: &'a ast::Param) -> (Param, ParamDetail) {
        let ty = self.read_type(&written.ty);
        let default = match &written.default {
            Some(value) => Some(self.expect(value, Wanted::new(&ty, Why::Written(written.ty.span)))),
            None => matches!(ty, Type::Optional(_) | Type::Null).then_some(Expr::NULL),
        };
        // A function's default is copied into each call, where the variables of a loop would be numbered wrongly.
        if let (ItemKind::Fn { .. }, Some(value), Some(lowered)) = (&self.syntax.kind, &written.default, &default) {
            let mut loops = false;
            lowered.walk(&mut |part| loops |= matches!(part, Expr::Local(_)));
            if loops {
                let problem = Code::Syntax.at(value.span, "a function's default cannot hold a `for`");
                self.report(problem.help("Make it a `const`, and name that here."));
            }
        }
        if let (Some(value), Some(lowered), Type::Secret) = (&written.default, &default, ty.required()) {
            self.check_credential(lowered, value, Credential::Guessed, "", &written.name.text);
        }
        let mut detail = ParamDetail::plain(self.key.clone());
        detail.default = default.as_ref().map(|default| self.known(default).bounded()).unwrap_or_default();
        if self.is_standard() && ty.connector_sort() == Some(Sort::Model) {
            let specialists = stdlib::all().filter_map(|(kind, item)| Some((kind, item.specialist?)));
            detail.refuses.extend(specialists.map(|(kind, reason)| (kind.into(), reason.into())));
        }
        for attribute in &written.attributes {
            let text = |position: usize| text_of(attribute.arguments.get(position));
            match &*attribute.name.text {
                "format" if self.is_standard() => detail.format = text(0),
                "escapeValues" if self.is_standard() => detail.escapes = true,
                "encodeValues" if self.is_standard() => detail.encodes = true,
                "credential" if self.is_standard() => {
                    detail.credential = Some(if text(0).is_some() { Credential::Connection } else { Credential::Key });
                }
                "accepts" if self.is_standard() => detail.refuses.retain(|(kind, _)| text(0).as_ref() != Some(kind)),
                "refuses" if self.is_standard() => detail.refuses.extend(text(0).zip(text(1))),
                _ => self.misplaced(attribute),
            }
        }
        (Param { name: written.name.text.clone(), ty, default, doc: written.doc.clone() }, detail)
    }
}
