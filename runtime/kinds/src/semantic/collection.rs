//! The entries of a semantic or an episodic memory, with the model that embeds them.

use flow_protocol::{Entry, Found, Model, Search, Select, StoreOperation, Write};

use crate::declared::*;
use crate::models;
use crate::stores::{Memory, Query, ask, words};

/// Hosted models refuse a text of more than about 8,000 tokens.
const MAX_EMBEDDED_CHARS: usize = 6000;
/// A model that refuses a text this short has another reason than its length.
const MIN_EMBEDDED_CHARS: usize = 100;

pub(crate) struct Collection<'a> {
    pub memory: Memory<'a>,
    pub half_life: Option<u64>,
    /// With none, entries have no vectors, and are found by their words.
    ai: Option<&'a Arc<Resource>>,
    dimensions: Option<u64>,
}

impl<'a> Collection<'a> {
    pub fn open(resource: &'a Resource) -> Res<Self> {
        if &*resource.kind == args::EpisodicMemory::KIND {
            let args::EpisodicMemory { collection, scope, half_life, ai, record_store } =
                args::EpisodicMemory::read(&resource.fields)?;
            let memory = Memory::new(resource, record_store.store, collection, scope.unwrap_or_default())?;
            return Ok(Collection { memory, half_life, ai, dimensions: None });
        }
        let args::SemanticMemory { ai, collection, scope, dimensions, half_life, store } =
            args::SemanticMemory::read(&resource.fields)?;
        let memory = Memory::new(resource, store, collection, scope.unwrap_or_default())?;
        Ok(Collection { memory, half_life, ai: Some(ai), dimensions })
    }

    pub(super) fn model(&self) -> Res<Arc<Model>> {
        models::read_model(self.ai.ok_or_else(ask::no_model)?).map(Arc::new)
    }

    /// Also gives the name of the model that answered, which may be a fallback.
    pub(super) async fn embed(&self, cx: &Cx, texts: Vec<String>) -> Res<(Vec<Vec<f32>>, String)> {
        let model = self.model()?;
        let reply = cx.retrying(|| models::embed(cx, &model, &texts, self.dimensions)).await?;
        let name = model.candidates().get(reply.answered_by).map_or(&model.name, |model| &model.name).clone();
        Ok((reply.embeddings, name))
    }

    /// Embeds the text's start. Only the model knows how much it reads, so after a refusal it gets half as much.
    async fn embed_one(&self, cx: &Cx, text: &str) -> Res<(Vec<f32>, String)> {
        let mut text = models::beginning(text, MAX_EMBEDDED_CHARS);
        loop {
            let error = match self.embed(cx, vec![text.to_owned()]).await {
                Ok((mut vectors, model)) => return Ok((vectors.pop().unwrap_or_default(), model)),
                Err(error) => error,
            };
            let half = text.chars().count() / 2;
            if error.error_type != ErrorType::ValidationError || half < MIN_EMBEDDED_CHARS {
                return Err(error);
            }
            text = models::beginning(text, half);
        }
    }

    pub async fn put(&self, cx: &Cx, entry: Entry) -> Res<()> {
        if self.ai.is_none() {
            return self.memory.put(cx, vec![entry]).await;
        }
        let (vector, model) = self.embed_one(cx, &entry.text).await?;
        self.memory.write(cx, Write { put: vec![Entry { vector, ..entry }], model, ..Write::default() }).await.map(drop)
    }

    pub async fn search(&self, cx: &Cx, query: Query<'_>, select: Select) -> Res<Vec<Found>> {
        if self.ai.is_none() {
            return words::search(cx, &self.memory, query, select).await;
        }
        if query.text.trim().is_empty() {
            return Ok(Vec::new());
        }
        let (vector, model) = self.embed_one(cx, query.text).await?;
        let search = Search { select, vector, model, limit: query.limit, decay: query.decay };
        Ok(self.memory.call(cx, StoreOperation::Search(search)).await?.found)
    }
}
