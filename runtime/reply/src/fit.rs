//! Walks JSON beside a type, and gives the value or every problem with its path.

use std::fmt::Write;

use flow_ir::{Field, Program, Record, Type, Value, with_stack};
use serde_json::{Map, Value as Json};

use crate::lenient::parse_in;
use crate::problem::describe;
use crate::scalar::{exact, respelled, same_word};
use crate::{Problem, Problems, Reader};

/// Unions inside unions are tried case by case. This bounds the objects and lists visited.
const MAX_STEPS: usize = 250_000;

/// A union with this many cases is not searched for a tag.
const MAX_TAGGED: usize = 1000;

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

/// A case of a tagged union, with its fields and its tag.
type Tagged<'t> = (&'t Type, &'t [Field], &'t Field);

impl<'a> Fitter<'a> {
    /// The cases of a union of records, if one field has only literals in each, and not the same in all.
    fn tagged<'t>(&self, union: &'t Type) -> Option<Vec<Tagged<'t>>>
    where
        'a: 't,
    {
        let program: &'t Program = self.reader.program;
        let flat = |ty: &'t Type| {
            let (mut pending, mut cases) = (vec![ty], Vec::new());
            while let Some(ty) = pending.pop().filter(|_| cases.len() < MAX_TAGGED) {
                match program.resolve(ty) {
                    Type::Union(inner) => pending.extend(inner.iter().rev()),
                    case => cases.push(case),
                }
            }
            Some(cases).filter(|cases| cases.len() < MAX_TAGGED)
        };
        let record = |case: &'t Type| if let Type::Record(fields) = case { Some((case, &**fields)) } else { None };
        let records: Vec<(&Type, &[Field])> =
            flat(union).filter(|_| !program.edition.is_first())?.into_iter().map(record).collect::<Option<_>>()?;
        records.first()?.1.iter().find_map(|first| {
            let with_tag = |&(case, fields): &(&'t Type, &'t [Field])| {
                let tag = fields.iter().find(|field| field.name == first.name)?;
                flat(&tag.ty)?.iter().all(|ty| ty.is_literal()).then_some((case, fields, tag))
            };
            let cases: Vec<Tagged> = records.iter().map(with_tag).collect::<Option<_>>()?;
            cases.iter().any(|(.., tag)| tag.ty != first.ty).then_some(cases)
        })
    }

    /// The tag alone picks the case, so that a repair never asks for the fields of another one.
    fn fit_tagged(&mut self, json: &Json, object: &Map<String, Json>, whole: &Type, cases: &[Tagged]) -> Value {
        let Some(&(_, fields, tag)) = cases.first() else { return self.mismatch(json, whole) };
        let tags = Type::union(&Vec::from_iter(cases.iter().map(|(.., tag)| tag.ty.clone())));
        let before = (self.problems.len(), self.liberties);
        let given = self.at_key(&tag.name, |f| match key_for(object, tag, fields) {
            Some(given) => f.fit(given, &tags),
            None => f.problem(format!("missing; expected {}", f.wanted(&tags))),
        });
        if self.problems.len() > before.0 {
            return Value::Null;
        }
        let given = given.to_json();
        let mut is_named = |(.., tag): &&Tagged| {
            self.liberties = 0;
            self.fit(&given, &tag.ty);
            self.problems.split_off(before.0).is_empty() && self.liberties == 0
        };
        let named: Vec<&Type> = cases.iter().filter(|case| is_named(case)).map(|(case, ..)| *case).collect();
        self.liberties = before.1;
        self.fit_cases(json, whole, named)
    }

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
            (Type::Union(_), Json::Object(object)) if let Some(cases) = self.tagged(ty) => {
                self.fit_tagged(json, object, ty, &cases)
            }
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
