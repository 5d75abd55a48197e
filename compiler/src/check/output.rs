//! A graph's `output`, and a loop's `until`.

use super::coerce::Wanted;
use super::{Checker, Site};
use crate::diagnostic::Code;
use crate::diagnostic::suggest::nearest;
use crate::resolve::mentions::is_inside;
use crate::types;
use flow_grammar::Span;
use flow_grammar::ast::{self, Entry, Ident};
use flow_ir::{Expr, Type};

/// What a graph's `output` must be.
#[derive(Clone, Copy)]
pub(super) enum Output<'w> {
    /// A flow with no result type.
    None,
    Typed(Wanted<'w>),
    /// A function with no result type.
    Returned,
    /// A `for`'s body.
    Inferred,
    /// A `loop`'s body, which also has `until`.
    State(Wanted<'w>),
}

impl<'a> Checker<'a> {
    pub(super) fn output(&mut self, body: &'a ast::Body, owner: &Ident, output: Output) -> (Expr, Type, Option<Expr>) {
        let is_flow = self.frames.len() == 1;
        let entries = self.distinct(body.entries.iter().filter(|entry| is_flow || is_inside(entry)));
        let (mut lowered, mut until, mut is_misspelt) = (None, None, false);
        for entry @ Entry { key, value, .. } in entries {
            if entry.connects && is_inside(entry) {
                self.report(super::bind::wrong_separator(entry));
            }
            match (&*key.text, output) {
                ("output", Output::Typed(wanted) | Output::State(wanted)) => {
                    lowered = Some((self.expect(value, wanted), wanted.ty.clone()))
                }
                ("output", Output::Inferred) => lowered = Some(self.inferred_output(value)),
                ("output", Output::Returned) => lowered = Some(self.annotated(None, value)),
                ("output", Output::None) => lowered = Some(self.unwanted_output(entry, body)),
                ("until", Output::State(_)) => {
                    self.site = Site { until: Some(self.frames.len() - 1), ..Site::default() };
                    until = Some(self.condition(value).0);
                    self.site = Site::default();
                }
                _ if body.broken => {}
                _ => {
                    let unknown =
                        Code::UnknownField.at(key.span, format!("`{}` has no meaning in this body", key.text));
                    is_misspelt |= matches!(&*key.text, "return" | "result");
                    let help = match self.syntax.kind {
                        ast::ItemKind::Fn { .. } => {
                            "A `fn` holds `let` values and an `output`. For a record, write `= { … }`."
                        }
                        _ => "A body holds `node`, `let` and `resource` declarations, edges and an `output`.",
                    };
                    is_misspelt |= matches!(self.syntax.kind, ast::ItemKind::Fn { .. });
                    self.report(unknown.help(help).or_nearest(&key.text, ["output"], str::to_owned));
                }
            }
        }
        is_misspelt |= body.entries.iter().any(|entry| nearest(&entry.key.text, ["output"]).is_some());
        let (expr, ty) = lowered.unwrap_or_else(|| match output {
            Output::None | Output::Typed(Wanted { ty: Type::Null | Type::Any, .. }) => (Expr::NULL, Type::Null),
            _ if is_misspelt || body.broken => {
                self.note_unchecked(owner.span);
                (Expr::NULL, Type::Any)
            }
            Output::Inferred => (Expr::NULL, Type::Null),
            Output::Returned => {
                let problem = Code::MissingField.at(owner.span, format!("`{}` needs an `output`", owner.text));
                (self.report(problem.help("Add `output:` and the function's result.")).expr, Type::Any)
            }
            Output::Typed(wanted) | Output::State(wanted) => {
                let problem = Code::MissingField.at(owner.span, format!("`{}` needs an `output`", owner.text));
                let help = format!("Add `output: {}`.", self.placeholder(wanted.ty));
                (self.report(wanted.explained(problem).help(help)).expr, Type::Any)
            }
        });
        (expr, ty, until)
    }

    pub(super) fn inferred_output(&mut self, value: &'a ast::Expr) -> (Expr, Type) {
        let (expr, ty) = self.annotated(None, value);
        let ty = super::expr::literal_type(&expr, &ty);
        (expr, self.storable(ty, value.span))
    }

    /// What a node gives is stored and shown, so it holds no secret.
    pub(super) fn storable(&mut self, ty: Type, span: Span) -> Type {
        if !types::holds_secret(self.db, &ty) {
            return ty;
        }
        self.report(Code::SecretLeak.at(span, "an output cannot hold a secret").label("a secret")).ty
    }

    pub(super) fn unwanted_output(&mut self, entry: &'a Entry, body: &ast::Body) -> (Expr, Type) {
        let (expr, ty) = self.inferred_output(&entry.value);
        if !matches!(ty, Type::Null | Type::Any) {
            let ty = types::widen(self.db, &ty);
            let problem = Code::TypeMismatch.at(entry.value.span, "this flow has an `output` but no result type");
            let problem = problem.help(format!("Write `-> {ty}` after its parameters."));
            self.report(problem.fix("Add the result type", vec![(Span::at(body.span.start), format!("-> {ty} "))]));
        }
        (expr, ty)
    }
}
