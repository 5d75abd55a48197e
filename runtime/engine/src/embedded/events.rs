//! One listener's stream of events: the old ones from a replay, and the new ones from the run's feed.

use std::sync::Arc;

use flow_machine::Res;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::mpsc::{self, Sender};

use super::backfill::{Backfill, Sent};
use super::feed::Joined;
use super::{POLL, Shared};
use crate::journal::queries;
use crate::{Notice, Position, Status};

const NOTICES_AHEAD: usize = 256;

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
    let (out, mut notices) = mpsc::channel(NOTICES_AHEAD);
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
            let (shared, backfill) = (&self.shared, self.backfill(Some(position)));
            let sent = shared.read_run(&shared.backfills, &self.id, move |db, run| backfill.send(db, &run)).await?;
            if !self.has_caught_up(sent).await {
                return Ok(());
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
        let known = self.stamp;
        let backfill = Backfill { was_waiting: self.status == Some(Status::Waiting), ..self.backfill(None) };
        let looked = self.shared.read_run(&self.shared.backfills, &self.id, move |db, run| {
            let stamp = Some(queries::log_stamp(db, run.num)?);
            let sent = (stamp != known).then(|| backfill.send(db, &run)).transpose()?;
            Ok((run, stamp, sent))
        });
        let (run, stamp, sent) = looked.await?;
        if let Some(sent) = sent
            && !self.has_caught_up(sent).await
        {
            return Ok(());
        }
        let status = run.observed(&self.shared.home).status;
        self.stamp = stamp;
        self.send(Notice::Status(status)).await;
        if !status.has_ended() {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    fn backfill(&self, until: Option<Position>) -> Backfill {
        Backfill { out: self.out.clone(), after: self.last, until, was_waiting: false }
    }

    /// If it has not, this waits until it reads again.
    async fn has_caught_up(&mut self, Sent { last, is_running, is_whole }: Sent) -> bool {
        self.last = last;
        if is_running {
            self.status = Some(Status::Running);
        }
        if !is_whole {
            drop(self.out.reserve_many(NOTICES_AHEAD).await);
        }
        is_whole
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
