//! The requests that a client makes of Temporal about schedules.

use flow_machine::Res;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_common::protos::temporal::api::schedule::v1::Schedule;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    CreateScheduleRequest, DeleteScheduleRequest, DescribeScheduleRequest, ListSchedulesRequest, UpdateScheduleRequest,
};

use crate::random_id;
use crate::settings::Link;

impl Link {
    pub(super) async fn find_schedule(&self, id: &str) -> Res<Option<Schedule>> {
        let request = DescribeScheduleRequest { namespace: self.namespace.clone(), schedule_id: id.to_owned() };
        let answer = self.connection.clone().describe_schedule(request.into_request()).await;
        Ok(self.unless(Code::NotFound, answer)?.and_then(|found| found.schedule))
    }

    /// Gives `false` if the id is taken.
    pub(super) async fn create_schedule(&self, id: &str, schedule: Schedule) -> Res<bool> {
        let request = CreateScheduleRequest {
            namespace: self.namespace.clone(),
            schedule_id: id.to_owned(),
            schedule: Some(schedule),
            identity: self.connection.identity().to_owned(),
            request_id: random_id(),
            ..Default::default()
        };
        let answer = self.connection.clone().create_schedule(request.into_request()).await;
        Ok(self.unless(Code::AlreadyExists, answer)?.is_some())
    }

    pub(super) async fn update_schedule(&self, id: &str, schedule: Schedule) -> Res<()> {
        let request = UpdateScheduleRequest {
            namespace: self.namespace.clone(),
            schedule_id: id.to_owned(),
            schedule: Some(schedule),
            identity: self.connection.identity().to_owned(),
            request_id: random_id(),
            ..Default::default()
        };
        self.checked(self.connection.clone().update_schedule(request.into_request()).await).map(drop)
    }

    pub(super) async fn schedule_ids(&self) -> Res<Vec<String>> {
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

    pub(super) async fn delete_schedule(&self, schedule_id: String) -> Res<()> {
        let identity = self.connection.identity().to_owned();
        let request = DeleteScheduleRequest { namespace: self.namespace.clone(), schedule_id, identity };
        self.unless(Code::NotFound, self.connection.clone().delete_schedule(request.into_request()).await).map(drop)
    }
}
