//! Strings and their templates.

use flow_grammar::Span;
use flow_grammar::ast::{self, Part};
use flow_ir::{Expr, Name, TemplatePart, Type, Value};

use super::{Checker, Typed};
use crate::diagnostic::Code;
use crate::types;

/// What the parts checked so far have shown.
struct TemplateState {
    is_url: bool,
    /// Nothing comes before the next part.
    at_start: bool,
    first_secret: Option<Span>,
}

impl<'a> Checker<'a> {
    /// Also gives the first hole that makes the string a secret.
    pub(super) fn template(&mut self, parts: &'a [Part], span: Span) -> (Typed, Option<Span>) {
        self.check_placeholders(parts, span);
        let literal = |text: &str| {
            let text = Name::from(text);
            (Typed::sure(Expr::Literal(Value::String(text.clone())), Type::StringLiteral(text)), None)
        };
        match parts {
            [] => return literal(""),
            [Part::Text(text)] => return literal(text),
            _ => {}
        }
        let mut progress = TemplateState { is_url: self.site.encoding, at_start: true, first_secret: None };
        let lowered = Expr::Template(self.parts(parts, &mut progress));
        let ty = if progress.first_secret.is_some() { Type::Secret } else { Type::String };
        (Typed::sure(lowered, ty), progress.first_secret)
    }

    fn parts(&mut self, parts: &'a [Part], progress: &mut TemplateState) -> Vec<TemplatePart> {
        let mut lowered = Vec::with_capacity(parts.len());
        for part in parts {
            lowered.push(flow_ir::with_stack(|| self.part(part, progress)));
            progress.at_start = false;
        }
        lowered
    }

    fn part(&mut self, part: &'a Part, progress: &mut TemplateState) -> TemplatePart {
        match part {
            Part::Text(text) => TemplatePart::Text(text.as_str().into()),
            Part::Value(written) => {
                let value = self.encoding(progress.is_url && progress.at_start, |this| this.infer(written));
                self.demand(&value, written, false);
                let value = self.with_all_fields(value);
                let is_secret = types::cases(self.db, &value.ty).contains(&&Type::Secret);
                let value = match is_secret {
                    true => {
                        progress.first_secret.get_or_insert(written.span);
                        let others = types::cases(self.db, &value.ty).into_iter().filter(|case| **case != Type::Secret);
                        let ty = Type::union(&Vec::from_iter(others.cloned()));
                        self.renderable(Typed { ty, ..value }, written)
                    }
                    false => self.renderable(value, written),
                };
                match progress.is_url && !progress.at_start {
                    // A secret goes in as it is, and may itself be a template with values in it.
                    true if is_secret => TemplatePart::Encoded(Expr::Url(Box::new(value.expr))),
                    true => TemplatePart::Encoded(value.expr),
                    false => TemplatePart::Value(value.expr),
                }
            }
            Part::If { condition, then, otherwise } => {
                let (condition, truth) = self.condition(condition);
                let at_start = progress.at_start;
                let then = self.assuming(truth, |this| this.parts(then, progress));
                progress.at_start = at_start;
                TemplatePart::If {
                    condition,
                    then,
                    otherwise: self.assuming(!truth, |this| this.parts(otherwise, progress)),
                }
            }
            Part::For { binder, list, body } => {
                let (list, variables) = self.walked(binder, list);
                progress.at_start = false;
                TemplatePart::For { list, body: self.with_local(variables, |this| this.parts(body, progress)) }
            }
        }
    }

    /// Refuses what has no text: a file, a resource, or a secret inside a list or a record.
    pub(super) fn renderable(&mut self, value: Typed, at: &ast::Expr) -> Typed {
        self.note_use(&value.ty);
        let refused = |code: Code, message: &str, help: &str| code.at(at.span, message).help(help);
        let problem = if types::holds_secret(self.db, &value.ty) {
            let help = "Read only the parts that are not secret.";
            refused(Code::SecretLeak, "this holds a secret, so it cannot be written as text", help)
        } else if types::holds(self.db, &value.ty, |part| *part == Type::File) {
            let help = "Use its `.name`, a `readText` node, or a model's `attachments`.";
            refused(Code::TypeMismatch, "a file cannot be written as text", help)
        } else if types::holds(self.db, &value.ty, |part| matches!(part, Type::Resource(_))) {
            let help = "A tool has a `.name` and a `.description`.";
            refused(Code::TypeMismatch, "a resource cannot be written as text", help)
        } else {
            return value;
        };
        self.report(problem)
    }
}
