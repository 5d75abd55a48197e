//! Runs the built-in functions, which [`flow_ir::with_functions`] defines, and holds their work on numbers and maps.

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::Arc;

use flow_ir::{BinaryOp, Function, Property, Record, Time, Value};
use rustc_hash::FxHashMap;

use super::lists::{extreme, items, slice_range};
use super::operators::{arithmetic, checked_int, field, float, int, number, whole};
use super::size::check_bytes;
use super::text::{slice_text, text};
use super::{Evaluator, damaged, parse_json, unexpected};
use crate::Res;

/// The type of a parameter of a function's `run`.
trait Parameter<'v>: Sized {
    /// The fewest and the most arguments that it takes.
    const COUNT: (usize, usize) = (1, 1);

    /// Reads it from the start of the arguments that are left, of which there are enough.
    fn read(left: &'v [Value]) -> Res<Self>;
}

macro_rules! parameters {
    ($lifetime:lifetime: $($ty:ty = $read:expr,)*) => {$(
        impl<$lifetime> Parameter<$lifetime> for $ty {
            fn read(left: &$lifetime [Value]) -> Res<Self> {
                $read(&left[0])
            }
        }
    )*};
}

parameters!('v: &'v Value = Ok, &'v str = text, i64 = integer, f64 = number, Time = crate::calendar::time, &'v [Value] = items, &'v Record = entries,);

/// It may be left out, or be `null`.
impl<'v, T: Parameter<'v>> Parameter<'v> for Option<T> {
    const COUNT: (usize, usize) = (0, 1);

    fn read(left: &'v [Value]) -> Res<Self> {
        left.first().filter(|value| !value.is_null()).map(|_| T::read(left)).transpose()
    }
}

/// The items of one list, or several arguments.
struct ListOrSeveral<'v>(&'v [Value]);

impl<'v> Parameter<'v> for ListOrSeveral<'v> {
    const COUNT: (usize, usize) = (1, usize::MAX);

    fn read(left: &'v [Value]) -> Res<Self> {
        Ok(ListOrSeveral(if let [list] = left { items(list)? } else { left }))
    }
}

fn next<'v, T: Parameter<'v>>(left: &mut &'v [Value]) -> Res<T> {
    let all = *left;
    *left = all.get(1..).unwrap_or_default();
    T::read(all)
}

macro_rules! implement {
    ($($variant:ident $name:literal $signature:literal $([$($property:ident),*])? {
        doc: $doc:literal,
        $(check: $check:expr,)?
        run: |$evaluator:pat_param $(, $parameter:ident: $ty:ty)*| $body:expr,
    })*) => {
        /// How many arguments a call may have.
        pub fn arity(function: Function) -> RangeInclusive<usize> {
            let counts: &[(usize, usize)] = match function {
                $(Function::$variant => &[$(<$ty as Parameter>::COUNT),*],)*
            };
            counts.iter().map(|count| count.0).sum()..=counts.iter().map(|count| count.1).fold(0, usize::saturating_add)
        }

        fn run(evaluator: &Evaluator, function: Function, mut left: &[Value]) -> Res<Value> {
            match function {
                $(Function::$variant => {
                    let $evaluator = evaluator;
                    $(let $parameter: $ty = next(&mut left)?;)*
                    $body
                })*
            }
        }
    };
}

flow_ir::with_functions!(implement);

impl Evaluator {
    pub(super) fn call(&self, function: Function, arguments: &[Value]) -> Res<Value> {
        for argument in arguments {
            match argument {
                Value::String(text) => self.spend_on_text(text.len())?,
                _ if function.has(Property::ReadsNoItems) => {}
                _ if function.has(Property::ReadsDeeply) => self.spend_on(argument)?,
                Value::List(items) => self.spend(items.len())?,
                Value::Record(fields) => self.spend(fields.len())?,
                _ => {}
            }
        }
        if !arity(function).contains(&arguments.len()) {
            return Err(damaged(&format!("a call of `{}` with {} arguments", function.name(), arguments.len())));
        }
        if !self.program.writes_html {
            return run(self, function, arguments);
        }
        let result = run(self, function, arguments)?;
        self.mark_result(function, arguments, &result).map(|()| result)
    }

    fn map_of(&self, list: &[Value]) -> Res<Value> {
        let entry = |entry| match field(entry, "key")? {
            Value::String(key) => self.spend_on_text(key.len()).and(field(entry, "value")).map(|value| (key, value)),
            other => Err(unexpected(&other, "a key")),
        };
        Ok(Value::Record(Arc::new(list.iter().map(entry).collect::<Res<_>>()?)))
    }

    fn slice(&self, value: &Value, start: i64, end: i64) -> Res<Value> {
        if let Value::String(text) = value {
            return Ok(Value::string(slice_text(text, slice_range(text.chars().count(), start, end))));
        }
        let items = items(value)?;
        let kept = &items[slice_range(items.len(), start, end)];
        self.spend(kept.len()).map(|()| Value::list(kept.iter().cloned()))
    }
}

fn string(text: &str) -> Res<Value> {
    check_bytes(text.len()).map(|()| Value::string(text))
}

fn rounded(value: &Value, round: fn(f64) -> f64) -> Res<Value> {
    if let Value::Int(_) = value { Ok(value.clone()) } else { checked_int(whole(round(number(value)?))) }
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
