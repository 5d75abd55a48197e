//! What the checker learns from a constant regex or selector.

use flow_grammar::ast;
use flow_ir::{Expr, Field, Type};
use regex::Regex;
use regex_syntax::hir::{Hir, HirKind};

use super::Checker;
use crate::diagnostic::Code;

impl Checker<'_> {
    /// The type of one match: a record of a constant regex's named groups, or a map for a computed one.
    pub(super) fn match_type(&mut self, regex: &Expr, at: &ast::Expr) -> Type {
        let known = self.known(regex);
        let Some(pattern) = known.text() else { return Type::Map(Type::String.optional().into()) };
        let Ok(pattern) = regex_syntax::parse(pattern) else { return Type::Any };
        let mut fields = Vec::new();
        named_groups(&pattern, true, &mut fields);
        if fields.is_empty() {
            let help = "Name each part that you want, and read it as a field: `capture(text, r\"#(?<id>\\d+)\").id`.";
            self.report(Code::InvalidConfig.at(at.span, flow_eval::NO_NAMED_GROUP).help(help));
            return Type::Any;
        }
        Type::record(fields)
    }

    pub(super) fn check_replacement(&mut self, regex: &Expr, with: &Expr, at: &ast::Expr) {
        let (regex, with) = (self.known(regex), self.known(with));
        if let Some(with) = with.text()
            && let Some(Ok(regex)) = regex.text().map(Regex::new)
            && let Err(message) = flow_eval::replacement(&regex, with)
        {
            let names = Vec::from_iter(regex.capture_names().flatten().map(|name| format!("`${name}`")));
            let help = match names.is_empty() {
                true => "The regex has no named group, such as `(?<id>\\d+)`. `$0` is the whole match.".to_owned(),
                false => format!("The regex has {}. `$0` is the whole match.", names.join(", ")),
            };
            self.report(Code::InvalidConfig.at(at.span, message).help(help));
        }
    }

    pub(super) fn check_selector(&mut self, css: &Expr, at: &ast::Expr) {
        if let Some(Err(reason)) = self.known(css).text().map(flow_markup::Selector::parse) {
            self.report(Code::InvalidConfig.at(at.span, format!("this is not a CSS selector: {reason}")));
        }
    }
}

/// `is_sure` says that every match goes through this part of the regex.
fn named_groups(part: &Hir, is_sure: bool, fields: &mut Vec<Field>) {
    let is_sure = match part.kind() {
        HirKind::Capture(group) if let Some(name) = &group.name => {
            fields.push(Field::new(&**name, if is_sure { Type::String } else { Type::String.optional() }));
            is_sure
        }
        HirKind::Repetition(repetition) => is_sure && repetition.min > 0,
        HirKind::Alternation(_) => false,
        _ => is_sure,
    };
    part.kind().subs().iter().for_each(|inner| flow_ir::with_stack(|| named_groups(inner, is_sure, fields)));
}
