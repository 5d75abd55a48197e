//! The driver crashes after every entry of its log, with calls ending in a shuffled order, and is resumed each time:
//! once through the journal, and once in turns, as a Temporal workflow drives it.

use std::sync::{Arc, Mutex};

use flow_driver::{Arrivals, Entry, Replay, Reusable, Source, Turns};
use flow_effects::Context;
use flow_engine::{Ending, Engine, NewRun, Options, World};
use flow_ir::Value;
use flow_machine::{Outcome, Request, Res, Start};
use flow_protocol::{Answer, Call};
use futures::future::BoxFuture;
use rand::Rng;
use rand::seq::IndexedRandom;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::flows::{Generated, generate};
use super::{Fate, seeds};

/// Holds each call until the test lets it end.
#[derive(Clone)]
struct Gated {
    fate: Fate,
    held: Arc<Mutex<Vec<Held>>>,
}

/// A call's key, and what lets it end.
type Held = (String, oneshot::Sender<()>);

impl World for Gated {
    fn perform<'a>(&'a self, key: &'a str, call: &'a Call, _: &'a Context) -> BoxFuture<'a, Res<Answer>> {
        let (release, released) = oneshot::channel();
        self.held.lock().unwrap().push((key.to_owned(), release));
        Box::pin(async move {
            released.await.unwrap();
            self.fate.answer(key, call)
        })
    }

    fn has_secret(&self, _: &str) -> bool {
        true
    }
}

fn logged_keys(db: &Connection, id: &str) -> Vec<String> {
    let query = "SELECT key FROM entries WHERE run = (SELECT num FROM runs WHERE id = ?) ORDER BY seq";
    db.prepare(query).unwrap().query_map([id], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// A run with no break, whose commands end in the order of `keys`, must come to the same result.
fn assert_unbroken_agrees(seed: u64, flow: &Generated, fate: Fate, keys: Vec<String>, result: Res<Value>) {
    let mut order = keys.into_iter();
    let unbroken = fate.run(fate.start(&flow.program), |open| {
        let key = order.next().unwrap_or_else(|| panic!("seed {seed}: the log is too short\n{}", flow.source));
        open.iter().position(|command| command.key == key).unwrap()
    });
    assert_eq!((result, order.next()), (unbroken, None), "seed {seed}\n{}", flow.source);
}

#[tokio::test]
async fn a_run_that_crashes_after_every_entry_ends_as_an_unbroken_one_could() {
    let home = tempfile::tempdir().unwrap();
    let (mut crashes, mut decisions) = (0, 0);
    let flows: Vec<_> = seeds(20).map(|seed| (seed, generate(seed))).collect();
    for (seed, flow, fate) in
        flows.iter().flat_map(|(seed, flow)| (0..3).map(move |n| (seed, flow, Fate(seed * 3 + n))))
    {
        let id = &format!("r{}", fate.0);
        let world = Gated { fate, held: Arc::default() };
        let engine = Engine::open(home.path(), world.clone()).unwrap();
        let db = Connection::open(home.path().join("journal.db")).unwrap();
        let mut random = fate.random("order");
        let Start { program, flow: key, input, .. } = fate.start(&flow.program);
        let new = NewRun { id: Some(id.clone()), ..NewRun::new(program, key, input) };
        let mut run = engine.start(new, Options::default()).await.unwrap();
        let mut finished = Vec::new();
        let result = loop {
            let ending = run.step().await.unwrap();
            let logged = logged_keys(&db, id);
            assert!(logged.starts_with(&finished), "seed {seed}: the log did not replay\n{}", flow.source);
            match ending {
                Some(Ending::Finished(result)) => break result,
                Some(Ending::Waiting(approvals)) => {
                    let request = &approvals.choose(&mut random).unwrap().question.id;
                    engine.decide(id, Some(request.clone()), fate.decision(request)).await.unwrap();
                    decisions += 1;
                }
                Some(Ending::Stopped | Ending::Cancelled(_)) => panic!("nobody stopped it"),
                None if logged.len() > finished.len() => crashes += 1,
                None => {
                    tokio::task::yield_now().await;
                    let mut held = world.held.lock().unwrap();
                    held.retain(|(_, release)| !release.is_closed());
                    let repeated = held.iter().find(|(key, _)| finished.contains(key));
                    assert!(repeated.is_none(), "seed {seed}: {repeated:?} had finished\n{}", flow.source);
                    if let count @ 1.. = held.len() {
                        held.swap_remove(random.random_range(0..count)).1.send(()).unwrap();
                    }
                    continue;
                }
            }
            finished = logged;
            drop(run);
            run = engine.resume(id, Options::default()).await.unwrap();
        };

        assert_unbroken_agrees(*seed, flow, fate, logged_keys(&db, id), result);
    }
    assert!(crashes > 100 && decisions > 5, "{crashes} crashes and {decisions} decisions");
}

/// What outlives the workers of a workflow.
#[derive(Default)]
struct Workflow {
    log: Vec<Entry>,
    now_unix_ms: i64,
    calls: usize,
    crashes: usize,
    decisions: usize,
}

impl Workflow {
    /// Takes turns until the run ends. After each that adds to the log, a new driver replays the log and goes on.
    fn run(&mut self, fate: Fate, start: &Start, earlier: &[Entry]) -> Res<Value> {
        let mut random = fate.random("order");
        loop {
            let mut replay = Replay::new(start.clone());
            assert!(replay.apply_all(&mut self.log.iter().cloned(), |_, _, _| {}), "the log did not replay");
            let reusable = earlier.iter().cloned().filter_map(|Entry { fingerprint, node, outcome, .. }| {
                Some(Reusable { fingerprint: fingerprint?, node, outcome, first_unix_ms: None })
            });
            let mut turns = Turns::new(replay, start.clock.unix_ms, reusable.collect());
            let (length, mut arrivals, mut calls) = (self.log.len(), Arrivals::default(), Vec::new());
            loop {
                let turn = turns.take(self.now_unix_ms, std::mem::take(&mut arrivals), &mut |_, completion| {
                    self.log.push(completion.entry(completion.outcome.clone()));
                });
                let cancelled = turn.unwrap();
                if let Some(result) = turns.driver.machine().result() {
                    return result.clone();
                }
                if self.log.len() > length {
                    break;
                }
                calls.extend(turns.driver.committed().into_iter().flatten());
                calls.retain(|call| !cancelled.contains(&call.id));
                assert!(calls.iter().all(|call| self.log.iter().all(|entry| entry.key != call.key)), "a call repeats");
                let requests: Vec<String> = turns.driver.requests().map(|it| it.question.id.clone()).collect();
                assert!(!turns.driver.is_waiting() || (calls.is_empty() && !requests.is_empty()));
                let choices = calls.len() + requests.len();
                if choices == 0 {
                    self.now_unix_ms = turns.next_deadline().unwrap();
                    continue;
                }
                let choice = random.random_range(0..choices);
                if let Some(request) = requests.get(choice) {
                    arrivals.decisions.push((request.clone(), fate.decision(request), self.now_unix_ms));
                    self.decisions += 1;
                } else {
                    let command = calls.swap_remove(choice - requests.len());
                    let Request::Call { call, .. } = &command.request else { panic!("only calls are handed out") };
                    let outcome = fate.answer(&command.key, call).map_or_else(Outcome::Failed, Outcome::Answer);
                    arrivals.outcomes.push((command.id, outcome, Source::Effect));
                    self.calls += 1;
                }
            }
            self.crashes += 1;
        }
    }
}

#[test]
fn a_workflow_that_crashes_after_every_turn_ends_as_an_unbroken_one_could() {
    let (mut crashes, mut decisions) = (0, 0);
    for (seed, flow) in seeds(20).map(|seed| (seed, generate(seed))) {
        for fate in (0..3).map(|n| Fate(seed * 3 + n)) {
            let (start, mut first, mut again) = (fate.start(&flow.program), Workflow::default(), Workflow::default());
            let result = first.run(fate, &start, &[]);
            let reused = again.run(fate, &start, &first.log);
            assert_eq!((&reused, again.calls, again.decisions), (&result, 0, 0), "seed {seed}\n{}", flow.source);
            (crashes, decisions) = (crashes + first.crashes, decisions + first.decisions);
            assert_unbroken_agrees(seed, &flow, fate, first.log.into_iter().map(|entry| entry.key).collect(), result);
        }
    }
    assert!(crashes > 100 && decisions > 5, "{crashes} crashes and {decisions} decisions");
}

#[test]
fn a_replay_stops_at_an_entry_that_answers_another_request() {
    let (start, mut workflow) = (Fate(0).start(&generate(0).program), Workflow::default());
    drop(workflow.run(Fate(0), &start, &[]));
    let last = workflow.log.len() - 1;
    workflow.log[last].fingerprint = Some([0; 16]);
    let mut replay = Replay::new(start);
    assert!(!replay.apply_all(&mut workflow.log.into_iter(), |_, _, _| {}));
    assert_eq!(replay.length(), last);
}
