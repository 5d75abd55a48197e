//! One listener's stream of events: the old ones from a replay, and the new ones from the run's feed.

use std::sync::Arc;

use flow_machine::{Event, Res};
use futures::StreamExt;
use futures::stream::BoxStream;
use rusqlite::Connection;
use tokio::sync::mpsc::{self, Sender};

use super::feed::Joined;
use super::{POLL, Shared};
use crate::journal::{Stored, queries, runs};
use crate::replay::replay;
use crate::watch::Events;
use crate::{Notice, Position, Status, Summary};

struct Listener {
    shared: Arc<Shared>,
    id: String,
    out: Sender<Res<Notice>>,
    last: Option<Position>,
    status: Option<Status>,
    /// Of the log, when it was last replayed to its end.
    stamp: Option<(i64, Option<i64>)>,
}

pub(super) fn stream(shared: Arc<Shared>, id: String, after: Option<Position>) -> BoxStream<'static, Res<Notice>> {
    let (out, mut notices) = mpsc::channel(64);
    let listener = Listener { shared, id, out: out.clone(), last: after, status: None, stamp: None };
    tokio::spawn(async move {
        tokio::select! {
            followed = listener.follow() => if let Err(error) = followed {
                drop(out.send(Err(error)).await);
            },
            () = out.closed() => {}
        }
    });
    futures::stream::poll_fn(move |context| notices.poll_recv(context)).boxed()
}

impl Listener {
    async fn follow(mut self) -> Res<()> {
        while !self.status.is_some_and(Status::has_ended) {
            match self.shared.feed(&self.id).and_then(|feed| feed.join()) {
                Some(joined) => self.listen(joined).await?,
                None => self.look().await?,
            }
        }
        Ok(())
    }

    /// Until the run leaves this process, or this listener falls behind.
    async fn listen(&mut self, Joined { position, texts, mut notices }: Joined) -> Res<()> {
        if position.index > 0 && position.is_after(self.last) {
            let (id, after) = (self.id.clone(), self.last);
            let old = self.shared.replaying(move |db| recall(db, &runs::find(db, &id)?, after)).await?;
            for (at, event) in old.into_iter().filter(|(at, _)| !at.is_after(Some(position))) {
                self.send(Notice::Event(at, event)).await;
            }
        }
        for notice in [Notice::Status(Status::Running)].into_iter().chain(texts) {
            self.send(notice).await;
        }
        while let Some(notice) = notices.recv().await {
            self.send(notice).await;
        }
        Ok(())
    }

    /// For a run that is not at work here.
    async fn look(&mut self) -> Res<()> {
        let (id, after, known) = (self.id.clone(), self.last, self.stamp);
        let looked = self.shared.replaying(move |db| {
            let run = runs::find(db, &id)?;
            let stamp = Some(queries::log_stamp(db, run.num)?);
            let events = if stamp == known { Vec::new() } else { recall(db, &run, after)? };
            Ok((run, stamp, events))
        });
        let (run, stamp, events) = looked.await?;
        let status = run.observed(self.shared.journal.home()).status;
        self.stamp = stamp;
        if !events.is_empty() && self.status == Some(Status::Waiting) {
            self.send(Notice::Status(Status::Running)).await;
        }
        for (at, event) in events {
            self.send(Notice::Event(at, event)).await;
        }
        self.send(Notice::Status(status)).await;
        if !status.has_ended() {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// Unless the listener has it already.
    async fn send(&mut self, notice: Notice) {
        match notice {
            Notice::Event(at, _) if at.is_after(self.last) => self.last = Some(at),
            Notice::Status(status) if self.status != Some(status) => self.status = Some(status),
            Notice::Progress { .. } => {}
            Notice::Event(..) | Notice::Status(_) => return,
        }
        drop(self.out.send(Ok(notice)).await);
    }
}

fn recall(db: &Connection, run: &Summary, after: Option<Position>) -> Stored<Vec<(Position, Event)>> {
    let start = runs::start_of(db, run)?;
    let seed = start.seed.clone();
    let (mut machine, events) = Events::watch(start, true);
    let mut found = Vec::new();
    let mut collect = || found.extend(events.take_numbered().into_iter().filter(|(at, _)| at.is_after(after)));
    replay(db, run.num, &seed, &mut machine, |_, _, _| collect())?;
    collect();
    Ok(found)
}
