//! The built-in functions: which does what, and those on numbers and maps.

use std::cmp::Ordering;
use std::sync::Arc;

use flow_ir::{BinaryOp, Function, Record, Value};
use rustc_hash::FxHashMap;

use super::lists::{extreme, items, slice_range};
use super::operators::{arithmetic, checked_int, field, float, number, whole};
use super::size::check_bytes;
use super::text::{slice_text, text};
use super::{Evaluator, damaged, parse_json, unexpected};
use crate::Res;

impl Evaluator {
    pub(super) fn call(&self, function: Function, arguments: &[Value]) -> Res<Value> {
        use Function::*;
        for argument in arguments {
            match (function, argument) {
                (_, Value::String(text)) => self.spend_on_text(text.len())?,
                (Len | Slice, _) => {}
                (Join | Min | Max | Unique | Pick | ToJson, _) => self.spend_on(argument)?,
                (_, Value::List(items)) => self.spend(items.len())?,
                (_, Value::Record(fields)) => self.spend(fields.len())?,
                _ => {}
            }
        }
        let string = |text: &str| check_bytes(text.len()).map(|()| Value::string(text));
        match (function, arguments) {
            (Len, [Value::String(text)]) => Ok(Value::Int(text.chars().count() as i64)),
            (Len, [Value::Record(fields)]) => Ok(Value::Int(fields.len() as i64)),
            (Len, [list]) => Ok(Value::Int(items(list)?.len() as i64)),

            (Join, [list]) => self.join(items(list)?, ""),
            (Join, [list, separator]) => self.join(items(list)?, text(separator)?),
            (Split, [value, separator]) => self.split(text(value)?, text(separator)?),
            (Trim, [value]) => string(text(value)?.trim()),
            (Lower, [value]) => string(&text(value)?.to_lowercase()),
            (Upper, [value]) => string(&text(value)?.to_uppercase()),
            (Replace, [value, old, new]) => self.replace(text(value)?, text(old)?, text(new)?),
            (StartsWith, [value, prefix]) => Ok(Value::Bool(text(value)?.starts_with(text(prefix)?))),
            (EndsWith, [value, suffix]) => Ok(Value::Bool(text(value)?.ends_with(text(suffix)?))),
            (Matches, [value, regex]) => self.matches(text(value)?, text(regex)?),
            (Words, [value]) => self.words(text(value)?),
            (IndexOf, [list, item]) => self.index_of(items(list)?, item),
            (Slice, [value, start]) => self.slice(value, start, &Value::Null),
            (Slice, [value, start, end]) => self.slice(value, start, end),

            (Range, [end]) => self.range(0, integer(end)?),
            (Range, [start, end]) => self.range(integer(start)?, integer(end)?),
            (Sum, [list]) => match items(list)? {
                [] => Ok(Value::Int(0)),
                [first, rest @ ..] => {
                    rest.iter().try_fold(first.clone(), |sum, item| arithmetic(BinaryOp::Add, &sum, item))
                }
            },
            (Min, [list]) => extreme(items(list)?, Ordering::Less),
            (Min, several) => extreme(several, Ordering::Less),
            (Max, [list]) => extreme(items(list)?, Ordering::Greater),
            (Max, several) => extreme(several, Ordering::Greater),
            (Round | Floor | Ceil, [whole @ Value::Int(_)]) => Ok(whole.clone()),
            (Round, [value]) => checked_int(whole(number(value)?.round())),
            (Round, [value, digits]) if self.program.edition.is_first() => {
                round_scaled(number(value)?, integer(digits)?)
            }
            (Round, [value, digits]) => round_to(number(value)?, integer(digits)?),
            (Floor, [value]) => checked_int(whole(number(value)?.floor())),
            (Ceil, [value]) => checked_int(whole(number(value)?.ceil())),
            (Abs, [Value::Int(number)]) => checked_int(number.checked_abs()),
            (Abs, [duration @ Value::Duration(_)]) => Ok(duration.clone()),
            (Abs, [value]) => float(number(value)?.abs()),

            (Sort, [list]) => self.sort_by(items(list)?, None),
            (SortBy, [list, path]) => self.sort_by(items(list)?, Some(text(path)?)),
            (Reverse, [list]) => Ok(Value::list(items(list)?.iter().rev().cloned())),
            (Unique, [list]) => self.unique(items(list)?),
            (Flatten, [lists]) => {
                let mut flat = self.new_list();
                items(lists)?.iter().try_for_each(|list| flat.extend(list)).map(|()| flat.finish())
            }

            (Keys, [map]) => Ok(Value::list(entries(map)?.keys().cloned().map(Value::String))),
            (Values, [map]) => Ok(Value::list(entries(map)?.values().cloned())),
            (ToMap, [list]) => self.map_of(items(list)?),
            (Pick, [value, paths]) => {
                let paths = items(paths)?.iter().map(|path| Ok(text(path)?.split('.').collect()));
                Ok(pick(value, paths.collect::<Res<_>>()?).unwrap_or_else(|| Value::Record(Arc::default())))
            }
            (ToJson, [value]) => string(&value.to_json().to_string()),
            (ParseJson, [value]) => self.sizes.check(parse_json(text(value)?)?),
            (ParseInt, [value]) => Ok(text(value)?.trim().parse().map(Value::Int).unwrap_or_default()),
            (ParseFloat, [value]) => {
                Ok(text(value)?.trim().parse().ok().and_then(|parsed| float(parsed).ok()).unwrap_or_default())
            }

            _ => Err(damaged(&format!("a call of `{}` with {} arguments", function.name(), arguments.len()))),
        }
    }

    fn map_of(&self, list: &[Value]) -> Res<Value> {
        let entry = |entry| match field(entry, "key")? {
            Value::String(key) => self.spend_on_text(key.len()).and(field(entry, "value")).map(|value| (key, value)),
            other => Err(unexpected(&other, "a key")),
        };
        Ok(Value::Record(Arc::new(list.iter().map(entry).collect::<Res<_>>()?)))
    }

    fn slice(&self, value: &Value, start: &Value, end: &Value) -> Res<Value> {
        let (start, end) = (integer(start)?, if end.is_null() { i64::MAX } else { integer(end)? });
        if let Value::String(text) = value {
            return Ok(Value::string(slice_text(text, slice_range(text.chars().count(), start, end))));
        }
        let items = items(value)?;
        let kept = &items[slice_range(items.len(), start, end)];
        self.spend(kept.len()).map(|()| Value::list(kept.iter().cloned()))
    }
}

fn integer(value: &Value) -> Res<i64> {
    match value {
        Value::Int(number) => Ok(*number),
        other => Err(unexpected(other, "an int")),
    }
}

fn entries(value: &Value) -> Res<&Record> {
    match value {
        Value::Record(fields) => Ok(fields),
        other => Err(unexpected(other, "a map")),
    }
}

/// The first edition's rounding, by which 1.005 is 1.
fn round_scaled(number: f64, digits: i64) -> Res<Value> {
    let scale = 10f64.powi(digits.unsigned_abs().min(308) as i32);
    let rounded = if digits < 0 { (number / scale).round() * scale } else { (number * scale).round() / scale };
    // A number too large to scale has no digits there to lose.
    float(if digits >= 0 && !rounded.is_finite() { number } else { rounded })
}

/// Rounds the number as it is written. The float nearest to 1.005 is a little less, and would round down.
fn round_to(number: f64, digits: i64) -> Res<Value> {
    // Past any digit of any float.
    const FAR: i64 = 400;
    let written = format!("{:e}", number.abs());
    let (mantissa, exponent) = written.split_once('e').unwrap_or_default();
    let figures = mantissa.replace('.', "");
    let digits = digits.clamp(-FAR, FAR);
    let Ok(kept) = usize::try_from(exponent.parse::<i64>().unwrap_or_default() + 1 + digits) else { return float(0.0) };
    let Some(next) = figures.as_bytes().get(kept) else { return float(number) };
    match figures[..kept].parse::<u64>().unwrap_or_default() + u64::from(*next >= b'5') {
        0 => float(0.0),
        units => float(format!("{units}e{}", -digits).parse::<f64>().unwrap_or(f64::INFINITY).copysign(number)),
    }
}

/// `None` if no path leads anywhere. Fields keep their order.
fn pick(value: &Value, paths: Vec<Vec<&str>>) -> Option<Value> {
    if paths.iter().any(Vec::is_empty) {
        return Some(value.clone());
    }
    let mut by_field: FxHashMap<&str, Vec<Vec<&str>>> = FxHashMap::default();
    paths.into_iter().for_each(|mut path| by_field.entry(path.remove(0)).or_default().push(path));
    let kept = entries(value)
        .ok()?
        .iter()
        .filter_map(|(key, item)| Some((key.clone(), pick(item, by_field.remove(&**key)?)?)));
    Some(kept.collect::<Record>()).filter(|kept| !kept.is_empty()).map(|kept| Value::Record(Arc::new(kept)))
}
