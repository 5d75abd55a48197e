//! Turns the tree's `missing_*` and junk nodes into syntax errors, one for each independent mistake.

use crate::{BLANKS, LineIndex, MAX_NESTING, Node, Rule, Span, Tree, is_word_char};

/// Past this many, the file is not Flow, and more would not help.
const MAX_ERRORS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl SyntaxError {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> SyntaxError {
        SyntaxError { span, message: message.into(), help: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> SyntaxError {
        SyntaxError { help: Some(help.into()), ..self }
    }
}

pub(crate) fn too_deep(span: Span) -> SyntaxError {
    SyntaxError::new(span, format!("this is nested more than {MAX_NESTING} levels deep"))
        .help("Give its parts names with `let`, `type` or a flow of their own.")
}

pub(crate) fn is_junk(rule: Rule) -> bool {
    matches!(rule, Rule::junk | Rule::params_junk | Rule::top_junk | Rule::tag_junk)
}

/// The errors of the tree together with those that the AST builder `found`, and the text that was not read as code.
pub(crate) fn collect(tree: &Tree, mut found: Vec<SyntaxError>) -> (Vec<SyntaxError>, Vec<Span>) {
    // Most files have none, and one flat pass shows that.
    let is_mistake =
        |rule| matches!(rule, Rule::unclosed | Rule::unclosed_string) || is_junk(rule) || missing(rule).is_some();
    if found.is_empty() && !tree.root().descendants().map(Node::rule).any(is_mistake) {
        return (found, Vec::new());
    }
    let text = tree.text();
    let mut unread = Vec::new();
    let (mut unclosed, mut junk) = (Vec::new(), Vec::new());
    for parent in tree.root().descendants() {
        for node in parent.children() {
            match node.rule() {
                Rule::unclosed => unclosed.push(parent),
                Rule::unclosed_string => {
                    unread.push(parent.span());
                    unclosed.push(parent);
                }
                // A bracket that is left open takes the line break with it.
                Rule::missing_comma if text[..node.span().start as usize].trim_end_matches(BLANKS).ends_with('\n') => {}
                rule if is_junk(rule) => {
                    unread.push(node.span());
                    junk.push(expected(text, node.span().start, expected_in(parent, node)));
                }
                rule => found.extend(missing(rule).map(|what| expected(text, node.span().start, what))),
            }
        }
    }
    // Where a part is missing and junk stands in its place, the missing part says more, so it comes first.
    found.append(&mut junk);
    if found.is_empty() && unclosed.is_empty() {
        return (found, unread);
    }
    // Any mistake inside a bracket can make it look open, so only the innermost, and only a clean one, is reported.
    let mut starts: std::collections::BTreeSet<u32> = found.iter().map(|error| error.span.start).collect();
    for bracket in unclosed.into_iter().rev() {
        let span = bracket.span();
        let is_string = matches!(bracket.rule(), Rule::string | Rule::raw_string);
        let swallowed_file = is_string && bracket.text().trim_start_matches('r').starts_with("\"\"\"");
        if swallowed_file || starts.range(span.start..=span.end).next().is_none() {
            starts.insert(span.start);
            found.push(never_closed(bracket));
        }
    }
    let lines = LineIndex::new(text);
    found.sort_by_key(|error| error.span.start);
    found.dedup_by_key(|error| lines.line_of(error.span.start));
    if let Some(next) = found.get(MAX_ERRORS).map(|error| error.span) {
        found.truncate(MAX_ERRORS);
        found.push(SyntaxError::new(next, format!("more than {MAX_ERRORS} syntax errors; the rest are not shown")));
    }
    (found, unread)
}

fn missing(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::missing_angle => "`>`",
        Rule::missing_brace => "`{`",
        Rule::missing_colon => "`:`",
        Rule::missing_comma => "a comma or a line break",
        Rule::missing_else => "`else` and a value",
        Rule::missing_equals => "`=` and a value",
        Rule::missing_from => "`from` and a path",
        Rule::missing_in => "`in` and a list",
        Rule::missing_kind => "a kind, such as `llm`",
        Rule::missing_name => "a name",
        Rule::missing_paren => "parameters in `(` and `)`",
        Rule::missing_path => "a path in quotes",
        Rule::missing_tag => "`if`, `else`, `endif`, `for` or `endfor`",
        Rule::missing_then => "`then` and a value",
        Rule::missing_title => "the test's name in quotes",
        Rule::missing_type => "a type",
        Rule::missing_value => "a value",
        _ => return None,
    })
}

fn expected_in(parent: Node, junk: Node) -> &'static str {
    let before = &parent.text()[..(junk.span().start - parent.span().start) as usize];
    let starts_entry = before.trim_start_matches('\u{feff}').trim_end_matches(BLANKS).chars().next_back();
    let starts_entry = starts_entry.is_none_or(|c| "\n,{([".contains(c));
    match (parent.rule(), starts_entry) {
        (Rule::hole, _) => "`}}`",
        (Rule::tag, _) => "`%}`",
        (Rule::file, true) => "`flow`, `type`, `resource`, `const`, `fn`, `use` or `test`",
        (Rule::file | Rule::body | Rule::test_body, false) => "a line break",
        (_, false) => "a comma or a line break",
        (Rule::body, _) => "`node`, `let`, `resource`, `output:` or an edge such as `a -> b`",
        (Rule::test_body, _) => "`input:`, `env:`, `mock` or `expect`",
        (Rule::params, _) => "a parameter such as `name: string`",
        (Rule::record_type, _) => "a field such as `name: string`",
        (Rule::record, _) => "a field such as `name: value`",
        (Rule::imports, _) => "a name",
        _ => "a value",
    }
}

/// Points at the next token on the line, or at the end of the line if there is none.
fn expected(text: &str, offset: u32, what: &str) -> SyntaxError {
    let rest = text[offset as usize..].trim_start_matches(BLANKS);
    if rest.is_empty() || rest.starts_with('\n') || rest.starts_with("//") {
        let end = text[..offset as usize].trim_end().len();
        return SyntaxError::new(Span::at(end as u32), format!("expected {what} at the end of this line"));
    }
    let word = rest.char_indices().take(40).take_while(|(_, c)| is_word_char(*c)).count();
    let symbol = ["}}", "%}", "->", "<-"].into_iter().find(|symbol| rest.starts_with(symbol));
    let length = symbol.map_or(word.max(rest.chars().next().map_or(0, char::len_utf8)), str::len);
    let start = text.len() - rest.len();
    let shown: String = rest[..length]
        .chars()
        .map(
            |c| if c.is_ascii_graphic() || c.is_alphanumeric() { c.to_string() } else { format!("U+{:04X}", c as u32) },
        )
        .collect();
    SyntaxError::new(Span::new(start, start + length), format!("expected {what}, found `{shown}`"))
}

fn never_closed(bracket: Node) -> SyntaxError {
    let (opener, closer) = match bracket.rule() {
        Rule::hole => ("{{", "}}"),
        Rule::tag => ("{%", "%}"),
        _ => [("r\"\"\"", "\"\"\""), ("\"\"\"", "\"\"\""), ("r\"", "\""), ("\"", "\""), ("(", ")"), ("[", "]")]
            .into_iter()
            .find(|(opener, _)| bracket.text().starts_with(opener))
            .unwrap_or(("{", "}")),
    };
    let start = bracket.span().start as usize;
    let error = SyntaxError::new(Span::new(start, start + opener.len()), format!("this `{opener}` is never closed"));
    error.help(match closer {
        "\"" => "Add the closing `\"`. A string of several lines is written between `\"\"\"`.".to_owned(),
        "}}" | "%}" => format!("Add the closing `{closer}`. For a literal brace, write `\\{{`."),
        _ => format!("Add the closing `{closer}`."),
    })
}
