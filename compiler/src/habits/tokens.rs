//! Splits text into tokens, with the strings, comments and operators of other languages, and pairs its brackets.

use flow_grammar::{Span, is_word_char};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    /// Before the first token or after the last.
    #[default]
    End,
    Word,
    Number,
    /// A bracket, a hole, a tag, or the quote of a Flow string, whose holes and tags are its only tokens.
    Open,
    Close,
    /// A raw string, or one of another language.
    Quoted,
    /// Of another language.
    Comment,
    Symbol,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Token {
    pub kind: Kind,
    pub span: Span,
    /// The bracket that it is in, or [`TOP`].
    pub parent: usize,
    /// The other bracket of its pair, or else itself.
    pub mate: usize,
    pub starts_line: bool,
}

pub(super) const TOP: usize = 0;
/// So many `End`s come first, so that looking back needs no test.
pub(super) const PADDING: usize = 4;

/// Longer spellings come first.
const SYMBOLS: [&str; 23] = [
    "===", "!==", "...", "-->", "==", "!=", "<=", ">=", "=>", "->", "<-", "<>", "&&", "||", "??", "?.", "**", "+=",
    "-=", "++", ":=", "..", "|>",
];

pub(super) fn read(text: &str) -> Vec<Token> {
    let mut tokens = vec![Token::default(); PADDING];
    let mut open: Vec<usize> = Vec::new();
    let (mut at, mut starts_line) = (text.len() - text.trim_start_matches('\u{feff}').len(), true);
    while let Some(next) = text[at..].chars().next() {
        let rest = &text[at..];
        let parent = open.last().copied().unwrap_or(TOP);
        let opener = &text[tokens[parent].span.range()];
        let in_string = opener.starts_with('"');
        let is_left_open = match opener {
            "(" | "[" => next == '}' || rest.starts_with("%}"),
            "{{" | "{%" => next == '\n' && &text[tokens[tokens[parent].parent].span.range()] == "\"",
            _ => next == '\n' && opener == "\"",
        };
        if is_left_open {
            open.pop();
            continue;
        }
        let (kind, length) = match closer(opener).filter(|closer| rest.starts_with(closer)) {
            Some(closer) => (Some(Kind::Close), closer.len()),
            None if in_string && (rest.starts_with("{{") || rest.starts_with("{%")) => (Some(Kind::Open), 2),
            None if in_string && next == '\\' => (None, rest.ceil_char_boundary(2)),
            None if in_string || matches!(next, ' ' | '\t' | '\r' | '\n') => (None, next.len_utf8()),
            None if rest.starts_with("//") => (None, line(rest).len()),
            None => {
                let (kind, length) = code(rest, next, matches!(opener, "{{" | "{%"));
                (Some(kind), length)
            }
        };
        starts_line |= next == '\n' && !in_string;
        if let Some(kind) = kind {
            let index = tokens.len();
            let mut token = Token { kind, span: Span::new(at, at + length), parent, mate: index, starts_line };
            if kind == Kind::Open {
                open.push(index);
            } else if kind == Kind::Close {
                open.pop();
                tokens[parent].mate = index;
                (token.mate, token.parent) = (parent, tokens[parent].parent);
            }
            tokens.push(token);
            starts_line = false;
        }
        at += length;
    }
    tokens
}

fn closer(opener: &str) -> Option<&str> {
    Some(match opener {
        "" => return None,
        "(" => ")",
        "[" => "]",
        "{" => "}",
        "{{" => "}}",
        "{%" => "%}",
        quote => quote,
    })
}

fn line(rest: &str) -> &str {
    rest.lines().next().unwrap_or_default()
}

fn code(rest: &str, next: char, in_template: bool) -> (Kind, usize) {
    let word = |from: usize| from + rest[from..].find(|c| !is_word_char(c)).unwrap_or(rest.len() - from);
    match next {
        '"' => (Kind::Open, if rest.starts_with("\"\"\"") { 3 } else { 1 }),
        '(' | '[' | '{' => (Kind::Open, 1),
        '\'' | '`' | '“' | '‘' => (Kind::Quoted, quoted(rest, true)),
        'r' | 'f' if rest[1..].starts_with(['"', '\'']) => (Kind::Quoted, 1 + quoted(&rest[1..], next == 'f')),
        '#' if !in_template => (Kind::Comment, line(rest).len()),
        '/' if rest.starts_with("/*") => (Kind::Comment, rest[2..].find("*/").map_or(rest.len(), |end| end + 4)),
        '0'..='9' => match word(0) {
            end if rest[end..].starts_with('.') && rest[end + 1..].starts_with(|c: char| c.is_ascii_digit()) => {
                (Kind::Number, word(end + 1))
            }
            end => (Kind::Number, end),
        },
        _ if next == '$' || is_word_char(next) => (Kind::Word, word(1)),
        _ => (Kind::Symbol, SYMBOLS.iter().find(|it| rest.starts_with(**it)).map_or(next.len_utf8(), |it| it.len())),
    }
}

/// The opening and the closing quote of the string that `text` starts with.
pub(super) fn quotes(text: &str) -> (&'static str, &'static str) {
    let pairs = [("\"\"\"", "\"\"\""), ("'''", "'''"), ("\"", "\""), ("'", "'"), ("“", "”"), ("‘", "’")];
    pairs.into_iter().find(|(open, _)| text.starts_with(open)).unwrap_or(("`", "`"))
}

/// The length of a string. One that is never closed takes all that it could hold.
fn quoted(rest: &str, has_escapes: bool) -> usize {
    let (open, close) = quotes(rest);
    let spans_lines = matches!(open, "`" | "'''" | "\"\"\"");
    let mut characters = rest.char_indices().skip(open.chars().count());
    while let Some((at, character)) = characters.next() {
        match character {
            _ if rest[at..].starts_with(close) => return at + close.len(),
            '\n' | '\r' if !spans_lines => return at,
            '\\' if has_escapes => drop(characters.next()),
            _ => {}
        }
    }
    rest.len()
}
