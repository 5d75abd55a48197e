//! Runs as Temporal lists and describes them, without their histories.

use std::cmp::Reverse;
use std::collections::HashSet;

use flow_engine::{Filter, Service, Status, Summary};
use flow_machine::Res;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::IntoRequest;
use temporalio_common::protos::temporal::api::enums::v1::{
    HistoryEventFilterType, PendingActivityState, PendingWorkflowTaskState, WorkflowExecutionStatus,
};
use temporalio_common::protos::temporal::api::workflow::v1::WorkflowExecutionInfo;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeWorkflowExecutionResponse, ListWorkflowExecutionsRequest,
};

use super::Cluster;
use super::facts::{End, forced_end};
use crate::unix_ms;
use crate::wire::{self, Overview};

const PAGE_RUNS: usize = 1000;
/// Longer than a run takes to move from a lost worker to another.
const PATIENCE_MS: i64 = 5000;

pub fn summary(
    id: String,
    overview: Overview,
    status: Status,
    started_unix_ms: i64,
    ended_unix_ms: Option<i64>,
) -> Summary {
    let mut run =
        Summary::new(id, overview.flow, overview.source, status, overview.created_unix_ms.unwrap_or(started_unix_ms));
    (run.tokens, run.cost_usd) = (overview.tokens, overview.cost_usd);
    run.updated_unix_ms = ended_unix_ms.unwrap_or(started_unix_ms).max(run.created_unix_ms);
    run
}

fn overview_of(info: &WorkflowExecutionInfo) -> Overview {
    info.memo.as_ref().and_then(|memo| wire::decode(memo.fields.get(wire::OVERVIEW)?).ok()).unwrap_or_default()
}

impl Cluster {
    /// The task queue's runs, newest first.
    pub(super) async fn list_runs(&self, filter: Filter, keep: fn(&Overview) -> bool) -> Res<Vec<Summary>> {
        let link = self.link();
        let sort_key = |run: &Summary| Reverse((run.created_unix_ms, run.id.clone()));
        let after = match &filter.before {
            Some(id) => Some(sort_key(&self.summary(id).await?)),
            None => None,
        };
        let is_open = |status: &Status| matches!(status, Status::Running | Status::Waiting);
        let only_open = !filter.statuses.is_empty() && filter.statuses.iter().all(is_open);
        let status = if only_open { "= 'Running'" } else { "!= 'ContinuedAsNew'" };
        let mut request = ListWorkflowExecutionsRequest {
            namespace: link.namespace.clone(),
            page_size: filter.limit.saturating_mul(2).clamp(100, PAGE_RUNS) as i32,
            query: format!(
                "WorkflowType = '{}' AND TaskQueue = '{}' AND ExecutionStatus {status}",
                wire::WORKFLOW,
                link.queue
            ),
            ..Default::default()
        };
        let (mut runs, mut observed) = (Vec::new(), HashSet::new());
        loop {
            let page =
                link.checked(link.connection.clone().list_workflow_executions(request.clone().into_request()).await)?;
            let oldest_end = page.executions.last().and_then(|info| info.close_time).map(|time| unix_ms(Some(time)));
            for info in page.executions {
                // A run that was resumed has several executions, and the latest comes first.
                if !observed.insert(info.execution.clone().unwrap_or_default().workflow_id)
                    || !keep(&overview_of(&info))
                {
                    continue;
                }
                let run = self.summarise(info).await?;
                let is_wanted = (filter.statuses.is_empty() || filter.statuses.contains(&run.status))
                    && filter.flow.as_ref().is_none_or(|flow| *flow == run.flow)
                    && after.as_ref().is_none_or(|after| *after < sort_key(&run));
                runs.extend(is_wanted.then_some(run));
            }
            runs.sort_by_cached_key(sort_key);
            runs.truncate(filter.limit);
            // Temporal lists the open first, and the rest by their end. A run starts before it ends.
            let is_full = runs.len() == filter.limit
                && runs.last().is_none_or(|last| oldest_end.is_some_and(|end| end < last.created_unix_ms));
            if is_full || page.next_page_token.is_empty() {
                return Ok(runs);
            }
            request.next_page_token = page.next_page_token;
        }
    }

    pub(super) async fn summarise(&self, info: WorkflowExecutionInfo) -> Res<Summary> {
        let (overview, execution) = (overview_of(&info), info.execution.clone().unwrap_or_default());
        let status = match info.status() {
            WorkflowExecutionStatus::Completed => Status::Succeeded,
            WorkflowExecutionStatus::Failed => Status::Failed,
            WorkflowExecutionStatus::Canceled => Status::Cancelled,
            WorkflowExecutionStatus::TimedOut => Status::Interrupted,
            WorkflowExecutionStatus::Terminated => {
                let (id, last) = (&execution.workflow_id, HistoryEventFilterType::CloseEvent);
                let events = self.link().events(id, &execution.run_id, Vec::new(), last).await?.history;
                match events.unwrap_or_default().events.pop().and_then(|event| forced_end(&event.attributes?)) {
                    Some(End::Cancelled) => Status::Cancelled,
                    _ => Status::Interrupted,
                }
            }
            _ if overview.waiting => Status::Waiting,
            _ => Status::Running,
        };
        let ended = info.close_time.map(|time| unix_ms(Some(time)));
        Ok(summary(execution.workflow_id, overview, status, unix_ms(info.start_time), ended))
    }

    /// Says what keeps a run from going on, if its workers do. `failure` is that of its last workflow task.
    pub(super) fn obstacle(&self, run: &DescribeWorkflowExecutionResponse, failure: Option<&str>) -> Option<String> {
        let failing = run.pending_activities.iter().filter(|activity| activity.attempt > 2);
        let failure = failure.or(failing.filter_map(|activity| Some(&*activity.last_failure.as_ref()?.message)).next());
        if let Some(failure) = failure {
            return Some(format!("a worker cannot go on with this run, and Temporal keeps trying: {failure}"));
        }
        if run.pending_workflow_task.as_ref().is_some_and(|task| task.attempt > 2) {
            return Some("workers keep running out of time or dying on this run, and Temporal keeps trying".to_owned());
        }
        let is_stale = |time| unix_ms(time) < flow_engine::unix_ms() - PATIENCE_MS;
        let task_waits = run.pending_workflow_task.as_ref().is_some_and(|task| {
            task.state() == PendingWorkflowTaskState::Scheduled && is_stale(task.original_scheduled_time)
        });
        let calls = Vec::from_iter(
            run.pending_activities.iter().filter(|it| it.state() != PendingActivityState::CancelRequested),
        );
        let calls_wait = !calls.is_empty()
            && calls.iter().all(|call| {
                call.state() == PendingActivityState::Scheduled
                    && is_stale(call.last_attempt_complete_time.or(call.scheduled_time))
            });
        let queue = &run.workflow_execution_info.as_ref()?.task_queue;
        (task_waits || calls_wait).then(|| {
            format!(
                "this run waits for a worker: on the task queue {queue}, none is running or all are busy; \
                 start one with `flow worker --temporal {} --temporal-queue {queue}`",
                self.link().address
            )
        })
    }
}
