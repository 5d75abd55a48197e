//! Builds strings: reads escapes, removes the common indent of `"""` strings, and pairs block tags.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::{Builder, parts};
use crate::ast::{ExprKind, Part};
use crate::{Node, Rule, Span};

#[derive(Clone, Copy)]
enum Piece<'t> {
    /// As written, within one line.
    Text(&'t str),
    LineBreak,
    Node(Node<'t>),
}

type Pieces<'t> = Peekable<IntoIter<Piece<'t>>>;

impl Piece<'_> {
    fn is_blank(&self) -> bool {
        matches!(self, Piece::Text(text) if text.trim().is_empty())
    }

    fn is_tag(&self) -> bool {
        matches!(self, Piece::Node(node) if node.rule() == Rule::tag)
    }
}

/// Drops a blank first and last line, the common indent, and the line of a tag that stands alone on it.
fn dedent(node: Node<'_>) -> Vec<Piece<'_>> {
    let mut lines: Vec<Vec<Piece>> = vec![Vec::new()];
    for part in parts(node) {
        let is_text = matches!(part.rule(), Rule::long_text | Rule::long_raw_text);
        let runs = if is_text { part.text() } else { "" }.split('\n');
        for (index, run) in runs.enumerate() {
            if index > 0 {
                lines.push(Vec::new());
            }
            let piece = if is_text { Piece::Text(run.strip_suffix('\r').unwrap_or(run)) } else { Piece::Node(part) };
            lines.last_mut().into_iter().for_each(|line| line.push(piece));
        }
    }
    let is_blank = |line: &Vec<Piece>| line.iter().all(Piece::is_blank);
    let indent_of = |line: &Vec<Piece>| match line.first() {
        Some(Piece::Text(text)) => text.len() - text.trim_start_matches([' ', '\t']).len(),
        _ => 0,
    };
    if lines.len() == 1 {
        return lines.remove(0);
    }
    let indent = lines[1..].iter().filter(|line| !is_blank(line)).map(indent_of).min().unwrap_or(0);
    lines.pop_if(|line| is_blank(line));
    let only_tags = |line: &Vec<Piece>| !is_blank(line) && line.iter().all(|piece| piece.is_blank() || piece.is_tag());
    let last = lines.len() - 1;
    let mut pieces = Vec::new();
    for (index, mut line) in lines.into_iter().enumerate() {
        if index == 0 && is_blank(&line) {
            continue;
        }
        if only_tags(&line) {
            pieces.extend(line.into_iter().filter(Piece::is_tag));
            continue;
        }
        let cut = if index == 0 { 0 } else { indent.min(indent_of(&line)) };
        if let Some(Piece::Text(text)) = line.first_mut() {
            *text = &text[cut..];
        }
        pieces.extend(line);
        pieces.extend((index < last).then_some(Piece::LineBreak));
    }
    pieces
}

fn unescape(escape: &str) -> Option<char> {
    match escape.strip_prefix('\\')? {
        "n" => Some('\n'),
        "t" => Some('\t'),
        "r" => Some('\r'),
        plain @ ("\"" | "\\" | "{" | "}" | "'" | "/") => plain.chars().next(),
        other => char::from_u32(u32::from_str_radix(other.strip_prefix('u')?.trim_matches(['{', '}']), 16).ok()?),
    }
}

fn push_text(parts: &mut Vec<Part>, text: &str) {
    match parts.last_mut() {
        Some(Part::Text(last)) => last.push_str(text),
        _ if text.is_empty() => {}
        _ => parts.push(Part::Text(text.to_owned())),
    }
}

/// What a tag says: the node between `{%` and `%}`.
fn directive(tag: Node<'_>) -> Node<'_> {
    parts(tag).next().unwrap_or(tag)
}

impl<'t> Builder<'t> {
    /// The text of a quoted key, path or literal type. It has escapes and no template.
    pub(super) fn unquote(&mut self, node: Node) -> String {
        let mut rest = node.text().get(1..node.text().len() - 1).unwrap_or_default();
        let mut text = String::new();
        while let Some(at) = rest.find('\\') {
            text.push_str(&rest[..at]);
            rest = &rest[at..];
            let length = match rest.as_bytes() {
                [_, b'u', b'{', ..] => rest.find('}').map_or(2, |end| end + 1),
                [_, b'u', ..] => 6,
                _ => 2,
            };
            let (escape, after) = rest.split_at(rest.ceil_char_boundary(length));
            text.extend(self.escape(escape, self.span(node)));
            rest = after;
        }
        text + rest
    }

    fn escape(&mut self, escape: &str, span: Span) -> Option<char> {
        let found = unescape(escape);
        if found.is_none() {
            let help = "The escapes are \\n \\t \\r \\\" \\\\ \\{ and \\u{…}. In a raw string, `r\"…\"`, a backslash is itself.";
            self.report(span, "this is not an escape", help);
        }
        found
    }

    pub(super) fn string(&mut self, node: Node<'t>) -> ExprKind {
        if node.child(Rule::unclosed_string).is_some() {
            return ExprKind::Error;
        }
        let pieces = if node.text().trim_start_matches('r').starts_with("\"\"\"") {
            dedent(node)
        } else {
            let is_text = |part: Node| matches!(part.rule(), Rule::text | Rule::raw_text);
            parts(node).map(|part| if is_text(part) { Piece::Text(part.text()) } else { Piece::Node(part) }).collect()
        };
        self.note_placeholders(node);
        let reported = self.errors.len();
        let mut pieces = pieces.into_iter().peekable();
        let (built, stray) = self.block(&mut pieces);
        if let Some(stray) = stray.filter(|_| self.errors.len() == reported) {
            self.report(
                self.span(stray),
                "this tag closes nothing",
                "No `{% if %}` or `{% for %}` that it could end is open.",
            );
        }
        let unreadable_tag =
            parts(node).any(|part| part.rule() == Rule::tag && directive(part).rule() == Rule::missing_tag);
        if unreadable_tag {
            // Which tags pair up is anyone's guess, so only the unreadable one is reported.
            self.errors.truncate(reported);
        }
        if unreadable_tag || self.errors.len() > reported { ExprKind::Error } else { ExprKind::String(built) }
    }

    /// The parts up to the next tag that ends a block, and that tag.
    fn block(&mut self, pieces: &mut Pieces<'t>) -> (Vec<Part>, Option<Node<'t>>) {
        let mut built = Vec::new();
        while let Some(piece) = pieces.next() {
            match piece {
                Piece::Text(text) => push_text(&mut built, text),
                Piece::LineBreak => push_text(&mut built, "\n"),
                Piece::Node(node) if node.rule() == Rule::escape => {
                    let found = self.escape(node.text(), self.span(node));
                    push_text(&mut built, found.unwrap_or_default().encode_utf8(&mut [0; 4]));
                }
                Piece::Node(node) if node.rule() == Rule::hole => built.push(Part::Value(self.expr_in(node))),
                Piece::Node(tag) => match directive(tag).rule() {
                    Rule::if_tag => built.extend(self.nested(self.span(tag), |this| this.if_block(tag, pieces))),
                    Rule::for_tag => built.extend(self.nested(self.span(tag), |this| this.for_block(tag, pieces))),
                    _ => return (built, Some(tag)),
                },
            }
        }
        (built, None)
    }

    fn if_block(&mut self, tag: Node<'t>, pieces: &mut Pieces<'t>) -> Part {
        let condition = self.expr_in(directive(tag));
        let (then, end) = self.block(pieces);
        let otherwise = match end {
            Some(next) if directive(next).rule() == Rule::else_if_tag => {
                self.nested(self.span(next), |this| this.if_block(next, pieces)).into_iter().collect()
            }
            Some(next) if directive(next).text() == "else" => {
                let (otherwise, end) = self.block(pieces);
                self.require_end(tag, end, "endif");
                otherwise
            }
            _ => {
                self.require_end(tag, end, "endif");
                Vec::new()
            }
        };
        Part::If { condition, then, otherwise }
    }

    fn for_block(&mut self, tag: Node<'t>, pieces: &mut Pieces<'t>) -> Part {
        let (binder, list) = (self.binder(directive(tag)), self.expr_in(directive(tag)));
        let (body, end) = self.block(pieces);
        self.require_end(tag, end, "endfor");
        Part::For { binder, list, body }
    }

    fn require_end(&mut self, opener: Node<'t>, end: Option<Node<'t>>, wanted: &str) {
        // Once one pair is off, all around it are.
        let after_opener = self.errors.last().is_some_and(|error| error.span.start > opener.span().start);
        if !after_opener && end.is_none_or(|end| directive(end).text() != wanted) {
            self.report(self.span(opener), "this block is never closed", &format!("End it with `{{% {wanted} %}}`."));
        }
    }
}
