//! Runs a program to its end for `exec`, in a process like that of an MCP server.

use flow_os::{SIZE_LIMIT, too_large};
use flow_protocol::{ErrorType, FlowError};
use futures::future::BoxFuture;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdout;
use tokio::time::timeout;

use crate::Scrub;
use crate::process::{GRACE, Process, report};

const PIECE_BYTES: usize = 64 * 1024;

/// Gives its stdout, not yet scrubbed. Dropping the future ends the program's whole process group.
pub fn run_program<'a>(
    command: &'a [String],
    env: &'a [(&'a str, String)],
    input: &'a [u8],
    secrets: &'a dyn Scrub,
) -> BoxFuture<'a, Result<Vec<u8>, FlowError>> {
    Box::pin(async move {
        let (mut process, mut stdout, mut stdin) = Process::start("program", command, env)?;
        let (program, mut output) = (&command[0], Vec::new());
        // Both pipes are served at once, since a program may write before it has read. It need not read at all.
        let write = async move {
            _ = stdin.write_all(input).await;
            drop(stdin);
            std::future::pending::<()>().await;
        };
        let read = async {
            while read_piece(&mut stdout, &mut output).await {}
            if output.len() <= SIZE_LIMIT {
                std::future::pending::<()>().await;
            }
        };
        let status = tokio::select! {
            status = process.ended() => status.ok(),
            () = write => None,
            () = read => None,
        };
        // A process that left the group may hold the pipe open for ever.
        while matches!(timeout(GRACE, read_piece(&mut stdout, &mut output)).await, Ok(true)) {}
        if output.len() > SIZE_LIMIT {
            return Err(too_large(&format!("The output of `{program}`")));
        }
        if status.is_some_and(|status| status.success()) {
            return Ok(output);
        }
        let stderr = process.stderr(secrets).await;
        let message = format!("The program `{program}` failed.{}", report(status, &stderr));
        let details = json!({ "exitCode": status.and_then(|status| status.code()), "stderr": stderr });
        Err(FlowError::new(ErrorType::UpstreamToolError, message).with_details(details))
    })
}

/// Whether more may come. Nothing is read past the limit.
async fn read_piece(stdout: &mut ChildStdout, output: &mut Vec<u8>) -> bool {
    output.reserve(PIECE_BYTES);
    output.len() <= SIZE_LIMIT && matches!(stdout.read_buf(output).await, Ok(1..))
}
