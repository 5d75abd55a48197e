//! `blackboard`: shared values. A write stores two entries: the value, and a line of the log that `changes` reads.

use flow_ir::is_flow_key;
use flow_protocol::{Entry, Found, Read, Select};

use crate::declared::*;
use crate::stores::{Memory, as_text, entry, one_field, owner, stored_id, that_are, validated, with_fields};

/// The most values that an agent is shown at once: the latest.
const SHOWN: u32 = 100;
const VALUE: &str = "value";
const CHANGE: &str = "change";

pub(crate) async fn blackboard_write(
    cx: &Cx,
    args: args::BlackboardWrite<'_>,
    _: Option<&Type>,
) -> Res<results::BlackboardWrite> {
    write(cx, args.this, args.section, args.key, args.value.to_json()).await?;
    Ok(results::BlackboardWrite { id: stored_id(cx, id(args.section, args.key)) })
}

pub(crate) async fn blackboard_read(
    cx: &Cx,
    args: args::BlackboardRead<'_>,
    ty: Option<&Type>,
) -> Res<results::BlackboardRead> {
    let found = open(cx, args.this)?.get(cx, &id(args.section, args.key)).await?;
    let value = found.map(|found| value_of(cx, args.this, &found.entry, ty)).transpose()?;
    Ok(results::BlackboardRead { found: value.is_some(), value: value.unwrap_or_default() })
}

pub(crate) async fn blackboard_section(
    cx: &Cx,
    args: args::BlackboardSection<'_>,
    ty: Option<&Type>,
) -> Res<results::BlackboardSection> {
    let found = open(cx, args.this)?.select(cx, values(Some(args.section), None)).await?;
    let entries = found.iter().map(|Found { entry, .. }| {
        let (key, value) = (as_text(&entry.data["key"]).into(), value_of(cx, args.this, entry, ty)?);
        Ok(results::BlackboardSectionEntries { key, value, unix_ms: entry.time_ms })
    });
    Ok(results::BlackboardSection { entries: entries.collect::<Res<_>>()?, count: found.len() as i64 })
}

pub(crate) async fn blackboard_changes(
    cx: &Cx,
    args: args::BlackboardChanges<'_>,
    ty: Option<&Type>,
) -> Res<results::BlackboardChanges> {
    let (select, limit) = (Select { after: args.since, ..that_are(CHANGE) }, Some(args.limit as u32));
    let found = open(cx, args.this)?.read(cx, Read { select, limit, ..Read::default() }).await?;
    let changes = found.iter().map(|Found { entry, seq, .. }| {
        let [section, key] = ["section", "key"].map(|name| as_text(&entry.data[name]).into());
        let value = value_of(cx, args.this, entry, ty)?;
        Ok(results::BlackboardChangesChanges { section, key, value, version: *seq as i64, unix_ms: entry.time_ms })
    });
    let version = found.last().map_or(args.since, |last| last.seq) as i64;
    Ok(results::BlackboardChanges { changes: changes.collect::<Res<_>>()?, version })
}

pub(crate) async fn blackboard_clear(cx: &Cx, args: args::BlackboardClear<'_>) -> Res<results::BlackboardClear> {
    let memory = open(cx, args.this)?;
    memory.delete(&cx.child("log", 0), with_fields(one_field("logOf", args.section))).await?;
    Ok(results::BlackboardClear { deleted: memory.delete(cx, values(Some(args.section), None)).await? })
}

pub(crate) fn open<'a>(cx: &Cx, resource: &'a Resource) -> Res<Memory<'a>> {
    let args::Blackboard { board, record_store } = args::Blackboard::read(&resource.fields)?;
    let memory = Memory::new(resource, record_store.store, board.unwrap_or_else(|| owner(cx, resource)), "")?;
    Ok(memory.in_project(cx, board.is_none_or(is_flow_key)))
}

/// What an agent is shown, newest first.
pub(crate) async fn latest(cx: &Cx, board: &Resource, section: Option<&str>, key: Option<&str>) -> Res<Vec<Found>> {
    open(cx, board)?.newest(cx, values(section, key), SHOWN).await
}

fn value_of(cx: &Cx, board: &Resource, entry: &Entry, ty: Option<&Type>) -> Res<Value> {
    let what = || format!("the value of {} in `{}`", entry.data["key"], board.name);
    validated(cx, &Value::from_json(&entry.data["value"]), ty, what)
}

pub(crate) async fn write(cx: &Cx, board: &Resource, section: &str, key: &str, value: Json) -> Res<()> {
    let text = format!("{section} / {key}: {}", as_text(&value));
    let data = json!({ "section": section, "key": key, "value": value });
    let current = Entry { fields: values(Some(section), Some(key)).fields, data, ..entry(cx, id(section, key), text) };
    let mut change = Entry { id: cx.call_id(), fields: that_are(CHANGE).fields, ..current.clone() };
    change.fields.extend(one_field("logOf", section));
    open(cx, board)?.put(cx, vec![current, change]).await
}

/// The current values that have this section and key, where those are given.
pub(crate) fn values(section: Option<&str>, key: Option<&str>) -> Select {
    let mut select = that_are(VALUE);
    let given = [("section", section), ("key", key)].into_iter();
    select.fields.extend(given.filter_map(|(name, text)| Some((name.to_owned(), text?.into()))));
    select
}

fn id(section: &str, key: &str) -> String {
    json!([section, key]).to_string()
}
