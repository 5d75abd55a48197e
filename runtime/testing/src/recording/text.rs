//! Text as a recording holds it, so that a diff shows the line or the field that changed.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text: a string, a list of lines, or { \"json\": … }")]
pub enum Text {
    Line(String),
    Lines(Vec<String>),
    /// Only for text that is exactly this value's compact form.
    Json {
        json: Json,
    },
}

impl Text {
    pub fn of(text: &str) -> Text {
        match serde_json::from_str::<Json>(text).map(|json| (json.to_string(), json)) {
            Ok((compact, json)) if compact == text && (json.is_object() || json.is_array()) => Text::Json { json },
            _ if text.contains('\n') => Text::Lines(text.split('\n').map(str::to_owned).collect()),
            _ => Text::Line(text.to_owned()),
        }
    }

    pub fn whole(self) -> String {
        match self {
            Text::Line(line) => line,
            Text::Lines(lines) => lines.join("\n"),
            Text::Json { json } => json.to_string(),
        }
    }
}

/// A tool call's arguments: an object, or else the text as it was written.
pub fn arguments(written: &str) -> Json {
    serde_json::from_str(written).ok().filter(Json::is_object).unwrap_or_else(|| written.into())
}
