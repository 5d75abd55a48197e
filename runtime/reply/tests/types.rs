//! The types that the tests read replies as.

use std::sync::Arc;

use flow_ir::{Field, Program, Type, Value};
use flow_reply::{Problems, Reader};

pub fn named(name: &str) -> Type {
    Type::Named(format!("test#{name}").into())
}

pub fn record<const N: usize>(fields: [(&str, Type); N]) -> Type {
    Type::record(fields.map(|(name, ty)| Field::new(name, ty)))
}

fn literals(words: &[&str]) -> Type {
    Type::Union(words.iter().map(|word| Type::StringLiteral((*word).into())).collect())
}

pub fn program() -> Program {
    let summary = Field { doc: Some("One sentence.".into()), ..Field::new("summary", Type::String) };
    let circle = record([("kind", Type::StringLiteral("circle".into())), ("radius", Type::FLOAT)]);
    let square = record([("kind", Type::StringLiteral("square".into())), ("side", Type::FLOAT)]);
    let fork = |leaf| record([("next", named("Fork").optional()), (leaf, Type::INT)]);
    let types = [
        ("Priority", literals(&["routine", "urgent"])),
        ("Grade", literals(&["A", "A-", "inProgress", "mb", "MB"])),
        ("Triage", Type::record([Field::new("priority", named("Priority")), summary])),
        ("Item", record([("n", Type::INT)])),
        ("Items", Type::list(named("Item"))),
        ("Ints", Type::list(Type::INT)),
        ("Person", record([("fullName", Type::String), ("age", Type::Int(Some((0, 150))).optional())])),
        ("Options", record([("on", Type::Bool.optional()), ("wait", Type::Duration.optional())])),
        ("Meeting", record([("at", Type::Time)])),
        ("Tree", record([("label", Type::String), ("children", Type::list(named("Tree")))])),
        ("Shape", Type::Union(Arc::new([circle, square]))),
        ("Fork", Type::Union(Arc::new([fork("left"), fork("right")]))),
        ("Id", Type::Union(Arc::new([Type::INT, Type::String]))),
        ("Scores", Type::Map(Arc::new(Type::Float(Some((0.0, 1.0)))))),
        ("Int", Type::INT),
        ("Bool", Type::Bool),
        ("String", Type::String),
        ("Json", Type::Json),
    ];
    Program {
        types: types.map(|(name, ty)| (format!("test#{name}").into(), ty)).into(),
        edition: flow_ir::Edition::LATEST,
        ..Program::default()
    }
}

pub fn read(reply: &str, name: &str) -> Result<Value, Problems> {
    Reader { program: &program(), files: &[] }.read(reply, &named(name))
}
