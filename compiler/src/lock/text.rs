//! Writes a lock as JSON with a line for each parameter, field and column, so that a diff shows what changed.

use serde_json::Value as Json;

use super::{LOCK_VERSION, Lock};

/// The depth of an operation, a schema or a statement, each of whose members has a line.
const API_ENTRY: usize = 4;
const DATABASE_ENTRY: usize = 3;

impl Lock {
    pub fn to_text(&self) -> String {
        let version = if self.apis.is_empty() && self.databases.is_empty() { 1 } else { LOCK_VERSION };
        let mut text = format!("{{\n  \"version\": {version}");
        let json = serde_json::to_value(self).expect("a lock is plain data");
        for (name, section) in json.as_object().into_iter().flatten() {
            let entry_depth = match name.as_str() {
                "apis" => API_ENTRY,
                "databases" => DATABASE_ENTRY,
                // As version 1 wrote them.
                _ => usize::MAX,
            };
            text += &format!(",\n  \"{name}\": ");
            write(&mut text, name, section, 1, entry_depth);
        }
        text + "\n}\n"
    }
}

fn members(value: &Json) -> impl Iterator<Item = (Option<&str>, &Json)> {
    let fields = value.as_object().into_iter().flatten().map(|(key, value)| (Some(key.as_str()), value));
    fields.chain(value.as_array().into_iter().flatten().map(|item| (None, item)))
}

/// Whether it is or holds a list of parameters, fields or columns.
fn has_rows(key: &str, value: &Json) -> bool {
    let is_list = matches!(key, "parameters" | "properties" | "columns");
    members(value).any(|(key, member)| {
        is_list && member.is_object() || flow_ir::with_stack(|| has_rows(key.unwrap_or_default(), member))
    })
}

fn write(text: &mut String, key: &str, value: &Json, depth: usize, entry_depth: usize) {
    if members(value).next().is_none() || depth > entry_depth && !has_rows(key, value) {
        return text.push_str(&value.to_string());
    }
    let new_line = |text: &mut String, depth: usize| {
        text.push('\n');
        text.extend(std::iter::repeat_n("  ", depth));
    };
    text.push(if value.is_array() { '[' } else { '{' });
    for (position, (key, member)) in members(value).enumerate() {
        text.extend((position > 0).then_some(','));
        new_line(text, depth + 1);
        text.extend(key.map(|key| format!("{}: ", Json::from(key))));
        flow_ir::with_stack(|| write(text, key.unwrap_or_default(), member, depth + 1, entry_depth));
    }
    new_line(text, depth);
    text.push(if value.is_array() { ']' } else { '}' });
}
