//! The field `pii`: what becomes of personal data on its way to a model, and on its way back.

use flow_machine::parse_json;
use flow_pii::{Coverage, Masker, Redactor, restore};
use flow_protocol::{Markers, Message};

use super::Inherited;
use crate::declared::*;

/// No piece of personal data is longer, but for a key, whose beginning is recognized by itself.
const LONGEST_PII_BYTES: usize = 320;

/// From the least strict to the most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pii {
    #[default]
    Off,
    Mask(Coverage),
    Redact(Coverage),
}

impl Pii {
    /// The stricter of a node's own setting and that of the agents around it.
    pub fn new(cx: &Cx, setting: args::LlmPii) -> Pii {
        let own = match setting {
            args::LlmPii::Off => Pii::Off,
            args::LlmPii::Mask => Pii::Mask(coverage(cx)),
            args::LlmPii::Redact => Pii::Redact(coverage(cx)),
        };
        cx.inherited::<Inherited>().map_or(own, |inherited| own.max(inherited.pii))
    }

    /// A text as results, events and errors may hold it.
    pub fn keep(self, text: &str) -> String {
        if let Pii::Redact(coverage) = self { Redactor::new(coverage).redact(text) } else { text.to_owned() }
    }

    /// Redacts the value's JSON text, since a key such as `phone` says what a bare number is.
    pub fn keep_value(self, value: Value) -> Value {
        if !matches!(self, Pii::Redact(_)) {
            return value;
        }
        let text = self.keep(&value.to_json().to_string());
        parse_json(&text).unwrap_or_else(|_| Value::string(text))
    }

    /// As [`Pii::keep_value`], for what must stay a map.
    pub fn keep_map(self, map: &Value) -> Value {
        let Value::Record(fields) = map else { return map.clone() };
        let keep = |(key, value): (&Name, &Value)| {
            let alone = self.keep_value(Value::record([(key.clone(), value.clone())]));
            let kept = if let Value::Record(alone) = &alone { alone.values().next().cloned() } else { None };
            (Name::from(self.keep(key)), kept.unwrap_or_default())
        };
        Value::record(fields.iter().map(keep))
    }

    pub fn keep_message(self, message: Message) -> Message {
        let Pii::Redact(coverage) = self else { return message };
        rewrite(without_exposed_payload(message, coverage), |text| self.keep(text))
    }
}

pub(crate) enum Privacy {
    Off,
    Mask(Masker),
    Redact(Redactor),
}

impl Privacy {
    pub fn new(cx: &Cx, setting: args::LlmPii) -> Privacy {
        match Pii::new(cx, setting) {
            Pii::Off => Privacy::Off,
            Pii::Mask(coverage) => Privacy::Mask(Masker::new(coverage)),
            Pii::Redact(coverage) => Privacy::Redact(Redactor::new(coverage)),
        }
    }

    pub fn mode(&self) -> Pii {
        match self {
            Privacy::Off => Pii::Off,
            Privacy::Mask(masker) => Pii::Mask(masker.coverage()),
            Privacy::Redact(redactor) => Pii::Redact(redactor.coverage()),
        }
    }

    pub fn markers(&self) -> Option<Arc<Markers>> {
        match self {
            Privacy::Mask(masker) => Some(masker.markers().clone()),
            _ => None,
        }
    }

    /// A text as a model may see it.
    pub fn hide(&mut self, text: &str) -> String {
        match self {
            Privacy::Off => text.to_owned(),
            Privacy::Mask(masker) => masker.mask(text),
            Privacy::Redact(redactor) => redactor.redact(text),
        }
    }

    pub fn hide_message(&mut self, mut message: Message) -> Message {
        let (Pii::Mask(coverage) | Pii::Redact(coverage)) = self.mode() else { return message };
        message.tool_images.clear();
        rewrite(without_exposed_payload(message, coverage), |text| self.hide(text))
    }

    /// A model's message as the flow and its tools get it.
    pub fn reveal(&mut self, message: Message) -> Message {
        match self {
            Privacy::Off => message,
            Privacy::Redact(_) => self.hide_message(message),
            Privacy::Mask(masker) => rewrite(message, |text| {
                let restored = restore(text, masker.markers());
                // Numbers what the model made up, as a later step will when it masks this history again.
                masker.mask(&restored);
                restored
            }),
        }
    }

    /// A model's reasoning, as a trajectory holds it.
    pub fn show(&self, text: &str) -> String {
        self.markers().map_or_else(|| self.mode().keep(text), |markers| restore(text, &markers))
    }

    pub fn warning(&self) -> Option<String> {
        let Privacy::Redact(redactor) = self else { return None };
        let removed: Vec<_> =
            redactor.removed().iter().map(|(kind, count)| format!("{} ({count})", kind.noun())).collect();
        (!removed.is_empty()).then(|| format!("Personal data was redacted: {}.", removed.join(", ")))
    }
}

/// Which personal data the program's edition recognizes.
pub(crate) fn coverage(cx: &Cx) -> Coverage {
    if cx.program().edition.is_first() { Coverage::Basic } else { Coverage::Full }
}

/// A text as the agents around let a model see it, where no reply comes back in which to restore it.
pub(crate) fn hide(cx: &Cx, text: &str) -> String {
    Privacy::new(cx, args::LlmPii::Off).hide(text)
}

/// At most `limit` characters. It ends before an address or a number, half of which `pii` would not recognize.
pub(crate) fn beginning(text: &str, limit: usize) -> &str {
    beginning_for(Coverage::Full, text, limit)
}

pub(crate) fn beginning_for(coverage: Coverage, text: &str, limit: usize) -> &str {
    let Some((end, _)) = text.char_indices().nth(limit) else { return text };
    let from = text.floor_char_boundary(end.saturating_sub(LONGEST_PII_BYTES));
    let around = coverage.detect(&text[from..text.floor_char_boundary(end + LONGEST_PII_BYTES)]);
    &text[..around.iter().find(|found| found.span.contains(&(end - from))).map_or(end, |found| from + found.span.start)]
}

fn rewrite(mut message: Message, mut change: impl FnMut(&str) -> String) -> Message {
    message.content = change(&message.content);
    for call in &mut message.tool_calls {
        call.arguments = change(&call.arguments);
    }
    message
}

/// A payload is signed, so one that holds personal data can only be left out.
fn without_exposed_payload(mut message: Message, coverage: Coverage) -> Message {
    message.payload.take_if(|payload| !coverage.detect(&payload.data.to_string()).is_empty());
    message
}
