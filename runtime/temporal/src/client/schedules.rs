//! A file's `schedule`s as Temporal's.

use std::collections::HashSet;
use std::path::Path;
use std::sync::PoisonError;

use croner::Cron;
use flow_engine::Loaded;
use flow_ir::key_name;
use flow_machine::Res;
use flow_protocol::FlowError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_common::protos::temporal::api::enums::v1::ScheduleOverlapPolicy;
use temporalio_common::protos::temporal::api::schedule::v1::schedule_action::Action;
use temporalio_common::protos::temporal::api::schedule::v1::{
    Range, Schedule, ScheduleAction, SchedulePolicies, ScheduleSpec, StructuredCalendarSpec,
};
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    CreateScheduleRequest, DeleteScheduleRequest, DescribeScheduleRequest, ListSchedulesRequest, UpdateScheduleRequest,
};

use super::{Cluster, new_head, requests};
use crate::random_id;
use crate::settings::Link;
use crate::wire::Card;

impl Cluster {
    /// A schedule's id is `QUEUE.FILE.NAME`. Those of files that this process has never served are left alone, since
    /// they may be another server's.
    pub(super) async fn replace_schedules(&self, files: &[Loaded]) -> Res<()> {
        let mut wanted = Vec::new();
        for file in files {
            for schedule in &file.program.schedules {
                let id = format!("{}.{}", self.prefix(file), key_name(&schedule.key));
                if wanted.iter().any(|(other, _)| *other == id) {
                    let problem =
                        format!("two files would give a schedule the id {id} on Temporal; rename one of them");
                    return Err(FlowError::configuration(problem));
                }
                let schedule = self.schedule(&id, file, schedule).await?;
                wanted.push((id, schedule));
            }
        }
        let served = {
            let mut served = self.0.served.lock().unwrap_or_else(PoisonError::into_inner);
            served.extend(files.iter().map(|file| self.prefix(file)));
            served.clone()
        };
        let kept: HashSet<String> = wanted.iter().map(|(id, _)| id.clone()).collect();
        for (id, schedule) in wanted {
            self.link().put_schedule(id, schedule).await?;
        }
        for id in self.link().schedule_ids().await? {
            if !kept.contains(&id) && id.rsplit_once('.').is_some_and(|(prefix, _)| served.contains(prefix)) {
                self.link().delete_schedule(id).await?;
            }
        }
        Ok(())
    }

    fn prefix(&self, file: &Loaded) -> String {
        let stem = Path::new(&file.source).file_stem().unwrap_or_default().to_string_lossy();
        format!("{}.{}", self.link().queue, stem.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"))
    }

    async fn schedule(&self, id: &str, file: &Loaded, schedule: &flow_ir::Schedule) -> Res<Schedule> {
        let arguments = flow_machine::schedule_input(&file.program, schedule, |name| std::env::var(name).ok())?;
        let card = Card { flow: schedule.flow.clone(), source: file.source.clone(), ..Card::default() };
        let input = self.input(new_head(card), &file.program, &arguments, &[]).await?;
        let run = requests::workflow(self.store(), &self.link().queue, id, input).await?;
        let (structured_calendar, timezone_name) = (calendars(&schedule.cron)?, schedule.timezone.to_string());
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

impl Link {
    /// One that an operator has paused stays so.
    async fn put_schedule(&self, schedule_id: String, mut schedule: Schedule) -> Res<()> {
        let (mut connection, namespace) = (self.connection.clone(), self.namespace.clone());
        let request = DescribeScheduleRequest { namespace: namespace.clone(), schedule_id: schedule_id.clone() };
        let old = self.unless(Code::NotFound, connection.describe_schedule(request.into_request()).await)?;
        let (identity, request_id) = (connection.identity().to_owned(), random_id());
        let Some(old) = old else {
            let schedule = Some(schedule);
            let request =
                CreateScheduleRequest { namespace, schedule_id, schedule, identity, request_id, ..Default::default() };
            return self
                .unless(Code::AlreadyExists, connection.create_schedule(request.into_request()).await)
                .map(drop);
        };
        schedule.state = old.schedule.and_then(|old| old.state);
        let schedule = Some(schedule);
        let request =
            UpdateScheduleRequest { namespace, schedule_id, schedule, identity, request_id, ..Default::default() };
        self.checked(connection.update_schedule(request.into_request()).await).map(drop)
    }

    async fn schedule_ids(&self) -> Res<Vec<String>> {
        let mut request = ListSchedulesRequest { namespace: self.namespace.clone(), ..Default::default() };
        let mut ids = Vec::new();
        loop {
            let page = self.checked(self.connection.clone().list_schedules(request.clone().into_request()).await)?;
            ids.extend(page.schedules.into_iter().map(|schedule| schedule.schedule_id));
            if page.next_page_token.is_empty() {
                return Ok(ids);
            }
            request.next_page_token = page.next_page_token;
        }
    }

    async fn delete_schedule(&self, schedule_id: String) -> Res<()> {
        let identity = self.connection.identity().to_owned();
        let request = DeleteScheduleRequest { namespace: self.namespace.clone(), schedule_id, identity };
        self.unless(Code::NotFound, self.connection.clone().delete_schedule(request.into_request()).await).map(drop)
    }
}

/// The times that the embedded engine would take the pattern for. Temporal reads the same text otherwise.
fn calendars(pattern: &str) -> Res<Vec<StructuredCalendarSpec>> {
    let unreadable = |error| FlowError::configuration(format!("{pattern:?} is not a cron pattern: {error}"));
    let pattern = pattern.parse::<Cron>().map_err(unreadable)?.pattern;
    let calendar = |days: Vec<u16>, weekdays: Vec<u16>| StructuredCalendarSpec {
        second: ranges(pattern.seconds.values()),
        minute: ranges(pattern.minutes.values()),
        hour: ranges(pattern.hours.values()),
        day_of_month: ranges(days),
        month: ranges(pattern.months.values()),
        day_of_week: ranges(weekdays.into_iter().map(|day| day % 7).collect()),
        ..Default::default()
    };
    let (days, weekdays) = (pattern.days.values(), pattern.days_of_week.values());
    Ok(match pattern.is_dom_wildcard() || pattern.is_dow_wildcard() {
        true => vec![calendar(days, weekdays)],
        // Cron takes a day that matches either field, and a calendar one that matches both.
        false => vec![calendar(days, (0..7).collect()), calendar((1..=31).collect(), weekdays)],
    })
}

fn ranges(values: Vec<u16>) -> Vec<Range> {
    let runs = values.chunk_by(|value, next| value + 1 == *next);
    runs.map(|run| Range { start: run[0].into(), end: run[run.len() - 1].into(), step: 1 }).collect()
}
