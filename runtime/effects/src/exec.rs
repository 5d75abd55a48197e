//! The `exec` node.

use flow_protocol::{ExecCall, ExecReply, FlowError};

use crate::CallCx;

pub(crate) async fn perform(cx: &CallCx<'_>, call: &ExecCall) -> Result<ExecReply, FlowError> {
    let mut env = Vec::new();
    for (name, value) in &call.env {
        env.push((name.as_str(), cx.secrets.reveal(value)?));
    }
    let input =
        if call.input.is_null() { String::new() } else { format!("{}\n", cx.secrets.reveal_json(&call.input)?) };
    let output = flow_mcp::run_program(&call.command, &env, input.as_bytes(), &cx.secrets).await?;
    let mut stdout = String::from_utf8(output).map_err(|error| {
        let (program, at) = (&call.command[0], error.utf8_error().valid_up_to());
        FlowError::validation(format!("The output of `{program}` is not UTF-8 text, at byte {at}."))
    })?;
    if stdout.starts_with('\u{feff}') {
        stdout.remove(0);
    }
    cx.secrets.scrub(&mut stdout);
    Ok(ExecReply { stdout })
}
