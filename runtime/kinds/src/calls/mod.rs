//! `functionCalls`: the calls in a provider's reply or in text, held to the functions that exist.

use flow_reply::{FoundCall, calls_in_reply, calls_in_text};
use jsonschema::Validator;

use crate::agents;
use crate::declared::*;

struct Function<'a> {
    name: &'a str,
    validator: Option<Validator>,
}

pub(crate) async fn function_calls(_: &Cx, args: args::FunctionCalls<'_>) -> Res<results::FunctionCalls> {
    let functions = args.functions.into_iter().flatten().map(function).collect::<Res<Vec<_>>>()?;
    let names = Vec::from_iter(functions.iter().map(|function| function.name));
    let (mut found, text) = calls_in_reply(&args.response.to_json()).map_err(FlowError::validation)?;
    if found.is_empty() {
        let actions = agents::calls_in_text(flow_reply::without_reasoning(&text));
        // Prose has lines such as `Action: send the invoice` too.
        let actions = actions.into_iter().filter(|call| !call.arguments.is_empty() || names.contains(&&*call.name));
        found.extend(actions.map(|call| FoundCall::new(None, &call.name, &call.arguments.into())));
    }
    if found.is_empty() {
        found = calls_in_text(&text, &names);
    }
    let (mut calls, mut invalid) = (Vec::new(), Vec::new());
    for FoundCall { id, name, arguments } in found {
        let checked = arguments.and_then(|arguments| match functions.iter().find(|function| function.name == name) {
            Some(function) => function.check(&arguments).map(|()| arguments),
            None if args.functions.is_none() => Ok(arguments),
            None => Err(format!("there is no such function; the functions are {names:?}")),
        });
        let (id, name): (_, Arc<str>) = (id.map(Arc::from), name.into());
        match checked {
            Ok(arguments) => {
                calls.push(results::FunctionCallsCalls { id, name, arguments: Value::from_json(&arguments) })
            }
            Err(reason) if args.on_invalid == args::FunctionCallsOnInvalid::Skip => {
                invalid.push(results::FunctionCallsInvalid { id, name, reason: reason.into() });
            }
            Err(reason) => {
                let which = if name.is_empty() { "a call".to_owned() } else { format!("the call of {name:?}") };
                return Err(FlowError::validation(format!("{which} cannot be used: {reason}")));
            }
        }
    }
    Ok(results::FunctionCalls { count: calls.len() as i64, calls, invalid })
}

fn function(given: args::FunctionCallsFunctions<'_>) -> Res<Function<'_>> {
    let name = given.name;
    let validator = given.parameters.map(|schema| jsonschema::validator_for(&schema.to_json())).transpose();
    let refused = |error| FlowError::validation(format!("the `parameters` of {name:?} are no JSON Schema: {error}"));
    Ok(Function { name, validator: validator.map_err(refused)? })
}

impl Function<'_> {
    fn check(&self, arguments: &Json) -> Result<(), String> {
        let errors = self.validator.iter().flat_map(|validator| validator.iter_errors(arguments));
        agents::schema_problems(errors).map_err(|problems| problems.to_string())
    }
}
