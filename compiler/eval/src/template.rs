//! Rendering templates. A value is written once, and never read again as a template.

use std::sync::Arc;

use flow_ir::{Expr, Secret, SecretPart, TemplatePart, Value, format_duration};
use flow_protocol::FlowError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::holes::Hole;
use super::size::check_bytes;
use super::{EvalContext, Evaluator, Locals};
use crate::Res;

pub(super) const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Most templates give less, and so never have to grow.
const SHORT_TEXT_BYTES: usize = 128;

/// Text that is being built, and may come to hold secrets.
#[derive(Default)]
pub(super) struct Text {
    /// All up to the last secret.
    earlier: Vec<SecretPart>,
    earlier_bytes: usize,
    tail: String,
    /// Where a template wrote into `tail` what HTML must escape.
    unescaped: Vec<Hole>,
    /// In `tail`.
    holes: Vec<Hole>,
    /// The texts of `earlier` that have holes.
    earlier_holes: Vec<(Arc<str>, Vec<Hole>)>,
}

/// The value as a template writes it.
pub fn render(value: &Value) -> Res<String> {
    let mut text = Text::default();
    match value {
        Value::Secret(secret) => text.push_str(&secret.to_string())?,
        other => text.push(other)?,
    }
    Ok(text.tail)
}

impl Text {
    #[inline]
    pub fn push_str(&mut self, text: &str) -> Res<()> {
        check_bytes(self.earlier_bytes + self.tail.len() + text.len())?;
        self.tail.push_str(text);
        Ok(())
    }

    pub fn push(&mut self, value: &Value) -> Res<()> {
        match value {
            Value::String(text) => return self.push_str(text),
            Value::Secret(secret) => return secret.0.iter().try_for_each(|part| self.push_secret(part)),
            Value::Int(number) => self.tail.push_str(itoa::Buffer::new().format(*number)),
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
                self.tail.push_str(itoa::Buffer::new().format(*number as i64));
            }
            Value::Duration(millis) => self.tail.push_str(&format_duration(*millis)),
            Value::Time(time) => self.tail.push_str(&time.to_string()),
            Value::Resource(resource) => self.tail.push_str(&resource.name),
            other => return self.push_str(&other.to_json().to_string()),
        }
        self.push_str("")
    }

    fn push_secret(&mut self, part: &SecretPart) -> Res<()> {
        match part {
            SecretPart::Text(text) => self.push_str(text),
            SecretPart::Variable(name) => {
                self.end_part();
                self.earlier_bytes += super::ITEM_BYTES + name.len();
                self.earlier.push(part.clone());
                self.push_str("")
            }
        }
    }

    fn push_encoded(&mut self, value: &Value) -> Res<()> {
        if matches!(value, Value::Secret(_)) {
            return self.push(value);
        }
        let text = render(value)?;
        // No encoding keeps these two from moving up the path.
        if matches!(&*text, "." | "..") && self.tail.ends_with('/') && !self.tail.contains(['?', '#']) {
            return Err(FlowError::validation(format!("the value {text:?} cannot be a part of a URL's path")));
        }
        utf8_percent_encode(&text, RESERVED_IN_URLS).try_for_each(|piece| self.push_str(piece))
    }

    fn end_part(&mut self) {
        if !self.tail.is_empty() {
            self.earlier_bytes += self.tail.len();
            let part: Arc<str> = std::mem::take(&mut self.tail).into();
            if !self.holes.is_empty() {
                self.earlier_holes.push((part.clone(), std::mem::take(&mut self.holes)));
            }
            self.earlier.push(SecretPart::Text(part));
        }
    }

    pub fn finish(mut self) -> Value {
        if self.earlier.is_empty() {
            return Value::string(self.tail);
        }
        self.end_part();
        Value::Secret(Secret(self.earlier.into()))
    }
}

impl Evaluator {
    /// Writes a value as it is. The holes that it has stay holes.
    pub(super) fn write_with_holes(&self, value: &Value, text: &mut Text) -> Res<()> {
        if let (true, Value::String(part)) = (self.program.passes_urls, value) {
            let (known, start) = (self.holes.borrow(), text.tail.len());
            self.spend(known.of(part).len())?;
            text.holes.extend(known.of(part).iter().map(|hole| start + hole.start..start + hole.end));
        }
        match value {
            Value::Secret(secret) => self.write_secret(secret, text),
            other => text.push(other),
        }
    }

    /// A secret is never encoded, but the values that a template wrote around it stay holes.
    fn write_secret(&self, secret: &Secret, text: &mut Text) -> Res<()> {
        secret.0.iter().try_for_each(|part| {
            if let SecretPart::Text(plain) = part {
                let (known, start) = (self.holes.borrow(), text.tail.len());
                text.holes.extend(known.of(plain).iter().map(|hole| start + hole.start..start + hole.end));
            }
            text.push_secret(part)
        })
    }

    fn write_encoded(&self, value: &Value, text: &mut Text) -> Res<()> {
        if self.holes.borrow().is_encoded(value) { text.push(value) } else { text.push_encoded(value) }
    }

    /// In a URL, text is encoded whole. A secret is not, so the values in it are.
    fn write_text_or_secret(&self, value: &Value, text: &mut Text) -> Res<()> {
        match value {
            Value::Secret(_) => self.write_encoded(&self.url(value.clone())?, text),
            _ => self.write_encoded(value, text),
        }
    }

    fn write_as_hole(&self, value: &Value, text: &mut Text) -> Res<()> {
        if let Value::Secret(secret) = value {
            return self.write_secret(secret, text);
        }
        let start = text.tail.len();
        text.push(value)?;
        let is_plain = |written: &str| written.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if self.program.passes_urls
            && text.tail.get(start..).is_some_and(|written| !is_plain(written))
            && !self.holes.borrow().is_encoded(value)
        {
            text.holes.push(start..text.tail.len());
        }
        Ok(())
    }

    pub(super) fn finish(&self, mut text: Text) -> Value {
        if !text.earlier.is_empty() {
            text.end_part();
            text.earlier_holes.drain(..).for_each(|(part, holes)| self.holes.borrow_mut().note(&part, holes));
        }
        let holes = std::mem::take(&mut text.holes);
        let value = text.finish();
        if let (Value::String(whole), false) = (&value, holes.is_empty()) {
            self.holes.borrow_mut().note(whole, holes);
        }
        value
    }

    /// The string or the secret with each of its holes percent-encoded.
    pub(super) fn url(&self, value: Value) -> Res<Value> {
        let mut url = Text::default();
        match &value {
            Value::String(plain) => self.encode_holes(plain, &mut url)?,
            Value::Secret(secret) => secret.0.iter().try_for_each(|part| match part {
                SecretPart::Text(plain) => self.encode_holes(plain, &mut url),
                SecretPart::Variable(_) => url.push_secret(part),
            })?,
            _ => return Ok(value),
        }
        self.spend_on_text(url.earlier_bytes + url.tail.len())?;
        Ok(match (url.finish(), &value) {
            // Text that was given for a secret stays one, so that a template around it encodes no more of it.
            (Value::String(text), Value::Secret(_)) => Value::Secret(Secret::text(text)),
            (encoded, _) => encoded,
        })
    }

    fn encode_holes(&self, plain: &Arc<str>, url: &mut Text) -> Res<()> {
        let mut copied = 0;
        for hole in self.holes.borrow().of(plain) {
            url.push_str(&plain[copied..hole.start])?;
            url.push_encoded(&Value::string(&plain[hole.clone()]))?;
            copied = hole.end;
        }
        url.push_str(&plain[copied..])
    }
}

impl EvalContext<'_> {
    pub(super) fn template(&self, parts: &[TemplatePart], locals: &Locals) -> Res<Value> {
        let mut text = Text { tail: String::with_capacity(SHORT_TEXT_BYTES), ..Text::default() };
        self.write_parts(parts, true, locals, &mut text)?;
        self.evaluator.spend_on_text(text.tail.len())?;
        let unescaped = std::mem::take(&mut text.unescaped);
        let value = self.evaluator.finish(text);
        if let (true, Value::String(whole)) = (self.evaluator.program.writes_html, &value) {
            self.evaluator.markup.known.borrow_mut().note(whole, unescaped);
        }
        Ok(value)
    }

    fn show(
        &self,
        expr: &Expr,
        locals: &Locals,
        text: &mut Text,
        write: impl FnOnce(&Evaluator, &Value, &mut Text) -> Res<()>,
    ) -> Res<()> {
        self.reading(expr, locals, |value| {
            self.evaluator.spend_on_parts(value)?;
            let start = text.tail.len();
            write(self.evaluator, value, text)?;
            if self.evaluator.program.writes_html {
                self.evaluator.mark_value(value, start, text.tail.len(), &mut text.unescaped)?;
            }
            Ok(())
        })
    }

    /// `at_start` says that the template has nothing before these parts.
    fn write_parts(&self, parts: &[TemplatePart], at_start: bool, locals: &Locals, text: &mut Text) -> Res<()> {
        parts.iter().enumerate().try_for_each(|(index, part)| match (part, at_start && index == 0) {
            (TemplatePart::Text(literal), _) => text.push_str(literal),
            (TemplatePart::Value(expr), true) => self.show(expr, locals, text, Evaluator::write_with_holes),
            (TemplatePart::Value(expr), false) => self.show(expr, locals, text, Evaluator::write_as_hole),
            (TemplatePart::Encoded(Expr::Url(expr)), _) => {
                self.show(expr, locals, text, Evaluator::write_text_or_secret)
            }
            (TemplatePart::Encoded(expr), _) => self.show(expr, locals, text, Evaluator::write_encoded),
            (TemplatePart::If { condition, then, otherwise }, at_start) => {
                let branch = if self.holds(condition, locals)? { then } else { otherwise };
                flow_ir::with_stack(|| self.write_parts(branch, at_start, locals, text))
            }
            (TemplatePart::For { list, body }, _) => self
                .for_each(list, locals, |locals| flow_ir::with_stack(|| self.write_parts(body, false, locals, text))),
        })
    }
}
