//! Fitting a value to a type: the conversions that the checker proved, and the validation of all that comes from outside.

use std::cell::Cell;
use std::sync::Arc;

use flow_ir::{Field, Program, Record, Resource, Secret, Sort, Time, Type, Value, format_duration, parse_duration};
use flow_protocol::FlowError;

use crate::mismatch::{Mismatch, Step, describe};
use crate::size::too_deep;
use crate::{MAX_STEPS, MAX_VALUE_DEPTH, Res, Shapes, whole};

/// What the names in types and values stand for.
pub trait Definitions {
    /// Follows names to the type that they stand for.
    fn resolve<'a>(&'a self, ty: &'a Type) -> &'a Type;

    /// The sort that a kind of resource declares.
    fn sort_of(&self, kind: &str) -> Option<Sort>;
}

impl Definitions for Program {
    fn resolve<'a>(&'a self, ty: &'a Type) -> &'a Type {
        Program::resolve(self, ty)
    }

    fn sort_of(&self, kind: &str) -> Option<Sort> {
        self.kinds.get(kind)?.result.connector_sort()
    }
}

/// Makes a `file` or a `secret` from the JSON that stands for it, or says why it cannot.
/// Asked for a `[file]`, it gives the list that one path stands for.
pub type Reader<'a> = dyn Fn(&Type, &Value) -> Result<Value, String> + 'a;

/// Checks a value from outside and converts it. Without a `reader`, no JSON is a file and any string is a secret.
pub fn validate(program: &Program, value: &Value, ty: &Type, reader: Option<&Reader>) -> Result<Value, Mismatch> {
    Fitter { reader, ..Fitter::new(program, None, true, MAX_STEPS, &Shapes::default()) }.run(value, ty)
}

/// A conversion that can fail only on a range or a limit.
pub fn convert(program: &Program, value: &Value, ty: &Type, argument: Option<&Type>) -> Res<Value> {
    Fitter::new(program, argument, false, MAX_STEPS, &Shapes::default()).run(value, ty).map_err(unconvertible)
}

pub(crate) fn unconvertible(mismatch: Mismatch) -> FlowError {
    match mismatch.right_sort {
        true => mismatch.into(),
        false => FlowError::internal(format!("{mismatch}, which the checker should have excluded")),
    }
}

pub(crate) struct Fitter<'a> {
    definitions: &'a dyn Definitions,
    argument: Option<&'a Type>,
    reader: Option<&'a Reader<'a>>,
    from_outside: bool,
    max_steps: u64,
    shapes: &'a Shapes,
    steps: Cell<u64>,
    /// What fitting has changed so far. The case of a union that changes least wins.
    changes: Cell<u64>,
    /// Some part could not be looked at, so a mismatch does not show that the value is of another type.
    gave_up: Cell<bool>,
}

/// `None` when the value fits as it is, so that nothing is copied.
type Fitted = Result<Option<Value>, Mismatch>;

/// A dropped field loses data, which is worse than any number of changes that do not.
const DROPPED_FIELD: u64 = 1 << 20;

/// From here on a float may be another number than the one that was written.
const EXACT_FLOATS: u64 = 1 << 53;

impl<'a> Fitter<'a> {
    pub fn new(
        definitions: &'a dyn Definitions,
        argument: Option<&'a Type>,
        from_outside: bool,
        max_steps: u64,
        shapes: &'a Shapes,
    ) -> Self {
        let (steps, changes, gave_up) = Default::default();
        Fitter { definitions, argument, reader: None, from_outside, max_steps, shapes, steps, changes, gave_up }
    }

    pub fn run(&self, value: &Value, ty: &Type) -> Result<Value, Mismatch> {
        Ok(self.fit(value, ty, 0)?.unwrap_or_else(|| value.clone()))
    }

    /// Whether [`Fitter::run`] would take the value, and the steps that it took to tell.
    pub fn admits(&self, value: &Value, ty: &Type) -> Result<(bool, u64), Mismatch> {
        match self.fit(value, ty, 0) {
            Err(mismatch) if self.gave_up.get() => Err(mismatch),
            fitted => Ok((fitted.is_ok(), self.steps.get())),
        }
    }

    fn give_up(&self, reason: String) -> Fitted {
        self.gave_up.set(true);
        Err(Mismatch::limit(reason))
    }

    fn changed(&self, value: Value) -> Fitted {
        self.note(1);
        Ok(Some(value))
    }

    fn note(&self, changes: u64) {
        self.changes.set(self.changes.get().saturating_add(changes));
    }

    fn fit(&self, value: &Value, written: &Type, depth: usize) -> Fitted {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > self.max_steps {
            return self.give_up(format!("checking a value takes more than {MAX_STEPS} steps"));
        }
        if depth >= MAX_VALUE_DEPTH && matches!(value, Value::List(_) | Value::Record(_)) {
            return self.give_up(too_deep());
        }
        let ty = self.definitions.resolve(written);
        let fits_if = |holds: bool| if holds { Ok(None) } else { Err(Mismatch::expected(ty, value)) };
        let within = |holds: bool| if holds { Ok(()) } else { Err(Mismatch::out_of_range(ty, value)) };
        match (ty, value) {
            (_, Value::Unreadable(reason)) => self.give_up(reason.to_string()),
            (Type::Any, _)
            | (Type::Null | Type::Optional(_), Value::Null)
            | (Type::Bool, Value::Bool(_))
            | (Type::String, Value::String(_))
            | (Type::Duration, Value::Duration(_))
            | (Type::Time, Value::Time(_))
            | (Type::File, Value::File(_))
            | (Type::Secret | Type::SecretJson, Value::Secret(_)) => Ok(None),
            (Type::Resource(Sort::Tool), Value::Resource(it)) if flow_ir::Dialect::of(&it.kind).is_some() => Ok(None),
            (Type::Resource(wanted), Value::Resource(resource)) => fits_if(self.sort_of(resource).fits(*wanted)),
            (Type::Param, _) => self.fit(value, self.argument.unwrap_or(&Type::Json), depth),
            (Type::Optional(inner), _) => self.fit(value, inner, depth),
            (Type::Union(cases), _) => flow_ir::with_stack(|| self.union(value, ty, cases, depth)),

            (Type::StringLiteral(wanted), Value::String(text)) => fits_if(wanted == text),
            (Type::IntLiteral(wanted), Value::Int(number)) => fits_if(wanted == number),
            (Type::BoolLiteral(wanted), Value::Bool(truth)) => fits_if(wanted == truth),
            (Type::Int(range), Value::Int(number)) => {
                within(range.is_none_or(|(low, high)| (low..=high).contains(number))).map(|()| None)
            }
            (Type::Float(range), Value::Float(number)) => {
                within(range.is_none_or(|(low, high)| (low..=high).contains(number))).map(|()| None)
            }
            (Type::Float(_), Value::Int(number)) => self.refit(Value::Float(*number as f64), ty, depth),
            (Type::Float(_), Value::BigInt(digits)) => match digits.parse::<f64>() {
                Ok(number) if number.is_finite() => self.refit(Value::Float(number), ty, depth),
                _ => fits_if(false),
            },
            (Type::Int(_) | Type::IntLiteral(_), Value::Float(number)) if self.from_outside => match whole(*number) {
                Some(number) if number.unsigned_abs() < EXACT_FLOATS => self.refit(Value::Int(number), ty, depth),
                _ => fits_if(false),
            },
            (Type::Duration, Value::String(text)) if self.from_outside => match parse_duration(text) {
                Some(millis) => self.changed(Value::Duration(millis)),
                None => fits_if(false),
            },
            (Type::Time, Value::String(text)) if self.from_outside => match Time::parse(text) {
                Some(time) => self.changed(Value::Time(time)),
                None => fits_if(false),
            },
            // Reading counts as no change, so that where a file or a string would do, a path that exists is the file.
            (Type::File | Type::Secret, _) if let Some(reader) = self.reader => {
                reader(ty, value).map(Some).map_err(Mismatch::new)
            }
            (Type::List(item), Value::List(_) | Value::String(_))
                if let (Some(reader), Type::File) = (self.reader, self.definitions.resolve(item)) =>
            {
                read_files(value, reader).map(Some)
            }
            (Type::Secret, Value::String(text)) => self.changed(Value::Secret(Secret::text(text.clone()))),

            (Type::Json | Type::SecretJson, _) => self.json(value, ty, depth),
            (Type::List(item), Value::List(items)) => self.list(items, item, depth),
            (Type::Map(item), Value::Record(entries)) => self.map(entries, item, depth),
            (Type::Record(fields), Value::Record(given)) => self.record(given, fields, depth),
            (Type::Record(_), _) => Err(Mismatch::expected(written, value)),
            _ => fits_if(false),
        }
    }

    /// A flow and an MCP server's tool are of no declared kind.
    fn sort_of(&self, resource: &Resource) -> Sort {
        self.definitions.sort_of(&resource.kind).unwrap_or(Sort::Tool)
    }

    fn refit(&self, value: Value, ty: &Type, depth: usize) -> Fitted {
        self.fit(&value, ty, depth).and_then(|_| self.changed(value))
    }

    fn json(&self, value: &Value, ty: &Type, depth: usize) -> Fitted {
        match value {
            Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::String(_) => Ok(None),
            Value::BigInt(digits) if digits.parse::<u64>().is_ok() => Ok(None),
            Value::BigInt(_) => Err(Mismatch::limit(format!(
                "{} has too many digits to keep as JSON; read it as a `float`, or have it sent as a string",
                describe(value)
            ))),
            Value::Duration(millis) => self.changed(Value::string(format_duration(*millis))),
            Value::Time(time) => self.changed(Value::string(time.to_string())),
            Value::List(items) => self.list(items, ty, depth),
            Value::Record(entries) => self.map(entries, ty, depth),
            Value::Unreadable(_) | Value::File(_) | Value::Secret(_) | Value::Resource(_) => {
                Err(Mismatch::expected(ty, value))
            }
        }
    }

    fn list(&self, items: &[Value], ty: &Type, depth: usize) -> Fitted {
        let mut copy: Option<Vec<Value>> = None;
        for (index, item) in items.iter().enumerate() {
            if let Some(fitted) = self.fit(item, ty, depth + 1).map_err(|error| error.under(Step::Index(index)))? {
                copy.get_or_insert_with(|| items.to_vec())[index] = fitted;
            }
        }
        Ok(copy.map(|items| Value::List(Arc::new(items))))
    }

    fn map(&self, entries: &Record, ty: &Type, depth: usize) -> Fitted {
        let mut copy: Option<Record> = None;
        for (index, (key, item)) in entries.iter().enumerate() {
            if let Some(fitted) = self.fit(item, ty, depth + 1).map_err(|error| error.under(Step::Key(key.clone())))? {
                copy.get_or_insert_with(|| entries.clone())[index] = fitted;
            }
        }
        Ok(copy.map(|entries| Value::Record(Arc::new(entries))))
    }

    fn record(&self, given: &Record, fields: &[Field], depth: usize) -> Fitted {
        let mut copy: Option<Record> = None;
        let (mut kept, mut found) = (0, 0);
        let first = |count| {
            let mut copy = self.shapes.begin(fields, fields.len());
            given.iter().take(count).for_each(|(key, item)| copy.set(key, item.clone()));
            copy
        };
        for field in fields.iter().filter(|field| self.argument.is_some() || *field.ty.required() != Type::Param) {
            let in_place = given.get_index(kept).filter(|(key, _)| **key == field.name).map(|(_, item)| item);
            let item = in_place.or_else(|| given.get(&field.name));
            let fitted = match item {
                Some(item) => self.fit(item, &field.ty, depth + 1),
                None => match self.fit(&Value::Null, &field.ty, depth + 1) {
                    Ok(_) => self.changed(Value::Null),
                    Err(_) => Err(Mismatch::missing(&field.ty)),
                },
            };
            let fitted = fitted.map_err(|error| error.under(Step::Key(field.name.clone())))?;
            if fitted.is_some() || in_place.is_none() || copy.is_some() {
                let item = fitted.or_else(|| item.cloned()).unwrap_or_default();
                copy.get_or_insert_with(|| first(kept)).set(&field.name, item);
            }
            kept += 1;
            found += usize::from(item.is_some());
        }
        if found < given.len() {
            self.note((given.len() - found) as u64 * DROPPED_FIELD);
            copy.get_or_insert_with(|| first(kept));
        }
        Ok(copy.inspect(|copy| self.shapes.end(fields, copy)).map(|fields| Value::Record(Arc::new(fields))))
    }

    fn union(&self, value: &Value, union: &Type, cases: &[Type], depth: usize) -> Fitted {
        let before = self.changes.get();
        let mut best: Option<(u64, Option<Value>)> = None;
        let mut near_misses = Vec::new();
        for case in cases.iter().filter(|case| !self.tag_rules_out(value, case)) {
            self.changes.set(0);
            match self.fit(value, case, depth) {
                Ok(fitted) if best.as_ref().is_none_or(|(changes, _)| self.changes.get() < *changes) => {
                    best = Some((self.changes.get(), fitted));
                    if self.changes.get() == 0 {
                        break;
                    }
                }
                Err(mismatch) if mismatch.is_near() => near_misses.push(mismatch),
                Ok(_) | Err(_) => {}
            }
        }
        self.changes.set(before);
        match best {
            Some((changes, fitted)) => {
                self.note(changes);
                Ok(fitted)
            }
            // When one case alone has the value's shape, its complaint is the useful one.
            None => Err(match near_misses.iter().position(|mismatch| mismatch.right_sort) {
                Some(index) => near_misses.swap_remove(index),
                None if near_misses.len() == 1 => near_misses.swap_remove(0),
                None => self.unknown_tag(value, cases).unwrap_or_else(|| Mismatch::expected(union, value)),
            }),
        }
    }

    /// For a run's input: the complaint about a field whose literal tells the cases apart, if it names none of them.
    fn unknown_tag(&self, value: &Value, cases: &[Type]) -> Option<Mismatch> {
        let (Value::Record(given), Some(_)) = (value, self.reader) else { return None };
        let fields_of =
            |case| if let Type::Record(fields) = self.definitions.resolve(case) { Some(fields) } else { None };
        let records = cases.iter().map(fields_of).collect::<Option<Vec<_>>>()?;
        records.first()?.iter().find_map(|Field { name, .. }| {
            let tags = records.iter().map(|fields| fields.iter().find(|it| it.name == *name && it.ty.is_literal()));
            let tags = Type::union(&tags.map(|tag| Some(tag?.ty.clone())).collect::<Option<Vec<_>>>()?);
            let mismatch = match given.get(name) {
                Some(tag) => self.fit(tag, &tags, 0).err()?,
                None => Mismatch::missing(&tags),
            };
            Some(mismatch.under(Step::Key(name.clone())))
        })
    }

    /// Whether a literal differs. Looking at those first keeps a recursive union from being tried in every case at every depth.
    fn tag_rules_out(&self, value: &Value, case: &Type) -> bool {
        match (self.definitions.resolve(case), value) {
            (Type::StringLiteral(wanted), _) => value.as_str() != Some(wanted),
            (Type::Record(fields), Value::Record(given)) => fields.iter().any(|field| {
                field.ty.is_literal() && given.get(&field.name).is_none_or(|tag| self.fit(tag, &field.ty, 0).is_err())
            }),
            _ => false,
        }
    }
}

/// One path or a list of them, where a folder is many files.
fn read_files(paths: &Value, reader: &Reader) -> Result<Value, Mismatch> {
    let read = |path| reader(&Type::List(Type::File.into()), path).map_err(Mismatch::new);
    let Value::List(paths) = paths else { return read(paths) };
    let mut files = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        match path {
            Value::File(_) => files.push(path.clone()),
            _ => match read(path).map_err(|error| error.under(Step::Index(index)))? {
                Value::List(more) => files.extend(more.iter().cloned()),
                file => files.push(file),
            },
        }
    }
    Ok(Value::list(files))
}
