//! A run's old events, sent to a listener while a replay makes them, so that none are held for it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use flow_driver::Replay;
use flow_machine::{Event, Res, Start};
use rusqlite::Connection;
use tokio::sync::mpsc::Sender;
use tokio::sync::mpsc::error::TrySendError;

use crate::journal::entries::{self, Direction};
use crate::journal::{Stored, runs};
use crate::{Notice, Position, Status, Summary};

/// A replay holds a turn and a snapshot of the journal, so it waits for its listener only this much longer than it
/// has worked. Starting over then costs no more than the waiting did.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Backfill {
    pub out: Sender<Res<Notice>>,
    pub after: Option<Position>,
    pub until: Option<Position>,
    /// The listener believes that the run waits, which any new event disproves.
    pub was_waiting: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Sent {
    /// The last event that the listener has.
    pub last: Option<Position>,
    /// It was told that the run goes on.
    pub is_running: bool,
    /// If not, it was too slow for the rest.
    pub is_whole: bool,
}

struct Relay {
    backfill: Backfill,
    sent: Sent,
    position: Position,
    began: Instant,
    waited: Duration,
}

impl Backfill {
    /// Blocks.
    pub fn send(self, db: &Connection, run: &Summary) -> Stored<Sent> {
        let start = runs::start_of(db, run)?;
        let position = Position { log: start.clock.unix_ms, index: 0 };
        let sent = Sent { last: self.after, is_running: false, is_whole: true };
        let relay = Relay { backfill: self, sent, position, began: Instant::now(), waited: Duration::ZERO };
        let relay = Rc::new(RefCell::new(relay));
        let observed = relay.clone();
        let observer = Rc::new(move |event: Event| observed.borrow_mut().pass_on(event));
        let mut replay = Replay::new(Start { observer: Some(observer), ..start });
        entries::read(db, run.num, Direction::Forwards(0), |log| replay.apply_all(log, |_, _, _| {}))?;
        Ok(relay.borrow().sent)
    }
}

impl Relay {
    fn pass_on(&mut self, event: Event) {
        let at = self.position.advance();
        let is_wanted =
            at.is_after(self.sent.last) && self.backfill.until.is_none_or(|until| !at.is_after(Some(until)));
        if !self.sent.is_whole || !is_wanted {
            return;
        }
        if self.backfill.was_waiting && !self.sent.is_running {
            self.sent.is_running = self.offer(Notice::Status(Status::Running));
        }
        if self.sent.is_whole && self.offer(Notice::Event(at, event)) {
            self.sent.last = Some(at);
        }
    }

    fn offer(&mut self, notice: Notice) -> bool {
        loop {
            let worked = || self.began.elapsed().saturating_sub(self.waited);
            match self.backfill.out.try_reserve() {
                Ok(room) => {
                    room.send(Ok(notice));
                    return true;
                }
                Err(TrySendError::Full(())) if self.waited < PATIENCE + worked() => {}
                Err(_) => {
                    self.sent.is_whole = false;
                    return false;
                }
            }
            let since = Instant::now();
            std::thread::sleep(PAUSE);
            self.waited += since.elapsed();
        }
    }
}
