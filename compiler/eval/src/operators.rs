//! Operators, fields and indexes.

use std::borrow::Cow;
use std::cmp::Ordering;

use flow_ir::{BinaryOp, Record, Resource, UnaryOp, Value};
use flow_protocol::FlowError;

use super::peek::field_of;
use super::template::Text;
use super::{Evaluator, truth, unexpected};
use crate::Res;

pub(super) fn field(base: &Value, name: &str) -> Res<Value> {
    Ok(match (base, name) {
        (Value::Null, _) => Value::Null,
        (Value::Record(fields), _) => readable(fields.get(name))?,
        (Value::File(file), "name") => Value::string(&*file.name),
        (Value::File(file), "mediaType") => Value::string(&*file.media_type),
        (Value::File(file), "size") => int(file.size),
        (Value::Resource(resource), "name") => Value::String(resource.name.clone()),
        (Value::Resource(resource), "description") => Value::String(description(resource)),
        _ => return Err(unexpected(base, &format!("a value with the field `{name}`"))),
    })
}

/// The field at the end of a path, borrowed if only records lead to it.
#[inline(always)]
pub(super) fn field_at<'v>(base: &'v Value, path: &[&str]) -> Res<Cow<'v, Value>> {
    match path.iter().try_fold(base, |base, name| field_of(base, |record| record.get(name))) {
        Some(found) => Ok(Cow::Borrowed(found)),
        None => path.iter().try_fold(base.clone(), |base, name| field(&base, name)).map(Cow::Owned),
    }
}

fn readable(part: Option<&Value>) -> Res<Value> {
    match part {
        Some(Value::Unreadable(reason)) => Err(FlowError::validation(&**reason)),
        part => Ok(part.cloned().unwrap_or_default()),
    }
}

/// A `toolInstance` without a description of its own has that of its tool.
fn description(resource: &Resource) -> flow_ir::Name {
    match (resource.fields.get("description"), &resource.doc, resource.fields.get("tool")) {
        (Some(Value::String(description)), _, _) | (_, Some(description), _) => description.clone(),
        (_, _, Some(Value::Resource(tool))) => description(tool),
        _ => "".into(),
    }
}

pub(super) fn unary(op: UnaryOp, operand: &Value) -> Res<Value> {
    match (op, operand) {
        (UnaryOp::Not, _) => Ok(Value::Bool(!truth(operand)?)),
        (UnaryOp::Negate, Value::Int(number)) => checked_int(number.checked_neg()),
        (UnaryOp::Negate, Value::Float(number)) => Ok(Value::Float(-number)),
        (UnaryOp::Negate, _) => Err(unexpected(operand, "a number")),
    }
}

impl Evaluator {
    pub(super) fn index(&self, base: &Value, index: &Value) -> Res<Value> {
        let item = match (base, index) {
            (Value::Null, _) => None,
            (Value::List(items), Value::Int(index)) => {
                let position = if *index < 0 { index + items.len() as i64 } else { *index };
                usize::try_from(position).ok().and_then(|position| items.get(position))
            }
            (Value::Record(fields), Value::String(key)) => self.look_up(fields, key)?,
            (Value::List(_) | Value::Record(_), _) => return Err(unexpected(index, "an index")),
            _ => return Err(unexpected(base, "a list or a map")),
        };
        readable(item)
    }

    fn look_up<'a>(&self, fields: &'a Record, key: &str) -> Res<Option<&'a Value>> {
        self.spend_on_text(key.len()).map(|()| fields.get(key))
    }

    fn order(&self, left: &Value, right: &Value) -> Res<Ordering> {
        if let (Value::String(left), Value::String(right)) = (left, right) {
            self.spend_on_text(left.len().min(right.len()))?;
        }
        compare(left, right)
    }

    /// Any operator that needs both of its sides.
    pub(super) fn binary(&self, op: BinaryOp, left: &Value, right: &Value) -> Res<Value> {
        Ok(Value::Bool(match op {
            BinaryOp::Equal => self.equal(left, right)?,
            BinaryOp::NotEqual => !self.equal(left, right)?,
            BinaryOp::Less => self.order(left, right)?.is_lt(),
            BinaryOp::LessOrEqual => self.order(left, right)?.is_le(),
            BinaryOp::Greater => self.order(left, right)?.is_gt(),
            BinaryOp::GreaterOrEqual => self.order(left, right)?.is_ge(),
            BinaryOp::In => self.contains(right, left)?,
            _ => return self.combine(op, left, right),
        }))
    }

    fn combine(&self, op: BinaryOp, left: &Value, right: &Value) -> Res<Value> {
        match (op, left, right) {
            (BinaryOp::Add, Value::String(_) | Value::Secret(_), Value::String(_) | Value::Secret(_)) => {
                let mut text = Text::default();
                self.write_with_holes(left, &mut text).and_then(|()| self.write_with_holes(right, &mut text))?;
                let joined = self.finish(text);
                if self.program.writes_html {
                    self.mark_joined(&joined, &mut [left, right].into_iter())?;
                }
                self.spend_on_text(joined.as_str().map_or(0, str::len)).map(|()| joined)
            }
            (BinaryOp::Add, Value::List(_), _) => {
                let mut list = self.new_list();
                list.extend(left).and_then(|()| list.extend(right)).map(|()| list.finish())
            }
            _ => arithmetic(op, left, right),
        }
    }

    pub(super) fn equal(&self, left: &Value, right: &Value) -> Res<bool> {
        self.spend(1)?;
        Ok(match (left, right) {
            (Value::Int(_), Value::Float(_)) | (Value::Float(_), Value::Int(_)) => compare(left, right)?.is_eq(),
            (Value::BigInt(digits), Value::Float(number)) | (Value::Float(number), Value::BigInt(digits)) => {
                **digits == *format!("{number:.0}")
            }
            (Value::String(one), Value::String(other)) => {
                one.len() == other.len() && {
                    self.spend_on_text(one.len())?;
                    flow_ir::same_text(one, other)
                }
            }
            (Value::List(left), Value::List(right)) => {
                left.len() == right.len() && self.all_equal(left.iter().zip(right.iter().map(|item| Ok(Some(item)))))?
            }
            (Value::Record(left), Value::Record(right)) => {
                left.len() == right.len()
                    && self.all_equal(left.iter().map(|(key, item)| (item, self.look_up(right, key))))?
            }
            _ => left == right,
        })
    }

    fn all_equal<'a>(&self, pairs: impl Iterator<Item = (&'a Value, Res<Option<&'a Value>>)>) -> Res<bool> {
        for (left, right) in pairs {
            if !right?.map_or(Ok(false), |right| self.equal(left, right))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn contains(&self, whole: &Value, part: &Value) -> Res<bool> {
        match (whole, part) {
            (Value::List(items), _) => Ok(!self.index_of(items, part)?.is_null()),
            (Value::Record(fields), Value::String(key)) => Ok(self.look_up(fields, key)?.is_some()),
            (Value::String(text), Value::String(part)) => {
                self.spend_on_text(text.len()).map(|()| text.contains(&**part))
            }
            (Value::Record(_) | Value::String(_), _) => Err(unexpected(part, "a string")),
            _ => Err(unexpected(whole, "a list, a map or a string")),
        }
    }
}

pub(super) fn compare(left: &Value, right: &Value) -> Res<Ordering> {
    match (left, right) {
        (Value::Int(left), Value::Int(right)) | (Value::Duration(left), Value::Duration(right)) => Ok(left.cmp(right)),
        (Value::Time(left), Value::Time(right)) => Ok(left.cmp(right)),
        (Value::String(left), Value::String(right)) => Ok(left.cmp(right)),
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(right).unwrap_or(Ordering::Equal)),
        // Exact also past 2^53, where a float cannot hold every int.
        (Value::Int(int), Value::Float(float)) => {
            Ok(i128::from(*int).cmp(&(*float as i128)).then(0.0.partial_cmp(&float.fract()).unwrap_or(Ordering::Equal)))
        }
        (Value::Float(_), Value::Int(_)) => compare(right, left).map(Ordering::reverse),
        (Value::Int(_) | Value::Float(_) | Value::Duration(_) | Value::Time(_) | Value::String(_), _) => {
            Err(unexpected(right, "a value to compare with"))
        }
        _ => Err(unexpected(left, "a number, a string, a duration or a time")),
    }
}

pub(super) fn arithmetic(op: BinaryOp, left: &Value, right: &Value) -> Res<Value> {
    use BinaryOp::{Add, Divide, Multiply, Remainder, Subtract};
    if matches!(op, Divide | Remainder) && matches!(right, Value::Int(0) | Value::Float(0.0) | Value::Duration(0)) {
        return Err(FlowError::validation("division by zero"));
    }
    match (op, left, right) {
        (Add, Value::Int(a), Value::Int(b)) => checked_int(a.checked_add(*b)),
        (Subtract, Value::Int(a), Value::Int(b)) => checked_int(a.checked_sub(*b)),
        (Multiply, Value::Int(a), Value::Int(b)) => checked_int(a.checked_mul(*b)),
        (Remainder, Value::Int(a), Value::Int(b)) => Ok(Value::Int(a.wrapping_rem(*b))),
        (Add, Value::Duration(a), Value::Duration(b)) => duration(a.checked_add(*b)),
        (Subtract, Value::Duration(a), Value::Duration(b)) => duration(a.checked_sub(*b)),
        (Add, Value::Time(time), Value::Duration(millis)) | (Add, Value::Duration(millis), Value::Time(time)) => {
            crate::calendar::shifted(*time, *millis)
        }
        (Subtract, Value::Time(time), Value::Duration(millis)) => crate::calendar::shifted(*time, -millis),
        (Subtract, Value::Time(a), Value::Time(b)) => crate::calendar::elapsed(*a, *b),
        (Divide, Value::Duration(a), Value::Duration(b)) => float(*a as f64 / *b as f64),
        (Multiply, Value::Duration(millis), factor) | (Multiply, factor, Value::Duration(millis)) => {
            duration(whole((*millis as f64 * number(factor)?).round()))
        }
        (Divide, Value::Duration(millis), divisor) => duration(whole((*millis as f64 / number(divisor)?).round())),
        (Add, ..) => float(number(left)? + number(right)?),
        (Subtract, ..) => float(number(left)? - number(right)?),
        (Multiply, ..) => float(number(left)? * number(right)?),
        (Divide, ..) => float(number(left)? / number(right)?),
        _ => float(number(left)? % number(right)?),
    }
}

pub(super) fn number(value: &Value) -> Res<f64> {
    value.as_float().ok_or_else(|| unexpected(value, "a number"))
}

/// The int that equals this float, if there is one.
pub fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(&number)).then_some(number as i64)
}

/// A count or a position.
pub fn int(number: impl TryInto<i64>) -> Value {
    Value::Int(number.try_into().unwrap_or(i64::MAX))
}

pub(super) fn checked_int(result: Option<i64>) -> Res<Value> {
    result.map(Value::Int).ok_or_else(|| FlowError::validation("overflow: the result does not fit a 64-bit int"))
}

pub(super) fn float(result: f64) -> Res<Value> {
    match result.is_finite() {
        true => Ok(Value::Float(result)),
        false => Err(FlowError::validation("overflow: the result does not fit a float")),
    }
}

fn duration(millis: Option<i64>) -> Res<Value> {
    match millis {
        Some(millis @ 0..) => Ok(Value::Duration(millis)),
        Some(_) => Err(FlowError::validation("a duration cannot be negative")),
        None => Err(FlowError::validation("overflow: the result does not fit a duration")),
    }
}
