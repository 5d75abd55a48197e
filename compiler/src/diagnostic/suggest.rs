//! Suggests the nearest name, or lists the choices.

use super::Diagnostic;

const MAX_LISTED: usize = 16;
/// Comparing with more would make a file full of mistakes slow to check.
const MAX_COMPARED: usize = 2000;

/// `max_tokens` and `MaxTokens` are both `maxtokens`.
fn folded(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-')).take(64).flat_map(char::to_lowercase).collect()
}

/// The choice that `written` is most likely a misspelling of.
pub fn nearest<'a>(written: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = folded(written);
    let allowed = written.len().div_ceil(3).min(3).min(written.len().saturating_sub(1));
    let scored = choices.into_iter().take(MAX_COMPARED).map(|choice| (folded(choice), choice));
    let close = scored.filter(|(other, _)| other.len().abs_diff(written.len()) <= allowed);
    let distances = close.map(|(other, choice)| (strsim::osa_distance(&written, &other), choice));
    distances.filter(|(distance, _)| *distance <= allowed).min().map(|(_, choice)| choice)
}

/// "`a`, `b` or `c`", with `word` before the last.
pub(crate) fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>, word: &str) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names.by_ref().take(MAX_LISTED).map(|name| format!("`{}`", name.as_ref())).collect();
    if names.next().is_some() {
        shown.push("others".to_owned());
    }
    match shown.pop() {
        Some(last) if !shown.is_empty() => format!("{} {word} {last}", shown.join(", ")),
        only => only.unwrap_or_default(),
    }
}

/// As it is written after a dot or before a colon.
pub(crate) fn as_key(name: &str) -> String {
    let is_word = flow_grammar::is_name(name) || flow_grammar::is_reserved(name);
    if is_word { name.to_owned() } else { quoted(name) }
}

/// A string literal with this value, in which nothing is read as a template.
pub(crate) fn quoted(text: &str) -> String {
    let mut written = String::from('"');
    for (at, c) in text.char_indices() {
        match c {
            '{' if text[at + 1..].starts_with(['{', '%']) => written += "\\{",
            '\'' => written.push(c),
            '\0' => written.extend(c.escape_unicode()),
            _ => written.extend(c.escape_debug()),
        }
    }
    written + "\""
}

impl Diagnostic {
    /// Offers to replace the span with the choice nearest to `written`. If none is near, the help stays as it is.
    pub(crate) fn or_nearest<'a>(
        self,
        written: &str,
        choices: impl IntoIterator<Item = &'a str>,
        spell: fn(&str) -> String,
    ) -> Diagnostic {
        let Some(choice) = nearest(written, choices) else { return self };
        let spelt = spell(choice);
        let (title, edits) = (format!("Change to `{spelt}`"), vec![(self.span, spelt.clone())]);
        let helped = self.help(format!("Did you mean `{spelt}`?"));
        if folded(choice) == folded(written) { helped.safe_fix(title, edits) } else { helped.fix(title, edits) }
    }

    /// Offers the nearest of `choices`, or else lists them after `lead`, as in "Its fields are".
    pub(crate) fn suggest(self, written: &str, choices: &[&str], lead: &str) -> Diagnostic {
        self.suggest_spelt(written, choices, lead, as_key)
    }

    /// As [`Diagnostic::suggest`], where the span is a string literal.
    pub(crate) fn suggest_text(self, written: &str, choices: &[&str], lead: &str) -> Diagnostic {
        self.suggest_spelt(written, choices, lead, quoted)
    }

    fn suggest_spelt(self, written: &str, choices: &[&str], lead: &str, spell: fn(&str) -> String) -> Diagnostic {
        if choices.is_empty() {
            return self;
        }
        let all = listed(choices.iter().map(|choice| spell(choice)), "and");
        self.help(format!("{lead} {all}.")).or_nearest(written, choices.iter().copied(), spell)
    }
}
