//! A piece of a request, which may name secrets.

use flow_ir::SecretPart;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::declared::*;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Up to here a float holds every whole number.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

/// No two neighbours are both plain, and no plain part is empty.
#[derive(Clone, Default)]
pub(super) struct Text(Vec<Part>);

#[derive(Clone)]
enum Part {
    Plain(String),
    Secret(Name),
}

impl From<&str> for Text {
    fn from(plain: &str) -> Text {
        let mut text = Text::default();
        text.push_str(plain);
        text
    }
}

impl From<&Secret> for Text {
    fn from(secret: &Secret) -> Text {
        let mut text = Text::default();
        for part in secret.0.iter() {
            match part {
                SecretPart::Text(plain) => text.push_str(plain),
                SecretPart::Variable(name) => text.0.push(Part::Secret(name.clone())),
            }
        }
        text
    }
}

impl Text {
    /// A list or a record is written as JSON.
    pub fn of(value: &Value) -> Res<Text> {
        match value {
            Value::Secret(secret) => Ok(secret.into()),
            Value::String(text) => Ok((&**text).into()),
            Value::Time(time) => Ok(time.to_string().as_str().into()),
            Value::Duration(millis) => Ok(flow_ir::format_duration(*millis).as_str().into()),
            other => Text::json(other),
        }
    }

    pub fn json(value: &Value) -> Res<Text> {
        let mut unfit = None;
        let json = value.to_json_with(&mut |part| {
            match part {
                Value::Secret(_) => unfit = Some("a secret inside JSON text"),
                Value::File(_) => unfit = Some("a file as text"),
                _ => {}
            }
            whole_number(part).map(Json::from)
        });
        match unfit {
            Some(what) => Err(FlowError::validation(format!("Flow cannot send {what}"))),
            None => Ok(json.to_string().as_str().into()),
        }
    }

    pub fn join(items: impl IntoIterator<Item = Text>, separator: &str) -> Text {
        let mut joined = Text::default();
        for (index, item) in items.into_iter().enumerate() {
            joined.push_str(if index == 0 { "" } else { separator });
            joined.push(item);
        }
        joined
    }

    pub fn push_str(&mut self, plain: &str) {
        match self.0.last_mut() {
            Some(Part::Plain(last)) => last.push_str(plain),
            _ if plain.is_empty() => {}
            _ => self.0.push(Part::Plain(plain.to_owned())),
        }
    }

    pub fn push(&mut self, other: Text) {
        for part in other.0 {
            match part {
                Part::Plain(plain) => self.push_str(&plain),
                secret => self.0.push(secret),
            }
        }
    }

    /// Percent-encodes all but its secrets, whose values are not known here.
    pub fn encoded(&self) -> Text {
        let encode = |part: &Part| match part {
            Part::Plain(plain) => Part::Plain(utf8_percent_encode(plain, RESERVED).to_string()),
            secret => secret.clone(),
        };
        Text(self.0.iter().map(encode).collect())
    }

    pub fn without_final_slashes(mut self) -> Text {
        if let Some(Part::Plain(last)) = self.0.pop_if(|part| matches!(part, Part::Plain(_))) {
            self.push_str(last.trim_end_matches('/'));
        }
        self
    }

    pub fn contains(&self, wanted: &str) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Plain(plain) if plain.contains(wanted)))
    }

    /// `None` if it names a secret.
    pub fn plain(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Part::Plain(plain)] => Some(plain),
            _ => None,
        }
    }

    /// A string, or else a secret.
    pub fn into_value(self) -> Value {
        match self.plain() {
            Some(plain) => Value::string(plain),
            None => Value::Secret(self.into_secret()),
        }
    }

    pub fn into_secret(self) -> Secret {
        let parts = self.0.into_iter().map(|part| match part {
            Part::Plain(plain) => SecretPart::Text(plain.into()),
            Part::Secret(name) => SecretPart::Variable(name),
        });
        Secret(parts.collect())
    }
}

/// Many documents say `number` where the service takes only `5`, and not `5.0`.
pub(super) fn whole_number(value: &Value) -> Option<i64> {
    match *value {
        Value::Float(number) if number.fract() == 0.0 && number.abs() < EXACT_FLOATS => Some(number as i64),
        _ => None,
    }
}
