//! Makes calls for real and keeps their answers. It refuses every destructive one, and writes unless they are allowed.

use flow_ir::{LockedTool, Program, key_name};
use flow_machine::{Command, Request, Res};
use flow_protocol::{Answer, BrowserAction, Call, ErrorType, FlowError, McpCall, MediaTask, SqlMode};
use indexmap::IndexMap;

use super::answer::Saved;
use super::request::Requests;
use super::tokens::Tokens;
use super::{Exchange, files};
use crate::Failure;
use crate::host::Responder;
use crate::trace::Trace;
use crate::world::World;

/// A test's clock jumps over the wait before a poll, and a real job needs its time.
const POLL_WAIT: std::time::Duration = std::time::Duration::from_secs(2);

pub struct Recorder<'a> {
    world: &'a World,
    program: &'a Program,
    allows_writes: bool,
    requests: Requests,
    tokens: Tokens,
    calls: IndexMap<String, Exchange>,
}

impl<'a> Recorder<'a> {
    pub fn new(world: &'a World, program: &'a Program, allows_writes: bool) -> Recorder<'a> {
        let (requests, tokens, calls) = Default::default();
        Recorder { world, program, allows_writes, requests, tokens, calls }
    }

    pub fn into_calls(self) -> Result<IndexMap<String, Exchange>, Failure> {
        self.tokens.hide(self.calls).map_err(|error| Failure::new(format!("The calls cannot be saved: {error}.")))
    }

    /// A tool is safe only if its server says so now, and no lock says otherwise.
    fn refuse_destructive_tool(&self, command: &Command, call: &McpCall) -> Result<(), Failure> {
        let listing = self.world.perform(&Call::ListTools(call.server.clone()), "");
        let listing = listing.map_err(|error| unrecordable(command, error))?;
        let is = |destructive| move |tool: &LockedTool| tool.name == call.tool && tool.destructive == destructive;
        let safe = matches!(&listing, Answer::Tools(tools) if tools.iter().any(is(false)));
        if safe && !self.program.locks.values().flat_map(|tools| tools.iter()).any(is(true)) {
            return Ok(());
        }
        Err(Failure::new(format!(
            "`{}` calls the destructive tool `{}`, which a test never runs.",
            command.scope, call.tool
        ))
        .help("Add a `mock` for the tool. A tool counts as destructive unless its server's hints say otherwise."))
    }
}

impl Responder for Recorder<'_> {
    fn answer(&mut self, command: &Command, call: &Call, trace: &Trace) -> Result<Res<Answer>, Failure> {
        refuse_inside_destructive(command, call, trace)?;
        if matches!(call, Call::Http(call) if call.is_destructive) {
            let message = format!("`{}` calls a `DELETE` operation, which a test never runs.", command.scope);
            return Err(Failure::new(message).help("Add a `mock` for the operation."));
        }
        if let Some(write) = write_in(call).filter(|_| !self.allows_writes) {
            let message = format!("`{}` would {write}, which may change something for real.", command.scope);
            return Err(Failure::new(message).help("Add a `mock` for it, or record with `--allow-writes`."));
        }
        if let Call::CallTool(call) = call {
            self.refuse_destructive_tool(command, call)?;
        }
        if matches!(call, Call::Media(call) if matches!(call.task, MediaTask::Poll(_))) {
            std::thread::sleep(POLL_WAIT);
        }
        let call_id = if let Request::Call { call_id, .. } = &command.request { call_id } else { &command.key };
        // A server's refusal of an HTTP request or a mail is an answer, as is a program's exit status.
        // A missing key or a broken connection is not.
        let refused = |error: &FlowError| {
            let has = |field: &str| error.details.as_ref().is_some_and(|details| details[field].is_number());
            matches!(call, Call::Http(_)) && has("status")
                || matches!(call, Call::Exec(_)) && has("exitCode")
                || matches!(call, Call::Sql(_))
                    && matches!(error.error_type, ErrorType::ValidationError | ErrorType::Conflict)
                || matches!(call, Call::Mail(_)) && has("code")
        };
        let mut answer = match self.world.perform(call, call_id) {
            Err(error) if !refused(&error) => return Err(unrecordable(command, error)),
            answer => answer,
        };
        match &mut answer {
            Ok(Answer::Model(reply)) => reply.response_time_ms = 0,
            Ok(Answer::Embed(reply)) => reply.response_time_ms = 0,
            Ok(Answer::Media(reply)) => reply.response_time_ms = 0,
            Ok(Answer::Http(reply)) => self.tokens.learn(&reply.text),
            Ok(Answer::Exec(reply)) => self.tokens.learn(&reply.stdout),
            Ok(Answer::Sql(reply)) => self.tokens.learn_rows(reply),
            _ => {}
        }
        let request = self.requests.describe(command, call);
        let files = answer.as_ref().map_or(Ok(Default::default()), |answer| files::save(self.world.files(), answer));
        let files = files.map_err(|error| unrecordable(command, error))?;
        let exchange = Saved::of(answer.clone()).map(|answer| Exchange { request, files, answer });
        self.calls.extend(exchange.map(|exchange| (command.key.clone(), exchange)));
        Ok(answer)
    }
}

/// What the call does beyond reading. On a page, typing or choosing can submit a form as a click does.
fn write_in(call: &Call) -> Option<String> {
    use BrowserAction::*;
    match call {
        Call::Http(call) if !matches!(&*call.method, "GET" | "HEAD") => Some(format!("send `{}`", call.method)),
        Call::Exec(call) => Some(format!("run `{}`", call.command.first()?)),
        Call::Mail(_) => Some("send a mail".to_owned()),
        Call::Sql(call) if call.mode == SqlMode::Execute => Some("run an `execute`".to_owned()),
        Call::Browser(call) => match &call.step.as_ref()?.action {
            Navigate { .. } | Back | Read | Hover { .. } | Wait { .. } | SwitchTab { .. } => None,
            AnswerDialog { accept, .. } => accept.then(|| "accept a page's dialog".to_owned()),
            Click { .. } => Some("click on a page".to_owned()),
            Type { .. } | Select { .. } | Press { .. } => Some("fill in a page".to_owned()),
        },
        _ => None,
    }
}

/// Inside a `@destructive` flow, only what changes nothing may go unmocked.
pub fn refuse_inside_destructive(command: &Command, call: &Call, trace: &Trace) -> Result<(), Failure> {
    let harmless = matches!(call, Call::Model(_) | Call::Embed(_) | Call::Media(_) | Call::ListTools(_));
    let Some(flow) = trace.destructive_around(&command.scope).filter(|_| !harmless) else { return Ok(()) };
    let (place, flow) = (&command.scope, key_name(&flow));
    Err(Failure::new(format!("`{place}` makes a call inside the destructive flow `{flow}`, which a test never runs."))
        .help(format!("Add a `mock` for `{flow}`, or for the node inside it.")))
}

fn unrecordable(command: &Command, error: FlowError) -> Failure {
    let error = FlowError { node: Some(command.scope.to_string()), ..error };
    Failure::of_error("Recording failed", &error).help("The test's earlier recording, if it has one, is unchanged.")
}
