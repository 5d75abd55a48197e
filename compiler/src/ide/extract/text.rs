//! Cuts statements out of a body's text, and writes types as the file can name them.

use flow_grammar::Span;
use flow_ir::{Key, Type, key_name};

use super::Selection;
use crate::db::Db;
use crate::diagnostic::suggest::{as_key, quoted};
use crate::resolve::{self, Binding};
use crate::types;

const BLANKS: [char; 3] = [' ', '\t', '\r'];

impl Selection<'_> {
    /// Up to the line's break.
    fn rest_of_line(&self, offset: u32) -> &str {
        self.text[offset as usize..].split('\n').next().unwrap_or_default()
    }

    fn start_of_line(&self, offset: u32) -> &str {
        self.text[..offset as usize].rsplit('\n').next().unwrap_or_default()
    }

    fn end_with_comment(&self, end: u32) -> u32 {
        let rest = self.rest_of_line(end).trim_end_matches(BLANKS);
        if rest.trim_start_matches(BLANKS).starts_with("//") { end + rest.len() as u32 } else { end }
    }

    pub(super) fn end_of_item(&self) -> u32 {
        self.end_with_comment(self.placed.item.span.end)
    }

    /// A statement with the comments just above it, and the one after it.
    pub(super) fn with_comments(&self, statement: Span) -> Span {
        let comment_above = |start: &u32| {
            let indent = Some(self.start_of_line(*start)).filter(|indent| indent.trim().is_empty())?;
            let line_break = start.checked_sub(indent.len() as u32 + 1)?;
            let above = self.start_of_line(line_break).trim_start();
            (above.starts_with("//") && !above.contains("\"\"\"")).then(|| line_break - above.len() as u32)
        };
        let start = std::iter::successors(Some(statement.start), comment_above).last().unwrap_or(statement.start);
        Span { start, end: self.end_with_comment(statement.end) }
    }

    pub(super) fn indent_at(&self, offset: u32) -> &str {
        let line = self.start_of_line(offset);
        &line[..line.len() - line.trim_start().len()]
    }

    /// Removes each statement with its comma, and with its lines if it has them to itself.
    pub(super) fn removals(&self, mut statements: Vec<Span>) -> Vec<(Span, String)> {
        statements.sort();
        let mut spans: Vec<Span> = Vec::new();
        for mut span in statements.into_iter().map(|statement| self.with_comments(statement)) {
            let rest = self.rest_of_line(span.end);
            let after = rest.trim_start_matches(BLANKS);
            let after = after.strip_prefix(',').unwrap_or(after).trim_start_matches([' ', '\t']);
            span.end += (rest.len()
                - if after.trim().is_empty() { usize::from(rest.ends_with('\r')) } else { after.len() })
                as u32;
            if let Some(last) = spans.pop_if(|last| last.end >= span.start) {
                span.start = last.start;
            }
            let (before, after) = (self.start_of_line(span.start), self.rest_of_line(span.end));
            if before.trim().is_empty() && after.trim().is_empty() {
                span = Span { start: span.start - before.len() as u32, end: span.end + after.len() as u32 + 1 };
            }
            spans.push(span);
        }
        spans.into_iter().map(|span| (span, String::new())).collect()
    }

    /// A named type that the file cannot name is written out.
    pub(super) fn type_text(&self, ty: &Type) -> Result<String, String> {
        self.spell(ty, &mut Vec::new(), &mut types::MAX_PARTS.clone())
    }

    fn spell(&self, ty: &Type, open: &mut Vec<Key>, parts_left: &mut usize) -> Result<String, String> {
        *parts_left = parts_left.checked_sub(1).ok_or("A type that the new flow needs is too large to write out.")?;
        let mut each = |parts: Vec<&Type>| -> Result<Vec<String>, String> {
            parts.into_iter().map(|part| flow_ir::with_stack(|| self.spell(part, open, parts_left))).collect()
        };
        let parts = each(ty.parts().collect())?;
        Ok(match ty {
            Type::Named(key) if let Some(name) = self.name_of(key) => name,
            Type::Named(key) if open.contains(key) => {
                return Err(format!("Import the type `{}` first.", key_name(key)));
            }
            Type::Named(key) => {
                open.push(key.clone());
                let shape = types::shape(self.compiler, ty);
                let text = self.spell(shape, open, parts_left)?;
                open.pop();
                if matches!(shape, Type::Union(_)) { format!("({text})") } else { text }
            }
            Type::Param => return Err("These nodes take or give values of the flow's `<T>`.".to_owned()),
            Type::Never | Type::Any => "json".to_owned(),
            Type::StringLiteral(text) => quoted(text),
            Type::List(_) => format!("[{}]", parts.concat()),
            Type::Map(_) => format!("map<{}>", parts.concat()),
            Type::Optional(inner) if matches!(**inner, Type::Union(_)) => format!("({})?", parts.concat()),
            Type::Optional(_) => format!("{}?", parts.concat()),
            Type::Union(_) => parts.join(" | "),
            Type::Record(fields) if !fields.is_empty() => {
                let entries = fields.iter().zip(parts).map(|(field, ty)| format!("{}: {ty}", as_key(&field.name)));
                format!("{{ {} }}", Vec::from_iter(entries).join(", "))
            }
            other => other.to_string(),
        })
    }

    fn name_of(&self, key: &Key) -> Option<String> {
        let (db, file) = (self.compiler, self.compiler.file(self.path));
        let is_it = |name: &&str| matches!(resolve::lookup(db, file, name), Some(Binding::Item(_, own)) if own == *key);
        let aliases = resolve::names_of(db, file, &[resolve::Role::Type]);
        std::iter::once(key_name(key)).chain(aliases).find(is_it).map(str::to_owned)
    }
}
