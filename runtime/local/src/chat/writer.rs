//! Writes a reply token by token, as free text or under a grammar.

use flow_protocol::FlowError;
use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokenizerEnv};

use super::ChatModel;
use super::rambling::Rambling;
use super::sampler::Sampler;
use crate::llama::Memory;
use crate::{Watch, internal};

pub struct Writer<'a> {
    pub model: &'a ChatModel,
    pub memory: &'a mut Memory,
    pub sampler: Sampler,
    pub watch: &'a Watch<'a>,
    /// The prompt, and then the reply so far.
    pub tokens: Vec<u32>,
    pub prompt_length: usize,
    pub most_tokens: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Finished,
    OutOfTokens,
    /// The text was cut where the model began a tool call.
    Trigger,
}

/// Passes on whole characters as they arrive.
#[derive(Default)]
struct Text {
    bytes: Vec<u8>,
    sent: usize,
}

impl Writer<'_> {
    /// Ends before any of `stops` and before `trigger`. No part of either is streamed.
    pub fn free_text(&mut self, stops: &[String], trigger: Option<&str>) -> Result<(String, Ending), FlowError> {
        let vocabulary = &self.model.vocabulary;
        let stops = stops.iter().filter(|stop| !stop.is_empty()).map(|stop| (stop.as_bytes(), Ending::Finished));
        let marks: Vec<_> = stops.chain(trigger.map(|trigger| (trigger.as_bytes(), Ending::Trigger))).collect();
        let mut text = Text::default();
        let ending = loop {
            if self.is_full() {
                break Ending::OutOfTokens;
            }
            let logits = self.logits()?;
            let token = self.sampler.choose(&logits)?;
            self.tokens.push(token);
            if vocabulary.ends_reply(token) {
                break Ending::Finished;
            }
            let bytes = vocabulary.bytes(token);
            text.bytes.extend(if text.bytes.is_empty() && !vocabulary.byte_level {
                bytes.trim_ascii_start()
            } else {
                bytes
            });

            let unsent = || (text.sent..text.bytes.len()).map(|at| (at, &text.bytes[at..]));
            let found =
                unsent().find_map(|(at, rest)| Some((at, marks.iter().find(|mark| rest.starts_with(mark.0))?.1)));
            if let Some((at, ending)) = found {
                if ending == Ending::Trigger {
                    self.take_back(text.bytes.len() - at);
                }
                text.bytes.truncate(at);
                break ending;
            }
            let undecided = unsent().find(|(_, rest)| marks.iter().any(|mark| mark.0.starts_with(rest)));
            text.send(undecided.map_or(text.bytes.len(), |(at, _)| at), self.watch);
        };
        text.send(text.bytes.len(), self.watch);
        Ok((text.finish(), ending))
    }

    pub fn constrained(&mut self, mut matcher: Matcher, stream: bool) -> Result<(String, Ending), FlowError> {
        let vocabulary = &self.model.vocabulary;
        let (mut text, mut rambling) = (Text::default(), Rambling::default());
        while !matcher.is_stopped() {
            if self.is_full() {
                return Ok((text.finish(), Ending::OutOfTokens));
            }
            let allowed = matcher.compute_mask().map_err(internal)?;
            let token = self.choose_among(&allowed, &rambling)?;
            self.tokens.push(token);
            if vocabulary.ends_reply(token) {
                break;
            }
            matcher.consume_token(token).map_err(internal)?;
            rambling.push(token, vocabulary.bytes(token));
            text.bytes.extend(vocabulary.bytes(token));
            if stream {
                text.send(text.bytes.len(), self.watch);
            }
        }
        Ok((text.finish(), Ending::Finished))
    }

    fn choose_among(&mut self, allowed: &SimpleVob, rambling: &Rambling) -> Result<u32, FlowError> {
        // A forced token needs no scores, and the network later reads a run of them in one pass.
        if let (1, Some(only)) = (allowed.num_set(), allowed.first_bit_set()) {
            return Ok(only as u32);
        }
        let vocabulary = &self.model.vocabulary;
        let mut logits = self.logits()?;
        let best = (0..).zip(&logits).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(token, _)| token);
        let closers = rambling.closers(vocabulary.ends_reply(best) && !allowed.is_allowed(best));
        let mut closers = closers.iter().filter_map(|byte| vocabulary.tok_trie().token_id(&[*byte]));
        if let Some(closer) = closers.find(|token| allowed.is_allowed(*token)) {
            return Ok(closer);
        }
        for (token, logit) in (0..).zip(&mut logits) {
            if !allowed.is_allowed(token) {
                *logit = f32::NEG_INFINITY;
            }
        }
        self.sampler.choose(&logits)
    }

    fn logits(&mut self) -> Result<Vec<f32>, FlowError> {
        let logits = self.model.network.logits(&self.tokens, self.memory, self.watch.cancelled);
        self.watch.check()?;
        let mut logits = logits.map_err(internal)?;
        self.sampler.penalize(&mut logits, &self.tokens[self.prompt_length..]);
        Ok(logits)
    }

    /// Removes the reply's last `count` bytes, even from the middle of a token.
    fn take_back(&mut self, count: usize) {
        let vocabulary = &self.model.vocabulary;
        let mut removed = Vec::new();
        while removed.len() < count
            && let Some(token) = self.tokens.pop()
        {
            removed.splice(..0, vocabulary.bytes(token).iter().copied());
        }
        removed.truncate(removed.len() - count);
        self.tokens.extend(vocabulary.tokenize_bytes(&removed));
    }

    pub fn written(&self) -> usize {
        self.tokens.len() - self.prompt_length
    }

    fn is_full(&self) -> bool {
        self.written() >= self.most_tokens
    }
}

impl Text {
    fn send(&mut self, end: usize, watch: &Watch) {
        let end = self.sent + whole_characters(&self.bytes[self.sent..end]);
        if end > self.sent {
            (watch.on_token)(&String::from_utf8_lossy(&self.bytes[self.sent..end]));
            self.sent = end;
        }
    }

    fn finish(self) -> String {
        String::from_utf8_lossy(&self.bytes[..self.sent + whole_characters(&self.bytes[self.sent..])]).into_owned()
    }
}

/// The length without any bytes at the end that may yet become a character.
fn whole_characters(bytes: &[u8]) -> usize {
    bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len())
}
