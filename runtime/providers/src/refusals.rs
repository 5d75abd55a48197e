//! What a server's refusal teaches about the requests that it takes.

use flow_protocol::{Api, ErrorType, FlowError, Role};
use serde_json::Value as Json;

use crate::reasoning::ReasoningRefusals;
use crate::sampling::OPTIONAL_SETTINGS;
use crate::{Body, Prompt};

/// How servers say that they take no such field, as against a value that is out of range.
const UNSUPPORTED: [&str; 11] = [
    "unsupported",
    "not support",
    "deprecated",
    "unrecognized",
    "unknown name",
    "unknown parameter",
    "unknown field",
    "not permitted",
    "not enabled",
    "may only be set to 1",
    "only 1 is allowed",
];

/// What a server has refused.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Refusals {
    /// It wants `max_completion_tokens`.
    pub(crate) max_tokens: bool,
    pub(crate) stop: bool,
    /// For each of [`OPTIONAL_SETTINGS`].
    pub(crate) settings: [bool; OPTIONAL_SETTINGS.len()],
    pub(crate) reasoning: ReasoningRefusals,
    /// A reply's schema whose root is not an object.
    pub(crate) other_roots: bool,
    pub(crate) structured_output: bool,
    pub(crate) cache_control: bool,
    pub(crate) encrypted_reasoning: bool,
    /// It reads a PDF as an `image_url`.
    pub(crate) file_parts: bool,
    /// It reads a PDF through Responses.
    pub(crate) pdfs_in_chat: bool,
    /// This conversation's thinking blocks, as its history was edited.
    pub(crate) thinking_blocks: bool,
    /// The opaque fields of its own messages.
    pub(crate) echoed_fields: bool,
    /// A call's id that is not nine letters and digits.
    pub(crate) long_call_ids: bool,
    pub(crate) unsigned_calls: bool,
    /// A user's turn right after a tool's result.
    pub(crate) user_after_result: bool,
    /// Calls and results in a request that lists no tools.
    pub(crate) calls_without_tools: bool,
    /// Its model cannot see.
    pub(crate) any_tool_image: bool,
    /// This conversation's, perhaps for their size.
    pub(crate) these_tool_images: bool,
}

/// A refusal's body in lower case, with `'` for every quote, however often a gateway has escaped it.
pub(crate) struct RefusalText(pub String);

impl RefusalText {
    fn of(error: &FlowError) -> Option<RefusalText> {
        RefusalText::of_any(error).filter(|_| error.error_type == ErrorType::ValidationError)
    }

    pub fn of_any(error: &FlowError) -> Option<RefusalText> {
        let body = error.details.as_ref()?.to_string();
        Some(RefusalText(body.to_lowercase().replace('\\', "").replace(['"', '`'], "'")))
    }

    pub fn says(&self, phrase: &str) -> bool {
        self.0.contains(phrase)
    }

    pub fn says_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.says(phrase))
    }
}

impl Refusals {
    /// These and the one in `error`, if it is new and the request can do without. None is ever taken back, so a
    /// request is sent again only so often.
    pub fn and(self, error: &FlowError, prompt: &Prompt, request: &Body) -> Option<Refusals> {
        self.of_form(error, prompt, request).or_else(|| self.of_tool_images(error, prompt))
    }

    fn of_form(self, error: &FlowError, prompt: &Prompt, request: &Body) -> Option<Refusals> {
        let (complaint, request) = (&RefusalText::of(error)?, &request.settings);
        // The plainest reading comes first, since a refusal may name other fields in its advice.
        let readings = [
            self.of_settings(complaint, request),
            self.of_history(complaint, prompt),
            Refusals { reasoning: self.reasoning.and(complaint, prompt.model.api, &prompt.sampling), ..self },
            self.of_schema(complaint, request),
        ];
        readings.into_iter().find(|more| *more != self)
    }

    /// Those that hold for the next call too. A refused schema or history says nothing about another.
    pub fn lasting(self) -> Refusals {
        Refusals { structured_output: false, thinking_blocks: false, these_tool_images: false, ..self }
    }

    fn of_settings(mut self, complaint: &RefusalText, request: &Json) -> Refusals {
        let sent = |field: &str| request.get(field).is_some();
        self.max_tokens |= sent("max_tokens") && complaint.says("max_completion_tokens");
        self.stop |= sent("stop") && complaint.says("'stop'");
        self.encrypted_reasoning |=
            sent("include") && complaint.says_any(&["encrypted content", "'include", ": include"]);
        for (refused, (field, _)) in self.settings.iter_mut().zip(OPTIONAL_SETTINGS) {
            let must_yield = field == "top_p" && complaint.says("cannot both");
            *refused |= sent(field) && complaint.says(field) && (must_yield || complaint.says_any(&UNSUPPORTED));
        }
        self
    }

    fn of_history(mut self, complaint: &RefusalText, prompt: &Prompt) -> Refusals {
        self.cache_control |= prompt.caches() && complaint.says_any(&["cache_control", "prompt caching"]);
        self.thinking_blocks |= complaint.says("bound to a different conversation");
        if prompt.model.api != Api::Chat {
            return self;
        }
        self.file_parts |= complaint.says("invalid content part type: file");
        self.pdfs_in_chat |= complaint.says("does not support file content types");
        self.long_call_ids |= complaint.says("with a length of 9");
        self.unsigned_calls |= complaint.says("missing a thought_signature");
        self.user_after_result |= complaint.says("role 'user' after role 'tool'");
        self.calls_without_tools |= prompt.turns.iter().any(|turn| turn.message.role == Role::Tool)
            && complaint.says_any(&["toolconfig field must be defined", "tool calling without 'tools="]);
        let echoed = prompt.turns.iter().filter_map(|turn| prompt.payload(turn)?["message"].as_object());
        let mut echoed = echoed.flat_map(|fields| fields.keys());
        self.echoed_fields |= complaint.says("messages")
            && complaint.says_any(&UNSUPPORTED)
            && echoed.any(|field| complaint.says(&format!("{}'", field.to_lowercase())));
        self
    }

    fn of_schema(mut self, complaint: &RefusalText, request: &Json) -> Refusals {
        let format = ["/response_format", "/text/format", "/output_config/format"].map(|at| request.pointer(at));
        if let Some(format) = format.into_iter().flatten().next()
            && complaint.says_any(&["response_format", "json_schema", "text.format", "output_config"])
        {
            let root = &format.get("json_schema").unwrap_or(format)["schema"]["type"];
            let wants_object = !self.other_roots && root != "object" && complaint.says("object");
            self.other_roots |= wants_object;
            self.structured_output |= !wants_object;
        }
        self
    }
}
