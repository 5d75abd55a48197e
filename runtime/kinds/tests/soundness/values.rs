//! Random types and values, and a strict test of whether a value has a type. It shares no code with the product's.

use std::sync::{Arc, LazyLock};

use flow_ir::{Field, Program, Secret, Sort, Time, Type, Value};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::json;

pub const FIELDS: [&str; 3] = ["a", "b", "n"];
pub const TEXTS: [&str; 6] = ["x", "y", "", "a b", "12", "é"];
const INTS: [i64; 10] = [0, 1, 1, 2, 3, 5, -1, 4_000_000_000, 9_007_199_254_740_992, 9_007_199_254_740_993];
const FLOATS: [f64; 6] = [0.5, 1.0, 3.0, -2.5, 1.005, 9_007_199_254_740_992.0];

pub const LIBRARY: &str = include_str!("library.flow");

/// The library, for the definitions of its types.
static DEFINED: LazyLock<Program> = LazyLock::new(|| {
    let source = format!("{LIBRARY}\nflow main(a: Small, b: Tree, c: Shape) {{}}");
    flow_compiler::compile_source(&source).unwrap_or_else(|diagnostics| panic!("{diagnostics}"))
});

pub fn shape(ty: &Type) -> &Type {
    match ty {
        Type::Named(key) => &DEFINED.types[&*format!("main.flow#{}", flow_ir::key_name(key))],
        other => other,
    }
}

pub fn one_of<T: Clone>(random: &mut StdRng, choices: &[T]) -> T {
    choices.choose(random).unwrap().clone()
}

pub fn union(first: Type, second: Type) -> Type {
    Type::Union([first, second].into())
}

pub fn record_of(name: &str, ty: Type) -> Type {
    Type::record([Field::new(name, ty)])
}

/// A type that JSON can hold.
pub fn data_type(random: &mut StdRng, depth: u32) -> Type {
    let inner = |random: &mut StdRng| data_type(random, depth - 1);
    match random.random_range(if depth == 0 { 0..16 } else { 0..32 }) {
        0..=2 => Type::INT,
        3..=5 => Type::FLOAT,
        6 | 7 => Type::String,
        8 => Type::Bool,
        9 => Type::Json,
        10 => one_of(random, &[Type::Duration, Type::Time]),
        11 => one_of(random, &[Type::Int(Some((1, 5))), Type::Float(Some((0.0, 5.0))), Type::Named("#Small".into())]),
        12 => union(Type::StringLiteral("x".into()), Type::StringLiteral("y".into())),
        13 => one_of(random, &[Type::BoolLiteral(true), Type::BoolLiteral(false), Type::IntLiteral(3), Type::Null]),
        14 => union(Type::INT, Type::FLOAT),
        15 => Type::Named(one_of(random, &["#Tree", "#Shape"]).into()),
        16..=19 => Type::list(inner(random)),
        20 => Type::Map(Arc::new(inner(random))),
        21..=23 => inner(random).optional(),
        24..=26 => match (inner(random), inner(random)) {
            (Type::Optional(_) | Type::Null, only) | (only, Type::Optional(_) | Type::Null) => only,
            (first, second) => union(first, second),
        },
        _ => {
            let count = random.random_range(1..=FIELDS.len());
            let names: Vec<&str> = FIELDS.choose_multiple(random, count).copied().collect();
            Type::record(names.into_iter().map(|name| {
                let ty = inner(random);
                Field::new(name, if random.random_ratio(1, 4) { ty.optional() } else { ty })
            }))
        }
    }
}

/// Also a file, a secret or a resource.
pub fn any_type(random: &mut StdRng) -> Type {
    match random.random_range(0..40) {
        0 => Type::File,
        1 => Type::Secret,
        2 => Type::Resource(Sort::Tool),
        3 => Type::Resource(Sort::Model),
        4 => union(Type::File, data_type(random, 0).required().clone()),
        5..=20 => data_type(random, 0),
        21..=33 => data_type(random, 1),
        _ => data_type(random, 2),
    }
}

pub fn value_of(random: &mut StdRng, ty: &Type) -> Value {
    match shape(ty) {
        Type::Null => Value::Null,
        Type::Bool => Value::Bool(random.random()),
        Type::BoolLiteral(truth) => Value::Bool(*truth),
        Type::Int(None) => Value::Int(one_of(random, &INTS)),
        Type::Int(Some((low, high))) => Value::Int(random.random_range(*low..=*high)),
        Type::IntLiteral(number) => Value::Int(*number),
        Type::Float(None) => Value::Float(one_of(random, &FLOATS)),
        Type::Float(Some((low, high))) => Value::Float(one_of(random, &[*low, *high])),
        Type::String => Value::string(one_of(random, &TEXTS)),
        Type::StringLiteral(text) => Value::String(text.clone()),
        Type::Duration => Value::Duration(one_of(random, &[0, 1500, 60_000])),
        Type::Time => {
            Value::Time(Time::from_millis(one_of(random, &[0, 1_711_846_800_000, 1_711_846_800_500])).unwrap())
        }
        Type::Secret => Value::Secret(Secret::variable("KEY")),
        Type::File => {
            let file = json!({ "id": "0", "name": "a.txt", "mediaType": "text/plain", "size": 1 });
            Value::File(serde_json::from_value(file).unwrap())
        }
        Type::Json => {
            let ty = data_type(random, 1);
            Value::from_json(&value_of(random, &ty).to_json())
        }
        Type::Optional(_) if random.random() => Value::Null,
        Type::Optional(inner) => value_of(random, inner),
        Type::Union(cases) => {
            let case = one_of(random, cases);
            value_of(random, &case)
        }
        Type::List(item) => Value::list((0..one_of(random, &[0, 0, 1, 2])).map(|_| value_of(random, item))),
        Type::Map(item) => {
            Value::record(FIELDS[..random.random_range(0..3)].iter().map(|key| (*key, value_of(random, item))))
        }
        Type::Record(fields) => Value::record(fields.iter().map(|field| (&*field.name, value_of(random, &field.ty)))),
        other => panic!("no input is a {other}"),
    }
}

/// A float is never an int, and a record has exactly its fields.
pub fn has_type(value: &Value, ty: &Type) -> bool {
    match (shape(ty), value) {
        (Type::Null | Type::Optional(_) | Type::Json, Value::Null)
        | (Type::Bool | Type::Json, Value::Bool(_))
        | (Type::String | Type::Secret | Type::Json, Value::String(_))
        | (Type::Json, Value::Int(_) | Value::Float(_))
        | (Type::Duration, Value::Duration(_))
        | (Type::Time, Value::Time(_))
        | (Type::Secret, Value::Secret(_))
        | (Type::File, Value::File(_)) => true,
        (Type::Optional(inner), _) => has_type(value, inner),
        (Type::Union(cases), _) => cases.iter().any(|case| has_type(value, case)),
        (Type::BoolLiteral(only), Value::Bool(truth)) => only == truth,
        (Type::IntLiteral(only), Value::Int(number)) => only == number,
        (Type::StringLiteral(only), Value::String(text)) => only == text,
        (Type::Int(range), Value::Int(number)) => range.is_none_or(|(low, high)| (low..=high).contains(number)),
        (Type::Float(range), Value::Float(number)) => range.is_none_or(|(low, high)| (low..=high).contains(number)),
        (Type::Resource(sort), Value::Resource(resource)) => (*sort == Sort::Model) == (&*resource.kind == "openai"),
        (Type::List(item), Value::List(items)) => items.iter().all(|each| has_type(each, item)),
        (Type::Json, Value::List(items)) => items.iter().all(|each| has_type(each, ty)),
        (Type::Map(item), Value::Record(entries)) => entries.values().all(|each| has_type(each, item)),
        (Type::Json, Value::Record(entries)) => entries.values().all(|each| has_type(each, ty)),
        (Type::Record(fields), Value::Record(given)) => {
            fields.len() == given.len()
                && fields.iter().all(|field| given.get(&field.name).is_some_and(|each| has_type(each, &field.ty)))
        }
        _ => false,
    }
}
