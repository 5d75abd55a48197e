//! Rewrites another language's string as Flow's.

use flow_grammar::is_word_char;

use super::tokens::quotes;

/// `None` where it is not closed, or holds an escape or a format that Flow lacks.
pub(super) fn in_flow(written: &str) -> Option<String> {
    let prefix = written.chars().next().filter(|first| matches!(first, 'f' | 'r'));
    let quoted = &written[usize::from(prefix.is_some())..];
    let (open, close) = quotes(quoted);
    let mut rest = quoted.strip_prefix(open)?.strip_suffix(close)?;
    let quote = if rest.contains('\n') { "\"\"\"" } else { "\"" };
    if prefix == Some('r') {
        return if open.starts_with('"') {
            Some(written.to_owned())
        } else {
            (!rest.contains('"')).then(|| format!("r{quote}{rest}{quote}"))
        };
    }
    let hole = if prefix == Some('f') {
        "{"
    } else if open == "`" {
        "${"
    } else {
        ""
    };
    let mut ours = quote.to_owned();
    while let Some(next) = rest.chars().next() {
        let (piece, length) = match next {
            '\\' => match rest[1..].chars().next()? {
                plain @ ('\'' | '`' | '$') => (plain.to_string(), 2),
                'n' | 't' | 'r' | 'u' | '"' | '\\' => (rest[..2].to_owned(), 2),
                _ => return None,
            },
            '"' => ("\\\"".to_owned(), 1),
            '{' if hole == "{" && rest.starts_with("{{") => ("\\{".to_owned(), 2),
            '}' if hole == "{" && rest.starts_with("}}") => ("}".to_owned(), 2),
            _ if !hole.is_empty() && rest.starts_with(hole) => {
                let (value, _) = rest[hole.len()..].split_once('}')?;
                (is_same_in_flow(value).then(|| format!("{{{{ {} }}}}", value.trim()))?, hole.len() + value.len() + 1)
            }
            _ => (next.to_string(), next.len_utf8()),
        };
        ours += &piece;
        rest = &rest[length..];
    }
    Some(ours + quote)
}

/// Paths and arithmetic are. A call, a format or a `.length` may not be.
fn is_same_in_flow(value: &str) -> bool {
    !value.trim().is_empty()
        && !value.contains(".length")
        && value.chars().all(|c| is_word_char(c) || " .[]+-*/".contains(c))
}
