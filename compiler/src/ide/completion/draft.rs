//! The item at the cursor, rewritten so that it can be checked: a marker stands for the word being typed, and what is
//! still open around it is closed.

use flow_grammar::{Node, Parse, Rule};

use crate::ide::nodes_around;

/// A name that nothing declares.
const MARKER: &str = "_atTheCursor";

pub(super) struct Draft {
    pub parse: Parse,
    /// Where the marker starts. The text before it is as it was.
    pub marker: u32,
    /// The marker was a key with no `:` after it, or a statement with no `->`.
    pub is_bare: bool,
}

impl Draft {
    pub fn new(before: &str, after: &str) -> Draft {
        let mut text = format!("{before}{MARKER}{after}");
        let marker = before.len() as u32;
        let parse = flow_grammar::parse(text.as_str());
        let around = nodes_around(parse.tree.root(), marker);
        let bare = finish(&around, marker + MARKER.len() as u32);
        let is_bare = bare.is_some();
        let mut insertions: Vec<(u32, String)> =
            bare.into_iter().chain(around.iter().rev().filter_map(close)).collect();
        if insertions.is_empty() {
            return Draft { parse, marker, is_bare };
        }
        insertions.sort_by_key(|(at, _)| *at);
        insertions.iter().rev().for_each(|(at, more)| text.insert_str(*at as usize, more));
        Draft { parse: flow_grammar::parse(text), marker, is_bare }
    }

    /// Outermost first.
    pub fn around(&self) -> Vec<Node<'_>> {
        nodes_around(self.parse.tree.root(), self.marker)
    }
}

/// What makes an entry of a lone key, or an edge of a lone `node` or `node.port`.
fn finish(around: &[Node], marker_end: u32) -> Option<(u32, String)> {
    match around {
        [.., entry, key] if entry.rule() == Rule::entry && entry.child(Rule::missing_colon).is_some() => {
            Some((key.span().end, ": null".to_owned()))
        }
        [.., body, junk] if body.rule() == Rule::body && junk.rule() == Rule::junk && starts_statement(body, junk) => {
            let is_quoted = junk.text()[(marker_end - junk.span().start) as usize..].starts_with('"');
            Some((marker_end + u32::from(is_quoted), " -> _target\n".to_owned()))
        }
        _ => None,
    }
}

fn starts_statement(body: &Node, part: &Node) -> bool {
    let before = &body.text()[..(part.span().start - body.span().start) as usize];
    before.trim_end_matches([' ', '\t']).ends_with(['\n', '{', ','])
}

/// The checker passes over a call or a string that is left open.
fn close(node: &Node) -> Option<(u32, String)> {
    let end = node.span().end;
    let closer = match node.rule() {
        Rule::string => return Some(close_string(node)).filter(|(_, more)| !more.is_empty()),
        _ if node.child(Rule::unclosed).is_none() => return None,
        Rule::arguments | Rule::group => ")",
        Rule::list | Rule::index => "]",
        Rule::hole => " }}",
        Rule::tag => " %}",
        _ => return None,
    };
    // The brackets' last part may be a comment.
    let last = node.children().filter(|child| !matches!(child.rule(), Rule::unclosed | Rule::comment)).last();
    Some((last.map_or(end, |last| last.span().end), closer.to_owned()))
}

fn close_string(string: &Node) -> (u32, String) {
    let quotes = if string.text().starts_with("\"\"\"") { "\"\"\"" } else { "\"" };
    let ends: String = open_blocks(string, u32::MAX).into_iter().rev().map(|end| format!("{{% {end} %}}")).collect();
    match string.child(Rule::unclosed_string) {
        Some(_) => (string.span().end, ends + quotes),
        None => (string.span().end - quotes.len() as u32, ends),
    }
}

/// The word that ends each block of a template that is open at `offset`, outermost first.
pub(super) fn open_blocks(string: &Node, offset: u32) -> Vec<&'static str> {
    let mut open = Vec::new();
    let tags = string.children().filter(|part| part.rule() == Rule::tag && part.span().start < offset);
    for tag in tags.filter_map(|tag| tag.children().next()) {
        match tag.rule() {
            Rule::if_tag => open.push("endif"),
            Rule::for_tag => open.push("endfor"),
            Rule::bare_tag if tag.text() != "else" => drop(open.pop()),
            _ => {}
        }
    }
    open
}
