//! SQL as tokens, which is enough to tell code from quotes and comments. Only the database parses it.

use crate::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword, a name or a number.
    Word,
    QuotedName,
    String,
    Comment,
    Placeholder,
    /// One character of an operator, or punctuation.
    Mark,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub start: usize,
    /// How many brackets are around it. A bracket is outside itself.
    pub depth: usize,
}

impl Token<'_> {
    /// Whether it is this keyword or mark.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// What it would name, in lower case.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            TokenKind::Word => Some(self.text.to_lowercase()),
            TokenKind::QuotedName => {
                let quote = self.text.get(..1)?;
                Some(self.text.get(1..self.text.len() - 1)?.replace(&quote.repeat(2), quote).to_lowercase())
            }
            _ => None,
        }
    }
}

/// The keywords that begin the statements that read or change rows.
const VERBS: [&str; 8] = ["select", "values", "table", "insert", "update", "delete", "merge", "replace"];

/// The keyword that says what a statement does with rows, also after a `with`. One such as `create` has none.
pub fn verb(code: &[Token]) -> Option<&'static str> {
    let first = code.iter().position(|token| !token.is("("))?;
    let as_verb = |token: &Token| VERBS.into_iter().find(|verb| token.is(verb));
    if !code[first].is("with") {
        return as_verb(&code[first]);
    }
    let mut after_brackets = code.windows(2).filter(|pair| pair[0].is(")") && pair[0].depth == code[first].depth);
    after_brackets.find_map(|pair| as_verb(&pair[1])).or(Some("select"))
}

/// For each statement of a list, whether a database can describe it without running any: it reads or changes rows, and
/// none before it changes the schema.
pub fn describable<'a>(statements: impl Iterator<Item = &'a str>, dialect: Dialect) -> Vec<bool> {
    let mut schema_stands = true;
    Vec::from_iter(statements.map(|sql| {
        let code = code(sql, dialect);
        schema_stands &= !code.first().is_some_and(|first| first.is_any(&["create", "alter", "drop", "attach"]));
        schema_stands && verb(&code).is_some()
    }))
}

/// The tokens that are not comments.
pub fn code(sql: &str, dialect: Dialect) -> Vec<Token<'_>> {
    tokens(sql, dialect).into_iter().filter(|token| token.kind != TokenKind::Comment).collect()
}

/// A quote or a comment that is never closed takes the rest.
pub fn tokens(sql: &str, dialect: Dialect) -> Vec<Token<'_>> {
    let (mut found, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    while let Some(rest) = sql.as_bytes().get(start..).filter(|rest| !rest.is_empty()) {
        if rest[0].is_ascii_whitespace() {
            start += 1;
            continue;
        }
        let (kind, length) = first_token(rest, dialect);
        depth = depth.saturating_sub(usize::from(matches!(rest[0], b')' | b']')));
        found.push(Token { kind, text: &sql[start..start + length], start, depth });
        depth += usize::from(kind == TokenKind::Mark && matches!(rest[0], b'(' | b'['));
        start += length;
    }
    found
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn first_token(text: &[u8], dialect: Dialect) -> (TokenKind, usize) {
    let is_postgres = dialect == Dialect::Postgres;
    let run = |takes: &dyn Fn(u8) -> bool| 1 + text[1..].iter().take_while(|byte| takes(**byte)).count();
    let through = |from: usize, end: &[u8]| {
        text[from..].windows(end.len()).position(|part| part == end).map_or(text.len(), |at| from + at + end.len())
    };
    match text {
        [b'-', b'-', ..] => (TokenKind::Comment, run(&|byte| byte != b'\n' && !(is_postgres && byte == b'\r'))),
        [b'/', b'*', ..] if is_postgres => (TokenKind::Comment, nested_comment(text)),
        [b'/', b'*', ..] => (TokenKind::Comment, through(2, b"*/")),
        [b'\'', ..] => (TokenKind::String, quoted(text, false)),
        [b'e' | b'E', b'\'', ..] if is_postgres => (TokenKind::String, 1 + quoted(&text[1..], true)),
        [b'"', ..] => (TokenKind::QuotedName, quoted(text, false)),
        [b'`', ..] if !is_postgres => (TokenKind::QuotedName, quoted(text, false)),
        [b'[', ..] if !is_postgres => (TokenKind::QuotedName, through(1, b"]")),
        [b'$', b'0'..=b'9', ..] if is_postgres => (TokenKind::Placeholder, run(&|byte| byte.is_ascii_digit())),
        [b'$', ..] if is_postgres => match run(&in_word) {
            end if text.get(end) == Some(&b'$') => (TokenKind::String, through(end + 1, &text[..=end])),
            _ => (TokenKind::Mark, 1),
        },
        [b'?', ..] if !is_postgres => (TokenKind::Placeholder, run(&|byte| byte.is_ascii_digit())),
        [b':' | b'@' | b'$', next, ..] if !is_postgres && in_word(*next) => (TokenKind::Placeholder, run(&in_word)),
        [first, ..] if in_word(*first) => (TokenKind::Word, run(&|byte| in_word(byte) || byte == b'$')),
        _ => (TokenKind::Mark, 1),
    }
}

/// A doubled quote stands for itself.
fn quoted(text: &[u8], has_escapes: bool) -> usize {
    let mut at = 1;
    while at < text.len() {
        match text[at] {
            b'\\' if has_escapes => at += 2,
            byte if byte == text[0] && text.get(at + 1) == Some(&byte) => at += 2,
            byte if byte == text[0] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

fn nested_comment(text: &[u8]) -> usize {
    let (mut at, mut open) = (2, 1);
    while open > 0 && at < text.len() {
        match &text[at..] {
            [b'/', b'*', ..] => (at, open) = (at + 2, open + 1),
            [b'*', b'/', ..] => (at, open) = (at + 2, open - 1),
            _ => at += 1,
        }
    }
    at
}
