//! `knowledgeGraph`: an entry for each entity, and one with a link for each relationship.

use flow_ir::{Field, Resource, Type, Value};
use flow_protocol::{Entry, FlowError, Found, Select, Write};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::shelf::{Memory, Query, entry, that_are, with_ids};
use super::{as_text, ask, deleted, int, listed, map_value, not_found, object, one_field, unknown, words, written};
use crate::model::Fields;
use crate::{Cx, Res, try_join_all};

const ENTITY: &str = "entity";
const RELATIONSHIP: &str = "relationship";
/// The most relationships that a passage shows of one entity, and that one turn of an agent adds.
const MAX_RELATIONSHIPS: u32 = 50;
const EXTRACT: &str = "List the lasting facts in this conversation as relationships between named things, such as \
    {\"source\": \"Ada\", \"relationship\": \"works at\", \"target\": \"Acme\"}. Take only what was said. \
    If there are none, give an empty list.";

#[derive(Default, Serialize, Deserialize)]
struct Entity {
    name: String,
    #[serde(rename = "type")]
    ty: Option<String>,
    properties: Map<String, Json>,
}

pub(super) async fn run(cx: &Cx, memory: &Memory<'_>, operation: &str, input: Fields<'_>) -> Res<Value> {
    let id = &input.string("id");
    match operation {
        "store" => store(cx, memory, input).await,
        "update" => {
            let change = |old: Option<Entry>| {
                let mut entity = Entity::read(&old.ok_or_else(|| missing(memory, id))?)?;
                entity.name = input.text("name").map_or(entity.name, str::to_owned);
                entity.ty = input.text("type").map(str::to_owned).or(entity.ty);
                entity.properties.extend(object(input.get("properties")));
                entity.properties.retain(|_, value| !value.is_null());
                Ok(entity.entry(cx, id))
            };
            let entity = Value::record(entity_fields(&memory.change(cx, id, change).await?)?);
            Ok(Value::record([("id", Value::string(id.as_str())), ("entity", entity)]))
        }
        "delete" => {
            memory.delete(&cx.child("relationships", 0), touching(id)).await?;
            Ok(deleted(memory.delete(cx, entities([id])).await?))
        }
        "connect" => {
            let (source, target) = (&input.string("source"), &input.string("target"));
            if let Some(id) = absent(cx, memory, [source, target].into()).await?.first() {
                return Err(missing(memory, id));
            }
            let link = link(cx, source, &input.string("relationship"), target);
            memory.put(cx, vec![link.clone()]).await?;
            Ok(written(cx, link.id))
        }
        "neighbors" => Ok(listed(cx, "results", neighbors(cx, memory, id, input).await?)),
        "query" => {
            let query = memory.query(cx, input.text("text").unwrap_or_default(), input.number("limit").unwrap_or(1));
            let found = words::search(cx, memory, query, that_are(ENTITY)).await?;
            let results = found.iter().map(|found| entity_fields(&found.entry).map(Value::record));
            Ok(listed(cx, "results", results.collect::<Res<Vec<_>>>()?))
        }
        _ => Err(unknown(operation)),
    }
}

async fn store(cx: &Cx, memory: &Memory<'_>, input: Fields<'_>) -> Res<Value> {
    let given = input.record("entity").unwrap_or(input);
    let id = given.text("id").or(given.text("name")).unwrap_or_default();
    let entity = Entity {
        name: given.text("name").unwrap_or(id).to_owned(),
        ty: given.text("type").map(str::to_owned),
        properties: object(given.get("properties")),
    };
    memory.put(cx, vec![entity.entry(cx, id)]).await?;
    let links = input.records("relationships").map(|to| link(cx, id, &to.string("relationship"), &to.string("target")));
    put_links(&cx.child("relationships", 0), memory, links).await?;
    Ok(written(cx, id.to_owned()))
}

/// Makes the ends that do not exist, but never in place of an entity that is stored at the same time.
async fn put_links(cx: &Cx, memory: &Memory<'_>, links: impl Iterator<Item = Entry>) -> Res<()> {
    let links: IndexMap<String, Entry> = links.map(|link| (link.id.clone(), link)).collect();
    if links.is_empty() {
        return Ok(());
    }
    let ends = links.values().flat_map(|entry| &entry.link).flat_map(|(source, target)| [source, target]);
    for (index, id) in absent(cx, memory, ends.collect()).await?.into_iter().enumerate() {
        let put = vec![Entity { name: id.clone(), ..Entity::default() }.entry(cx, id)];
        memory.write(&cx.child("entity", index), Write { put, if_seq: Some(0), ..Write::default() }).await?;
    }
    memory.put(cx, links.into_values().collect()).await
}

async fn absent<'a>(cx: &Cx, memory: &Memory<'_>, mut ids: IndexSet<&'a String>) -> Res<IndexSet<&'a String>> {
    let present = load(cx, memory, ids.iter().copied()).await?;
    ids.retain(|id| !present.contains_key(*id));
    Ok(ids)
}

async fn load<'a>(
    cx: &Cx,
    memory: &Memory<'_>,
    ids: impl IntoIterator<Item = &'a String>,
) -> Res<IndexMap<String, Entry>> {
    let found = memory.select(cx, entities(ids)).await?;
    Ok(found.into_iter().map(|found| (found.entry.id.clone(), found.entry)).collect())
}

/// Breadth first, until there are `limit` of them.
async fn neighbors(cx: &Cx, memory: &Memory<'_>, start: &String, input: Fields<'_>) -> Res<Vec<Value>> {
    let (limit, max_depth) = (input.number("limit").unwrap_or(1), input.number("depth").unwrap_or(1));
    // From each entity to the relationship that reached it: its name, its direction, its other end, and the depth.
    let mut reached = IndexMap::from([(start.clone(), (String::new(), "", String::new(), 0usize))]);
    let mut next = 0;
    while reached.len() <= limit
        && let Some((via, &(.., depth))) = reached.get_index(next).filter(|(_, way)| way.3 < max_depth)
    {
        let via = via.clone();
        for Found { entry, .. } in memory.select(cx, touching(&via)).await? {
            let Some((source, target)) = entry.link else { continue };
            let (direction, other) = if source == via { ("out", target) } else { ("in", source) };
            if input.text("relationship").is_none_or(|wanted| wanted == entry.text)
                && [Some("both"), Some(direction)].contains(&input.text("direction"))
            {
                reached.entry(other).or_insert((entry.text, direction, via.clone(), depth + 1));
            }
        }
        next += 1;
    }
    reached.truncate(limit + 1);
    let known = load(cx, memory, reached.keys()).await?;
    known.get(start).ok_or_else(|| missing(memory, start))?;
    let found = reached.into_iter().skip(1).filter_map(|(id, way)| Some((known.get(&id)?, way)));
    let value = |(entry, (relationship, direction, via, depth)): (&Entry, (String, &str, String, usize))| {
        Ok(Value::record(entity_fields(entry)?.into_iter().chain([
            ("relationship", Value::string(relationship)),
            ("direction", Value::string(direction)),
            ("via", Value::string(via)),
            ("depth", int(depth)),
        ])))
    };
    found.map(value).collect()
}

/// The entities that a query names, each worded with its relationships.
pub(super) async fn search(cx: &Cx, memory: &Memory<'_>, query: Query<'_>) -> Res<Vec<Found>> {
    let mut found = words::search(cx, memory, query, that_are(ENTITY)).await?;
    let each = found.iter().enumerate().map(async |(index, found)| {
        memory.newest(&cx.child("relationships", index), touching(&found.entry.id), MAX_RELATIONSHIPS).await
    });
    let links = try_join_all(each).await?;
    let ends = links.iter().flatten().flat_map(|link| &link.entry.link).flat_map(|(source, target)| [source, target]);
    let ends: IndexSet<&String> = ends.collect();
    let known = if ends.is_empty() { IndexMap::new() } else { load(cx, memory, ends).await? };
    let name = |id: &String| known.get(id).map_or_else(|| id.clone(), |entry| as_text(&entry.data["name"]));
    for (Found { entry, .. }, links) in found.iter_mut().zip(&links) {
        let entity = Entity::read(entry)?;
        let mut lines = vec![entity.ty.map_or(entity.name.clone(), |ty| format!("{} ({ty})", entity.name))];
        lines.extend(entity.properties.iter().map(|(name, value)| format!("{name}: {}", as_text(value))));
        lines.extend(links.iter().rev().filter_map(|Found { entry, .. }| {
            entry.link.as_ref().map(|(source, target)| format!("{} {} {}", name(source), entry.text, name(target)))
        }));
        (entry.text, entry.fields) = (lines.join("\n"), entity.properties);
    }
    Ok(found)
}

/// Adds the relationships that a model finds in a text. Their ends are known by name.
pub(super) async fn learn(cx: &Cx, memory: &Memory<'_>, model: &Resource, text: String) -> Res<()> {
    const PARTS: [&str; 3] = ["source", "relationship", "target"];
    let fact = Type::record(PARTS.map(|name| Field::new(name, Type::String)));
    let ty = Type::record([Field::new("relationships", Type::list(fact))]);
    let reply = ask::value(cx, model, EXTRACT, text, &ty).await?;
    let facts = Fields::of(&reply).into_iter().flat_map(|reply| reply.records("relationships"));
    let facts = facts.map(|fact| PARTS.map(|name| fact.text(name).unwrap_or_default().trim()));
    let whole = facts.filter(|parts| !parts.contains(&"")).take(MAX_RELATIONSHIPS as usize);
    put_links(cx, memory, whole.map(|[source, name, target]| link(cx, source, name, target))).await
}

impl Entity {
    fn read(entry: &Entry) -> Res<Entity> {
        Entity::deserialize(&entry.data)
            .map_err(|error| FlowError::validation(format!("the stored entity {:?} is damaged: {error}", entry.id)))
    }

    /// Its text has the words that a query can find it by.
    fn entry(&self, cx: &Cx, id: &str) -> Entry {
        let names = [self.name.clone(), id.to_owned()].into_iter().chain(self.ty.clone());
        let words: IndexSet<String> = names.chain(self.properties.values().map(as_text)).collect();
        Entry { fields: one_field("is", ENTITY), data: json!(self), ..entry(cx, id, Vec::from_iter(words).join(", ")) }
    }
}

fn entity_fields(entry: &Entry) -> Res<[(&'static str, Value); 4]> {
    let Entity { name, ty, properties } = Entity::read(entry)?;
    Ok([
        ("id", Value::string(entry.id.as_str())),
        ("name", Value::string(name)),
        ("type", ty.map(Value::string).unwrap_or_default()),
        ("properties", map_value(&properties)),
    ])
}

fn link(cx: &Cx, source: &str, name: &str, target: &str) -> Entry {
    let (id, link) = (json!([source, name, target]).to_string(), Some((source.to_owned(), target.to_owned())));
    Entry { fields: one_field("is", RELATIONSHIP), link, ..entry(cx, id, name) }
}

fn entities<'a>(ids: impl IntoIterator<Item = &'a String>) -> Select {
    Select { fields: one_field("is", ENTITY), ..with_ids(ids) }
}

fn touching(id: &str) -> Select {
    Select { touching: Some(id.to_owned()), ..Select::default() }
}

fn missing(memory: &Memory, id: &str) -> FlowError {
    not_found(format!("`{}` has no entity {id:?}", memory.resource.name))
}
