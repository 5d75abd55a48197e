//! `semanticMemory.ingest`. A document's first passage holds a digest of all that its passages were made from, and one
//! write replaces them all, so a document is never half of one version and half of another.

use std::collections::{HashMap, HashSet};

use flow_ir::Origin;
use flow_machine::{EventKind, short_hash};
use flow_protocol::{Api, Chunk, Entry, Model, Select, SplitCall, Write};
use serde::Deserialize;
use serde_json::Map;

use super::collection::Collection;
use super::sources::{self, Document};
use crate::control::encoding_of;
use crate::declared::*;
use crate::models::usage;
use crate::results::SemanticMemoryIngestFailed as Problem;
use crate::stores::{Memory, entry, one_field, with_fields, with_ids};

/// Raise it when documents are read or split in a new way, so that they are ingested again.
const SPLITTING_VERSION: u32 = 2;
/// The same, for PDFs alone.
const PDF_VERSION: u32 = 3;
/// Passages in one call. A local model takes few, so that progress shows and a resume repeats little.
const LOCAL_BATCH: usize = 32;
const HOSTED_BATCH: usize = 400;
const IDS_IN_A_READ: usize = 1000;

struct Ingestion<'a> {
    cx: &'a Cx,
    collection: &'a Collection<'a>,
    model: Arc<Model>,
    metadata: Map<String, Json>,
    tokens: u32,
    overlap: u32,
    encoding: Option<String>,
    pdf_version: u32,
    /// Documents that have been split, and wait for a batch to fill.
    waiting: Vec<SplitFile<'a>>,
    batches: usize,
    /// The bytes of all the files to ingest, and the share of them that is done.
    bytes: f64,
    done: f64,
    ingested: usize,
    passages: usize,
    failed: Vec<Problem>,
    incomplete: Vec<Problem>,
}

struct SplitFile<'a> {
    file: &'a FileRef,
    entries: Vec<Entry>,
}

pub(crate) async fn semantic_memory_ingest(
    cx: &Cx,
    args: args::SemanticMemoryIngest<'_>,
) -> Res<results::SemanticMemoryIngest> {
    let collection = &Collection::open(args.this)?;
    let (memory, model) = (&collection.memory, collection.model()?);
    let window = model.context_window.and_then(|window| window.try_into().ok()).unwrap_or(u32::MAX);
    let tokens = window.min(args.chunk_tokens as u32);
    // A stored run whose IR has no `encoding` must replay with the digests that it had.
    let has_encoding = cx.evaluator().kind("semanticMemory.ingest")?.params.iter().any(|it| &*it.name == "encoding");
    let mut ingestion = Ingestion {
        cx,
        collection,
        model,
        metadata: args.metadata.to_json(),
        tokens,
        overlap: args.overlap.map_or(tokens / 8, |overlap| overlap as u32),
        encoding: encoding_of(args.encoding),
        pdf_version: if has_encoding { PDF_VERSION } else { SPLITTING_VERSION },
        waiting: Vec::new(),
        batches: 0,
        bytes: 0.0,
        done: 0.0,
        ingested: 0,
        passages: 0,
        failed: Vec::new(),
        incomplete: Vec::new(),
    };
    let mut files: IndexMap<&str, &FileRef> = IndexMap::new();
    for file in args.files {
        if files.entry(&file.name).or_insert(file).id != file.id {
            let reason = "An earlier file has the same name. Give their folders, whose names become part of theirs.";
            ingestion.failed.push(problem(cx, file, reason));
        }
    }
    let (given, prune) = (Vec::from_iter(files.into_values()), args.prune);
    let stored = stored_documents(cx, memory, (!prune).then_some(&given[..])).await?;
    let files = sources::assign(&given, &stored, |file| ingestion.digest(file), prune);
    for (given, file) in given.iter().zip(&files).filter(|(given, file)| given.name != file.name) {
        if !stored.contains_key(&file.name) {
            let message =
                format!("{} is kept as {}, since a file from another folder has its name.", given.name, file.name);
            cx.warn_host(&message);
        }
    }
    let is_stored = |file: &FileRef| stored.get(&file.name).is_some_and(|it| it.digest == ingestion.digest(file));
    let changed = Vec::from_iter(files.iter().filter(|file| !is_stored(file)));
    ingestion.bytes = changed.iter().map(|file| file.size as f64).sum();
    for (index, file) in changed.iter().enumerate() {
        ingestion.add(index, file).await?;
    }
    ingestion.store_waiting().await?;

    let kept: HashSet<&String> = files.iter().map(|file| &file.name).collect();
    let mut gone = Vec::from_iter(stored.keys().filter(|source| prune && !kept.contains(source)));
    gone.sort();
    for (index, source) in gone.iter().enumerate() {
        memory.delete(&cx.child("prune", index), from_source(source)).await?;
    }
    Ok(results::SemanticMemoryIngest {
        ingested: ingestion.ingested as i64,
        unchanged: (files.len() - changed.len()) as i64,
        removed: gone.len() as i64,
        passages: ingestion.passages as i64,
        failed: ingestion.failed,
        incomplete: ingestion.incomplete,
        usage: usage(cx),
        cost_usd: cx.spend().cost_usd,
    })
}

/// Each stored document by its source: those that these files may be, or all.
async fn stored_documents(cx: &Cx, memory: &Memory<'_>, files: Option<&[&FileRef]>) -> Res<HashMap<String, Document>> {
    let names = files.map(|files| files.iter().flat_map(|file| sources::candidates(file)));
    let selects = match names.map(|names| Vec::from_iter(names.map(|source| passage_id(&source, 1)))) {
        Some(ids) => ids.chunks(IDS_IN_A_READ).map(with_ids).collect(),
        None => vec![with_fields(one_field("passage", 1))],
    };
    let mut documents = HashMap::new();
    for (index, select) in selects.into_iter().enumerate() {
        let firsts = memory.select(&cx.child("stored", index), select).await?;
        documents.extend(firsts.iter().filter_map(|found| {
            let Entry { fields, data, .. } = &found.entry;
            let (digest, origin) = (data["digest"].as_str()?.to_owned(), Origin::deserialize(&data["origin"]).ok());
            Some((fields.get("source")?.as_str()?.to_owned(), Document { digest, origin }))
        }));
    }
    Ok(documents)
}

impl<'a> Ingestion<'a> {
    fn digest(&self, file: &FileRef) -> String {
        let version = if file.media_type == "application/pdf" { self.pdf_version } else { SPLITTING_VERSION };
        let made_from = json!([version, file.id, self.tokens, self.overlap, self.metadata]);
        short_hash(&format!("{made_from}{}", self.encoding.as_deref().unwrap_or_default()), 8)
    }

    fn batch_size(&self) -> usize {
        if self.model.api == Api::Local { LOCAL_BATCH } else { HOSTED_BATCH }
    }

    async fn add(&mut self, index: usize, file: &'a FileRef) -> Res<()> {
        self.report(file, 0.0);
        let counted_by = (self.model.api == Api::Local).then(|| self.model.clone());
        let (content, encoding) = (FileRef { origin: None, ..file.clone() }, self.encoding.clone());
        let call = SplitCall { file: content, tokens: self.tokens, overlap: self.overlap, counted_by, encoding };
        let cx = self.cx.child("read", index);
        let reply = cx.retrying(|| cx.call(call.clone())).await?;
        match reply.problem {
            // What was stored of an earlier version stays.
            Some(reason) if reply.chunks.is_empty() => {
                self.failed.push(problem(&cx, file, &reason));
                self.report(file, file.size as f64);
                return Ok(());
            }
            Some(reason) => self.incomplete.push(problem(&cx, file, &reason)),
            None => {}
        }
        let entries = reply.chunks.into_iter().zip(1..).map(|(chunk, number)| self.passage(file, chunk, number));
        self.waiting.push(SplitFile { file, entries: entries.collect() });
        if self.waiting.iter().map(|waiting| waiting.entries.len()).sum::<usize>() >= self.batch_size() {
            self.store_waiting().await?;
        }
        Ok(())
    }

    fn passage(&self, file: &FileRef, Chunk { text, heading, page }: Chunk, number: usize) -> Entry {
        let mut fields = self.metadata.clone();
        fields.extend([("source".into(), json!(file.name)), ("passage".into(), json!(number))]);
        fields.extend(heading.map(|heading| ("heading".into(), json!(heading))));
        fields.extend(page.map(|page| ("page".into(), json!(page))));
        let data = match (number, &file.origin) {
            (1, Some(origin)) => json!({ "digest": self.digest(file), "origin": origin }),
            (1, None) => json!({ "digest": self.digest(file) }),
            _ => Json::Null,
        };
        Entry { fields, data, ..entry(self.cx, passage_id(&file.name, number), text) }
    }

    async fn store_waiting(&mut self) -> Res<()> {
        let mut waiting = std::mem::take(&mut self.waiting);
        let each = waiting.iter_mut().flat_map(|SplitFile { file, entries }| {
            let (file, share) = (*file, file.size as f64 / entries.len() as f64);
            entries.iter_mut().map(move |entry| (file, share, entry))
        });
        let mut embedded_by: Option<String> = None;
        for batch in Vec::from_iter(each).chunks_mut(self.batch_size()) {
            let texts = batch.iter().map(|(.., entry)| entry.text.clone()).collect();
            let (vectors, model) = self.collection.embed(&self.cx.child("embed", self.batches), texts).await?;
            self.batches += 1;
            if let Some(earlier) = embedded_by.replace(model.clone()).filter(|earlier| *earlier != model) {
                let message =
                    format!("`{earlier}` and `{model}` each embedded a part, and their vectors cannot be mixed");
                return Err(FlowError::new(ErrorType::UpstreamLlmError, message));
            }
            batch.iter_mut().zip(vectors).for_each(|((.., entry), vector)| entry.vector = vector);
            self.passages += batch.len();
            self.report(batch[batch.len() - 1].0, batch.iter().map(|(_, share, _)| share).sum());
        }
        for SplitFile { file, entries } in waiting {
            let (delete, model) = (Some(from_source(&file.name)), embedded_by.clone().unwrap_or_default());
            let write = Write { put: entries, delete, model, ..Write::default() };
            self.collection.memory.write(&self.cx.child("store", self.ingested), write).await?;
            self.ingested += 1;
        }
        Ok(())
    }

    fn report(&mut self, file: &FileRef, more_bytes: f64) {
        self.done += more_bytes / self.bytes.max(1.0);
        let percent = (self.done * 100.0).round() as u8;
        self.cx.emit(|| EventKind::Ingesting { source: file.name.clone(), percent, passages: self.passages });
    }
}

/// Warns as well, since a flow may never read its result.
fn problem(cx: &Cx, file: &FileRef, reason: &str) -> Problem {
    cx.warn_host(&format!("{}: {reason}", file.name));
    Problem { source: file.name.as_str().into(), reason: reason.into() }
}

fn passage_id(source: &str, number: usize) -> String {
    format!("{source}#{number}")
}

fn from_source(source: &str) -> Select {
    with_fields(one_field("source", source))
}
