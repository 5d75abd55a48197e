//! Starting runs, and going on with them.

use std::path::PathBuf;
use std::sync::Arc;

use flow_effects::Effects;
use flow_engine::{Approval, Ending, Engine, Followed, NewRun, Options, Verdict, run_id};
use flow_machine::{Res, parse_json, read_arguments};
use flow_protocol::{ErrorType, FlowError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::task::{AbortOnDropHandle, LocalPoolHandle};

use crate::functions::{Functions, Host};
use crate::{Error, FunctionError, Program, Result};

/// Runs any number of flows at once, on a thread of its own. A clone is the same runtime.
///
/// Dropping the future of a run stops the run as a crash would, so that it can be resumed.
#[derive(Clone)]
pub struct Runtime {
    engine: Engine,
    effects: Effects,
    functions: Arc<Functions>,
    /// A run cannot move between threads, and callers' futures must be able to.
    thread: LocalPoolHandle,
}

/// Sets up a [`Runtime`].
pub struct Builder {
    home: PathBuf,
    journalled: bool,
    functions: Functions,
}

/// How far a run got without failing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// With the flow's output, as `flow run` prints it.
    Finished(Value),
    /// Nothing can go on until [`Runtime::decide`] settles one of these.
    Waiting(Vec<Request>),
}

/// A question to a person.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    pub run: String,
    pub id: String,
    /// The path of the node that asks.
    pub node: String,
    pub message: String,
    pub details: Value,
}

/// A person's answer to a [`Request`].
#[derive(Clone, Debug)]
pub struct Decision(flow_machine::Decision);

impl Decision {
    pub fn approve() -> Decision {
        Decision(flow_machine::Decision { approved: true, by: None, comment: None })
    }

    pub fn reject() -> Decision {
        Decision(flow_machine::Decision { approved: false, by: None, comment: None })
    }

    pub fn by(self, person: impl Into<String>) -> Decision {
        Decision(flow_machine::Decision { by: Some(person.into()), ..self.0 })
    }

    pub fn comment(self, text: impl Into<String>) -> Decision {
        Decision(flow_machine::Decision { comment: Some(text.into()), ..self.0 })
    }
}

impl Builder {
    /// Lends a function to `hostCall` nodes. It runs on the runtime's thread, so it must not block.
    pub fn function<I: DeserializeOwned, O: Serialize, Work>(
        mut self,
        name: &str,
        function: impl Fn(I) -> Work + Send + Sync + 'static,
    ) -> Builder
    where
        Work: Future<Output = std::result::Result<O, FunctionError>> + Send + 'static,
    {
        self.functions.add(name, function);
        self
    }

    /// Runs then leave no record, so they cannot be resumed or wait for a person.
    pub fn without_journal(self) -> Builder {
        Builder { journalled: false, ..self }
    }

    /// Opens the journal, or makes one.
    pub fn build(self) -> Result<Runtime> {
        let (effects, functions) = (Effects::from_env(&self.home), Arc::new(self.functions));
        let host = Host { effects: effects.clone(), functions: functions.clone() };
        let engine = match self.journalled {
            true => Engine::open(&self.home, host).map_err(Error::new)?,
            false => Engine::without_journal(host),
        };
        Ok(Runtime { engine, effects, functions, thread: LocalPoolHandle::new(1) })
    }
}

impl Runtime {
    /// `home` is the folder for the journal, memories and files, as `FLOW_HOME` is for the `flow` command.
    pub fn builder(home: impl Into<PathBuf>) -> Builder {
        Builder { home: home.into(), journalled: true, functions: Functions::default() }
    }

    /// Runs a flow under a random id. `arguments` is an object, as for `flow run --input`.
    pub async fn run(&self, program: &Program, flow: &str, arguments: impl Serialize) -> Result<Outcome> {
        self.run_as(&run_id(None).map_err(Error::new)?, program, flow, arguments).await
    }

    /// As [`Runtime::run`], under a new id by which the run can be resumed after a crash.
    pub async fn run_as(&self, id: &str, program: &Program, flow: &str, arguments: impl Serialize) -> Result<Outcome> {
        let new = NewRun { id: Some(id.to_owned()), ..self.prepare(program, flow, arguments).map_err(Error::new)? };
        self.drive(id, async |engine, _| engine.start(new, Options::default()).await.map(Followed::from)).await
    }

    /// Goes on with a run that was interrupted, waits or failed. No finished call is made again.
    pub async fn resume(&self, run: &str) -> Result<Outcome> {
        self.drive(run, async |engine, run| engine.resume(&run, Options::default()).await.map(Followed::from)).await
    }

    /// Records a decision, and goes on with the run. It is an `APPROVAL_TIMEOUT` if the request has expired.
    pub async fn decide(&self, run: &str, request: &str, decision: Decision) -> Result<Outcome> {
        let request = request.to_owned();
        self.drive(run, async |engine, run| {
            engine.check_secrets(&run)?;
            let approval = engine.decide(&run, Some(request), decision.0).await?;
            if approval.verdict == Some(Verdict::Expired) {
                let message =
                    format!("request {} has expired; resume the run to go on without it", approval.question.id);
                return Err(FlowError::new(ErrorType::ApprovalTimeout, message));
            }
            engine.follow(&run, Options::default()).await
        })
        .await
    }

    /// Stops the MCP servers and browsers that runs have started.
    pub async fn shutdown(self) {
        let effects = self.effects;
        drop(self.thread.spawn_pinned(async move || effects.shutdown().await).await);
    }

    fn prepare(&self, program: &Program, flow: &str, arguments: impl Serialize) -> Res<NewRun> {
        let key = program.ir.entry(flow).map_err(|message| FlowError::new(ErrorType::NotFound, message))?;
        let flow = &program.ir.flows[key];
        self.functions.require(&program.functions)?;
        let json = serde_json::to_string(&arguments).map_err(|error| FlowError::validation(error.to_string()))?;
        let files = self.effects.files().for_program(&program.ir, &program.folder);
        let special = |ty: &_, value: &_| files.read_argument(ty, value);
        let arguments = read_arguments(&program.ir, &flow.signature.params, &parse_json(&json)?, Some(&special))?;
        Ok(NewRun { source: program.origin.clone(), ..NewRun::new(program.ir.clone(), key.clone(), arguments) })
    }

    async fn drive<Opening: Future<Output = Res<Followed>> + 'static>(
        &self,
        run: &str,
        open: impl FnOnce(Engine, String) -> Opening + Send + 'static,
    ) -> Result<Outcome> {
        let (engine, files, id) = (self.engine.clone(), self.effects.files().clone(), run.to_owned());
        let task = self.thread.spawn_pinned(async move || {
            let ending = match open(engine, id.clone()).await.map_err(Error::new)? {
                Followed::Run(mut run) => run.follow(&|| {}).await.map_err(|error| Error::of_run(error, &id))?,
                Followed::Ended(_, ending) => ending,
            };
            match ending {
                Ending::Finished(Ok(output)) => Ok(Outcome::Finished(files.json_with_paths(&output))),
                Ending::Waiting(all) => Ok(Outcome::Waiting(all.into_iter().map(|it| request(&id, it)).collect())),
                Ending::Finished(Err(error)) | Ending::Cancelled(error) => Err(Error::of_run(error, &id)),
                Ending::Stopped => Err(Error::of_run(FlowError::internal("the run was stopped"), &id)),
            }
        });
        AbortOnDropHandle::new(task)
            .await
            .map_err(|error| Error::of_run(FlowError::internal(error.to_string()), run))?
    }
}

fn request(run: &str, Approval { node, question, .. }: Approval) -> Request {
    Request { run: run.to_owned(), id: question.id, node, message: question.message, details: question.details }
}
