//! Reads one string, number or constant as the type that is wanted.

use flow_ir::{Time, Type, Value, parse_duration};
use serde_json::Value as Json;

use crate::lenient::number;

/// Floats hold every whole number below this exactly.
const EXACT_FLOATS: f64 = 9_007_199_254_740_992.0;

/// The value, if `json` is written just as `ty` asks.
pub(crate) fn exact(json: &Json, ty: &Type) -> Option<Value> {
    match (ty, json) {
        (Type::Null, Json::Null) => Some(Value::Null),
        (Type::Bool, Json::Bool(truth)) => Some(Value::Bool(*truth)),
        (Type::BoolLiteral(wanted), Json::Bool(truth)) if wanted == truth => Some(Value::Bool(*truth)),
        (Type::String, Json::String(text)) => Some(Value::string(text.as_str())),
        (Type::StringLiteral(wanted), Json::String(text)) if **wanted == **text => Some(Value::String(wanted.clone())),
        (Type::Duration, Json::String(text)) => parse_duration(text).map(Value::Duration),
        (Type::Time, Json::String(text)) => Time::parse(text).map(Value::Time),
        (Type::IntLiteral(wanted), _) => json.as_i64().filter(|number| number == wanted).map(Value::Int),
        (Type::Int(range), _) => json.as_i64().filter(|number| within(*number, *range)).map(Value::Int),
        (Type::Float(range), _) => json.as_f64().filter(|number| within(*number, *range)).map(Value::Float),
        _ => None,
    }
}

/// The value, if `json` says the same in another form, such as `"3"` for 3.
pub(crate) fn respelled(json: &Json, ty: &Type) -> Option<Value> {
    let meant = match (ty, json) {
        (Type::Int(_) | Type::IntLiteral(_), Json::Number(number)) => whole(number.as_f64()?)?,
        (Type::Int(_) | Type::IntLiteral(_) | Type::Float(_), Json::String(text)) => {
            let text = text.trim();
            let number = text.parse::<i64>().ok().map(Json::from).or_else(|| number(text))?;
            number.as_f64().and_then(whole).unwrap_or(number)
        }
        (Type::Bool | Type::BoolLiteral(_), Json::String(text)) => Json::Bool(text.trim().to_lowercase().parse().ok()?),
        (Type::Null, Json::String(text)) if text.trim().eq_ignore_ascii_case("null") => Json::Null,
        // Not a float, whose digits may have changed: 1.10 is read as 1.1.
        (Type::String, Json::Number(number)) if !number.is_f64() => Json::String(number.to_string()),
        (Type::StringLiteral(wanted), Json::String(text)) if same_word(wanted, text) => Json::from(&**wanted),
        (Type::StringLiteral(_), Json::Number(_) | Json::Bool(_)) => Json::String(json.to_string()),
        (Type::Duration, Json::String(text)) => Json::String(text.replace(' ', "")),
        // A time with no offset is sent back: its zone would be a guess.
        (Type::Time, Json::String(text)) => Json::String(text.trim().replace(" UTC", "Z").replace(" GMT", "Z")),
        _ => return None,
    };
    exact(&meant, ty)
}

/// Whether two names differ only in letter case and in how their words are joined.
pub fn same_word(a: &str, b: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        let text = text.trim();
        // A hyphen at an end or beside a digit is a sign or a range, as in `A-` and `1-2`.
        let joins_words =
            !text.starts_with('-') && !text.ends_with('-') && !text.contains(|c: char| c.is_ascii_digit());
        text.chars().filter(move |c| !(joins_words && matches!(c, '_' | '-' | ' '))).flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

fn within<N: PartialOrd>(number: N, range: Option<(N, N)>) -> bool {
    range.is_none_or(|(low, high)| low <= number && number <= high)
}

fn whole(number: f64) -> Option<Json> {
    (number.fract() == 0.0 && number.abs() < EXACT_FLOATS).then(|| Json::from(number as i64))
}
