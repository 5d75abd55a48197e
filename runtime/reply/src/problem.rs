//! Why a reply does not fit, in words for both the model and the user.

use std::fmt;

use serde_json::Value as Json;

const MAX_LISTED: usize = 10;
const MAX_QUOTED_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Such as `items[1].n`. Empty for the whole value.
    pub path: String,
    pub message: String,
}

/// Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// One problem with the whole value.
    pub fn whole(message: impl Into<String>) -> Problems {
        Problems(vec![Problem { path: String::new(), message: message.into() }])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Problem { path, message }) in self.0.iter().take(MAX_LISTED).enumerate() {
            let separator = if index == 0 { "" } else { "; " };
            if path.is_empty() {
                write!(f, "{separator}{message}")
            } else {
                write!(f, "{separator}at {path}: {message}")
            }?;
        }
        match self.0.len().saturating_sub(MAX_LISTED) {
            0 => Ok(()),
            more => write!(f, "; and {more} more"),
        }
    }
}

/// Names what was found in a few words. A text is quoted whole or not at all, so that a masked value is never halved.
pub(crate) fn describe(json: &Json) -> String {
    match json {
        Json::Array(_) => "a list".to_owned(),
        Json::Object(_) => "an object".to_owned(),
        Json::String(text) if text.chars().nth(MAX_QUOTED_CHARS).is_some() => "a long text".to_owned(),
        other => other.to_string(),
    }
}
