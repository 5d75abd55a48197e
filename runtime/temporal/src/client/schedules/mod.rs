//! A file's `schedule`s as Temporal's.
//!
//! A schedule's id is `QUEUE.FILE.NAME`, with `.PROJECT` after it where another project had that first. Its runs' memo
//! names its project, and no other project changes it.

mod calendar;
mod owner;
mod requests;

use std::collections::HashSet;
use std::path::Path;

use flow_engine::{Loaded, Warn};
use flow_ir::{Record, key_name};
use flow_machine::Res;
use flow_protocol::FlowError;
use temporalio_common::protos::temporal::api::enums::v1::ScheduleOverlapPolicy;
use temporalio_common::protos::temporal::api::schedule::v1::schedule_action::Action;
use temporalio_common::protos::temporal::api::schedule::v1::{
    Schedule, ScheduleAction, SchedulePolicies, ScheduleSpec,
};

use self::calendar::calendars;
use self::owner::{Likeness, is_on, project_of};
use super::{Cluster, new_head};
use crate::store::Store;
use crate::wire::{self, Input, Overview, UNSTORED_BYTES};

/// How often a schedule is created while other servers keep taking its id.
const ATTEMPTS: usize = 3;

struct Wanted<'a> {
    /// `QUEUE.FILE.NAME`.
    name: String,
    project: &'a str,
    file: &'a Loaded,
    declared: &'a flow_ir::Schedule,
    arguments: Record,
    input: Input,
}

/// Where a schedule goes.
struct Destination {
    id: String,
    /// Its own earlier version.
    old: Option<Schedule>,
}

fn project(file: &Loaded) -> &str {
    file.program.project.as_deref().unwrap_or_default()
}

impl Cluster {
    /// Those of files that this process has never served are left alone, since they may be another server's.
    pub(super) async fn replace_schedules(&self, files: &[Loaded], warn: Warn) -> Res<()> {
        let mut wanted: Vec<Wanted> = Vec::new();
        for file in files {
            for declared in &file.program.schedules {
                let new = self.wanted(file, declared).await?;
                if wanted.iter().any(|other| (&other.name, other.project) == (&new.name, new.project)) {
                    return Err(FlowError::configuration(format!(
                        "two files would give a schedule the id {} on Temporal; rename one of them",
                        new.name
                    )));
                }
                wanted.push(new);
            }
        }
        let served = {
            let mut served = flow_os::locked(&self.0.served);
            served.extend(files.iter().map(|file| (self.prefix(file), project(file).to_owned())));
            served.clone()
        };
        let mut kept = HashSet::new();
        for wanted in &wanted {
            kept.insert(self.put_schedule(wanted, warn).await?);
        }
        for id in self.link().schedule_ids().await?.into_iter().filter(|id| !kept.contains(id)) {
            let projects: Vec<&String> = served.iter().filter(|it| id.starts_with(&it.0)).map(|it| &it.1).collect();
            if projects.is_empty() {
                continue;
            }
            let found = self.link().find_schedule(&id).await?.filter(|found| is_on(found, &self.link().queue));
            match found.as_ref().map(project_of) {
                Some(Some(owner)) if projects.contains(&&owner) => self.link().delete_schedule(id).await?,
                Some(None) => warn(&format!(
                    "warning: the schedule {id} on Temporal is not one of these files' and names no project, so it \
                     goes on firing. If it was this project's, {}",
                    how_to_delete(&id)
                )),
                _ => {}
            }
        }
        Ok(())
    }

    fn prefix(&self, file: &Loaded) -> String {
        let stem = Path::new(&file.source).file_stem().unwrap_or_default().to_string_lossy();
        format!("{}.{}.", self.link().queue, stem.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"))
    }

    async fn wanted<'a>(&self, file: &'a Loaded, declared: &'a flow_ir::Schedule) -> Res<Wanted<'a>> {
        let arguments = flow_machine::schedule_input(&file.program, declared, |name| std::env::var(name).ok())?;
        let overview = Overview { flow: declared.flow.clone(), source: file.source.clone(), ..Overview::default() };
        let input = self.input(new_head(overview), &file.program, &arguments, &[]).await?;
        let name = self.prefix(file) + key_name(&declared.key);
        Ok(Wanted { name, project: project(file), file, declared, arguments, input })
    }

    /// Gives its id.
    async fn put_schedule(&self, wanted: &Wanted<'_>, warn: Warn) -> Res<String> {
        for _ in 0..ATTEMPTS {
            let Destination { id, old } = self.destination(wanted).await?;
            let schedule = self.schedule(&id, wanted, warn).await?;
            if let Some(old) = old {
                // One that an operator has paused stays so.
                return self.link().update_schedule(&id, Schedule { state: old.state, ..schedule }).await.map(|()| id);
            }
            if !self.link().create_schedule(&id, schedule).await? {
                continue;
            }
            if id != wanted.name {
                warn(&format!(
                    "The schedule {} on Temporal is another project's, so this one is {id}, and both fire. If that is \
                     this project under an earlier name, {}",
                    wanted.name,
                    how_to_delete(&wanted.name)
                ));
            }
            return Ok(id);
        }
        Err(FlowError::configuration(format!("others keep changing the schedule {} on Temporal", wanted.name)))
    }

    async fn destination(&self, wanted: &Wanted<'_>) -> Res<Destination> {
        let Wanted { name, project, file, declared, arguments, .. } = wanted;
        let long = format!("{name}.{project}");
        if let Some(old) = self.link().find_schedule(&long).await? {
            return Ok(Destination { id: long, old: Some(old) });
        }
        let Some(old) = self.link().find_schedule(name).await? else {
            return Ok(Destination { id: name.clone(), old: None });
        };
        let likeness = match project_of(&old) {
            Some(owner) if owner == *project => Likeness::Same,
            Some(_) => Likeness::Different,
            None => owner::compare(&old, self.store(), &file.program, &declared.flow, arguments).await?,
        };
        match likeness {
            Likeness::Same => Ok(Destination { id: name.clone(), old: Some(old) }),
            Likeness::Different => Ok(Destination { id: long, old: None }),
            // To guess would either lose another project's schedule or fire this one's twice.
            Likeness::Unclear => Err(FlowError::configuration(format!(
                "the schedule {name} on Temporal names no project, and its program or input is not that of {}. If it \
                 is another project's, serve that one with this version of Flow first. If it is this project's, {}",
                file.source,
                how_to_delete(name)
            ))),
        }
    }

    async fn schedule(&self, id: &str, wanted: &Wanted<'_>, warn: Warn) -> Res<Schedule> {
        let Wanted { project, declared, input, .. } = wanted;
        // The store is cleaned up by age, and a schedule may be older than anything in it.
        let fits = wire::require_fit("", &input.clone().into_payloads(), false).is_ok();
        let store = if fits { Store::open(None)? } else { self.store().clone() };
        let mut run = super::requests::workflow(&store, &self.link().queue, id, input.clone()).await?;
        if !fits {
            warn(&format!(
                "warning: the program and input of the schedule {id} take over {} MiB, so they are in the store. Start \
                 this server more often than the store is cleaned up.",
                UNSTORED_BYTES >> 20
            ));
        }
        run.memo.get_or_insert_default().fields.insert(wire::PROJECT.to_owned(), wire::encode(project));
        let (structured_calendar, timezone_name) = (calendars(&declared.cron)?, declared.timezone.to_string());
        Ok(Schedule {
            spec: Some(ScheduleSpec { structured_calendar, timezone_name, ..Default::default() }),
            action: Some(ScheduleAction { action: Some(Action::StartWorkflow(run)) }),
            policies: Some(SchedulePolicies {
                overlap_policy: ScheduleOverlapPolicy::Skip.into(),
                ..Default::default()
            }),
            state: None,
        })
    }
}

fn how_to_delete(id: &str) -> String {
    format!("remove it with `temporal schedule delete --schedule-id {id}`")
}
