//! `exec`.

use flow_protocol::ExecCall;

use super::http::{BODY_EXCERPT, read_body};
use crate::declared::*;

pub(crate) async fn exec(cx: &Cx, args: args::Exec<'_>, ty: Option<&Type>) -> Res<results::Exec> {
    let env = args.env.unwrap_or_default().iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
    let call = ExecCall { command: args.command.to_strings(), env, input: args.input.cloned().unwrap_or_default() };
    let stdout = cx.call(call).await?.stdout;
    let value = ty.map(|ty| read_body(cx, &stdout, ty)).transpose().map_err(|error| {
        let program = args.command.iter().next().unwrap_or_default();
        let why = if stdout.trim().is_empty() { "it printed nothing to stdout".to_owned() } else { error.to_string() };
        FlowError::validation(format!("the output of `{program}` does not fit: {why}"))
            .with_details(json!({ "stdout": String::from_iter(stdout.chars().take(BODY_EXCERPT)) }))
    })?;
    Ok(results::Exec { text: stdout.into(), value: value.unwrap_or_default() })
}
