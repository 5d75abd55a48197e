//! Where a memory is kept, and the calls that reach it.

use std::sync::Arc;

use flow_ir::{Resource, Secret, is_flow_key};
use flow_protocol::{
    Decay, Entry, ErrorType, FlowError, Found, Partition, Read, Search, Select, Store, StoreCall, StoreOperation,
    StoreReply, Write,
};

use super::unknown;
use crate::model::{self, Fields, read_model};
use crate::{Cx, Res};

/// How often a change is tried while others keep changing the same entry.
const MAX_CHANGE_ATTEMPTS: usize = 100;
/// Hosted models refuse a text of more than about 8,000 tokens.
const MAX_EMBEDDED_CHARS: usize = 6000;
/// A model that refuses a text this short has another reason than its length.
const MIN_EMBEDDED_CHARS: usize = 100;

#[derive(Clone)]
pub(super) struct Memory<'a> {
    pub resource: &'a Resource,
    store: Store,
    pub partition: Partition,
    /// Of a memory that is known by its flow. One that the user names is the same in every project.
    project: Option<String>,
    /// What is about to be written. A read that prepares it is reused only if the write will be.
    preparing: String,
}

pub(super) struct Embedded {
    pub vectors: Vec<Vec<f32>>,
    /// The name of the model that answered, which may be a fallback.
    pub model: String,
}

impl<'a> Memory<'a> {
    pub fn open(cx: &Cx, resource: &'a Resource) -> Res<Memory<'a>> {
        let fields = Fields(&resource.fields);
        let or_flow = |name| fields.text(name).unwrap_or_else(|| owner(cx, resource)).to_owned();
        let (collection, scope) = match (&*resource.kind, fields.text("key")) {
            ("session", _) => (or_flow("agentId"), fields.string("key")),
            ("contextBuffer", Some(key)) => (format!("{}/{}", owner(cx, resource), resource.name), key.to_owned()),
            ("contextBuffer", None) => (format!("{}/run", resource.key), cx.run.seed.clone()),
            ("blackboard", _) => (or_flow("board"), String::new()),
            ("knowledgeGraph", _) => (fields.string("name"), fields.string("scope")),
            _ => (fields.string("collection"), fields.string("scope")),
        };
        let store = fields.resource("store").map_or(Ok(Store::Sqlite { path: None }), |store| read_store(store))?;
        let is_of_flow = match &*resource.kind {
            "session" => fields.text("agentId").is_none_or(is_flow_key),
            "blackboard" => fields.text("board").is_none_or(is_flow_key),
            "contextBuffer" => fields.text("key").is_some(),
            _ => false,
        };
        let project = cx.program().project.as_deref().filter(|_| is_of_flow).map(str::to_owned);
        let partition = Partition { kind: resource.kind.to_string(), collection, scope };
        Ok(Memory { resource, store, partition, project, preparing: String::new() })
    }

    pub fn preparing(&self, text: String) -> Memory<'a> {
        Memory { preparing: text, ..self.clone() }
    }

    pub fn fields(&self) -> Fields<'a> {
        Fields(&self.resource.fields)
    }

    async fn call(&self, cx: &Cx, operation: StoreOperation) -> Res<StoreReply> {
        let is_of_run = &*self.resource.kind == "contextBuffer" && self.fields().text("key").is_none();
        let (call, reply) = self.send(cx, operation, is_of_run).await?;
        for (index, write) in cx.run.writes.finish(cx, call, &reply).into_iter().enumerate() {
            self.send(&cx.child("again", index), StoreOperation::Write(write), true).await?;
        }
        Ok(reply)
    }

    /// The node's `retry` repeats this call alone.
    async fn send(&self, cx: &Cx, operation: StoreOperation, private: bool) -> Res<(StoreCall, StoreReply)> {
        let mut call = StoreCall::new(self.store.clone(), self.partition.clone(), operation);
        call.identity = Some(cx.run.writes.identity(cx, &call, &self.preparing, private));
        call.project.clone_from(&self.project);
        let reply = cx.retrying(|| cx.call(call.clone())).await?;
        if let Some((own, other)) = self.project.as_ref().zip(reply.other_projects.last()) {
            let message = format!(
                "`{}` starts afresh in the project {own}, though its store holds {:?} for the project {other}. If \
                 that is this project, write its name in flow.project, and deploy that file with the flows.",
                self.resource.name, self.partition.collection
            );
            cx.warn(&message);
        }
        Ok((call, reply))
    }

    pub async fn read(&self, cx: &Cx, read: Read) -> Res<Vec<Found>> {
        Ok(self.call(cx, StoreOperation::Read(read)).await?.found)
    }

    pub async fn select(&self, cx: &Cx, select: Select) -> Res<Vec<Found>> {
        self.read(cx, Read { select, ..Read::default() }).await
    }

    pub async fn newest(&self, cx: &Cx, select: Select, limit: u32) -> Res<Vec<Found>> {
        self.read(cx, Read { select, newest_first: true, limit: Some(limit), ..Read::default() }).await
    }

    pub async fn get(&self, cx: &Cx, id: &str) -> Res<Option<Found>> {
        Ok(self.select(cx, with_ids([id])).await?.pop())
    }

    /// A store takes a second write from the same `cx` for a repeat of the first.
    pub async fn write(&self, cx: &Cx, write: Write) -> Res<StoreReply> {
        self.call(cx, StoreOperation::Write(write)).await
    }

    pub async fn put(&self, cx: &Cx, put: Vec<Entry>) -> Res<()> {
        self.write(cx, Write { put, ..Write::default() }).await.map(drop)
    }

    pub async fn delete(&self, cx: &Cx, select: Select) -> Res<u64> {
        Ok(self.write(cx, Write { delete: Some(select), ..Write::default() }).await?.deleted)
    }

    /// Replaces an entry with what `change` makes of it, and starts again if another write came between.
    pub async fn change(&self, cx: &Cx, id: &str, change: impl Fn(Option<Entry>) -> Res<Entry>) -> Res<Entry> {
        for attempt in 0..MAX_CHANGE_ATTEMPTS {
            let cx = &cx.child("change", attempt);
            let found = self.get(cx, id).await?;
            let if_seq = Some(found.as_ref().map_or(0, |found| found.seq));
            let entry = change(found.map(|found| found.entry))?;
            if !self.write(cx, Write { put: vec![entry.clone()], if_seq, ..Write::default() }).await?.conflict {
                return Ok(entry);
            }
        }
        Err(FlowError::new(ErrorType::Conflict, format!("others keep changing {id:?} in `{}`", self.resource.name)))
    }

    pub async fn embed(&self, cx: &Cx, texts: Vec<String>) -> Res<Embedded> {
        let model = Arc::new(read_model(self.fields().connected("ai")?)?);
        let reply = cx.retrying(|| model::embed(cx, &model, &texts, self.fields())).await?;
        let name = model.candidates().get(reply.answered_by).map_or(&model.name, |model| &model.name).clone();
        Ok(Embedded { vectors: reply.embeddings, model: name })
    }

    /// Embeds the text's start. Only the model knows how much it reads, so after a refusal it gets half as much.
    async fn embed_one(&self, cx: &Cx, text: &str) -> Res<(Vec<f32>, String)> {
        let mut text = model::beginning(text, MAX_EMBEDDED_CHARS);
        loop {
            let error = match self.embed(cx, vec![text.to_owned()]).await {
                Ok(Embedded { mut vectors, model }) => return Ok((vectors.pop().unwrap_or_default(), model)),
                Err(error) => error,
            };
            let half = text.chars().count() / 2;
            if error.error_type != ErrorType::ValidationError || half < MIN_EMBEDDED_CHARS {
                return Err(error);
            }
            text = model::beginning(text, half);
        }
    }

    pub async fn put_embedded(&self, cx: &Cx, entry: Entry) -> Res<()> {
        let (vector, model) = self.embed_one(cx, &entry.text).await?;
        self.write(cx, Write { put: vec![Entry { vector, ..entry }], model, ..Write::default() }).await.map(drop)
    }

    pub async fn nearest(&self, cx: &Cx, query: Query<'_>, select: Select) -> Res<Vec<Found>> {
        if query.text.trim().is_empty() {
            return Ok(Vec::new());
        }
        let (vector, model) = self.embed_one(cx, query.text).await?;
        let search = Search { select, vector, model, limit: query.limit, decay: query.decay };
        Ok(self.call(cx, StoreOperation::Search(search)).await?.found)
    }

    /// A query that decays by the memory's own `halfLife`.
    pub fn query<'q>(&self, cx: &Cx, text: &'q str, limit: u32) -> Query<'q> {
        Query { text, limit, decay: decay(cx, self.fields()) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub text: &'a str,
    pub limit: u32,
    pub decay: Option<Decay>,
}

pub(super) fn decay(cx: &Cx, fields: Fields) -> Option<Decay> {
    fields.number("halfLife").map(|half_life_ms| Decay { now_ms: cx.clock().unix_ms, half_life_ms })
}

/// An entry made now.
pub(super) fn entry(cx: &Cx, id: impl Into<String>, text: impl Into<String>) -> Entry {
    Entry { id: id.into(), text: text.into(), time_ms: cx.clock().unix_ms, ..Entry::default() }
}

pub(super) fn with_ids(ids: impl IntoIterator<Item = impl Into<String>>) -> Select {
    Select { ids: Some(ids.into_iter().map(Into::into).collect()), ..Select::default() }
}

/// The entries whose field `is` says that they are `what`.
pub(super) fn that_are(what: &str) -> Select {
    Select { fields: super::one_field("is", what), ..Select::default() }
}

/// The key of the flow that declares a resource. For one at the top level, that of the flow that was run.
fn owner<'a>(cx: &'a Cx, resource: &'a Resource) -> &'a str {
    let item = resource.key.rfind('#').unwrap_or(0);
    resource.key[item..].find('.').map_or(&cx.run.flow, |dot| &resource.key[..item + dot])
}

pub(crate) fn read_store(store: &Resource) -> Res<Store> {
    let fields = Fields(&store.fields);
    let secret = |name| fields.secret(name).unwrap_or_else(|| Secret::text(fields.string(name)));
    Ok(match &*store.kind {
        "sqlite" => Store::Sqlite { path: fields.text("path").map(str::to_owned) },
        "postgres" => Store::Postgres { url: secret("url") },
        "mongodb" => Store::Mongodb { url: secret("url"), database: fields.string("database") },
        "milvus" => Store::Milvus { url: secret("url"), token: fields.secret("token") },
        "neo4j" => Store::Neo4j { url: secret("url"), user: fields.string("user"), password: secret("password") },
        other => return Err(unknown(other)),
    })
}
