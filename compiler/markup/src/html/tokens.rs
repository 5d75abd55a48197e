//! Splitting HTML into tags and text, in linear time.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use ego_tree::NodeId;
use html5ever::tokenizer::{BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};
use html5ever::{LocalName, TokenizerResult};

use crate::{MAX_ATTRIBUTES, Res, too_many_attributes};

/// The tokenizer cannot be stopped, so it is given this much at a time.
const PIECE_BYTES: usize = 4096;
/// The parser keeps names of more than seven bytes in a table that does not grow.
const MAX_NAMES: usize = 20_000;

/// `is_foreign` says whether the text is inside SVG or MathML.
pub(super) fn tokenize(
    html: &str,
    take: &dyn Fn(Token) -> Res<TokenSinkResult<NodeId>>,
    is_foreign: &dyn Fn() -> bool,
) -> Res<()> {
    let (names, has_token, error) = Default::default();
    let options = TokenizerOpts { discard_bom: false, ..TokenizerOpts::default() };
    let tokenizer = Tokenizer::new(Sink { take, is_foreign, names, has_token, error }, options);
    let queue = BufferQueue::default();
    let (mut start, mut scanned, mut tag) = (0, 0, UnfinishedTag::default());
    while start < html.len() {
        let end = html.ceil_char_boundary((start + PIECE_BYTES).min(html.len()));
        queue.push_back(html[start..end].into());
        while !matches!(tokenizer.feed(&queue), TokenizerResult::Done) {}
        tokenizer.sink.error.take().map_or(Ok(()), Err)?;
        if tokenizer.sink.has_token.take() {
            (scanned, tag) = (start, UnfinishedTag::default());
        } else if tag.most_attributes_after(&html.as_bytes()[std::mem::replace(&mut scanned, end)..end])
            > MAX_ATTRIBUTES
        {
            return Err(too_many_attributes());
        }
        start = end;
    }
    tokenizer.end();
    tokenizer.sink.error.take().map_or(Ok(()), Err)
}

struct Sink<'a> {
    take: &'a dyn Fn(Token) -> Res<TokenSinkResult<NodeId>>,
    is_foreign: &'a dyn Fn() -> bool,
    names: RefCell<HashSet<LocalName>>,
    has_token: Cell<bool>,
    error: RefCell<Option<String>>,
}

impl Sink<'_> {
    fn check(&self, token: &Token) -> Res<()> {
        let Token::TagToken(tag) = token else { return Ok(()) };
        if tag.attrs.len() > MAX_ATTRIBUTES {
            return Err(too_many_attributes());
        }
        let mut names = self.names.borrow_mut();
        let own = tag.attrs.iter().map(|attribute| &attribute.name.local).chain([&tag.name]);
        names.extend(own.filter(|name| name.len() > 7).cloned());
        if names.len() > MAX_NAMES {
            return Err(format!("the HTML has more than {MAX_NAMES} different names of tags and attributes"));
        }
        Ok(())
    }
}

impl TokenSink for Sink<'_> {
    type Handle = NodeId;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<NodeId> {
        if matches!(token, Token::ParseError(_)) || self.error.borrow().is_some() {
            return TokenSinkResult::Continue;
        }
        self.has_token.set(true);
        self.check(&token).and_then(|()| (self.take)(token)).unwrap_or_else(|error| {
            self.error.replace(Some(format!("{error}, at line {line}")));
            TokenSinkResult::Continue
        })
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        (self.is_foreign)()
    }
}

#[derive(Clone, Copy)]
enum Place {
    TagName,
    Between,
    Name,
    AfterName,
    BeforeValue,
    Unquoted,
    InDouble,
    InSingle,
}

/// Counts the attributes of a long tag, which the tokenizer shows only at its end. Any `<` may have begun it, so all are
/// followed at once: for each place in a tag, this has the most attributes with which one has come there.
#[derive(Default)]
struct UnfinishedTag {
    reached: [Option<(Place, usize)>; 8],
    last: u8,
}

impl UnfinishedTag {
    fn most_attributes_after(&mut self, bytes: &[u8]) -> usize {
        for &byte in bytes {
            let begins = self.last == b'<' && (byte.is_ascii_alphabetic() || byte == b'/');
            let earlier = std::mem::take(&mut self.reached).into_iter().flatten();
            let moved = earlier.filter_map(|(place, count)| place.after(byte, count));
            for (place, count) in moved.chain(begins.then_some((Place::TagName, 0))) {
                let most = &mut self.reached[place as usize].get_or_insert((place, 0)).1;
                *most = count.max(*most);
            }
            self.last = byte;
        }
        self.reached.iter().flatten().map(|(_, count)| *count).max().unwrap_or(0)
    }
}

impl Place {
    /// `None` at the end of the tag.
    fn after(self, byte: u8, count: usize) -> Option<(Place, usize)> {
        use Place::*;
        let is_space = byte.is_ascii_whitespace();
        let next = match (self, byte) {
            (InDouble, b'"') | (InSingle, b'\'') => Between,
            (InDouble | InSingle, _) => self,
            (_, b'>') => return None,
            (BeforeValue, b'"') => InDouble,
            (BeforeValue, b'\'') => InSingle,
            (BeforeValue, _) if is_space => BeforeValue,
            (Name | AfterName, _) if is_space => AfterName,
            _ if is_space => Between,
            (BeforeValue | Unquoted, _) => Unquoted,
            (_, b'/') => Between,
            (Name | AfterName, b'=') => BeforeValue,
            (TagName | Name, _) => self,
            (Between | AfterName, _) => return Some((Name, count + 1)),
        };
        Some((next, count))
    }
}
