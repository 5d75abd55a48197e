//! Strings in which a model did not double its backslashes, as in LaTeX, a regex or a Windows path. Read as JSON,
//! `\beta` would begin with a backspace.

/// LaTeX's commands that begin like an escape, and go on like no word that would follow one.
const COMMANDS: [&str; 24] = [
    "frac",
    "forall",
    "nabla",
    "notin",
    "nonumber",
    "newcommand",
    "rangle",
    "rceil",
    "rfloor",
    "rho",
    "right",
    "rightarrow",
    "textbf",
    "textit",
    "textrm",
    "texttt",
    "tfrac",
    "theta",
    "therefore",
    "tilde",
    "times",
    "triangle",
    "text{",
    "ref{",
];
/// These go on like a word, so they count only right after a `$`.
const SHORT_COMMANDS: [&str; 9] = ["ne", "neg", "neq", "nu", "tan", "tanh", "tau", "to", "top"];

pub(crate) enum Meaning {
    Itself,
    Escape,
    Unclear,
}

/// Whether the string that `rest` continues has a backslash that is plainly no escape.
pub(crate) fn are_bare(mut rest: &str, closer: char) -> bool {
    while let Some((before, from)) = rest.find([closer, '\\']).map(|position| rest.split_at(position)) {
        let Some(after) = from.strip_prefix('\\') else { break };
        let mut characters = after.chars();
        match characters.next() {
            Some('b') if characters.as_str().starts_with(|next: char| next.is_ascii_alphabetic()) => return true,
            Some('f' | 'n' | 'r' | 't') if is_command(before, after) => return true,
            Some('u') if after.get(1..5).is_some_and(|digits| u16::from_str_radix(digits, 16).is_ok()) => {}
            Some('"' | '\'' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't') | None => {}
            Some(_) => return true,
        }
        rest = characters.as_str();
    }
    false
}

/// What a backslash between `before` and `after` is, in a string that has bare ones.
pub(crate) fn meaning(before: &str, after: &str) -> Meaning {
    match after.as_bytes() {
        // Nobody means a backspace or a form feed there.
        [b'b' | b'f', ..] => Meaning::Itself,
        [b'n' | b'r' | b't', ..] if is_command(before, after) => Meaning::Itself,
        [b'n' | b'r' | b't', b'a'..=b'z', ..] | [b'\\', ..] => Meaning::Unclear,
        _ => Meaning::Escape,
    }
}

fn is_command(before: &str, after: &str) -> bool {
    let end = after.find(|character: char| !character.is_ascii_alphabetic()).unwrap_or(after.len());
    let (word, with_next) = (&after[..end], after.get(..=end).unwrap_or_default());
    COMMANDS.contains(&word) || COMMANDS.contains(&with_next) || before.ends_with('$') && SHORT_COMMANDS.contains(&word)
}
