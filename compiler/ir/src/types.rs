//! Types, as the checker reasons about them and the machine validates against them.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Key, Name, key_name};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Type {
    Null,
    Bool,
    /// With its inclusive range, if it has one.
    Int(Option<(i64, i64)>),
    Float(Option<(f64, f64)>),
    String,
    Duration,
    Time,
    File,
    Secret,
    Json,
    /// JSON that may hold secrets.
    SecretJson,
    StringLiteral(Name),
    IntLiteral(i64),
    BoolLiteral(bool),
    List(Arc<Type>),
    Map(Arc<Type>),
    Record(Arc<[Field]>),
    Optional(Arc<Type>),
    /// Two or more cases, none of them optional.
    Union(Arc<[Type]>),
    /// Defined in [`crate::Program::types`].
    Named(Key),
    Resource(Sort),
    /// The `<T>` of the enclosing flow or kind.
    Param,
    /// Has no values: the items of `[]`, the result of `fail`.
    Never,
    /// Admits every value unchanged. The checker also gives it to whatever already has an error.
    #[default]
    Any,
}

// Ranges are always finite, so equality is reflexive.
impl Eq for Type {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: Name,
    #[serde(rename = "type")]
    pub ty: Type,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<Name>,
}

/// What a resource can be connected as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sort {
    Model,
    Tool,
    /// Also fits where a tool does.
    Agent,
    Memory,
    Skill,
    Guardrail,
    Store,
    Schedule,
    Oauth,
    Smtp,
}

impl Sort {
    pub const ALL: [Sort; 10] = [
        Sort::Model,
        Sort::Tool,
        Sort::Agent,
        Sort::Memory,
        Sort::Skill,
        Sort::Guardrail,
        Sort::Store,
        Sort::Schedule,
        Sort::Oauth,
        Sort::Smtp,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Sort::Model => "model",
            Sort::Tool => "tool",
            Sort::Agent => "agent",
            Sort::Memory => "memory",
            Sort::Skill => "skill",
            Sort::Guardrail => "guardrail",
            Sort::Store => "store",
            Sort::Schedule => "schedule",
            Sort::Oauth => "oauth",
            Sort::Smtp => "smtp",
        }
    }

    pub fn fits(self, wanted: Sort) -> bool {
        self == wanted || (self, wanted) == (Sort::Agent, Sort::Tool)
    }
}

impl Field {
    pub fn new(name: impl Into<Name>, ty: Type) -> Field {
        Field { name: name.into(), ty, doc: None }
    }
}

impl Type {
    pub const INT: Type = Type::Int(None);
    pub const FLOAT: Type = Type::Float(None);

    pub fn list(item: Type) -> Type {
        Type::List(Arc::new(item))
    }

    pub fn record(fields: impl IntoIterator<Item = Field>) -> Type {
        Type::Record(fields.into_iter().collect())
    }

    /// The union of exactly these cases, flattened, with `null` moved to the outside.
    pub fn union(all: &[Type]) -> Type {
        let mut cases = Vec::new();
        for case in all.iter().map(Type::required) {
            match case {
                Type::Any => return Type::Any,
                Type::Null => {}
                Type::Union(inner) => cases.extend(inner.iter().cloned()),
                other => cases.push(other.clone()),
            }
        }
        let union = if cases.len() > 1 { Type::Union(cases.into()) } else { cases.pop().unwrap_or(Type::Never) };
        if all.iter().any(|case| matches!(case, Type::Optional(_) | Type::Null)) { union.optional() } else { union }
    }

    /// `T?`, never nested.
    pub fn optional(self) -> Type {
        match self {
            Type::Optional(_) | Type::Null | Type::Any => self,
            Type::Never => Type::Null,
            other => Type::Optional(Arc::new(other)),
        }
    }

    /// The `T` of a `T?`, or the type itself.
    pub fn required(&self) -> &Type {
        match self {
            Type::Optional(inner) => inner,
            other => other,
        }
    }

    /// The sort that a connector of this type takes: a resource, a list of them, or an optional one.
    pub fn connector_sort(&self) -> Option<Sort> {
        match self {
            Type::Resource(sort) => Some(*sort),
            Type::Optional(inner) | Type::List(inner) => inner.connector_sort(),
            _ => None,
        }
    }

    /// Puts `argument` for `T`. With no argument, fields of type `T` are left out and any other `T` is `json`.
    pub fn instantiate(&self, argument: Option<&Type>) -> Type {
        match self {
            Type::Param => argument.cloned().unwrap_or(Type::Json),
            Type::List(item) => Type::list(item.instantiate(argument)),
            Type::Map(item) => Type::Map(Arc::new(item.instantiate(argument))),
            Type::Optional(inner) => inner.instantiate(argument).optional(),
            Type::Union(cases) => Type::union(&Vec::from_iter(cases.iter().map(|case| case.instantiate(argument)))),
            Type::Record(fields) => Type::record(
                fields
                    .iter()
                    .filter(|field| argument.is_some() || *field.ty.required() != Type::Param)
                    .map(|field| Field { ty: field.ty.instantiate(argument), ..field.clone() }),
            ),
            other => other.clone(),
        }
    }

    /// As [`Type::instantiate`] for a parameter, which leaves out no field.
    pub fn instantiate_param(&self, argument: Option<&Type>) -> Type {
        self.instantiate(Some(argument.unwrap_or(&Type::Json)))
    }

    pub fn is_literal(&self) -> bool {
        matches!(self, Type::StringLiteral(_) | Type::IntLiteral(_) | Type::BoolLiteral(_))
    }

    /// Whether it is or holds `T`.
    pub fn is_generic(&self) -> bool {
        self.any(|part| *part == Type::Param)
    }

    /// Whether `test` holds for it or for a type inside it. Names are not followed.
    pub fn any(&self, test: fn(&Type) -> bool) -> bool {
        test(self) || crate::with_stack(|| self.parts().any(|part| part.any(test)))
    }

    /// The types directly inside this one. A named type has none.
    pub fn parts(&self) -> impl Iterator<Item = &Type> {
        let (inner, fields, cases): (Option<&Type>, &[Field], &[Type]) = match self {
            Type::List(inner) | Type::Map(inner) | Type::Optional(inner) => (Some(inner), &[], &[]),
            Type::Record(fields) => (None, fields, &[]),
            Type::Union(cases) => (None, &[], cases),
            _ => (None, &[], &[]),
        };
        inner.into_iter().chain(fields.iter().map(|field| &field.ty)).chain(cases)
    }
}

/// Writes the type as it is written in source.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Null => f.write_str("null"),
            Type::Bool => f.write_str("bool"),
            Type::Int(None) => f.write_str("int"),
            Type::Int(Some((low, i64::MAX))) => write!(f, "int({low}..)"),
            Type::Int(Some((i64::MIN, high))) => write!(f, "int(..{high})"),
            Type::Int(Some((low, high))) => write!(f, "int({low}..{high})"),
            Type::Float(None) => f.write_str("float"),
            Type::Float(Some((low, f64::MAX))) => write!(f, "float({low}..)"),
            Type::Float(Some((f64::MIN, high))) => write!(f, "float(..{high})"),
            Type::Float(Some((low, high))) => write!(f, "float({low}..{high})"),
            Type::String => f.write_str("string"),
            Type::Duration => f.write_str("duration"),
            Type::Time => f.write_str("time"),
            Type::File => f.write_str("file"),
            Type::Secret => f.write_str("secret"),
            Type::Json => f.write_str("json"),
            Type::SecretJson => f.write_str("secretJson"),
            Type::StringLiteral(text) => write!(f, "{text:?}"),
            Type::IntLiteral(number) => write!(f, "{number}"),
            Type::BoolLiteral(truth) => write!(f, "{truth}"),
            Type::List(item) => write!(f, "[{item}]"),
            Type::Map(item) => write!(f, "map<{item}>"),
            Type::Record(fields) if fields.is_empty() => f.write_str("{}"),
            Type::Record(fields) => {
                for (index, field) in fields.iter().enumerate() {
                    write!(f, "{}{}: {}", if index == 0 { "{ " } else { ", " }, field.name, field.ty)?;
                }
                f.write_str(" }")
            }
            Type::Optional(inner) if matches!(**inner, Type::Union(_)) => write!(f, "({inner})?"),
            Type::Optional(inner) => write!(f, "{inner}?"),
            Type::Union(cases) => {
                for (index, case) in cases.iter().enumerate() {
                    write!(f, "{}{case}", if index == 0 { "" } else { " | " })?;
                }
                Ok(())
            }
            Type::Named(key) => f.write_str(key_name(key)),
            Type::Resource(sort) => f.write_str(sort.name()),
            Type::Param => f.write_str("T"),
            Type::Never => f.write_str("never"),
            Type::Any => f.write_str("any"),
        }
    }
}
