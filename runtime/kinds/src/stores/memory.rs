//! Where a memory is kept, and the calls that reach it.

use flow_protocol::{
    Decay, Entry, Found, Partition, Read, Select, Store, StoreCall, StoreOperation, StoreReply, Write,
};
use serde_json::Map;

use super::reuse::WriteLog;
use super::{one_field, read_store};
use crate::declared::*;

/// How often a change is tried while others keep changing the same entry.
const MAX_CHANGE_ATTEMPTS: usize = 100;

#[derive(Clone)]
pub(crate) struct Memory<'a> {
    pub resource: &'a Resource,
    store: Store,
    pub partition: Partition,
    /// Of a memory that is known by its flow. One that the user names is the same in every project.
    project: Option<String>,
    /// It belongs to this run, so no other run's result answers its calls.
    pub is_private: bool,
    /// What is about to be written. A read that prepares it is reused only if the write will be.
    preparing: String,
}

impl<'a> Memory<'a> {
    pub fn new(resource: &'a Resource, store: Option<&Arc<Resource>>, collection: &str, scope: &str) -> Res<Self> {
        let (store, kind) = (read_store(store)?, resource.kind.to_string());
        let partition = Partition { kind, collection: collection.to_owned(), scope: scope.to_owned() };
        Ok(Memory { resource, store, partition, project: None, is_private: false, preparing: String::new() })
    }

    /// Keeps it apart from other projects, if its collection is named after a flow.
    pub fn in_project(self, cx: &Cx, is_of_flow: bool) -> Self {
        Memory { project: cx.program().project.as_deref().filter(|_| is_of_flow).map(str::to_owned), ..self }
    }

    pub fn preparing(&self, text: String) -> Self {
        Memory { preparing: text, ..self.clone() }
    }

    pub async fn call(&self, cx: &Cx, operation: StoreOperation) -> Res<StoreReply> {
        let (call, reply) = self.send(cx, operation, self.is_private).await?;
        let to_repeat = cx.state::<WriteLog>().finish(cx, call, &reply);
        for (index, write) in to_repeat.into_iter().enumerate() {
            self.send(&cx.child("again", index), StoreOperation::Write(write), true).await?;
        }
        Ok(reply)
    }

    /// The node's `retry` repeats this call alone.
    async fn send(&self, cx: &Cx, operation: StoreOperation, private: bool) -> Res<(StoreCall, StoreReply)> {
        let mut call = StoreCall::new(self.store.clone(), self.partition.clone(), operation);
        call.identity = Some(cx.state::<WriteLog>().identity(cx, &call, &self.preparing, private));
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

    /// Gives the number of entries that it removed.
    pub async fn delete(&self, cx: &Cx, select: Select) -> Res<i64> {
        Ok(self.write(cx, Write { delete: Some(select), ..Write::default() }).await?.deleted as i64)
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
}

#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub text: &'a str,
    pub limit: u32,
    pub decay: Option<Decay>,
}

impl<'a> Query<'a> {
    /// With a half-life, scores decay from now.
    pub fn new(cx: &Cx, text: &'a str, limit: u32, half_life_ms: Option<u64>) -> Self {
        let decay = half_life_ms.map(|half_life_ms| Decay { now_ms: cx.clock().unix_ms, half_life_ms });
        Query { text, limit, decay }
    }
}

/// An entry made now.
pub(crate) fn entry(cx: &Cx, id: impl Into<String>, text: impl Into<String>) -> Entry {
    Entry { id: id.into(), text: text.into(), time_ms: cx.clock().unix_ms, ..Entry::default() }
}

pub(crate) fn with_ids(ids: impl IntoIterator<Item = impl Into<String>>) -> Select {
    Select { ids: Some(ids.into_iter().map(Into::into).collect()), ..Select::default() }
}

pub(crate) fn with_fields(fields: Map<String, Json>) -> Select {
    Select { fields, ..Select::default() }
}

/// The entries whose field `is` says that they are `what`.
pub(crate) fn that_are(what: &str) -> Select {
    with_fields(one_field("is", what))
}

/// The key of the flow that declares a resource. For one at the top level, that of the flow that was run.
pub(crate) fn owner<'a>(cx: &'a Cx, resource: &'a Resource) -> &'a str {
    let item = resource.key.rfind('#').unwrap_or(0);
    resource.key[item..].find('.').map_or(&**cx.root_flow(), |dot| &resource.key[..item + dot])
}
