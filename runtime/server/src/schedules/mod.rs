//! Fires the served files' schedules. A run's id is made from its tick, so no tick can run twice.

mod checkpoint;
mod timetable;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flow_engine::{Loaded, NewRun, Service, unix_ms};
use flow_ir::{Schedule, key_name};
use flow_machine::{Res, schedule_input};
use flow_protocol::ErrorType;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::checkpoint::Checkpoint;
pub use self::timetable::Timetable;
use crate::{Catalog, note};

/// A long wait looks at the wall clock this often, since tokio's stands still while the computer sleeps.
const CLOCK_CHECK_MS: i64 = 5000;
/// Leaves room in a run's id for the rest.
const MAX_NAME_BYTES: usize = 64;

/// It reads no clock: each call is given the time, in seconds since 1970.
pub struct Scheduler {
    service: Arc<dyn Service>,
    folder: PathBuf,
    entries: Vec<Entry>,
}

struct Entry {
    file: Loaded,
    schedule: Schedule,
    timetable: Timetable,
    /// Its name, and a hash that sets it apart from a namesake in another file or project.
    id: String,
    path: PathBuf,
    checkpoint: Checkpoint,
    /// When to look at it again.
    wake: Option<i64>,
}

pub(crate) async fn run(
    service: Arc<dyn Service>,
    mut catalog: watch::Receiver<Arc<Catalog>>,
    home: PathBuf,
    stop: CancellationToken,
) {
    let mut scheduler = Scheduler::new(service, home);
    catalog.mark_changed();
    let mut wake = None;
    loop {
        let left_ms = wake.map_or(CLOCK_CHECK_MS, |wake: i64| (wake * 1000 - unix_ms()).clamp(0, CLOCK_CHECK_MS));
        let changed = tokio::select! {
            biased;
            () = stop.cancelled() => return,
            Ok(()) = catalog.changed() => true,
            () = tokio::time::sleep(Duration::from_millis(left_ms.unsigned_abs())) => false,
        };
        if changed {
            let loaded = catalog.borrow_and_update().clone();
            scheduler.load(&loaded.files, unix_ms() / 1000).await;
        }
        wake = scheduler.advance(unix_ms() / 1000).await;
    }
}

impl Scheduler {
    pub fn new(service: Arc<dyn Service>, home: PathBuf) -> Scheduler {
        Scheduler { service, folder: home.join("schedules"), entries: Vec::new() }
    }

    /// Replaces the schedules. One that is new, or whose times changed, counts from `now`.
    pub async fn load(&mut self, files: &[Loaded], now: i64) {
        let mut old = std::mem::take(&mut self.entries);
        for file in files {
            for schedule in &file.program.schedules {
                let name = key_name(&schedule.key);
                let id = self.id(file, name).await;
                let known = old.iter().position(|entry| entry.id == id).map(|index| old.swap_remove(index).checkpoint);
                match self.entry(file, schedule, id, known, now).await {
                    Ok(entry) => self.entries.push(entry),
                    Err(reason) => note(format!("the schedule `{name}` will not fire: {reason}")),
                }
            }
        }
    }

    /// Flow's first release left the project out of an id. The first project to find such a checkpoint keeps that id, so
    /// that an old server beside it gives a tick the same run.
    async fn id(&self, file: &Loaded, name: &str) -> String {
        let (project, plain) = (file.program.project.as_deref(), id_of(None, &file.source, name));
        let own = id_of(project, &file.source, name);
        let is_free =
            |checkpoint: &Checkpoint| checkpoint.project.as_deref().is_none_or(|owner| Some(owner) == project);
        match Checkpoint::read(&self.path(&plain)).await {
            Ok(Some(checkpoint)) if is_free(&checkpoint) && !self.path(&own).exists() => plain,
            _ => own,
        }
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    async fn entry(
        &self,
        file: &Loaded,
        schedule: &Schedule,
        id: String,
        known: Option<Checkpoint>,
        now: i64,
    ) -> Result<Entry, String> {
        let timetable = Timetable::new(&schedule.cron, &schedule.timezone)?;
        let (path, times) = (self.path(&id), format!("{} {}", schedule.cron, schedule.timezone));
        let last = match if known.is_some() { Ok(known) } else { Checkpoint::read(&path).await } {
            Ok(last) => last,
            Err(error) if error.kind() == ErrorKind::Unsupported => return Err(format!("{}: {error}", path.display())),
            Err(error) => {
                note(format!("cannot read {}, so ticks until now are not made up: {error}", path.display()));
                None
            }
        };
        let mut checkpoint = match last {
            Some(last) if last.times == times => last,
            other => Checkpoint::new(times, now, other.and_then(|last| last.run)),
        };
        checkpoint.project = file.program.project.as_deref().map(str::to_owned);
        let wake = timetable.after(checkpoint.through);
        let entry = Entry { file: file.clone(), schedule: schedule.clone(), timetable, id, path, checkpoint, wake };
        entry.save().await;
        Ok(entry)
    }

    /// Starts a run for each schedule that is due, and gives the time of the next tick.
    pub async fn advance(&mut self, now: i64) -> Option<i64> {
        for entry in self.entries.iter_mut().filter(|entry| entry.wake.is_some_and(|wake| wake <= now)) {
            // Of several missed ticks, the last stands for all.
            let tick = entry.timetable.latest(now).max(entry.timetable.after(entry.checkpoint.through)).unwrap_or(now);
            if let Err(error) = entry.fire(&*self.service, tick).await {
                if let Some(wait_ms) = error.retry_after_ms {
                    entry.wake = Some(now.saturating_add_unsigned(wait_ms.div_ceil(1000).max(1)));
                    continue;
                }
                note(format!("the schedule `{}` could not start its flow: {error}", key_name(&entry.schedule.key)));
            }
            (entry.checkpoint.through, entry.wake) = (now, entry.timetable.after(now));
            entry.save().await;
        }
        self.entries.iter().filter_map(|entry| entry.wake).min()
    }
}

fn id_of(project: Option<&str>, source: &str, name: &str) -> String {
    let project = project.map(|project| format!("#{project}")).unwrap_or_default();
    let hash = Sha256::digest(format!("{}#{name}{project}", source.trim_start_matches("./")));
    let hash = const_hex::encode(&hash[..4]);
    format!("{}-{hash}", &name[..name.floor_char_boundary(MAX_NAME_BYTES)])
}

impl Entry {
    async fn fire(&mut self, service: &dyn Service, tick: i64) -> Res<()> {
        if let Some(last) = &self.checkpoint.run {
            match service.summary(last).await {
                Ok(run) if !run.status.has_ended() => {
                    note(format!(
                        "the schedule `{}` skips a tick: run {last} has not ended",
                        key_name(&self.schedule.key)
                    ));
                    return Ok(());
                }
                Err(error) if error.error_type != ErrorType::NotFound => return Err(error),
                _ => {}
            }
        }
        let Loaded { program, source } = self.file.clone();
        let arguments = schedule_input(&program, &self.schedule, |name| std::env::var(name).ok())?;
        let time = Timestamp::from_second(tick).unwrap_or_default().strftime("%Y%m%dT%H%M%SZ").to_string();
        // Saved first, so that after a crash this run still holds back the next.
        self.checkpoint.run = Some(format!("{time}-{}", self.id));
        self.save().await;
        let id = self.checkpoint.run.clone();
        match service.start(NewRun { id, source, ..NewRun::new(program, self.schedule.flow.clone(), arguments) }).await
        {
            // The tick has its run already. Having no room for it is a conflict too.
            Err(error) if error.error_type == ErrorType::Conflict && error.retry_after_ms.is_none() => Ok(()),
            started => started.map(drop),
        }
    }

    async fn save(&self) {
        if let Err(error) = self.checkpoint.write(&self.path).await {
            note(format!("cannot write {}: {error}", self.path.display()));
        }
    }
}
