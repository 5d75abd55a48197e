//! Why a reply ended, in the words of any server.

use flow_protocol::{FinishReason, FlowError, quoted};

use crate::WireReply;
use crate::errors::TRANSIENT;

/// Parts of the reasons that mean that the reply went wrong, whatever it holds.
const FAULTS: [&str; 8] = [
    "malformed",
    "function_call_filter",
    "unexpected_tool_call",
    "error",
    "fail",
    "abort",
    "cancel",
    "insufficient_system_resource",
];

/// `None` for a fault.
fn read(reason: &str) -> Option<FinishReason> {
    Some(match reason.to_ascii_lowercase().as_str() {
        "" | "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "complete" | "completed" | "tool_calls"
        | "tool_call" | "tool_use" | "function_call" => FinishReason::Stop,
        "length" | "max_tokens" | "max_output_tokens" | "model_length" | "model_context_window_exceeded" => {
            FinishReason::Length
        }
        "refusal" => FinishReason::Refusal,
        "safety"
        | "recitation"
        | "prohibited_content"
        | "blocklist"
        | "spii"
        | "sensitive"
        | "guardrail_intervened" => FinishReason::ContentFilter,
        other if other.starts_with("content_filter") => FinishReason::ContentFilter,
        other if FAULTS.iter().any(|fault| other.contains(fault)) => return None,
        _ => FinishReason::Other,
    })
}

pub(crate) fn is_fault(reason: &str) -> bool {
    read(reason).is_none()
}

impl WireReply {
    /// Sets how the reply ended. One that is empty for a reason that is not known has failed.
    pub(crate) fn finished(mut self, reason: &str) -> WireReply {
        let is_empty = self.text.trim().is_empty() && self.calls.is_empty() && !self.paused;
        let finish = read(reason).filter(|finish| !(*finish == FinishReason::Other && is_empty));
        match finish {
            None if reason == "schema_enforcement_failed" => {
                self.fault = Some(FlowError::new(TRANSIENT, "The provider could not hold its reply to the schema."));
            }
            None => {
                let message = format!("The provider gave up on the reply, with the reason \"{}\".", quoted(reason));
                self.fault = Some(FlowError::new(TRANSIENT, message));
            }
            Some(FinishReason::Other) => {
                self.warnings
                    .push(format!("The reply may not be whole: it ended for the reason \"{}\".", quoted(reason)));
            }
            Some(_) => {}
        }
        // Some providers say `stop` after tool calls, and some the opposite, so the calls decide.
        self.finish = match finish {
            Some(FinishReason::Stop | FinishReason::Other) if !self.calls.is_empty() => FinishReason::ToolCalls,
            other => other.unwrap_or(FinishReason::Other),
        };
        self
    }
}
