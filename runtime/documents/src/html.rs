//! HTML, as the text that a reader sees. It is read as a stream of tags, so no nesting is too deep.

use html5gum::{DefaultEmitter, Token, Tokenizer};

use crate::Section;
use crate::outline::Outline;

/// Each of these must be closed by a tag, so their end can be found without a tree.
const UNSEEN: &str = "script style noscript template svg nav iframe select noframes noembed";
const BLOCKS: &str = "p div section article main header footer aside blockquote figure figcaption form fieldset \
                      details summary address hr caption body";
/// The paragraphs inside one of these are lines of one block.
const GROUPS: &str = "ul ol dl table";

#[derive(Default)]
struct Page {
    outline: Outline,
    text: String,
    /// The level of the heading that `text` is.
    heading: Option<u8>,
    /// The element that is being passed over, and how many of its kind are open.
    unseen: Option<(String, usize)>,
    groups: usize,
    preformatted: bool,
}

pub(crate) fn sections(html: &str) -> Vec<Section> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut page = Page::default();
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        match token {
            Token::StartTag(tag) if tag.self_closing && is_one_of(UNSEEN, &String::from_utf8_lossy(&tag.name)) => {}
            Token::StartTag(tag) => page.tag(&String::from_utf8_lossy(&tag.name), true),
            Token::EndTag(tag) => page.tag(&String::from_utf8_lossy(&tag.name), false),
            Token::String(text) if page.unseen.is_none() => page.write(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    page.end_block();
    page.outline.finish()
}

impl Page {
    fn tag(&mut self, name: &str, opens: bool) {
        if let Some((unseen, open)) = &mut self.unseen {
            if unseen == name {
                *open = if opens { *open + 1 } else { *open - 1 };
            }
            self.unseen.take_if(|(_, open)| *open == 0);
            return;
        }
        let level = ["title", "h1", "h2", "h3", "h4", "h5", "h6"].into_iter().zip(0..).find(|(tag, _)| *tag == name);
        match name {
            _ if is_one_of(UNSEEN, name) => self.unseen = opens.then(|| (name.to_owned(), 1)),
            _ if let Some((_, level)) = level => {
                self.end_block();
                self.heading = opens.then_some(level);
            }
            _ if is_one_of(GROUPS, name) => {
                self.separate();
                self.groups = if opens { self.groups + 1 } else { self.groups.saturating_sub(1) };
                self.separate();
            }
            "pre" => {
                self.separate();
                self.preformatted = opens;
            }
            "br" if self.preformatted => self.text.push('\n'),
            "br" | "tr" | "dt" | "dd" => self.end_line(),
            "li" if opens => {
                self.end_line();
                self.text.push_str("- ");
            }
            "td" | "th" if opens => self.write(" | "),
            _ if is_one_of(BLOCKS, name) => self.separate(),
            _ => {}
        }
    }

    fn write(&mut self, text: &str) {
        for character in text.chars() {
            if self.preformatted || !character.is_whitespace() {
                self.text.push(character);
            } else if self.text.ends_with(|last: char| !last.is_whitespace()) {
                self.text.push(' ');
            }
        }
    }

    /// Inside a heading, a list or a table, a paragraph ends nothing.
    fn separate(&mut self) {
        if self.groups > 0 || self.heading.is_some() { self.write(" ") } else { self.end_block() }
    }

    fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end().len());
        self.text.push('\n');
    }

    fn end_block(&mut self) {
        let text = std::mem::take(&mut self.text);
        match self.heading.take() {
            Some(level) => self.outline.heading(level, &text),
            None => self.outline.block(&text),
        }
    }
}

fn is_one_of(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}
