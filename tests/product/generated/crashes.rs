//! The engine crashes after every journal entry, with calls ending in a shuffled order, and is resumed each time.

use std::sync::{Arc, Mutex};

use flow_effects::Context;
use flow_engine::{Ending, Engine, NewRun, Options, World};
use flow_machine::{Res, Start};
use flow_protocol::{Answer, Call};
use futures::future::BoxFuture;
use rand::Rng;
use rand::seq::IndexedRandom;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::flows::generate;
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

        let mut order = logged_keys(&db, id).into_iter();
        let unbroken = fate.run(fate.start(&flow.program), |open| {
            let key = order.next().unwrap_or_else(|| panic!("seed {seed}: the log is too short\n{}", flow.source));
            open.iter().position(|command| command.key == key).unwrap()
        });
        assert_eq!((result, order.next()), (unbroken, None), "seed {seed}\n{}", flow.source);
    }
    assert!(crashes > 100 && decisions > 5, "{crashes} crashes and {decisions} decisions");
}
