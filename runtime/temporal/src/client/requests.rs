//! The requests that a client makes of Temporal about one workflow.

use std::collections::HashMap;

use flow_machine::Res;
use flow_protocol::FlowError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest, Response, Status};
use temporalio_common::protos::temporal::api::common::v1::{Memo, Payloads, WorkflowExecution, WorkflowType};
use temporalio_common::protos::temporal::api::enums::v1::{HistoryEventFilterType, WorkflowIdReusePolicy};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflow::v1::NewWorkflowExecutionInfo;
use temporalio_common::protos::temporal::api::workflowservice::v1::*;

use crate::random_id;
use crate::settings::{Link, refusal};
use crate::store::Store;
use crate::wire::{self, Input, Signal};
use crate::workflow::task_timeout;

/// A run as it is started now, or later by a schedule.
pub async fn workflow(store: &Store, queue: &str, id: &str, input: Input) -> Res<NewWorkflowExecutionInfo> {
    let memo = Memo { fields: HashMap::from([(wire::OVERVIEW.to_owned(), wire::encode(&input.head.overview))]) };
    let payloads = input.into_payloads();
    wire::require_fit("the program with its input", &payloads, store.backend().is_some())?;
    let bytes = payloads.iter().map(|payload| payload.data.len()).sum();
    Ok(NewWorkflowExecutionInfo {
        workflow_id: id.to_owned(),
        workflow_type: Some(WorkflowType { name: wire::WORKFLOW.to_owned() }),
        task_queue: Some(TaskQueue { name: queue.to_owned(), ..Default::default() }),
        input: Some(Payloads { payloads: store.deposit_all(payloads).await? }),
        workflow_task_timeout: task_timeout(0, bytes).try_into().ok(),
        memo: Some(memo),
        ..Default::default()
    })
}

/// With an empty `execution`, the latest.
fn execution_of(id: &str, execution: &str) -> Option<WorkflowExecution> {
    Some(WorkflowExecution { workflow_id: id.to_owned(), run_id: execution.to_owned() })
}

impl Link {
    pub fn checked<T>(&self, answer: Result<Response<T>, Status>) -> Res<T> {
        answer.map(Response::into_inner).map_err(|status| refusal(&self.address, &status))
    }

    /// `None` for a refusal with the code `expected`.
    pub fn unless<T>(&self, expected: Code, answer: Result<Response<T>, Status>) -> Res<Option<T>> {
        match answer {
            Err(status) if status.code() == expected => Ok(None),
            answer => self.checked(answer).map(Some),
        }
    }

    pub async fn require_namespace(&self) -> Res<()> {
        let request = DescribeNamespaceRequest { namespace: self.namespace.clone(), ..Default::default() };
        let found =
            self.unless(Code::NotFound, self.connection.clone().describe_namespace(request.into_request()).await)?;
        let missing = || format!("Temporal at {} has no namespace {:?}", self.address, self.namespace);
        found.map(drop).ok_or_else(|| FlowError::configuration(missing()))
    }

    /// Gives `false` if the id is taken.
    pub async fn start(&self, workflow: NewWorkflowExecutionInfo, reuse: WorkflowIdReusePolicy) -> Res<bool> {
        let request = StartWorkflowExecutionRequest {
            namespace: self.namespace.clone(),
            workflow_id: workflow.workflow_id,
            workflow_type: workflow.workflow_type,
            task_queue: workflow.task_queue,
            input: workflow.input,
            workflow_task_timeout: workflow.workflow_task_timeout,
            memo: workflow.memo,
            identity: self.connection.identity().to_owned(),
            request_id: random_id(),
            workflow_id_reuse_policy: reuse.into(),
            ..Default::default()
        };
        let answer = self.connection.clone().start_workflow_execution(request.into_request()).await;
        Ok(self.unless(Code::AlreadyExists, answer)?.is_some())
    }

    /// A workflow that is not Flow's is unknown.
    pub async fn describe(&self, id: &str, execution: &str) -> Res<DescribeWorkflowExecutionResponse> {
        let unknown = || flow_engine::unknown_run(id);
        if id.is_empty() {
            return Err(unknown());
        }
        let request = DescribeWorkflowExecutionRequest {
            namespace: self.namespace.clone(),
            execution: execution_of(id, execution),
        };
        let answer = self.connection.clone().describe_workflow_execution(request.into_request()).await;
        let found = self.unless(Code::NotFound, answer)?.ok_or_else(unknown)?;
        match found.workflow_execution_info.as_ref().and_then(|info| Some(&*info.r#type.as_ref()?.name)) {
            Some(wire::WORKFLOW) => Ok(found),
            Some(kind) if kind.starts_with(wire::ANY_WORKFLOW) => Err(wire::newer_run(id)),
            _ => Err(unknown()),
        }
    }

    /// Waits for the events after `token`, but may give none.
    pub async fn events(
        &self,
        id: &str,
        execution: &str,
        token: Vec<u8>,
        filter: HistoryEventFilterType,
    ) -> Res<GetWorkflowExecutionHistoryResponse> {
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.namespace.clone(),
            execution: execution_of(id, execution),
            next_page_token: token,
            wait_new_event: true,
            history_event_filter_type: filter.into(),
            skip_archival: true,
            ..Default::default()
        };
        let answer = self.connection.clone().get_workflow_execution_history(request.into_request()).await;
        self.unless(Code::NotFound, answer)?.ok_or_else(|| flow_engine::unknown_run(id))
    }

    /// Does nothing to a run that has ended.
    pub async fn signal(&self, id: &str, signal: &Signal) -> Res<()> {
        let request = SignalWorkflowExecutionRequest {
            namespace: self.namespace.clone(),
            workflow_execution: execution_of(id, ""),
            signal_name: wire::DECIDE.to_owned(),
            input: Some(Payloads { payloads: vec![wire::encode(signal)] }),
            identity: self.connection.identity().to_owned(),
            request_id: random_id(),
            ..Default::default()
        };
        let answer = self.connection.clone().signal_workflow_execution(request.into_request()).await;
        self.unless(Code::NotFound, answer).map(drop)
    }

    /// Gives `false` if the run had ended.
    pub async fn terminate(&self, id: &str, reason: &str) -> Res<bool> {
        let request = TerminateWorkflowExecutionRequest {
            namespace: self.namespace.clone(),
            workflow_execution: execution_of(id, ""),
            reason: reason.to_owned(),
            identity: self.connection.identity().to_owned(),
            ..Default::default()
        };
        let answer = self.connection.clone().terminate_workflow_execution(request.into_request()).await;
        Ok(self.unless(Code::NotFound, answer)?.is_some())
    }
}
