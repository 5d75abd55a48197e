//! Reads a streamed reply from bytes, however they are split.

use flow_protocol::{Api, FlowError, estimate_tokens};

use crate::errors::{TRANSIENT, parse};
use crate::protocol::{Assembler, WireReply, protocol};

/// Server-sent events, as model servers write them: some put an error in a field of its own, or in no field at all.
pub struct StreamReader<'a> {
    api: Api,
    assembler: Box<dyn Assembler>,
    scrub: &'a (dyn Fn(&mut String) + Sync),
    line: Vec<u8>,
    after_return: bool,
    data: String,
    done: bool,
    tokens: u64,
}

impl<'a> StreamReader<'a> {
    /// `scrub` may change each event's text before it is read.
    pub fn new(api: Api, scrub: &'a (dyn Fn(&mut String) + Sync)) -> StreamReader<'a> {
        let assembler = protocol(api).assembler();
        StreamReader {
            api,
            assembler,
            scrub,
            line: Vec::new(),
            after_return: false,
            data: String::new(),
            done: false,
            tokens: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8], on_text: &mut dyn FnMut(&str)) -> Result<(), FlowError> {
        for &byte in bytes {
            match (byte, std::mem::replace(&mut self.after_return, byte == b'\r')) {
                (b'\n', true) => {}
                (b'\n' | b'\r', _) => self.end_line(on_text)?,
                _ => self.line.push(byte),
            }
        }
        Ok(())
    }

    /// About how many the model has written so far.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    pub fn has_ended(&self) -> bool {
        self.done || self.assembler.has_ended()
    }

    pub fn finish(mut self, on_text: &mut dyn FnMut(&str)) -> Result<WireReply, FlowError> {
        // The last event may lack its blank line. If it is cut short too, the early close is the error to report.
        match self.end_line(on_text).and_then(|()| self.end_event(on_text)) {
            Err(error) if error.details.is_some() => Err(error),
            _ if self.assembler.is_whole() || self.done && self.api == Api::Chat => {
                protocol(self.api).read(self.assembler.into_body())
            }
            _ => Err(FlowError::new(TRANSIENT, "The provider closed the stream before the reply was complete.")),
        }
    }

    fn end_line(&mut self, on_text: &mut dyn FnMut(&str)) -> Result<(), FlowError> {
        if self.line.is_empty() {
            return self.end_event(on_text);
        }
        let line = String::from_utf8_lossy(&self.line);
        let line = line.trim_start_matches('\u{feff}');
        if let Some(data) = line.strip_prefix("data:") {
            self.data.extend([data, "\n"]);
        } else if let Some(error) = line.strip_prefix("error:") {
            self.data = format!("{{\"error\":{error}}}");
        } else if line.starts_with('{') {
            self.data = line.to_owned();
        }
        self.line.clear();
        Ok(())
    }

    fn end_event(&mut self, on_text: &mut dyn FnMut(&str)) -> Result<(), FlowError> {
        let mut data = std::mem::take(&mut self.data);
        (self.scrub)(&mut data);
        match data.trim() {
            "" => {}
            "[DONE]" => self.done = true,
            _ if self.has_ended() => {}
            event => {
                let mut tokens = 0;
                self.assembler.take(parse(event)?, &mut |text| {
                    tokens += estimate_tokens(text);
                    on_text(text);
                })?;
                self.tokens += tokens.max(1);
            }
        }
        Ok(())
    }
}
