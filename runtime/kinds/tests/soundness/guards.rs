//! Random tests that narrow a value, each with what may be read where it holds. Some are spoilt, so that it may not.

use std::sync::Arc;

use flow_ir::{Field, Type};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::expressions::Writer;
use super::values::{FIELDS, data_type, union};

const TAGS: [&str; 3] = ["x", "y", "z"];

pub const FORMS: [&str; 13] = [
    "tag ==",
    "tag !=",
    "tag in",
    "tag not in",
    "bool tag",
    "int tag",
    "literal union",
    "is on a union",
    "is not",
    "is or is",
    "is on json",
    "is on a case",
    "key in",
];

/// In its texts, `@` stands for the value that is tested.
pub struct Guard {
    pub form: &'static str,
    pub subject: Type,
    /// The value is tested as `json`, though it is made as a `subject`.
    pub as_json: bool,
    pub test: String,
    /// The same test as a `switch`: what it is on, and the ports that pass.
    pub ports: Option<(&'static str, Vec<&'static str>)>,
    pub read: String,
    /// That of `read`, where the test holds.
    pub ty: Type,
}

fn literal(text: &str) -> Type {
    Type::StringLiteral(text.into())
}

/// No union holds an optional, so the `?` goes around it.
fn either(types: &[Type]) -> Type {
    let cases: Vec<Type> = types.iter().map(Type::required).filter(|ty| **ty != Type::Null).cloned().collect();
    let all = cases.into_iter().reduce(union).unwrap_or(Type::Null);
    if types.iter().any(|ty| matches!(ty, Type::Optional(_) | Type::Null)) { all.optional() } else { all }
}

impl Writer {
    pub fn guard(&mut self) -> Guard {
        let form = self.pick(&FORMS);
        let plain = |subject, test: &str, ty| Guard {
            form,
            subject,
            as_json: false,
            test: test.to_owned(),
            ports: None,
            read: "@".to_owned(),
            ty,
        };
        let [first, second] = [(); 2].map(|()| self.present_type());
        // A record passes for one that has fewer fields.
        let second = match &first {
            Type::Record(fields) if self.chance(50) => {
                Type::record(fields.iter().cloned().chain([Field::new("extra", second)]))
            }
            _ => second,
        };
        match form {
            "is or is" => {
                let (test, ty) = (format!("(@ is {first} or @ is {second})"), union(first, second));
                Guard { as_json: self.chance(50), ..plain(union(ty.clone(), self.present_type()), &test, ty) }
            }
            "literal union" => {
                let (test, kept) = self.pick(&[
                    ("@ == \"x\"", &TAGS[..1]),
                    ("@ != \"z\"", &TAGS[..2]),
                    ("@ in [\"y\", \"z\"]", &TAGS[1..]),
                    ("@ not in [\"x\", \"y\"]", &TAGS[2..]),
                    ("(@ == \"x\" or @ == \"y\")", &TAGS[..2]),
                ]);
                let ty = either(&Vec::from_iter(kept.iter().copied().map(literal)));
                Guard { ports: Some(("@", kept.to_vec())), ..plain(either(&TAGS.map(literal)), test, ty) }
            }
            "is on a union" | "is on json" => {
                let test = format!("(@ is {first})");
                let subject = union(first.clone(), second);
                let subject = if self.chance(20) { subject.optional() } else { subject };
                Guard { as_json: form == "is on json", ..plain(subject, &test, first) }
            }
            "is not" => plain(union(first.clone(), second.clone()), &format!("(@ is not {second})"), first),
            "key in" => {
                let key = self.pick(&["key", "\"a\""]);
                let item = if self.chance(20) { first.optional() } else { first };
                let map = Type::Map(Arc::new(item.clone()));
                Guard { read: format!("@[{key}]"), ..plain(map, &format!("{key} in @"), item) }
            }
            _ => self.tagged(form),
        }
    }

    fn present_type(&mut self) -> Type {
        let depth = self.random.random_range(0..2);
        match data_type(&mut self.random, depth).required() {
            Type::Null => Type::String,
            other => other.clone(),
        }
    }

    /// A record with the field `kind`, and others that some of its fellows have too.
    fn case(&mut self, tag: Type) -> Type {
        let count = self.random.random_range(1..=2);
        let names: Vec<&str> = FIELDS.choose_multiple(&mut self.random, count).copied().collect();
        let mut fields = vec![Field::new("kind", tag)];
        for name in names {
            let depth = self.random.random_range(0..2);
            fields.push(Field::new(name, data_type(&mut self.random, depth)));
        }
        Type::record(fields)
    }

    /// The test picks the first case, or the first two.
    fn tagged(&mut self, form: &'static str) -> Guard {
        let tags = match form {
            "bool tag" => vec![Type::BoolLiteral(true), Type::BoolLiteral(false)],
            "int tag" => vec![Type::IntLiteral(1), Type::IntLiteral(2), Type::IntLiteral(3)],
            _ => TAGS.map(literal).to_vec(),
        };
        let mut cases: Vec<Type> = tags.into_iter().map(|tag| self.case(tag)).collect();
        let is_case = format!("(@ is {})", cases[0]);
        let (test, kept) = match form {
            "tag ==" => self.pick(&[("@.kind == \"x\"", 1), ("\"x\" == @.kind", 1), ("@[\"kind\"] == \"x\"", 1)]),
            "tag !=" => self.pick(&[("@.kind != \"z\"", 2), ("(@.kind != \"y\" and @.kind != \"z\")", 1)]),
            "tag in" => self.pick(&[("@.kind in [\"x\"]", 1), ("@.kind in [\"y\", \"x\"]", 2)]),
            "tag not in" => self.pick(&[("@.kind not in [\"z\"]", 2), ("@.kind not in [\"y\", \"z\"]", 1)]),
            "bool tag" => self.pick(&[("@.kind", 1), ("@.kind == true", 1), ("@.kind != false", 1)]),
            "int tag" => self.pick(&[("@.kind == 1", 1), ("@.kind != 3", 2), ("@.kind in [1, 2]", 2)]),
            _ => (&*is_case, 1),
        };
        let (read, ty) = match &cases[0] {
            Type::Record(fields) if kept == 1 && self.chance(70) => {
                let field = self.pick(&fields[1..]);
                (format!("@.{}", field.name), field.ty)
            }
            _ => ("@".to_owned(), either(&cases[..kept])),
        };
        let ports = match form {
            "bool tag" => Some(("@.kind", vec!["true"])),
            "int tag" => None,
            _ => Some(("@.kind", TAGS[..kept].to_vec())),
        };
        let turn = self.random.random_range(0..cases.len());
        cases.rotate_left(turn);
        Guard { form, subject: either(&cases), as_json: false, test: test.to_owned(), ports, read, ty }
    }

    /// Takes away the reason to believe `guard.ty`. `other` is another value of the subject's type.
    pub fn spoil(&mut self, guard: &mut Guard, other: &str) {
        match self.random.random_range(0..4) {
            0 => guard.test = format!("(not ({}))", guard.test),
            1 => guard.test = format!("({} or flag)", guard.test),
            2 => guard.test = guard.test.replace('@', other),
            _ if guard.read.contains("[key]") => guard.read = "@[\"b\"]".to_owned(),
            _ => guard.ty = self.present_type(),
        }
        if let Some((_, ports)) = &mut guard.ports {
            let stray = if ports[0] == "true" { "false" } else { self.pick(&["z", "default"]) };
            ports.truncate(self.random.random_range(0..=ports.len()));
            ports.retain(|port| *port != stray);
            ports.push(stray);
        }
    }

    /// Adds to the subject values that a careless reading of the test would leave out, or let in.
    pub fn blur(&mut self, guard: &mut Guard) {
        let tag = self.pick(&[
            literal("x"),
            literal("x").optional(),
            union(literal("x"), literal("z")),
            Type::String,
            Type::Bool,
            Type::Bool.optional(),
            Type::INT,
            Type::FLOAT,
            Type::Json,
        ]);
        let (case, map) = (self.case(tag.clone()), Type::Map(Arc::new(tag.clone())));
        let more = self.pick(&[case.clone(), case, map, tag, Type::Null]);
        guard.subject = either(&[guard.subject.clone(), more]);
    }
}
