//! `blackboard`: shared values. A write stores two entries: the value, and a line of the log that `changes` reads.

use flow_ir::{Type, Value};
use flow_protocol::{Entry, Found, Read, Select};
use serde_json::{Value as Json, json};

use super::shelf::{Memory, entry, that_are};
use super::{as_text, deleted, int, listed, one_field, stored, unknown, written};
use crate::model::Fields;
use crate::{Cx, Res};

/// The most values that an agent is shown at once: the latest.
pub(super) const SHOWN: u32 = 100;
const VALUE: &str = "value";
const CHANGE: &str = "change";

pub(super) async fn run(cx: &Cx, memory: &Memory<'_>, name: &str, input: Fields<'_>, ty: Option<&Type>) -> Res<Value> {
    let (section, key) = (input.string("section"), input.string("key"));
    let value = |Found { entry, .. }: &Found| {
        let what = || format!("the value of {} in `{}`", entry.data["key"], memory.resource.name);
        stored(cx, &Value::from_json(&entry.data["value"]), ty, what)
    };
    let records = |found: &[Found]| {
        let record = |found: &Found| {
            let place = ["section", "key"].map(|name| (name, Value::string(as_text(&found.entry.data[name]))));
            let when = [("version", int(found.seq)), ("unixMs", Value::Int(found.entry.time_ms))];
            Ok(Value::record(place.into_iter().chain([("value", value(found)?)]).chain(when)))
        };
        found.iter().map(record).collect::<Res<Vec<_>>>()
    };
    match name {
        "write" => Ok(written(cx, write(cx, memory, &section, &key, input.get("value").to_json()).await?)),
        "read" => {
            let value = memory.get(cx, &id(&section, &key)).await?.as_ref().map(value).transpose()?;
            Ok(Value::record([("found", Value::Bool(value.is_some())), ("value", value.unwrap_or_default())]))
        }
        "section" => Ok(listed(cx, "entries", records(&memory.select(cx, values(Some(&section), None)).await?)?)),
        "changes" => {
            let after = input.number("since").unwrap_or(0);
            let select = Select { after, ..that_are(CHANGE) };
            let found = memory.read(cx, Read { select, limit: input.number("limit"), ..Read::default() }).await?;
            let version = int(found.last().map_or(after, |last| last.seq));
            Ok(Value::record([("changes", Value::list(records(&found)?)), ("version", version)]))
        }
        "clear" => {
            let log = Select { fields: one_field("logOf", section.as_str()), ..Select::default() };
            memory.delete(&cx.child("log", 0), log).await?;
            Ok(deleted(memory.delete(cx, values(Some(&section), None)).await?))
        }
        _ => Err(unknown(name)),
    }
}

pub(super) async fn write(cx: &Cx, memory: &Memory<'_>, section: &str, key: &str, value: Json) -> Res<String> {
    let text = format!("{section} / {key}: {}", as_text(&value));
    let data = json!({ "section": section, "key": key, "value": value });
    let current = Entry { fields: values(Some(section), Some(key)).fields, data, ..entry(cx, id(section, key), text) };
    let mut change = Entry { id: cx.call_id(), fields: that_are(CHANGE).fields, ..current.clone() };
    change.fields.extend(one_field("logOf", section));
    memory.put(cx, vec![current, change]).await?;
    Ok(id(section, key))
}

/// The current values that have this section and key, where those are given.
pub(super) fn values(section: Option<&str>, key: Option<&str>) -> Select {
    let mut select = that_are(VALUE);
    let given = [("section", section), ("key", key)].into_iter();
    select.fields.extend(given.filter_map(|(name, text)| Some((name.to_owned(), text?.into()))));
    select
}

fn id(section: &str, key: &str) -> String {
    json!([section, key]).to_string()
}
