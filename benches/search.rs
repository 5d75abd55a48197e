//! Writing and searching 10,000 and 100,000 passages: embedded, or in the empty PostgreSQL database at `POSTGRES_URL`.
//!
//! The passages are synthetic, and no model runs. `numpy_scan.py` is the peer. Memory is read from Linux's `/proc`.

use std::time::Instant;

use flow_ir::Secret;
use flow_protocol::{Entry, Partition, Search, Select, Store, StoreCall, StoreOperation, StoreReply, Write};
use flow_stores::Stores;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::{Map, json};

const SIZES: [usize; 2] = [10_000, 100_000];
const DIMENSIONS: usize = 384;
const PASSAGES_A_DOCUMENT: usize = 50;
const TOPICS: usize = 500;
const QUERIES: usize = 200;
/// The queries whose results are compared with an exact scan's.
const CHECKED: usize = 20;
const TOP: usize = 10;

struct Bench {
    stores: Stores,
    store: Store,
    url: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (home, url) = (tempfile::tempdir().unwrap(), std::env::var("POSTGRES_URL").unwrap_or_default());
    let store = if url.is_empty() { Store::Sqlite { path: None } } else { Store::Postgres { url: Secret::text("") } };
    let mut bench = Bench { stores: Stores::new(home.path()), store, url };
    let (mut stored, mut writing) = (0, 0.0);
    for size in SIZES {
        for first in (stored..size).step_by(PASSAGES_A_DOCUMENT) {
            let write = document(first);
            writing += bench.timed(StoreOperation::Write(write)).await.1;
        }
        stored = size;
        // The first search is that of a new run.
        bench.stores = Stores::new(home.path());
        let (mut times, mut results) = (Vec::new(), Vec::new());
        for query in 0..=QUERIES {
            let search = Search { vector: vector(usize::MAX - query), limit: TOP as u32, ..Search::default() };
            let (reply, seconds) = bench.timed(StoreOperation::Search(search)).await;
            times.push(seconds * 1e3);
            results.push(Vec::from_iter(reply.found.into_iter().map(|found| found.entry.id)));
        }
        let first = times.remove(0);
        times.sort_by(f64::total_cmp);
        println!(
            "{size} passages: {:.0} written a second; first search {first:.1} ms; warm {:.2} ms at best, {:.2} ms at \
             the median; peak memory {}; {:.1}% of the true top {TOP} found",
            size as f64 / writing,
            times[0],
            times[QUERIES / 2],
            peak_memory(),
            recall(&results[..CHECKED], size) * 100.0,
        );
    }
}

impl Bench {
    async fn timed(&self, operation: StoreOperation) -> (StoreReply, f64) {
        let partition =
            Partition { kind: "semanticMemory".into(), collection: "benchmark".into(), scope: String::new() };
        let (call, started) = (StoreCall::new(self.store.clone(), partition, operation), Instant::now());
        let reply = self.stores.perform(&call, "benchmark", &|_| Ok(self.url.clone())).await.unwrap();
        (reply, started.elapsed().as_secs_f64())
    }
}

/// The write that `ingest` makes for a document, with 1,000 bytes of text a passage.
fn document(first: usize) -> Write {
    let source = Map::from_iter([("source".to_owned(), json!(format!("docs/{first}.md")))]);
    let passage = |number: usize| {
        let mut fields = source.clone();
        fields.extend([("passage".into(), json!(number - first + 1)), ("heading".into(), json!(number / 5))]);
        let text = format!("{number:>9} ").repeat(100);
        Entry { id: number.to_string(), text, fields, vector: vector(number), ..Entry::default() }
    };
    let put = (first..first + PASSAGES_A_DOCUMENT).map(passage).collect();
    Write { put, delete: Some(Select { fields: source, ..Select::default() }), ..Write::default() }
}

/// A topic's direction plus as much noise, since real embeddings gather by topic.
fn vector(number: usize) -> Vec<f32> {
    let (mut topic, mut noise) =
        (SmallRng::seed_from_u64((number % TOPICS) as u64), SmallRng::seed_from_u64(number as u64 ^ 1 << 40));
    let numbers = Vec::from_iter((0..DIMENSIONS).map(|_| topic.random::<f32>() + noise.random::<f32>() - 1.0));
    let length = dot(&numbers, &numbers).sqrt();
    numbers.iter().map(|number| number / length).collect()
}

fn dot(first: &[f32], second: &[f32]) -> f32 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

fn recall(results: &[Vec<String>], size: usize) -> f64 {
    let queries = Vec::from_iter((0..results.len()).map(|query| vector(usize::MAX - query)));
    let mut best = vec![Vec::new(); results.len()];
    for (number, passage) in (0..size).map(|number| (number, vector(number))) {
        for (query, best) in queries.iter().zip(&mut best) {
            best.push((dot(query, &passage), number));
            best.sort_by(|a, b| b.0.total_cmp(&a.0));
            best.truncate(TOP);
        }
    }
    let found =
        best.iter().zip(results).map(|(best, ids)| best.iter().filter(|it| ids.contains(&it.1.to_string())).count());
    found.sum::<usize>() as f64 / (results.len() * TOP) as f64
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    kibibytes.map_or("unknown".into(), |kibibytes: u64| format!("{} MiB", kibibytes >> 10))
}
