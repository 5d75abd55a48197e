//! Rendering templates. A value is written once, and never read again as a template.

use std::fmt::Write;

use flow_ir::{Expr, Secret, SecretPart, TemplatePart, Value, format_duration};
use flow_protocol::FlowError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::size::check_bytes;
use super::{Locals, Place, truth};
use crate::Res;

const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Text that is being built, and may come to hold secrets.
#[derive(Default)]
pub(super) struct Text {
    /// All up to the last secret.
    earlier: Vec<SecretPart>,
    earlier_bytes: usize,
    tail: String,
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
    pub fn push_str(&mut self, text: &str) -> Res<()> {
        check_bytes(self.earlier_bytes + self.tail.len() + text.len())?;
        self.tail.push_str(text);
        Ok(())
    }

    pub fn push(&mut self, value: &Value) -> Res<()> {
        match value {
            Value::String(text) => return self.push_str(text),
            Value::Secret(secret) => return secret.0.iter().try_for_each(|part| self.push_secret(part)),
            Value::Int(number) => drop(write!(self.tail, "{number}")),
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
                self.tail.push_str(&(*number as i64).to_string());
            }
            Value::Duration(millis) => self.tail.push_str(&format_duration(*millis)),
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
            self.earlier.push(SecretPart::Text(std::mem::take(&mut self.tail).into()));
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

impl Place<'_> {
    pub(super) fn template(&self, parts: &[TemplatePart], locals: &mut Locals) -> Res<Value> {
        let mut text = Text::default();
        self.write_parts(parts, locals, &mut text)?;
        self.evaluator.spend_on_text(text.tail.len())?;
        Ok(text.finish())
    }

    fn shown(&self, expr: &Expr, locals: &mut Locals) -> Res<Value> {
        let value = self.value(expr, locals)?;
        self.evaluator.spend_on_parts(&value).map(|()| value)
    }

    fn write_parts(&self, parts: &[TemplatePart], locals: &mut Locals, text: &mut Text) -> Res<()> {
        parts.iter().try_for_each(|part| match part {
            TemplatePart::Text(literal) => text.push_str(literal),
            TemplatePart::Value(expr) => text.push(&self.shown(expr, locals)?),
            TemplatePart::Encoded(expr) => text.push_encoded(&self.shown(expr, locals)?),
            TemplatePart::If { condition, then, otherwise } => {
                let branch = if truth(&self.value(condition, locals)?)? { then } else { otherwise };
                flow_ir::with_stack(|| self.write_parts(branch, locals, text))
            }
            TemplatePart::For { list, body } => {
                self.for_each(list, locals, |locals| flow_ir::with_stack(|| self.write_parts(body, locals, text)))
            }
        })
    }
}
