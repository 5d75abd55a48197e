//! A file's tokens by their indexes, and where its entries, operands and expressions start and end.

use std::cell::Cell;
use std::ops::Range;

use flow_grammar::{LineIndex, Rule, Span, is_reserved};
use rustc_hash::{FxHashMap, FxHashSet};

use super::tokens::{self, Kind, PADDING, TOP, Token};
use crate::check::{Header, header};
use crate::db::{Db, File, ItemId};
use crate::resolve::{self, Binding, Role};

pub(super) struct Source<'a> {
    pub db: &'a dyn Db,
    pub file: File,
    pub text: &'a str,
    lines: &'a LineIndex,
    tokens: Vec<Token>,
    /// What the parser took each bracket for, by its offset.
    brackets: FxHashMap<u32, Rule>,
    /// The offsets at which the parser looked for a type.
    types: FxHashSet<u32>,
    /// The file may have a field that is really named `length`.
    pub declares_length: bool,
    /// The token that the checker found to be the length of a list or a string.
    pub known_length: Cell<usize>,
    /// The current rewrite is more than another spelling of the same tokens.
    pub is_guess: Cell<bool>,
}

impl<'a> Source<'a> {
    pub fn new(db: &'a dyn Db, file: File) -> Source<'a> {
        let tree = &resolve::parse(db, file).tree;
        let text = tree.text();
        let (mut brackets, mut types) = (FxHashMap::default(), FxHashSet::default());
        for node in tree.root().descendants() {
            let start = node.span().start;
            match node.rule() {
                Rule::union => drop(types.insert(start)),
                Rule::missing_type => {
                    types.insert((text.len() - text[start as usize..].trim_start().len()) as u32);
                }
                Rule::expr => {}
                rule if node.text().starts_with(['{', '(', '[']) => drop(brackets.insert(start, rule)),
                _ => {}
            }
        }
        let (lines, tokens, declares_length) =
            (resolve::line_index(db, file), tokens::read(text), text.contains("length:"));
        Source {
            db,
            file,
            text,
            lines,
            tokens,
            brackets,
            types,
            declares_length,
            known_length: Cell::new(TOP),
            is_guess: Cell::new(false),
        }
    }

    fn token(&self, at: usize) -> Token {
        let end = Span::at(self.text.len() as u32);
        self.tokens.get(at).copied().unwrap_or(Token { span: end, mate: at, ..Token::default() })
    }

    /// The first token that ends after `offset`.
    pub fn token_at(&self, offset: u32) -> usize {
        self.tokens.partition_point(|token| token.span.end <= offset).max(PADDING)
    }

    pub fn kind(&self, at: usize) -> Kind {
        self.token(at).kind
    }

    pub fn span(&self, at: usize) -> Span {
        self.token(at).span
    }

    pub fn word(&self, at: usize) -> &'a str {
        &self.text[self.span(at).range()]
    }

    pub fn parent(&self, at: usize) -> usize {
        self.token(at).parent
    }

    pub fn starts_line(&self, at: usize) -> bool {
        self.token(at).starts_line || self.kind(at) == Kind::End
    }

    /// The opening bracket of a closing one, and otherwise the token itself.
    pub fn opener(&self, at: usize) -> usize {
        if self.kind(at) == Kind::Close { self.token(at).mate } else { at }
    }

    /// The token after this one, or after the brackets that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.token(at).mate.max(at) + 1
    }

    pub fn is_closed(&self, at: usize) -> bool {
        self.after(at) > at + 1
    }

    /// The tokens between a pair of brackets.
    pub fn inside(&self, open: usize) -> Range<usize> {
        open + 1..(self.after(open) - 1).max(open + 1)
    }

    pub fn spanning(&self, tokens: Range<usize>) -> Span {
        self.span(tokens.start).to(self.span(tokens.end - 1))
    }

    pub fn written(&self, tokens: Range<usize>) -> &'a str {
        &self.text[self.spanning(tokens).range()]
    }

    pub fn group(&self, at: usize) -> Span {
        self.spanning(at..self.after(at))
    }

    /// The white space and comments before a token.
    pub fn gap(&self, at: usize) -> &'a str {
        &self.text[self.span(at - 1).end as usize..self.span(at).start as usize]
    }

    /// From one token up to the next, for an edit that removes it.
    pub fn with_gap(&self, at: usize) -> Span {
        Span { end: self.span(at + 1).start, ..self.span(at) }
    }

    pub fn whole_lines(&self, span: Span) -> Span {
        let line = |offset| self.lines.line(self.lines.line_of(offset));
        let Span { start, end } = line(span.start).to(line(span.end));
        Span { start, end: end - u32::from(end > span.end && self.text[..end as usize].ends_with('\n')) }
    }

    pub fn indent(&self, at: usize) -> usize {
        let line = self.text[self.whole_lines(self.span(at)).range()].trim_start_matches('\u{feff}');
        line.len() - line.trim_start().len()
    }

    /// The tokens from `first` on that are in the same bracket, without what is inside their own.
    pub fn siblings(&self, first: usize) -> impl Iterator<Item = usize> {
        let all = std::iter::successors(Some(first), |at| Some(self.after(*at)));
        all.take_while(|at| !matches!(self.kind(*at), Kind::End | Kind::Close))
    }

    /// The rest of a token's line, and the lines that are indented under it.
    pub fn block(&self, first: usize) -> Span {
        self.spanning(first..self.block_end(first))
    }

    pub fn block_end(&self, first: usize) -> usize {
        let indent = self.indent(first);
        let goes_on = |at: &usize| {
            !self.starts_line(*at)
                || self.indent(*at) > indent
                || matches!(self.word(*at), "else" | "elif" | "except" | "catch" | "finally" | "{")
        };
        self.after(self.siblings(first).skip(1).take_while(goes_on).last().unwrap_or(first))
    }

    /// The parts between the commas of a bracket.
    pub fn parts(&self, open: usize) -> Vec<Range<usize>> {
        let Range { mut start, end } = self.inside(open);
        let commas = self.siblings(start).take_while(|at| *at < end).filter(|at| self.word(*at) == ",");
        let parts = commas.chain([end]).map(|comma| std::mem::replace(&mut start, comma + 1)..comma);
        parts.filter(|part| !part.is_empty()).collect()
    }

    /// The bracket at the top level that holds a token, or else the token.
    pub fn outermost(&self, at: usize) -> usize {
        std::iter::successors(Some(at), |at| Some(self.parent(*at)).filter(|up| *up != TOP)).last().unwrap_or(at)
    }

    /// What the parser took an opening bracket for.
    pub fn rule(&self, open: usize) -> Option<Rule> {
        self.brackets.get(&self.span(open).start).copied().filter(|_| self.kind(open) == Kind::Open)
    }

    pub fn is_in(&self, at: usize, rule: Rule) -> bool {
        self.rule(self.parent(at)) == Some(rule)
    }

    pub fn starts_type(&self, at: usize) -> bool {
        self.types.contains(&self.span(at).start)
    }

    pub fn starts_entry(&self, at: usize) -> bool {
        let continues = matches!(self.word(at), "then" | "else" | "and" | "or")
            || matches!(
                self.word(at - 1),
                ":" | "=" | "<-" | "->" | "+" | "??" | "then" | "else" | "and" | "or" | "in"
            );
        self.starts_line(at) && !continues || self.parent(at) == at - 1 || matches!(self.word(at - 1), "," | ";")
    }

    /// A word that could name a value.
    pub fn is_name(&self, at: usize) -> bool {
        let word = self.word(at);
        let is_keyword = is_reserved(word) && !matches!(word, "true" | "false" | "null")
            || matches!(word, "expect" | "return" | "assert" | "is" | "elif");
        self.kind(at) == Kind::Word && (!is_keyword || self.word(at - 1) == ".")
    }

    pub fn is_string(&self, at: usize) -> bool {
        self.kind(at) == Kind::Quoted || self.word(at).starts_with('"')
    }

    pub fn ends_value(&self, at: usize) -> bool {
        self.is_name(at) || matches!(self.kind(at), Kind::Number | Kind::Close | Kind::Quoted)
    }

    /// Whether a token begins a line that is no part of the expression above it.
    pub fn breaks_off(&self, at: usize) -> bool {
        let continues = matches!(self.word(at), "." | "?." | "?" | ":" | "&&" | "||" | "??" | "+" | "and" | "or")
            || matches!(self.word(at), "|" | "then" | "else");
        self.starts_line(at) && !continues && (self.ends_value(at - 1) || self.kind(at - 1) == Kind::Comment)
    }

    /// The expression that a token is in, within its bracket.
    pub fn expression_around(&self, at: usize) -> Range<usize> {
        let mut first = at;
        while !self.breaks_off(first)
            && !matches!(self.kind(first - 1), Kind::End | Kind::Open | Kind::Comment)
            && !matches!(self.word(first - 1), "," | ";" | ":" | "=" | "<-" | "=>" | "expect" | "return")
        {
            first = self.opener(first - 1);
        }
        let goes_on = |next: &usize| {
            let opens_body = self.word(*next) == "{" && self.ends_value(next - 1);
            !self.breaks_off(*next)
                && !matches!(self.word(*next), "," | ";")
                && self.kind(*next) != Kind::Comment
                && !opens_body
        };
        first..self.after(self.siblings(at).skip(1).take_while(goes_on).last().unwrap_or(at))
    }

    /// The header of the kind or the flow that a word names.
    pub fn kind_named(&self, at: usize) -> Option<&'a Header> {
        let is_kind = |binding: &Binding| matches!(binding, Binding::Item(Role::Kind | Role::Flow, _));
        let own = resolve::lookup(self.db, self.file, self.word(at)).filter(is_kind);
        let Binding::Item(_, key) = own.or_else(|| resolve::standard(self.word(at)).filter(is_kind))? else {
            return None;
        };
        Some(header(self.db, ItemId::from_key(self.db, &key)))
    }
}
