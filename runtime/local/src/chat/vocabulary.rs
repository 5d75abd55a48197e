//! A chat model's tokens: text to tokens, and each token's bytes.

use std::collections::HashMap;

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::{DecoderWrapper, Tokenizer};

/// A Unicode noncharacter, put inside text that spells a special token. No token forms across it.
const BREAK: char = '\u{fdd0}';

pub struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    /// Tokens that mark turns, tool calls and the like.
    pub special: Vec<(String, u32)>,
    /// Otherwise it is SentencePiece, which puts a space before each text.
    pub byte_level: bool,
}

impl Vocabulary {
    /// `size` is the network's number of tokens, and `ends` are those that end a reply.
    pub fn new(tokenizer: Tokenizer, size: usize, ends: &[u32]) -> Result<Vocabulary, &'static str> {
        let names = tokenizer.get_vocab(true);
        let Some(&end) = ends.first() else { return Err("no token ends a reply") };
        if names.values().chain(ends).any(|&id| id as usize >= size) {
            return Err("it has more tokens than the network");
        }
        let byte_level = tokenizer.get_decoder().is_some_and(is_byte_level);
        let alphabet = byte_alphabet();
        let mut bytes = vec![Vec::new(); size];
        for (name, id) in names {
            bytes[id as usize] = if byte_level {
                name.chars().filter_map(|letter| alphabet.get(&letter).copied()).collect()
            } else {
                let byte = name.strip_prefix("<0x").and_then(|hex| u8::from_str_radix(hex.strip_suffix('>')?, 16).ok());
                byte.map_or_else(|| name.replace('▁', " ").into_bytes(), |byte| vec![byte])
            };
        }
        let mut special = Vec::new();
        for (id, added) in tokenizer.get_added_tokens_decoder() {
            let text = added.content;
            bytes[id as usize] = text.clone().into_bytes();
            if added.special || (text.starts_with('<') && text.ends_with('>')) {
                bytes[id as usize].insert(0, TokTrie::SPECIAL_TOKEN_MARKER);
                special.push((text, id));
            }
        }
        let trie = TokTrie::from(&TokRxInfo::new(size as u32, end), &bytes).with_eos_tokens(ends);
        Ok(Vocabulary { tokenizer, trie, special, byte_level })
    }

    /// Makes text safe to put in a prompt: [`Vocabulary::encode`] finds no special token in it.
    pub fn escape(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (token, _) in &self.special {
            if let Some((second, _)) = token.char_indices().nth(1).filter(|_| text.contains(token)) {
                text = text.replace(token, &format!("{}{BREAK}{}", &token[..second], &token[second..]));
            }
        }
        text
    }

    pub fn encode(&self, text: &str) -> tokenizers::Result<Vec<u32>> {
        let mut tokens = Vec::new();
        for part in text.split(BREAK) {
            tokens.extend(self.tokenizer.encode_fast(part, false)?.get_ids());
        }
        Ok(tokens)
    }

    /// A special token is spelled by its name.
    pub fn bytes(&self, token: u32) -> &[u8] {
        let bytes = self.trie.token(token);
        bytes.strip_prefix(&[TokTrie::SPECIAL_TOKEN_MARKER]).unwrap_or(bytes)
    }

    pub fn ends_reply(&self, token: u32) -> bool {
        self.trie.eos_tokens().contains(&token)
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            let usual = self.byte_level.then(|| self.encode(&self.escape(text)).ok()).flatten();
            // A tokenizer may normalize its text, and here the bytes must stay the same.
            let exact = usual.filter(|tokens| self.trie.decode(tokens) == text.as_bytes());
            exact.unwrap_or_else(|| self.trie.greedy_tokenize(text.as_bytes()))
        })
    }

    fn tokenize_is_canonical(&self) -> bool {
        self.byte_level
    }
}

fn is_byte_level(decoder: &DecoderWrapper) -> bool {
    match decoder {
        DecoderWrapper::Sequence(steps) => steps.get_decoders().iter().any(is_byte_level),
        other => matches!(other, DecoderWrapper::ByteLevel(_)),
    }
}

/// A byte-level tokenizer writes a printable byte as itself, and the others as the letters from U+0100 on.
fn byte_alphabet() -> HashMap<char, u8> {
    let (printable, others): (Vec<u8>, Vec<u8>) =
        (0..=u8::MAX).partition(|byte| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..));
    printable.into_iter().map(|byte| (char::from(byte), byte)).chain(('\u{100}'..).zip(others)).collect()
}
