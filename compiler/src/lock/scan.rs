//! Finds where the members of a JSON object are, without parsing them.
//!
//! No JSON string holds a line break. So in indented text, a value that opens at the end of a line closes on the next
//! line that is indented no deeper, whatever the indentation and the line ends are. Any other value is parsed.

use std::ops::Range;

use serde::de::{DeserializeOwned, IgnoredAny};

pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    trusts_indentation: bool,
}

/// `None` stands for text that is not JSON, or whose indentation misleads.
impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, trusts_indentation: bool) -> Scanner<'a> {
        Scanner { text, at: text.len() - text.trim_start_matches('\u{feff}').len(), trusts_indentation }
    }

    /// Calls `member` with each key of the object that comes next. It must take that key's value.
    pub fn object(&mut self, member: &mut dyn FnMut(&mut Scanner<'a>, String) -> Option<()>) -> Option<()> {
        self.take(b'{')?;
        if self.take(b'}').is_some() {
            return Some(());
        }
        loop {
            let key = self.parse()?;
            self.take(b':')?;
            member(self, key)?;
            if self.take(b',').is_none() {
                return self.take(b'}');
            }
        }
    }

    pub fn parse<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter();
        let value = values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(value)
    }

    /// Passes over the next value, and gives its place.
    pub fn skip(&mut self) -> Option<Range<usize>> {
        self.peek()?;
        let start = self.at;
        match self.end_by_indentation() {
            Some(end) => self.at = end,
            None => _ = self.parse::<IgnoredAny>()?,
        }
        Some(start..self.at)
    }

    pub fn is_at_end(&mut self) -> bool {
        self.peek().is_none()
    }

    fn end_by_indentation(&self) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let close = match &bytes[self.at..] {
            _ if !self.trusts_indentation => return None,
            [b'{', b'\r' | b'\n', ..] => b'}',
            [b'[', b'\r' | b'\n', ..] => b']',
            _ => return None,
        };
        let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
        let line = &bytes[memchr::memrchr(b'\n', &bytes[..self.at])? + 1..];
        let indentation = line.iter().take_while(|byte| is_blank(byte)).count();
        let deeper = &line[..indentation];
        let mut starts = memchr::memchr_iter(b'\n', &bytes[self.at..]).map(|offset| self.at + offset + 1);
        let last = starts.find(|start| {
            !(bytes.get(start + indentation).is_some_and(is_blank) && bytes[*start..].starts_with(deeper))
        })?;
        (bytes[last..].starts_with(deeper) && bytes.get(last + indentation) == Some(&close))
            .then_some(last + indentation + 1)
    }

    fn peek(&mut self) -> Option<u8> {
        let rest = &self.text.as_bytes()[self.at..];
        self.at += rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')).count();
        self.text.as_bytes().get(self.at).copied()
    }

    fn take(&mut self, wanted: u8) -> Option<()> {
        (self.peek()? == wanted).then(|| self.at += 1)
    }
}
