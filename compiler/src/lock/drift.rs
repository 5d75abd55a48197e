//! Names each difference between two locks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value as Json;

use super::Lock;

/// For one entry.
const MAX_PLACES: usize = 4;

/// What one resource has locked: each sort of entry, with its entries by name.
type Parts = Vec<(&'static str, BTreeMap<String, Json>)>;

fn part<'a, T: Serialize + 'a>(entries: impl IntoIterator<Item = (&'a String, &'a T)>) -> BTreeMap<String, Json> {
    entries.into_iter().map(|(name, entry)| (name.clone(), serde_json::to_value(entry).unwrap_or_default())).collect()
}

impl Lock {
    fn parts(&self, name: &str) -> Option<Parts> {
        if let Some(tools) = self.servers.get(name) {
            return Some(vec![("tool", part(tools.iter().map(|tool| (&tool.name, tool))))]);
        }
        if let Some(locked) = self.apis.get(name) {
            let settings: [(&str, Json); 3] = [
                ("spec", locked.spec.clone().into()),
                ("allow", locked.partial.into()),
                ("server", locked.api.server.clone().into()),
            ];
            return Some(vec![
                ("operation", part(&locked.api.operations)),
                ("schema", part(&locked.api.schemas)),
                ("setting", settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()),
            ]);
        }
        Some(vec![("statement", part(self.databases.get(name)?))])
    }

    /// A line for each resource, tool, operation, schema and statement in which `new` differs.
    pub fn changes(&self, new: &Lock) -> Vec<String> {
        let mut found = Vec::new();
        for name in BTreeSet::from_iter(self.names().chain(new.names())) {
            match (self.parts(name), new.parts(name)) {
                (_, None) => found.push(format!("{name} is no longer declared")),
                (Some(before), Some(after)) if before[0].0 == after[0].0 => {
                    for (position, ((noun, before), (_, after))) in before.iter().zip(&after).enumerate() {
                        let noun = if position == 0 { String::new() } else { format!("the {noun} ") };
                        found
                            .extend(compare(&noun, before, after).into_iter().map(|change| format!("{name} {change}")));
                    }
                }
                (_, Some(after)) => {
                    let (noun, count) = (after[0].0, after[0].1.len());
                    found.push(format!("{name} is new, with {count} {noun}{}", if count == 1 { "" } else { "s" }));
                }
            }
        }
        found
    }
}

fn compare(noun: &str, before: &BTreeMap<String, Json>, after: &BTreeMap<String, Json>) -> Vec<String> {
    let shown = |name: &str| format!("{noun}`{}`", Vec::from_iter(name.split_whitespace()).join(" "));
    let lost = before.keys().filter(|name| !after.contains_key(*name)).map(|name| format!("lost {}", shown(name)));
    let others = after.iter().filter_map(|(name, now)| match before.get(name) {
        None => Some(format!("gained {}", shown(name))),
        Some(was) if was == now => None,
        Some(was) => {
            let mut places = Vec::new();
            differences("", was, now, &mut places);
            if places.len() > MAX_PLACES {
                let more = places.drain(MAX_PLACES..).count();
                places.push(format!("and {more} more"));
            }
            let colon = if places.is_empty() { "" } else { ": " };
            Some(format!("changed {}{colon}{}", shown(name), places.join(", ")))
        }
    });
    lost.chain(others).collect()
}

/// An object's members, or the items of a list of parameters or columns, by their names.
fn named(value: &Json) -> Option<Vec<(&str, &Json)>> {
    match value {
        Json::Object(fields) => Some(fields.iter().map(|(name, field)| (name.as_str(), field)).collect()),
        Json::Array(items) => items.iter().map(|item| Some((item["name"].as_str()?, item))).collect(),
        _ => None,
    }
}

fn differences(path: &str, was: &Json, now: &Json, found: &mut Vec<String>) {
    let (Some(before), Some(after)) = (named(was), named(now)) else {
        return found.extend((!path.is_empty()).then(|| format!("`{path}` differs")));
    };
    let (before, after) = (BTreeMap::from_iter(before), BTreeMap::from_iter(after));
    for name in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let inner = if path.is_empty() { (*name).to_owned() } else { format!("{path}.{name}") };
        match (before.get(name), after.get(name)) {
            (Some(was), Some(now)) if was == now => {}
            // These are only steps on the way to a field.
            (Some(was), Some(now))
                if matches!(*name, "schema" | "properties") && was.is_object() && now.is_object() =>
            {
                differences(path, was, now, found)
            }
            (Some(was), Some(now)) => differences(&inner, was, now, found),
            (Some(_), None) => found.push(format!("`{inner}` is gone")),
            (None, _) => found.push(format!("`{inner}` is new")),
        }
    }
}
