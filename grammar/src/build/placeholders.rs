//! Finds text that is written as another language's template, for the checker to warn of.

use super::{Builder, parts};
use crate::ast::Placeholder;
use crate::{Node, Rule, Span};

impl Builder<'_> {
    /// An escaped brace and a raw string are plainly meant as text.
    pub(super) fn note_placeholders(&mut self, string: Node) {
        let is_in_path = |character: char| character.is_alphanumeric() || matches!(character, '_' | '.' | ' ');
        for part in parts(string).filter(|part| matches!(part.rule(), Rule::text | Rule::long_text)) {
            let text = part.text();
            for (open, _) in text.match_indices('{') {
                let rest = &text[open + 1..];
                let (inside, after) =
                    rest.split_at(rest.find(|character| !is_in_path(character)).unwrap_or(rest.len()));
                let has_dollar = text[..open].ends_with('$');
                // With spaces and no dollar, it is more likely GraphQL or a record.
                let path = if has_dollar { inside.trim() } else { inside };
                if after.starts_with('}') && path.split('.').all(|name| !name.is_empty() && !name.contains(' ')) {
                    let braces = Span::new(open, open + inside.len() + 2).shifted(self.span(part).start);
                    let string = self.span(string).start;
                    self.placeholders.push(Placeholder { string, braces, has_dollar, path: path.into() });
                }
            }
        }
    }
}
