//! Notices when a model has lost its way inside a JSON string or list, where a grammar alone would let it go on.

/// A string is ended when its last this many tokens stand in it for the third time.
const PHRASE_TOKENS: usize = 12;
/// A list is ended when the text ends in the same tokens at least four times over, and for at least this many.
const LOOP_TOKENS: usize = 96;

#[derive(Default)]
pub struct Rambling {
    tokens: Vec<u32>,
    /// Where in `tokens` the open string began.
    string_start: Option<usize>,
    escaped: bool,
    /// A list is to be ended as soon as the grammar allows.
    looping: bool,
}

impl Rambling {
    pub fn push(&mut self, token: u32, bytes: &[u8]) {
        self.tokens.push(token);
        for byte in bytes {
            match (self.string_start, byte) {
                _ if self.escaped => self.escaped = false,
                (Some(_), b'\\') => self.escaped = true,
                (Some(_), b'"') => self.string_start = None,
                (None, b'"') => self.string_start = Some(self.tokens.len()),
                (None, b']') => self.looping = false,
                _ => {}
            }
        }
        self.looping |= self.string_start.is_none() && self.ends_in_loop();
    }

    /// The characters to write in place of the model's choice, if the grammar allows one. A model that tries to end
    /// its reply is done with the present value.
    pub fn closers(&self, tried_to_end: bool) -> &'static [u8] {
        match self.string_start {
            Some(start) if !self.escaped && (tried_to_end || repeats_phrase(&self.tokens[start..])) => b"\"",
            None if tried_to_end => b"]}",
            None if self.looping => b"]",
            _ => b"",
        }
    }

    fn ends_in_loop(&self) -> bool {
        (1..=self.tokens.len() / 4).any(|period| {
            let earlier = self.tokens.iter().rev().skip(period);
            let matching = self.tokens.iter().rev().zip(earlier).take_while(|(a, b)| a == b).count();
            matching + period >= LOOP_TOKENS.max(4 * period)
        })
    }
}

fn repeats_phrase(tokens: &[u32]) -> bool {
    let last = tokens.last_chunk::<PHRASE_TOKENS>();
    last.is_some_and(|last| tokens.windows(PHRASE_TOKENS).filter(|phrase| phrase == last).count() >= 3)
}
