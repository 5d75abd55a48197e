//! Turns entries and selections into what every store can hold and compare alike, and back.

use flow_protocol::{Entry, FlowError, Found, Partition, Select};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};

use crate::backend::{Filter, Row, Stored};
use crate::{Res, vectors};

/// Of each stored entry.
const FORMAT: u32 = 1;
/// An id, a scope and a collection's name must fit one index entry of PostgreSQL's together.
const ID_BYTES: usize = 1024;
const NAME_BYTES: usize = 512;
/// Half of MongoDB's limit, which leaves room for a vector and tags.
const ENTRY_BYTES: usize = 8 << 20;
const FIELD_LIMIT: usize = 1000;
/// What can be read back: serde_json refuses more than 128 levels.
const DEPTH_LIMIT: usize = 100;

#[derive(Serialize, Deserialize)]
struct Body {
    format: u32,
    #[serde(flatten)]
    entry: Entry,
}

/// 128 bits in hex, which no other list of parts gives.
pub(crate) fn hash(parts: &[&[u8]]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    const_hex::encode(&hash.finalize()[..16])
}

/// Names something in a partition, or with no parts the partition itself.
pub(crate) fn key(partition: &Partition, parts: &[&str]) -> String {
    let names = [&*partition.kind, &partition.collection, &partition.scope].into_iter().chain(parts.iter().copied());
    hash(&names.map(str::as_bytes).collect::<Vec<_>>())
}

pub(crate) fn collection_key(partition: &Partition) -> String {
    hash(&[partition.kind.as_bytes(), partition.collection.as_bytes()])
}

pub(crate) fn check_partition(partition: &Partition) -> Res<()> {
    check_name("A collection's name", &partition.collection, NAME_BYTES)?;
    check_name("A key or scope", &partition.scope, NAME_BYTES)
}

fn check_name(what: &str, name: &str, limit: usize) -> Res<()> {
    if name.len() <= limit && !name.contains('\0') {
        return Ok(());
    }
    let start: String = name.chars().take(40).collect();
    Err(FlowError::validation(format!("{what} can have up to {limit} bytes and no NUL. This one starts {start:?}.")))
}

pub(crate) fn row(partition: &Partition, entry: &Entry, call_id: &str) -> Res<Row> {
    let ends = || entry.link.iter().flat_map(|(source, target)| [source, target]);
    ends().chain([&entry.id]).try_for_each(|id| check_name("An id", id, ID_BYTES))?;
    let refuse = |problem: String| Err(FlowError::validation(format!("The entry {:?} {problem}.", entry.id)));
    if entry.fields.len() > FIELD_LIMIT {
        return refuse(format!("has more than {FIELD_LIMIT} fields"));
    }
    if !entry.fields.values().chain([&entry.data]).all(|json| fits_depth(json, DEPTH_LIMIT)) {
        return refuse(format!("is nested more than {DEPTH_LIMIT} deep"));
    }
    let body = json!(Body { format: FORMAT, entry: Entry { vector: Vec::new(), ..entry.clone() } }).to_string();
    if body.len() > ENTRY_BYTES {
        return refuse(format!("is larger than the limit of {} MiB", ENTRY_BYTES >> 20));
    }
    let vector = if entry.vector.is_empty() { Vec::new() } else { vectors::unit(&entry.vector)? };
    let mut tags: Vec<String> =
        field_tags(partition, &entry.fields).chain(ends().map(|id| end_tag(partition, id))).collect();
    // The two ends of a link may be one.
    tags.dedup();
    let stamp = hash(&[call_id.as_bytes(), body.as_bytes(), &vectors::to_bytes(&vector)]);
    Ok(Row { id: entry.id.clone(), stamp, tags, body, vector })
}

/// `None` if it can match nothing.
pub(crate) fn filter(partition: &Partition, select: &Select) -> Option<Filter> {
    let can_exist = |id: &&String| check_name("", id, ID_BYTES).is_ok();
    let ids: Option<Vec<String>> = select.ids.as_ref().map(|ids| ids.iter().filter(can_exist).cloned().collect());
    if ids.as_ref().is_some_and(Vec::is_empty) || select.fields.len() > FIELD_LIMIT {
        return None;
    }
    let tags =
        field_tags(partition, &select.fields).chain(select.touching.iter().map(|id| end_tag(partition, id))).collect();
    Some(Filter { ids, tags, after: select.after.try_into().ok()? })
}

pub(crate) fn entry(body: &str) -> Res<Entry> {
    match serde_json::from_str(body) {
        Ok(Body { format: FORMAT, entry }) => Ok(entry),
        Ok(Body { format, .. }) => Err(FlowError::configuration(format!(
            "An entry has format {format}, and this program reads {FORMAT}. Upgrade Flow."
        ))),
        Err(error) => Err(FlowError::configuration(format!("A stored entry is damaged: {error}."))),
    }
}

pub(crate) fn found(Stored { seq, body, similarity }: Stored) -> Res<Found> {
    let similarity = similarity.clamp(-1.0, 1.0);
    Ok(Found { entry: entry(&body)?, seq: seq.unsigned_abs(), similarity, score: similarity })
}

fn field_tags<'a>(partition: &'a Partition, fields: &'a Map<String, Json>) -> impl Iterator<Item = String> + 'a {
    fields.iter().map(|(name, value)| key(partition, &["field", name, &canonical(value).to_string()]))
}

fn end_tag(partition: &Partition, id: &str) -> String {
    key(partition, &["end", id])
}

/// Equal values get equal text: keys are sorted, and 2.0 is 2.
fn canonical(json: &Json) -> Json {
    flow_ir::with_stack(|| match json {
        Json::Array(items) => items.iter().map(canonical).collect(),
        Json::Object(fields) => {
            let mut sorted: Map<_, _> = fields.iter().map(|(name, value)| (name.clone(), canonical(value))).collect();
            sorted.sort_keys();
            sorted.into()
        }
        Json::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(whole) if whole == (whole as i64) as f64 => json!(whole as i64),
            _ => json.clone(),
        },
        _ => json.clone(),
    })
}

fn fits_depth(json: &Json, levels: usize) -> bool {
    match json {
        Json::Array(items) => levels > 0 && items.iter().all(|item| fits_depth(item, levels - 1)),
        Json::Object(fields) => levels > 0 && fields.values().all(|value| fits_depth(value, levels - 1)),
        _ => true,
    }
}
