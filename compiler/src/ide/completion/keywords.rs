//! The keywords that start something, each with a snippet of the rest.

use flow_grammar::{Node, Rule};

use super::Completion;
use super::draft::open_blocks;
use crate::ide::Kind;

type Table = &'static [(&'static str, &'static str)];

pub(super) const ITEMS: Table = &[
    ("flow", "flow ${1:name}($2) -> ${3:string} {\n\t$0\n}"),
    ("resource", "resource ${1:name}: $0"),
    ("type", "type ${1:Name} = { $0 }"),
    ("const", "const ${1:name} = $0"),
    ("fn", "fn ${1:name}($2) -> ${3:string} = $0"),
    ("use", "use { $2 } from \"./$1\""),
    ("test", "test \"${1:what holds}\": $2 {\n\t$0\n}"),
];

pub(super) const STATEMENTS: Table = &[
    ("node", "node ${1:name}: $0"),
    ("let", "let ${1:name} = $0"),
    ("resource", "resource ${1:name}: $0"),
    ("output", "output: $0"),
];

pub(super) const REPEATS: Table = &[
    ("for", "for ${1:item} in $2 {\n\toutput: $0\n}"),
    ("loop", "loop ${1:state} = $2 {\n\tuntil: $3\n\tmax: ${4:5}\n\toutput: $0\n}"),
];

pub(super) const IN_TESTS: Table =
    &[("input", "input: { $0 }"), ("env", "env: { $0 }"), ("mock", "mock $1: { $0 }"), ("expect", "expect $0")];

pub(super) const EXPRESSIONS: Table =
    &[("if", "if $1 then $2 else $0"), ("not", "not $0"), ("true", "true"), ("false", "false"), ("null", "null")];

const TAGS: Table = &[
    ("if", "if $0"),
    ("for", "for ${1:item} in $0"),
    ("elif", "elif $0"),
    ("else", "else"),
    ("endif", "endif"),
    ("endfor", "endfor"),
];

pub(super) const ATTRIBUTES: Table = &[("destructive", "destructive"), ("rule", "rule($1, \"$0\")")];

pub(super) const MAP: Table = &[("map", "map<$0>")];

pub(super) fn keywords(table: Table) -> Vec<Completion> {
    let completion = |(word, snippet): &(&str, &str)| Completion {
        snippet: (word != snippet).then(|| (*snippet).to_owned()),
        ..Completion::plain(word, Kind::Keyword)
    };
    table.iter().map(completion).collect()
}

/// What can start a tag, if `before` ends in a `{%`. Those that go on with the open block come first.
pub(super) fn tags(around: &[Node], before: &str) -> Option<Vec<Completion>> {
    let opener = before.trim_end().strip_suffix("{%")?.len() as u32;
    let string = around.iter().rfind(|node| node.rule() == Rule::string)?;
    let tag = string.children().find(|part| part.rule() == Rule::tag && part.span().start == opener)?;
    let fitting: &[&str] = match open_blocks(string, opener).last() {
        Some(&"endif") => &["endif", "else", "elif"],
        Some(_) => &["endfor"],
        None => &[],
    };
    let mut found = keywords(TAGS);
    found.sort_by_key(|tag| fitting.iter().position(|word| *word == tag.label).unwrap_or(fitting.len()));
    for completion in found.iter_mut().filter(|_| tag.child(Rule::unclosed).is_some()) {
        completion.snippet = Some(format!("{} %}}", completion.snippet.as_ref().unwrap_or(&completion.text)));
    }
    Some(found)
}
