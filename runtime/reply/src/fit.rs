//! Walks JSON beside a type, and gives the value or every problem with its path.

use std::fmt::Write;

use flow_ir::{Field, Record, Type, Value, with_stack};
use serde_json::{Map, Value as Json};

use crate::lenient::parse_in;
use crate::problem::describe;
use crate::scalar::{exact, respelled, same_word};
use crate::{Problem, Problems, Reader};

/// Unions inside unions are tried case by case. This bounds the objects and lists visited.
const MAX_STEPS: usize = 250_000;

impl Reader<'_> {
    /// Reads JSON that is already parsed, such as a tool's arguments.
    pub fn fit(&self, json: &Json, ty: &Type) -> Result<Value, Problems> {
        let mut fitter = Fitter { reader: self, path: String::new(), problems: Vec::new(), liberties: 0, steps: 0 };
        let value = fitter.fit(json, ty);
        if fitter.steps > MAX_STEPS {
            Err(Problems::whole("the value is too large or too deeply nested to check"))
        } else if fitter.problems.is_empty() {
            Ok(value)
        } else {
            Err(Problems(fitter.problems))
        }
    }
}

/// The key of `object` that names `field`: the very name, or else the only one that is spelt like it.
pub(crate) fn key_for<'a>(object: &'a Map<String, Json>, field: &Field, fields: &[Field]) -> Option<&'a Json> {
    object.get(&*field.name).or_else(|| {
        let is_free = |key: &str| fields.iter().all(|other| *other.name != *key);
        let mut alike = object.iter().filter(|(key, _)| same_word(key, &field.name) && is_free(key));
        alike.next().filter(|_| alike.next().is_none()).map(|(_, value)| value)
    })
}

struct Fitter<'a> {
    reader: &'a Reader<'a>,
    path: String,
    problems: Vec<Problem>,
    /// How many values were respelled and keys ignored. The case of a union that needs the fewest wins.
    liberties: usize,
    steps: usize,
}

impl Fitter<'_> {
    fn fit(&mut self, json: &Json, ty: &Type) -> Value {
        self.steps += usize::from(json.is_object() || json.is_array());
        if self.steps > MAX_STEPS {
            return Value::Null;
        }
        let ty = self.reader.program.resolve(ty);
        with_stack(|| match (ty, json) {
            (Type::Json | Type::SecretJson | Type::Any | Type::Param, _) => Value::from_json(json),
            (Type::Optional(_), Json::Null) => Value::Null,
            (Type::Optional(inner), Json::String(_)) => self.fit_cases(json, ty, [&**inner, &Type::Null]),
            (Type::Optional(inner), _) => self.fit(json, inner),
            (Type::Union(cases), _) => self.fit_cases(json, ty, cases.iter()),
            (Type::List(item), Json::Array(items)) => Value::list(
                items.iter().enumerate().map(|(index, json)| self.at(format_args!("[{index}]"), |f| f.fit(json, item))),
            ),
            (Type::Map(item), Json::Object(object)) => {
                Value::record(object.iter().map(|(key, json)| (&**key, self.at_key(key, |f| f.fit(json, item)))))
            }
            (Type::Record(fields), Json::Object(object)) => self.fit_record(object, fields),
            (Type::List(_) | Type::Map(_) | Type::Record(_), Json::String(text)) => {
                match parse_in(self.reader.program.edition, text) {
                    Ok(inner @ (Json::Array(_) | Json::Object(_))) => {
                        self.liberties += 1;
                        self.fit(&inner, ty)
                    }
                    _ => self.mismatch(json, ty),
                }
            }
            (Type::File, _) => self.fit_file(json),
            _ => exact(json, ty)
                .or_else(|| respelled(json, ty).inspect(|_| self.liberties += 1))
                .unwrap_or_else(|| self.mismatch(json, ty)),
        })
    }

    fn fit_record(&mut self, object: &Map<String, Json>, fields: &[Field]) -> Value {
        let (mut record, mut used) = (Record::with_capacity(fields.len()), 0);
        let problems_before = self.problems.len();
        for field in fields {
            let given = key_for(object, field, fields);
            used += usize::from(given.is_some());
            let value = self.at_key(&field.name, |f| match (given, f.reader.program.resolve(&field.ty)) {
                (Some(json), ty) => f.fit(json, ty),
                (None, Type::Optional(_) | Type::Null) => Value::Null,
                (None, ty) => f.problem(format!("missing; expected {}", f.wanted(ty))),
            });
            record.insert(field.name.clone(), value);
        }
        self.liberties += object.len().saturating_sub(used);
        // With only optional fields any object would fit, and all that it says would be lost.
        if used == 0 && !object.is_empty() && !fields.is_empty() && self.problems.len() == problems_before {
            let names: Vec<_> = fields.iter().map(|field| &*field.name).collect();
            self.problem(format!("none of the keys is known; expected {}", names.join(", ")));
        }
        Value::Record(record.into())
    }

    fn fit_cases<'t>(&mut self, json: &Json, whole: &Type, cases: impl IntoIterator<Item = &'t Type>) -> Value {
        let (problems_before, liberties_before) = (self.problems.len(), self.liberties);
        let mut fitting = Vec::new();
        let mut nearest: Option<Vec<Problem>> = None;
        for case in cases {
            self.liberties = 0;
            let value = self.fit(json, case);
            let problems = self.problems.split_off(problems_before);
            if problems.is_empty() {
                fitting.push((self.liberties, value));
                if self.liberties == 0 {
                    break;
                }
            } else if problems.iter().all(|problem| problem.path != self.path)
                && nearest.as_ref().is_none_or(|nearest| problems.len() < nearest.len())
            {
                nearest = Some(problems);
            }
        }
        fitting.sort_by_key(|(liberties, _)| *liberties);
        self.liberties = liberties_before + fitting.first().map_or(0, |(liberties, _)| *liberties);
        match (&fitting[..], nearest) {
            // Two literals that differ only in case, and a reply that is neither.
            ([(a, Value::String(x)), (b, Value::String(y)), ..], _) if a == b && x != y => self.mismatch(json, whole),
            ([(_, value), ..], _) => value.clone(),
            ([], Some(problems)) => {
                self.problems.extend(problems);
                Value::Null
            }
            ([], None) => self.mismatch(json, whole),
        }
    }

    /// A file is named, or given as the record that the model was shown.
    fn fit_file(&mut self, json: &Json) -> Value {
        let name = json.as_str().or_else(|| json["name"].as_str());
        match self.reader.files.iter().rev().find(|file| Some(&*file.name) == name) {
            Some(file) => Value::File(file.clone()),
            None => self.mismatch(json, &Type::File),
        }
    }

    fn at<T>(&mut self, step: std::fmt::Arguments, work: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        self.path.write_fmt(step).expect("a string takes any text");
        let result = work(self);
        self.path.truncate(length);
        result
    }

    fn at_key<T>(&mut self, key: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let dot = if self.path.is_empty() { "" } else { "." };
        self.at(format_args!("{dot}{key}"), work)
    }

    fn wanted(&self, ty: &Type) -> String {
        match self.reader.program.resolve(ty) {
            Type::Record(_) | Type::Map(_) => "an object".to_owned(),
            Type::List(_) => "a list".to_owned(),
            Type::Duration => "a duration such as \"30s\"".to_owned(),
            Type::Time => format!("a date and time with an offset, such as \"{}\"", flow_ir::Time::EXAMPLE),
            Type::Optional(inner) => format!("{} or null", self.wanted(inner)),
            Type::File => {
                let names: Vec<_> = self.reader.files.iter().map(|file| &file.name).collect();
                format!("the name of a file in this conversation, one of {names:?}")
            }
            other => other.to_string(),
        }
    }

    fn mismatch(&mut self, json: &Json, ty: &Type) -> Value {
        self.problem(format!("expected {}, found {}", self.wanted(ty), describe(json)))
    }

    fn problem(&mut self, message: String) -> Value {
        self.problems.push(Problem { path: self.path.clone(), message });
        Value::Null
    }
}
