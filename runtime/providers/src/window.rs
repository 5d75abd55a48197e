//! Prompts that are longer than a model's window. Ollama cuts one to fit, and answers as usual.

use flow_protocol::FlowError;
use serde_json::Value as Json;

use crate::json::text_of;
use crate::{Prompt, Provider};

const SMALLEST_WINDOW: u64 = 512;
/// Later versions of Ollama keep half the window, and these few tokens of the start.
const KEPT_TOKENS: u64 = 2;

/// By its fingerprint on Chat Completions, and the form of its ids on Messages and Responses.
pub(crate) fn is_from_ollama(body: &Json) -> bool {
    let is_hex = |digits: &str| digits.len() == 24 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_number = |digits: &str| (3..=6).contains(&digits.len()) && digits.parse::<u32>().is_ok();
    let id = text_of(&body["id"]);
    body["system_fingerprint"] == "fp_ollama"
        || id.strip_prefix("msg_").is_some_and(is_hex)
        || id.strip_prefix("resp_").is_some_and(is_number)
}

/// For a server that read only this many tokens.
pub fn cut_prompt(read: u64) -> FlowError {
    FlowError::validation(format!(
        "The prompt does not fit the server's window: it read only {read} tokens, and dropped the rest. \
         Shorten the prompt, or raise the server's context length (OLLAMA_CONTEXT_LENGTH on Ollama)."
    ))
}

impl Prompt<'_> {
    /// Whether the count of a server that says nothing else shows a cut. It must look like a window, since some
    /// servers leave cached tokens out.
    pub fn looks_cut(&self, read: u64) -> bool {
        let is_window = read >= SMALLEST_WINDOW && (read.is_power_of_two() || (read - KEPT_TOKENS).is_power_of_two());
        self.provider == Provider::Other && is_window && self.fewest_tokens() > read
    }

    /// Whether `read` is what Ollama leaves of a prompt that overflows `window`.
    pub fn overflows(&self, read: u64, window: u64) -> bool {
        let is_halved = read.abs_diff(window / 2) <= 2 * KEPT_TOKENS && self.estimated_tokens() > read + read / 2;
        read >= window || is_halved || self.fewest_tokens() > window
    }

    pub(crate) fn check_length(&self) -> Result<(), FlowError> {
        match self.model.context_window.map(|window| (self.fewest_tokens(), window)) {
            Some((least, window)) if least > window => Err(FlowError::validation(format!(
                "The prompt has at least {least} tokens, and its `contextWindow` is {window}. \
                 Shorten the prompt, or use a model that reads more."
            ))),
            _ => Ok(()),
        }
    }

    /// A count that no usual tokenizer goes under: a token for each word, and more for a long one.
    pub fn fewest_tokens(&self) -> u64 {
        self.texts().flat_map(str::split_whitespace).map(|word| word.len().div_ceil(10) as u64).sum()
    }
}
