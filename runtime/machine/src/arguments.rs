//! Reading a flow's arguments from outside: the command line, a request or a model's tool call.

use flow_ir::{Param, Program, Record, Value};
use flow_protocol::FlowError;
use serde_json::json;

use crate::{Reader, Res, validate};
use flow_eval::{Mismatch, Step, describe, write_path};

/// Validates each argument that was given. Defaults are filled in when the flow starts.
/// An error has the bad value's `path` in its details.
pub fn read_arguments(program: &Program, params: &[Param], input: &Value, reader: Option<&Reader>) -> Res<Record> {
    let choices = || match params {
        [] => "there are no parameters".to_owned(),
        _ => {
            let listed: Vec<String> = params.iter().map(|param| format!("`{}: {}`", param.name, param.ty)).collect();
            format!("the parameters are {}", listed.join(", "))
        }
    };
    let Value::Record(given) = input else {
        return Err(refusal(String::new(), format!("expected an object, found {}; {}", describe(input), choices())));
    };
    if let Some(unknown) = given.keys().find(|key| !params.iter().any(|param| param.name == **key)) {
        let message = format!("unknown parameter {}; {}", describe(&Value::String(unknown.clone())), choices());
        return Err(refusal(write_path(&[Step::Key(unknown.clone())]), message));
    }
    let mut arguments = Record::new();
    for param in params {
        let value = match given.get(&param.name) {
            Some(value) => validate(program, value, &param.ty.instantiate_param(None), reader),
            None if param.default.is_some() => continue,
            None => Err(Mismatch::missing(&param.ty)),
        };
        let value = value.map_err(|mismatch| mismatch.under(Step::Key(param.name.clone())));
        arguments.insert(param.name.clone(), value.map_err(|mismatch| refusal(mismatch.path(), mismatch.to_string()))?);
    }
    Ok(arguments)
}

fn refusal(path: String, message: String) -> FlowError {
    FlowError::validation(message).with_details(json!({ "path": path }))
}
