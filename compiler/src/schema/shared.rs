//! The type of a schema that refers to an API's shared ones.
//!
//! In an API such as Stripe's, each schema reaches nearly all others. So a type is written out to the greatest depth at
//! which it stays within a number of parts, and what lies deeper is `json`.

use std::sync::Arc;

use flow_ir::{Field, Type, schema_reference};
use serde_json::Value as Json;

use super::alternatives::{any_of, one_of_replies};
use super::gathered::Gathered;
use super::{FindSchema, is_open, literal, scalar};
use crate::types::MAX_PARTS;

/// A record inside another is one level down.
const MAX_LEVELS: usize = 24;

/// The further levels of a record that is one of several cases. Such a record is seldom read, and so gives way first.
const CASE_LEVELS: usize = 3;

/// Of records, lists and unions together.
const MAX_NESTING: usize = 48;

/// How often a recursive schema is written out inside itself, counting the outermost.
const MAX_REPEATS: usize = 3;

/// A longer `enum` is read as its `type`.
const MAX_LITERALS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Request,
    /// A multipart form, whose fields may be files.
    Upload,
    Reply,
}

pub(super) fn type_of<'a>(schema: &'a Json, purpose: Purpose, parts: usize, find: FindSchema<'a>) -> Type {
    let attempt = |levels: usize, parts_left: usize| {
        let mut reader = Reader { find, purpose, parts_left, open: Vec::new() };
        let ty = reader.read(&[schema], Depth { levels, records: 0, nesting: 0 });
        (ty, reader.parts_left > 0)
    };
    let (mut best, mut fits, mut overflows) = (None, 0, MAX_LEVELS + 1);
    // Most schemas fit whole.
    let mut levels = MAX_LEVELS;
    while levels > fits {
        match attempt(levels, parts) {
            (ty, true) => (best, fits) = (Some(ty), levels),
            (_, false) => overflows = levels,
        }
        levels = fits.midpoint(overflows);
    }
    best.unwrap_or_else(|| attempt(1, (parts * 2).clamp(2 * MAX_LITERALS, MAX_PARTS / 2)).0)
}

#[derive(Clone, Copy)]
struct Depth {
    /// How many more may be written out.
    levels: usize,
    /// How many are around this place.
    records: usize,
    nesting: usize,
}

struct Reader<'a> {
    find: FindSchema<'a>,
    purpose: Purpose,
    parts_left: usize,
    /// The identities of the lists and objects around this place.
    open: Vec<Vec<*const Json>>,
}

impl<'a> Reader<'a> {
    fn spend(&mut self, parts: usize) -> bool {
        self.parts_left = self.parts_left.saturating_sub(parts);
        self.parts_left > 0
    }

    fn gather(&self, schemas: &[&'a Json]) -> Gathered<'a> {
        let mut all = Gathered::default();
        schemas.iter().for_each(|schema| all.add(schema, self.find));
        all
    }

    /// The type of what satisfies all of `schemas`.
    fn read(&mut self, schemas: &[&'a Json], depth: Depth) -> Type {
        let all = self.gather(schemas);
        self.gathered(all, depth)
    }

    fn gathered(&mut self, mut all: Gathered<'a>, depth: Depth) -> Type {
        if !self.spend(1 + all.schemas.len() / 16) || all.is_too_large() || depth.nesting > MAX_NESTING {
            return Type::Json;
        }
        let depth = Depth { nesting: depth.nesting + 1, ..depth };
        flow_ir::with_stack(|| match all.choices.pop() {
            Some(cases) => self.choice(&all, cases, depth),
            None => self.plain(&all, depth),
        })
    }

    fn choice(&mut self, all: &Gathered<'a>, cases: &'a [Json], mut depth: Depth) -> Type {
        // A `Cat` that extends a `Pet`, which is a `Cat` or a `Dog`, has made its choice.
        let is_made = |case: &&Json| schema_reference(case).is_some_and(|name| all.names.contains(&name));
        let cases = cases.iter().find(is_made).map_or(cases, std::slice::from_ref);
        let is_reply = self.purpose == Purpose::Reply;
        if is_reply && depth.records > 0 && cases.iter().filter(|case| case["type"] != "null").count() > 1 {
            depth.levels = depth.levels.saturating_sub(CASE_LEVELS);
        }
        let mut types = Vec::new();
        for case in cases {
            let mut picked = all.clone();
            picked.add(case, self.find);
            match self.gathered(picked, depth) {
                Type::Json => return Type::Json,
                ty => types.push(ty),
            }
        }
        if is_reply { one_of_replies(&types) } else { any_of(&types) }
    }

    fn plain(&mut self, all: &Gathered<'a>, depth: Depth) -> Type {
        let names = all.types();
        if let Some(literals) = self.literals(all, &names) {
            return literals;
        }
        let types: Vec<Type> = names.iter().map(|name| self.named(name, all, depth)).collect();
        any_of(&types)
    }

    /// `None` also where `enum` and `type` disagree, as they often do in documents.
    fn literals(&mut self, all: &Gathered<'a>, names: &[&str]) -> Option<Type> {
        let values = all.values(MAX_LITERALS).filter(|_| names != ["null"])?;
        let literals: Vec<Type> = values.into_iter().map(literal).collect();
        let agrees = |literal: &Type| match literal {
            Type::Json => false,
            Type::StringLiteral(_) => names.is_empty() || names.contains(&"string"),
            Type::IntLiteral(_) => names.is_empty() || names.contains(&"integer"),
            Type::BoolLiteral(_) => names.is_empty() || names.contains(&"boolean"),
            _ => true,
        };
        (literals.iter().all(agrees) && self.spend(literals.len())).then(|| any_of(&literals))
    }

    fn named(&mut self, name: &str, all: &Gathered<'a>, depth: Depth) -> Type {
        let is_upload = self.purpose == Purpose::Upload && depth.records == 1;
        match name {
            "array" | "object" => {
                let identity = all.identity();
                if !identity.is_empty() && self.open.iter().filter(|open| **open == identity).count() >= MAX_REPEATS {
                    return Type::Json;
                }
                self.open.push(identity);
                let ty = match name {
                    "array" => Type::list(self.read(&Vec::from_iter(all.each("items")), depth)),
                    _ => self.object(all, depth),
                };
                self.open.pop();
                ty
            }
            "string" if is_upload && all.each("format").any(|format| format == "binary") => Type::File,
            // A reply is not refused for a number that its service thought out of range.
            _ if self.purpose == Purpose::Reply => scalar(name, None, None),
            _ => {
                let low = all.each("minimum").filter_map(Json::as_f64).reduce(f64::max);
                let high = all.each("maximum").filter_map(Json::as_f64).reduce(f64::min);
                match scalar(name, low, high) {
                    Type::Int(Some((low, high))) if low > high => Type::INT,
                    Type::Float(Some((low, high))) if low > high => Type::FLOAT,
                    ty => ty,
                }
            }
        }
    }

    fn object(&mut self, all: &Gathered<'a>, depth: Depth) -> Type {
        let inner = Depth { records: depth.records + 1, ..depth };
        if all.each("properties").next().is_none() {
            let others = Vec::from_iter(all.each("additionalProperties"));
            let is_empty = self.purpose != Purpose::Reply && others.iter().any(|others| **others == false);
            return if is_empty { Type::record([]) } else { Type::Map(Arc::new(self.read(&others, inner))) };
        }
        // A record would drop the fields that it does not list.
        let is_base = all
            .schemas
            .iter()
            .rfind(|it| it.get("properties").is_some())
            .is_some_and(|it| it.get("discriminator").is_some());
        if self.purpose == Purpose::Request && (is_base || all.schemas.iter().any(|schema| is_open(schema))) {
            return Type::Map(Arc::new(Type::Json));
        }
        let Some(levels) = depth.levels.checked_sub(1) else { return Type::Json };
        let hidden = if self.purpose == Purpose::Reply { "writeOnly" } else { "readOnly" };
        let required = all.required();
        let mut fields = Vec::new();
        for (name, schemas) in all.properties() {
            let property = self.gather(&schemas);
            if property.each(hidden).any(|mark| *mark == true) {
                self.spend(1);
                continue;
            }
            let doc = property.each("description").next_back().and_then(Json::as_str).map(Into::into);
            let ty = self.gathered(property, Depth { levels, ..inner });
            fields.push(Field { name: name.into(), ty: if required.contains(name) { ty } else { ty.optional() }, doc });
        }
        Type::record(fields)
    }
}
