//! A flow's parameters as a tool's: the schema that a model is shown, and the reading of its arguments.

use flow_ir::{Field, Param, Program, Record, Type, Value};
use serde_json::Value as Json;

use crate::fit::key_for;
use crate::problem::describe;
use crate::scalar::same_word;
use crate::{Problems, Reader, schema};

fn fields(params: &[Param]) -> Vec<Field> {
    params
        .iter()
        .map(|param| Field { name: param.name.clone(), ty: param.ty.clone(), doc: param.doc.clone() })
        .collect()
}

/// A parameter with a default is not required.
pub fn parameters_schema(params: &[Param], program: &Program) -> Json {
    let mut written = schema(&Type::record(fields(params)), program);
    written["required"] = params.iter().filter(|param| param.default.is_none()).map(|param| &*param.name).collect();
    written
}

impl Reader<'_> {
    /// The arguments that were given. An unknown one is refused, since a tool must not run with a part of what was meant.
    pub fn arguments(&self, json: &Json, params: &[Param]) -> Result<Record, Problems> {
        let Json::Object(object) = json else {
            return Err(Problems::whole(format!("expected an object, found {}", describe(json))));
        };
        if let Some(unknown) = object.keys().find(|key| !params.iter().any(|param| same_word(key, &param.name))) {
            let names: Vec<_> = params.iter().map(|param| &*param.name).collect();
            let unknown = describe(&Json::from(unknown.as_str()));
            return Err(Problems::whole(format!("unknown argument {unknown}; the parameters are {names:?}")));
        }
        let all = fields(params);
        let (mut wanted, mut given) = (Vec::new(), serde_json::Map::new());
        for (field, param) in all.iter().zip(params) {
            let takes_null = matches!(self.program.resolve(&param.ty), Type::Optional(_) | Type::Json);
            // Models write `null` for what they mean to leave out.
            let value = key_for(object, field, &all).filter(|value| takes_null || !value.is_null());
            if value.is_some() || param.default.is_none() {
                wanted.push(field.clone());
                given.extend(value.map(|value| (field.name.to_string(), value.clone())));
            }
        }
        Ok(match self.fit(&Json::Object(given), &Type::record(wanted))? {
            Value::Record(arguments) => std::sync::Arc::unwrap_or_clone(arguments),
            _ => Record::new(),
        })
    }
}
