//! Checks of constant fields that types cannot make: rules, URLs, regexes, and resources that cannot serve.

use super::Checker;
use super::bind::BoundFields;
use super::headers::ParamDetail;
use crate::diagnostic::Code;
use crate::known::{self, Known};
use flow_grammar::Span;
use flow_grammar::ast::{self};
use flow_ir::{BinaryOp, Expr, ListItem, TemplatePart};

impl<'a> Checker<'a> {
    pub(super) fn check_rules(&mut self, binding: &BoundFields<'a, '_>, name: Span) {
        for rule in &binding.header.signature.rules {
            let leaf = |leaf: &Expr| {
                if let Expr::Param(position) = leaf { binding.known_at(*position as usize) } else { Known::Nothing }
            };
            if known::evaluate(self.db, &rule.condition, &leaf).truth() == Some(false) {
                let mut last = None;
                rule.condition.walk(&mut |part| {
                    let read = binding.fields.iter().find(|bound| *part == Expr::Param(bound.position as u32));
                    last = last.max(read.and_then(|bound| Some(bound.entry?.key.span)));
                });
                let kind = &binding.header.signature.name;
                let message = match last {
                    Some(_) => format!("these fields of `{kind}` do not work together"),
                    None => format!("`{kind}` needs another field"),
                };
                self.report(Code::InvalidConfig.at(last.unwrap_or(name), message).help(&*rule.message));
            }
        }
    }

    pub(super) fn check_format(&mut self, detail: &ParamDetail, expr: &Expr, known: &Known, at: &ast::Expr) {
        match detail.format.as_deref() {
            Some("regexes") => {
                for regex in known.items().unwrap_or_default().iter().map(|item| item.field("regex")) {
                    self.check_regex(&regex, super::resources::find_text(at, regex.text().unwrap_or_default()));
                }
            }
            Some("command") => self.check_command(expr, known, at),
            Some("regex") => self.check_regex(known, at),
            Some("mailbox") => {
                let all = known.items().unwrap_or(std::slice::from_ref(known));
                for text in all.iter().filter_map(Known::text) {
                    if let Err(reason) = flow_protocol::Mailbox::parse(text) {
                        let span = super::resources::find_text(at, text).span;
                        self.report(Code::InvalidConfig.at(span, format!("this is not a mail address: {reason}")));
                    }
                }
            }
            Some("smtp") => {
                let is_smtp = |url: url::Url| matches!(url.scheme(), "smtp" | "smtps") && url.has_host();
                if super::resources::plain_text(known).is_some_and(|text| !url::Url::parse(text).is_ok_and(is_smtp)) {
                    let problem = Code::InvalidConfig.at(at.span, "this is not a mail server's URL");
                    self.report(problem.help("Write `smtp://host:587` or `smtps://host:465`."));
                }
            }
            Some("url") => {
                let (text, is_whole) = match (super::resources::plain_text(known), expr) {
                    (Some(text), _) => (text, true),
                    (None, Expr::Template(parts)) if let Some(TemplatePart::Text(start)) = parts.first() => {
                        (&**start, false)
                    }
                    _ => return,
                };
                let lower = text.to_ascii_lowercase();
                let has_scheme = ["http://", "https://"]
                    .iter()
                    .any(|scheme| lower.starts_with(scheme) || !is_whole && scheme.starts_with(&lower));
                let reason = match url::Url::parse(text) {
                    _ if !has_scheme => "it must start with `https://` or `http://`".to_owned(),
                    Err(error) if is_whole => error.to_string(),
                    _ => return,
                };
                self.report(Code::InvalidConfig.at(at.span, format!("this is not a URL: {reason}")));
            }
            _ => {}
        }
    }

    /// No value of a run may choose which program runs.
    pub(super) fn check_command(&mut self, expr: &Expr, known: &Known, at: &ast::Expr) {
        if *expr == Expr::NULL {
            return;
        }
        let (message, help) = match self.first_item(expr, known).text() {
            Some(program) if !program.trim().is_empty() => return,
            None if known.items().is_none_or(|items| !items.is_empty()) => (
                "the program's name must be a constant",
                "Write it first in the list, as in `[\"python3\", script]`. Only its arguments may be computed.",
            ),
            _ => (
                "this command names no program",
                "Write the program and its arguments, as in `[\"python3\", \"score.py\"]`.",
            ),
        };
        self.report(Code::InvalidConfig.at(at.span, message).help(help));
    }

    /// What is known of the first item of a list, also where its length is not.
    fn first_item(&self, list: &Expr, known: &Known) -> Known {
        let start = match (known, list) {
            (Known::List(items), _) => return items.first().cloned().unwrap_or_default(),
            (_, Expr::List(items)) => match items.first() {
                Some(ListItem::One(first)) => return self.known(first),
                Some(ListItem::Spread(start)) => start,
                None => return Known::Nothing,
            },
            (_, Expr::Binary(BinaryOp::Add, start, _) | Expr::Convert(start, _)) => &**start,
            _ => return Known::Nothing,
        };
        flow_ir::with_stack(|| self.first_item(start, &self.known(start)))
    }

    pub(super) fn check_regex(&mut self, known: &Known, at: &ast::Expr) {
        if let Some(Err(error)) = known.text().map(regex::Regex::new) {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            self.report(Code::InvalidConfig.at(at.span, format!("this is not a regex: {reason}")));
        }
    }

    pub(super) fn check_refusals(&mut self, detail: &ParamDetail, known: &Known, at: &ast::Expr) {
        for resource in known.items().unwrap_or_default().iter().filter_map(Known::resource) {
            if let Some((kind, reason)) = detail.refuses.iter().find(|(kind, _)| *kind == resource.kind) {
                let message = format!("`{}` is of the kind `{kind}`, which cannot serve here", resource.name);
                self.report(Code::WrongWire.at(at.span, message).help(&**reason));
            } else if !detail.refuses.is_empty() {
                flow_ir::with_stack(|| self.check_refusals(detail, &resource.fields.field("fallback"), at));
            }
        }
    }
}
