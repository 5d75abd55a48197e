//! Checks each sort of top-level item.

use std::sync::Arc;

use flow_grammar::ast::{self, FnBody, ItemKind};
use flow_ir::{Expr, Flow, Graph, PureFunction, Type};

use super::coerce::{Wanted, Why};
use super::graph::Frame;
use super::output::Output;
use super::{Checked, Checker, Lowered, Summary, header};
use crate::diagnostic::Code;
use crate::types::written::definition;

impl<'a> Checker<'a> {
    pub(super) fn item(mut self) -> Checked {
        let mut checked = Checked::default();
        match self.syntax.header() {
            Some(_) => {
                let header = header(self.db, self.id);
                (self.diagnostics, self.unchecked) = (header.diagnostics.clone(), header.unchecked);
            }
            None if self.is_standard() => {}
            None => self.syntax.attributes.iter().for_each(|attribute| self.misplaced(attribute)),
        }
        match &self.syntax.kind {
            ItemKind::Use(_) => {}
            ItemKind::Type(_) => self.diagnostics.extend_from_slice(&definition(self.db, self.id).diagnostics),
            ItemKind::Const { ty, value } => {
                let (expr, ty) = self.annotated(ty.as_ref(), value);
                self.constant(expr, ty, &mut checked);
            }
            ItemKind::Resource(call) => {
                let resource = self.resource(&self.syntax.name, &self.syntax.doc, self.key.clone(), call);
                self.constant(resource.expr, resource.ty, &mut checked);
            }
            ItemKind::Fn { body, .. } => self.function(body, &mut checked),
            ItemKind::Flow { body, .. } => self.flow(body, &mut checked),
            ItemKind::Test(test) => checked.lowered = self.test_block(test).map(Lowered::Test).unwrap_or_default(),
            ItemKind::Kind(_) if self.is_standard() => self.require_cost(header(self.db, self.id)),
            ItemKind::Fields(_) if self.is_standard() => {}
            ItemKind::Kind(_) | ItemKind::Fields(_) => {
                let problem = Code::Syntax.at(self.syntax.name.span, "only the standard library declares kinds");
                self.report(problem.help("Write a `flow`: it is used just like a built-in kind."));
            }
        }
        checked.summary.wider = Some(self.unnarrowed(&checked.summary.ty)).filter(|wider| *wider != checked.summary.ty);
        self.diagnostics.append(&mut self.remarks);
        Checked {
            diagnostics: self.diagnostics,
            credentials: self.credentials,
            tools: self.tools,
            unchecked: self.unchecked,
            ..checked
        }
    }

    /// A value and its type, which may be written.
    pub(super) fn annotated(&mut self, written: Option<&'a ast::Type>, value: &'a ast::Expr) -> (Expr, Type) {
        match written {
            Some(written) => {
                let ty = self.read_type(written);
                (self.expect(value, Wanted::new(&ty, Why::Written(written.span))), ty)
            }
            None => {
                let value = self.infer_named(value);
                let ty = self.settled(&value);
                (value.expr, ty)
            }
        }
    }

    fn constant(&mut self, expr: Expr, ty: Type, checked: &mut Checked) {
        checked.summary = Summary { ty, known: self.known(&expr).bounded(), wider: None };
        checked.lowered = Lowered::Value(Arc::new(expr));
    }

    fn function(&mut self, body: &'a FnBody, checked: &mut Checked) {
        let header = header(self.db, self.id);
        let frame = Frame::of_params(&header.signature.params, self.value_ids.fresh());
        let wanted = header.has_result.then(|| Wanted::new(&header.signature.result, Why::Result(&header.key)));
        let (body, ty) = match body {
            FnBody::Expr(value) => {
                self.frames.push(frame);
                match wanted {
                    Some(wanted) => (self.expect(value, wanted), wanted.ty.clone()),
                    None => self.annotated(None, value),
                }
            }
            FnBody::Block(body) => {
                let lowered =
                    self.graph(frame, body, &self.syntax.name, wanted.map_or(Output::Returned, Output::Typed));
                let Graph { lets, let_names: names, output, .. } = lowered.graph;
                (
                    if lets.is_empty() { output } else { Expr::Block { lets, names, output: Box::new(output) } },
                    lowered.output,
                )
            }
        };
        checked.summary.ty = ty;
        checked.lowered =
            Lowered::Function(Arc::new(PureFunction { arity: header.signature.params.len() as u32, body }));
    }

    fn flow(&mut self, body: &'a ast::Body, checked: &mut Checked) {
        let header = header(self.db, self.id);
        let signature = header.signature.clone();
        let output = match header.has_result || header.broken {
            true => Output::Typed(Wanted::new(&signature.result, Why::Result(&header.key))),
            false => Output::None,
        };
        let frame = Frame::of_params(&signature.params, self.value_ids.fresh());
        let mut lowered = self.graph(frame, body, &self.syntax.name, output);
        if !self.replies.is_empty() {
            super::replies::hold_to_reads(self.db, &mut lowered.graph, &self.replies, &signature.result);
        }
        if header.generic {
            // Where no type is given, this leaves out the fields of type `T`, as the caller's type does.
            lowered.graph.output = Expr::Convert(Box::new(lowered.graph.output), signature.result.clone());
        }
        checked.outline = lowered.outline;
        let needs_type = header.generic && (self.needs_type || super::generics::shows_type(&signature));
        checked.lowered = Lowered::Flow(Arc::new(Flow { signature, graph: lowered.graph, needs_type }));
    }
}
