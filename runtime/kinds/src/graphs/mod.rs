//! `knowledgeGraph`: an entry for each entity, and one with a link for each relationship.

use flow_ir::Field;
use flow_protocol::{Entry, Found, Select, Write};
use serde::{Deserialize, Serialize};
use serde_json::Map;

use crate::args::KnowledgeGraphNeighborsDirection as Direction;
use crate::declared::*;
use crate::stores::{Memory, Query, as_text, ask, entry, map_value, one_field, stored_id, that_are, with_ids, words};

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

pub(crate) async fn knowledge_graph_store(
    cx: &Cx,
    args: args::KnowledgeGraphStore<'_>,
) -> Res<results::KnowledgeGraphStore> {
    let (memory, given) = (&open(args.this)?, args.entity);
    let id = given.id.or(given.name).unwrap_or_default();
    let entity = Entity {
        name: given.name.unwrap_or(id).to_owned(),
        ty: given.r#type.map(str::to_owned),
        properties: given.properties.unwrap_or_default().to_json(),
    };
    memory.put(cx, vec![entity.entry(cx, id)]).await?;
    let links = args.relationships.iter().map(|to| link(cx, id, to.relationship, to.target));
    put_links(&cx.child("relationships", 0), memory, links).await?;
    Ok(results::KnowledgeGraphStore { id: stored_id(cx, id.to_owned()) })
}

pub(crate) async fn knowledge_graph_update(
    cx: &Cx,
    args: args::KnowledgeGraphUpdate<'_>,
) -> Res<results::KnowledgeGraphUpdate> {
    let change = |old: Option<Entry>| {
        let mut entity = Entity::read(&old.ok_or_else(|| missing(args.this, args.id))?)?;
        entity.name = args.name.map_or(entity.name, str::to_owned);
        entity.ty = args.r#type.map(str::to_owned).or(entity.ty);
        entity.properties.extend(args.properties.to_json());
        entity.properties.retain(|_, value| !value.is_null());
        Ok(entity.entry(cx, args.id))
    };
    let changed = open(args.this)?.change(cx, args.id, change).await?;
    Ok(results::KnowledgeGraphUpdate { id: args.id.into(), entity: entity_result(&changed)? })
}

pub(crate) async fn knowledge_graph_delete(
    cx: &Cx,
    args: args::KnowledgeGraphDelete<'_>,
) -> Res<results::KnowledgeGraphDelete> {
    let memory = open(args.this)?;
    memory.delete(&cx.child("relationships", 0), touching(args.id)).await?;
    Ok(results::KnowledgeGraphDelete { deleted: memory.delete(cx, entities([args.id])).await? })
}

pub(crate) async fn knowledge_graph_connect(
    cx: &Cx,
    args: args::KnowledgeGraphConnect<'_>,
) -> Res<results::KnowledgeGraphConnect> {
    let memory = &open(args.this)?;
    if let Some(id) = absent(cx, memory, [args.source, args.target].into()).await?.first() {
        return Err(missing(args.this, id));
    }
    let link = link(cx, args.source, args.relationship, args.target);
    memory.put(cx, vec![link.clone()]).await?;
    Ok(results::KnowledgeGraphConnect { id: stored_id(cx, link.id) })
}

pub(crate) async fn knowledge_graph_query(
    cx: &Cx,
    args: args::KnowledgeGraphQuery<'_>,
) -> Res<results::KnowledgeGraphQuery> {
    let query = Query { text: args.text, limit: args.limit as u32, decay: None };
    let found = words::search(cx, &open(args.this)?, query, that_are(ENTITY)).await?;
    let results = found.iter().map(|found| entity_result(&found.entry)).collect::<Res<_>>()?;
    Ok(results::KnowledgeGraphQuery { results, count: found.len() as i64 })
}

/// Breadth first, until there are `limit` of them.
pub(crate) async fn knowledge_graph_neighbors(
    cx: &Cx,
    args: args::KnowledgeGraphNeighbors<'_>,
) -> Res<results::KnowledgeGraphNeighbors> {
    let (memory, limit) = (&open(args.this)?, args.limit as usize);
    let mut reached = IndexMap::from([(args.id.to_owned(), Hop::default())]);
    let mut next = 0;
    while reached.len() <= limit
        && let Some((via, hop)) = reached.get_index(next).filter(|(_, hop)| hop.depth < args.depth)
    {
        let (via, depth) = (via.clone(), hop.depth + 1);
        for Found { entry, .. } in memory.select(cx, touching(&via)).await? {
            let Some((source, target)) = entry.link else { continue };
            let (direction, other) = if source == via { (Direction::Out, target) } else { (Direction::In, source) };
            if args.relationship.is_none_or(|wanted| wanted == entry.text)
                && [Direction::Both, direction].contains(&args.direction)
            {
                reached.entry(other).or_insert(Hop { relationship: entry.text, direction, via: via.clone(), depth });
            }
        }
        next += 1;
    }
    reached.truncate(limit + 1);
    let known = load(cx, memory, reached.keys().map(String::as_str)).await?;
    known.get(args.id).ok_or_else(|| missing(args.this, args.id))?;
    let found = reached.into_iter().skip(1).filter_map(|(id, hop)| Some((known.get(&id)?, hop)));
    let neighbors = found.map(|(entry, hop)| {
        let results::Entity { id, name, r#type, properties } = entity_result(entry)?;
        let (relationship, direction) = (hop.relationship.into(), hop.direction.as_str().into());
        let (via, depth) = (hop.via.into(), hop.depth as i64);
        Ok(results::Neighbor { id, name, r#type, properties, relationship, direction, via, depth })
    });
    let results = neighbors.collect::<Res<Vec<_>>>()?;
    Ok(results::KnowledgeGraphNeighbors { count: results.len() as i64, results })
}

/// The relationship by which a search reached an entity.
#[derive(Default)]
struct Hop {
    relationship: String,
    direction: Direction,
    via: String,
    depth: u64,
}

fn open(resource: &Resource) -> Res<Memory<'_>> {
    let args::KnowledgeGraph { name, scope, store } = args::KnowledgeGraph::read(&resource.fields)?;
    Memory::new(resource, store, name, scope.unwrap_or_default())
}

/// Makes the ends that do not exist, but never in place of an entity that is stored at the same time.
async fn put_links(cx: &Cx, memory: &Memory<'_>, links: impl Iterator<Item = Entry>) -> Res<()> {
    let links: IndexMap<String, Entry> = links.map(|link| (link.id.clone(), link)).collect();
    if links.is_empty() {
        return Ok(());
    }
    for (index, id) in absent(cx, memory, links.values().flat_map(ends).collect()).await?.into_iter().enumerate() {
        let put = vec![Entity { name: id.to_owned(), ..Entity::default() }.entry(cx, id)];
        memory.write(&cx.child("entity", index), Write { put, if_seq: Some(0), ..Write::default() }).await?;
    }
    memory.put(cx, links.into_values().collect()).await
}

async fn absent<'a>(cx: &Cx, memory: &Memory<'_>, mut ids: IndexSet<&'a str>) -> Res<IndexSet<&'a str>> {
    let present = load(cx, memory, ids.iter().copied()).await?;
    ids.retain(|id| !present.contains_key(*id));
    Ok(ids)
}

async fn load<'a>(
    cx: &Cx,
    memory: &Memory<'_>,
    ids: impl IntoIterator<Item = &'a str>,
) -> Res<IndexMap<String, Entry>> {
    let found = memory.select(cx, entities(ids)).await?;
    Ok(found.into_iter().map(|found| (found.entry.id.clone(), found.entry)).collect())
}

/// The entities that a query names, each worded with its relationships.
pub(crate) async fn search(cx: &Cx, resource: &Resource, query: Query<'_>) -> Res<Vec<Found>> {
    let memory = &open(resource)?;
    let mut found = words::search(cx, memory, query, that_are(ENTITY)).await?;
    let each = found.iter().enumerate().map(async |(index, found)| {
        memory.newest(&cx.child("relationships", index), touching(&found.entry.id), MAX_RELATIONSHIPS).await
    });
    let links = try_join_all(each).await?;
    let ids: IndexSet<&str> = links.iter().flatten().flat_map(|link| ends(&link.entry)).collect();
    let known = if ids.is_empty() { IndexMap::new() } else { load(cx, memory, ids).await? };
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
pub(crate) async fn learn(cx: &Cx, resource: &Resource, model: &Resource, text: String) -> Res<()> {
    const PARTS: [&str; 3] = ["source", "relationship", "target"];
    let fact = Type::record(PARTS.map(|name| Field::new(name, Type::String)));
    let ty = Type::record([Field::new("relationships", Type::list(fact))]);
    let reply = ask::value(cx, model, EXTRACT, text, &ty).await?.to_json();
    let facts = reply["relationships"].as_array().into_iter().flatten();
    let facts = facts.map(|fact| PARTS.map(|name| fact[name].as_str().unwrap_or_default().trim()));
    let whole = facts.filter(|parts| !parts.contains(&"")).take(MAX_RELATIONSHIPS as usize);
    put_links(cx, &open(resource)?, whole.map(|[source, name, target]| link(cx, source, name, target))).await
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

fn entity_result(entry: &Entry) -> Res<results::Entity> {
    let Entity { name, ty, properties } = Entity::read(entry)?;
    let (id, r#type) = (entry.id.as_str().into(), ty.map(Arc::from));
    Ok(results::Entity { id, name: name.into(), r#type, properties: map_value(&properties) })
}

fn ends(link: &Entry) -> impl Iterator<Item = &str> {
    link.link.iter().flat_map(|(source, target)| [source.as_str(), target.as_str()])
}

fn link(cx: &Cx, source: &str, name: &str, target: &str) -> Entry {
    let (id, link) = (json!([source, name, target]).to_string(), Some((source.to_owned(), target.to_owned())));
    Entry { fields: one_field("is", RELATIONSHIP), link, ..entry(cx, id, name) }
}

fn entities<'a>(ids: impl IntoIterator<Item = &'a str>) -> Select {
    Select { fields: one_field("is", ENTITY), ..with_ids(ids) }
}

fn touching(id: &str) -> Select {
    Select { touching: Some(id.to_owned()), ..Select::default() }
}

fn missing(graph: &Resource, id: &str) -> FlowError {
    FlowError::new(ErrorType::NotFound, format!("`{}` has no entity {id:?}", graph.name))
}
