//! What stands in for the counts that a provider did not give.

use crate::{Audio, Call, Charge, MediaTask, Message, ModelCall, Usage};

/// About what a large image or one page takes.
pub const MEDIA_TOKENS: u64 = 1500;
/// The usual 128 kbit/s.
pub const AUDIO_BYTES_A_SECOND: u32 = 16_000;

/// Four ASCII characters make a token, as does any other character.
pub fn estimate_tokens(text: &str) -> u64 {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    (ascii.div_ceil(4) + (text.chars().count() - ascii)) as u64
}

impl Call {
    /// What a provider is likely to bill for taking the call on, though its answer is never read.
    pub fn likely_charge(&self) -> Charge {
        match self {
            Call::Model(call) => Charge::tokens(taken(call.estimated_tokens())),
            Call::Embed(call) => Charge::tokens(taken(call.texts.iter().map(|text| estimate_tokens(text)).sum())),
            Call::Media(call) => call.task.likely_charge(),
            _ => Charge::default(),
        }
    }
}

impl MediaTask {
    pub fn likely_charge(&self) -> Charge {
        let units = match self {
            MediaTask::Draw(drawing) => Usage { prompt_tokens: 0, completion_tokens: drawing.count.into() },
            MediaTask::Speak(speech) => taken(speech.text.chars().count() as u64),
            MediaTask::Transcribe(task) => {
                let bytes = match &task.audio {
                    Audio::File(file) => file.size,
                    Audio::Base64(text) => text.len() as u64 / 4 * 3,
                };
                taken(bytes.div_ceil(AUDIO_BYTES_A_SECOND.into()))
            }
            MediaTask::Poll(_) | MediaTask::Cancel(_) => Usage::default(),
        };
        Charge::media(Usage::default(), units)
    }
}

impl ModelCall {
    fn estimated_tokens(&self) -> u64 {
        let turns = self.messages.iter().map(|message| message.estimated_tokens());
        let tools = self.tools.iter().map(|tool| estimate_tokens(&format!("{}{}", tool.description, tool.parameters)));
        turns.chain(tools).chain(self.system.as_deref().map(estimate_tokens)).sum()
    }
}

impl Message {
    fn estimated_tokens(&self) -> u64 {
        let arguments: u64 = self.tool_calls.iter().map(|call| estimate_tokens(&call.arguments)).sum();
        let media = (self.attachments.len() + self.image_urls.len() + self.tool_images.len()) as u64;
        estimate_tokens(&self.content) + arguments + media * MEDIA_TOKENS
    }
}

fn taken(count: u64) -> Usage {
    Usage { prompt_tokens: count, completion_tokens: 0 }
}
