//! The tool calls of one round. Whatever goes wrong with one becomes its result, for the model to read.

use flow_eval::MAX_CALLS_IN_ROUND;
use flow_machine::{EventKind, ToolUse};
use flow_protocol::{FinishReason, Message, Role, ToolCall};
use flow_reply::{Reader, parse_arguments_in};

use super::tool::{Caller, Output, Tool};
use super::{BrowserTools, Policy, images, json_value};
use crate::declared::*;
use crate::models::{beginning_for, coverage, user};

pub(super) struct Round<'a> {
    pub cx: &'a Cx,
    pub iteration: usize,
    pub policy: &'a Policy,
    pub tools: &'a [Tool<'a>],
    pub caller: Caller<'a>,
    pub finish_reason: FinishReason,
    /// What `maxToolCalls` leaves.
    pub calls_left: usize,
    pub max_result_chars: usize,
}

pub(super) struct CallResult {
    /// For the model.
    pub message: Message,
    /// An entry of `toolsCalled`.
    pub record: results::ToolCall,
    pub files: Vec<Arc<FileRef>>,
    /// Those that the message holds, whole or in part.
    pub passages: Vec<results::Passage>,
}

impl Round<'_> {
    /// Runs the calls at once, and gives their results in order.
    pub async fn run(&self, calls: &[ToolCall]) -> Res<Vec<CallResult>> {
        let each = calls.iter().enumerate().map(|(index, call)| self.run_one(index, call, self.refusal(index, calls)));
        try_join_all(each).await
    }

    /// An action in a browser builds on those before it, so none is taken after one that failed.
    pub async fn run_in_order(&self, calls: &[ToolCall], browser: &dyn BrowserTools) -> Res<Vec<CallResult>> {
        let mut results: Vec<CallResult> = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            let failed = results.last().filter(|last| last.message.is_error);
            let refusal = self.refusal(index, calls).or(failed.map(|_| "an action before it failed".to_owned()));
            let finished = self.run_one(index, call, refusal).await?;
            if index < self.calls_left {
                browser.record(&finished.record);
            }
            results.push(finished);
        }
        Ok(results)
    }

    async fn run_one(&self, index: usize, call: &ToolCall, refusal: Option<String>) -> Res<CallResult> {
        let (cx, pii) = (&self.cx.child(&call.name, index), self.policy.pii);
        let tool = self.tools.iter().find(|tool| tool.subject.name == call.name);
        let given = parse_arguments_in(cx.program().edition, &call.arguments);
        let arguments = given.as_ref().map_or_else(|_| Value::string(call.arguments.as_str()), json_value);
        let asked = || ToolUse {
            iteration: self.iteration,
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: arguments.clone(),
        };
        cx.emit(|| EventKind::ToolCallStarted(asked()));
        let started_ms = cx.clock().unix_ms;

        let outcome = match (refusal, tool) {
            (Some(reason), _) => Err(FlowError::validation(format!("The call was not run, because {reason}."))),
            (None, None) => {
                let names: Vec<_> = self.tools.iter().map(|tool| &tool.subject.name).collect();
                Err(FlowError::validation(format!("There is no tool {:?}. The tools are {names:?}.", call.name)))
            }
            (None, Some(tool)) => {
                cx.emit(|| EventKind::ToolCalled(asked()));
                self.call(cx, tool, given.map_err(|error| error.to_string()), &arguments).await
            }
        };
        let (text, result, output, is_error) = match outcome {
            Ok(output) => (output.text(), pii.keep_value(json_value(&output.json)), output, false),
            Err(error) if error.error_type == ErrorType::Internal => return Err(error),
            Err(error) => (describe(&error), Value::Null, Output::default(), true),
        };
        let error = is_error.then(|| pii.keep(&text));
        cx.emit(|| EventKind::ToolCallCompleted {
            call: asked(),
            result: result.clone(),
            error: error.clone(),
            elapsed_ms: cx.clock().unix_ms.saturating_sub(started_ms).max(0).unsigned_abs(),
        });
        let end = beginning_for(coverage(cx), &text, self.max_result_chars).len();
        let content = match self.cut(cx, call, text, end) {
            text if is_error => format!("Error: {text}"),
            text if text.is_empty() => "(The tool gave no text.)".to_owned(),
            text => text,
        };
        let (iteration, name) = (self.iteration as i64, call.name.as_str().into());
        let record = results::ToolCall { iteration, name, arguments, result, error: error.map(Arc::from) };
        let Output { files, images: mut tool_images, passages, .. } = output;
        tool_images.extend(images::in_files(&files));
        let message =
            Message { role: Role::Tool, tool_call_id: Some(call.id.clone()), is_error, tool_images, ..user(content) };
        let passages = passages.into_iter().filter(|(start, _)| *start < end).map(|(_, passage)| passage).collect();
        Ok(CallResult { message, record, files, passages })
    }

    fn refusal(&self, index: usize, calls: &[ToolCall]) -> Option<String> {
        let is_last = index + 1 == calls.len();
        Some(match self.finish_reason {
            // Even arguments that parse may be only a beginning, as none at all are.
            FinishReason::Length if is_last => "the token limit cut the reply off before it was complete".to_owned(),
            FinishReason::Refusal | FinishReason::ContentFilter => "the provider withheld the reply".to_owned(),
            _ if index >= self.calls_left => "the limit on tool calls (`maxToolCalls`) is reached".to_owned(),
            _ if index >= MAX_CALLS_IN_ROUND => format!("one round runs at most {MAX_CALLS_IN_ROUND} calls"),
            _ => return None,
        })
    }

    async fn call(&self, cx: &Cx, tool: &Tool<'_>, given: Result<Json, String>, as_written: &Value) -> Res<Output> {
        let reader = Reader { program: cx.program(), files: self.caller.files };
        match given.and_then(|given| tool.read(&reader, &given).map_err(|problems| problems.to_string())) {
            Ok(arguments) => tool.call(cx, arguments, self.caller).await,
            Err(problems) => {
                // Mending the arguments of a blocked call would be in vain.
                self.policy.check(cx, &tool.subject, || as_written.to_json())?;
                Err(FlowError::validation(format!("The call was not run, because its arguments are wrong: {problems}")))
            }
        }
    }

    fn cut(&self, cx: &Cx, call: &ToolCall, mut text: String, end: usize) -> String {
        let limit = self.max_result_chars;
        if end == text.len() {
            return text;
        }
        let total = text.chars().count();
        cx.warn(&format!("A result of `{}` was cut to {limit} characters (`maxToolResultChars`).", call.name));
        text.truncate(end);
        text + &format!(
            "\n\n[Cut here: the result has {total} characters, and the limit is {limit}. Ask for less at a time.]"
        )
    }
}

/// The message, and the body of an HTTP reply, which often says what to change.
fn describe(error: &FlowError) -> String {
    match error.details.as_ref().and_then(|details| details["body"].as_str()) {
        Some(body) if !error.message.contains(body.trim()) => format!("{}\n{body}", error.message),
        _ => error.message.clone(),
    }
}
