//! Searching memories of any kind: for `retrieve`, and for an agent's prompt and search tool.

use flow_protocol::Select;

use crate::args::RetrieveRanking as Ranking;
use crate::declared::*;
use crate::graphs;
use crate::models::{beginning, usage};
use crate::semantic::{Collection, Hit, episodic};
use crate::sessions::{buffer, session};
use crate::stores::ask::tagged;
use crate::stores::words::{self, Words};
use crate::stores::{Query, unknown};
use crate::values::{blackboard, working};

/// `recency` orders this many of each memory's best matches.
const MATCHES_FOR_RECENCY: u32 = 100;

/// With `by_own_half_life`, a memory that has a `halfLife` decays by it.
async fn search<'a>(cx: &Cx, memory: &'a Resource, query: Query<'_>, by_own_half_life: bool) -> Res<Vec<Hit<'a>>> {
    let all = Select::default();
    let mut found = match &*memory.kind {
        args::SemanticMemory::KIND | args::EpisodicMemory::KIND => {
            let collection = Collection::open(memory)?;
            let own = Query::new(cx, query.text, query.limit, collection.half_life);
            collection.search(cx, if by_own_half_life { own } else { query }, all).await?
        }
        args::KnowledgeGraph::KIND => graphs::search(cx, memory, query).await?,
        args::WorkingMemory::KIND => Words::of(cx, query.text).rank(working::entries(cx, memory), query),
        args::Blackboard::KIND => {
            words::search(cx, &blackboard::open(cx, memory)?, query, blackboard::values(None, None)).await?
        }
        args::Session::KIND => words::search(cx, &session::open(cx, memory)?.0, query, all).await?,
        args::ContextBuffer::KIND => words::search(cx, &buffer::open(cx, memory)?.0, query, all).await?,
        _ => return Err(unknown(memory)),
    };
    if &*memory.kind == args::EpisodicMemory::KIND {
        found.iter_mut().try_for_each(|found| episodic::describe(&mut found.entry))?;
    }
    Ok(found.into_iter().map(|found| Hit { memory, found }).collect())
}

/// Equal scores keep the order of the memories.
fn keep_best(passages: &mut Vec<Hit>, limit: u32) {
    passages.sort_by(|a, b| b.found.score.total_cmp(&a.found.score));
    passages.truncate(limit as usize);
}

pub(crate) async fn retrieve(cx: &Cx, args: args::Retrieve<'_>) -> Res<results::Retrieve> {
    let (limit, memories) = (args.limit as u32, Vec::from_iter(args.from));
    let weights = weights(args.weights, &memories)?;
    let each = memories.iter().zip(weights).enumerate().map(async |(index, (memory, weight))| {
        let decaying = Query::new(cx, args.query, limit, Some(args.half_life));
        let (query, by_age) = match args.ranking {
            _ if weight == 0.0 => return Ok(Vec::new()),
            Ranking::Recency => (Query { limit: MATCHES_FOR_RECENCY, decay: None, ..decaying }, decaying.decay),
            Ranking::Hybrid => (decaying, None),
            Ranking::Relevance => (Query { decay: None, ..decaying }, None),
        };
        let mut passages =
            search(&cx.child("memory", index), memory, query, args.ranking == Ranking::Relevance).await?;
        for Hit { found, .. } in &mut passages {
            found.score = weight * by_age.map_or(found.score, |decay| decay.factor(found.entry.time_ms));
        }
        Res::Ok(passages)
    });
    let mut passages = Vec::from_iter(try_join_all(each).await?.into_iter().flatten());
    keep_best(&mut passages, limit);
    let mut breakdown: IndexMap<_, i64> = memories.iter().map(|memory| (memory.name.clone(), 0)).collect();
    passages.iter().for_each(|passage| *breakdown.entry(passage.memory.name.clone()).or_default() += 1);
    Ok(results::Retrieve {
        results: passages.iter().map(Hit::passage).collect(),
        total_results: passages.len() as i64,
        sources_queried: memories.iter().map(|memory| memory.name.clone()).collect(),
        source_breakdown: breakdown.into_iter().collect(),
        ranking_strategy: args.ranking.as_str().into(),
        usage: usage(cx),
        cost_usd: cx.spend().cost_usd,
    })
}

fn weights(given: Option<&Value>, memories: &[&Arc<Resource>]) -> Res<Vec<f64>> {
    match given.unwrap_or(&Value::Null) {
        Value::List(given) if given.len() == memories.len() => Ok(given.iter().filter_map(Value::as_float).collect()),
        Value::List(given) => Err(FlowError::validation(format!(
            "`weights` needs one number for each memory of `from`: {}, and not {}",
            memories.len(),
            given.len()
        ))),
        Value::Record(given) => match given.keys().find(|name| memories.iter().all(|memory| memory.name != **name)) {
            Some(name) => Err(FlowError::validation(format!("`weights` names `{name}`, which is not in `from`"))),
            None => Ok(memories
                .iter()
                .map(|memory| given.get(&memory.name).and_then(Value::as_float).unwrap_or(1.0))
                .collect()),
        },
        _ => Ok(vec![1.0; memories.len()]),
    }
}

/// The best passages within an agent's `retrieveTopK`, `minSimilarity` and `maxKnowledgeChars`.
pub(super) async fn for_agent<'a>(
    cx: &Cx,
    agent: &args::AgentFields<'_>,
    memories: Vec<&'a Arc<Resource>>,
    text: &str,
) -> Res<Vec<Hit<'a>>> {
    let query = Query { text, limit: agent.retrieve_top_k as u32, decay: None };
    let each = memories.into_iter().enumerate();
    let each = each.map(async |(index, memory)| search(&cx.child("memory", index), memory, query, true).await);
    let mut passages = Vec::from_iter(try_join_all(each).await?.into_iter().flatten());
    passages.retain(|passage| agent.min_similarity.is_none_or(|least| passage.found.similarity >= least));
    keep_best(&mut passages, query.limit);
    let mut room = agent.max_knowledge_chars as usize;
    passages.retain_mut(|passage| {
        let text = &mut passage.found.entry.text;
        let length = text.chars().count();
        text.truncate(beginning(text, room).len());
        room = room.saturating_sub(length);
        !text.is_empty()
    });
    Ok(passages)
}

/// For a model. It has no scores, which change with time, so that the same passages make the same request.
pub(super) fn render(passages: &[Hit]) -> String {
    Vec::from_iter(passages.iter().map(render_one)).join("\n")
}

fn render_one(passage: &Hit) -> String {
    tagged("passage", &format!(" source={:?}", passage.source()), &passage.found.entry.text)
}

/// Each passage, after the position at which its text starts in what [`render`] gives.
pub(super) fn placed(passages: &[Hit]) -> Vec<(usize, results::Passage)> {
    let mut end = 0;
    let place = |passage: &Hit| {
        let rendered = render_one(passage);
        let start = end + rendered.find('\n').unwrap_or(0) + 1;
        end += rendered.len() + 1;
        (start, passage.passage())
    };
    passages.iter().map(place).collect()
}
