//! Performs the calls that the machine asks for: models, MCP, HTTP, stores and files.
//!
//! Secrets get their values here and nowhere else, and are scrubbed from all that comes back.

mod browser;
mod context;
mod exec;
mod files;
mod http;
mod mail;
mod mcp;
mod model;
mod net;
mod oauth;
mod scrub;
mod secrets;
mod split;
mod sql;

use std::path::PathBuf;
use std::sync::Arc;

use flow_os::{SIZE_LIMIT, blocking, locked, too_large};
use flow_protocol::{Answer, Call, Effect, FlowError, ModelCall};
use futures::future::BoxFuture;

pub use context::{Context, Progress};
pub use files::FileStore;
pub use model::WireRequest;
pub use oauth::{SignIn, SignInTo};

/// The outside world, shared by all runs in a process. Making one does no I/O, and a clone is the same one.
#[derive(Clone)]
pub struct Effects(Arc<Shared>);

struct Shared {
    vault: secrets::SecretSource,
    files: FileStore,
    net: net::Net,
    logins: oauth::Logins,
    models: model::Models,
    servers: mcp::Servers,
    browsers: browser::Browsers,
    stores: flow_stores::Stores,
}

/// All that one call works with.
struct CallCx<'a> {
    shared: &'a Shared,
    secrets: secrets::Secrets<'a>,
    context: &'a Context,
}

impl Effects {
    /// Files and the embedded store go under `home`, and `secrets` gives a secret's value by its name.
    pub fn new(home: impl Into<PathBuf>, secrets: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Effects {
        let home: PathBuf = home.into();
        Effects::in_homes(home.clone(), home, secrets::SecretSource::new(Box::new(secrets)))
    }

    fn in_homes(home: PathBuf, logins_home: PathBuf, vault: secrets::SecretSource) -> Effects {
        Effects(Arc::new(Shared {
            vault,
            files: FileStore::new(&home),
            net: Default::default(),
            logins: oauth::Logins::new(logins_home),
            models: Default::default(),
            servers: Default::default(),
            browsers: Default::default(),
            stores: flow_stores::Stores::new(home),
        }))
    }

    /// Reads secrets from the process's environment.
    pub fn from_env(home: impl Into<PathBuf>) -> Effects {
        Effects::new(home, |name| std::env::var(name).ok())
    }

    /// As [`Effects::from_env`], for a `home` that is thrown away. A rotated refresh token must outlive it.
    pub fn with_logins_of(home: PathBuf, logins_home: PathBuf) -> Effects {
        let lookup = |name: &str| std::env::var(name).ok();
        Effects::in_homes(home, logins_home, secrets::SecretSource::new(Box::new(lookup)))
    }

    pub fn files(&self) -> &FileStore {
        &self.0.files
    }

    /// Fails as a call would if the secret is not set.
    pub fn require_secret(&self, name: &str) -> Result<(), FlowError> {
        self.0.vault.value_of(name).map(drop)
    }

    /// As [`Effects::perform`], for a call whose sort is known.
    pub async fn call<E: Effect>(&self, effect: E, context: &Context) -> Result<E::Reply, FlowError> {
        E::reply(self.perform(&effect.into_call(), context).await?)
    }

    /// Makes a call. Dropping the future cancels it.
    // The box keeps the code of every call in this crate. An `async fn` is compiled again in each crate that awaits it.
    #[inline(never)]
    pub fn perform<'a>(&'a self, call: &'a Call, context: &'a Context) -> BoxFuture<'a, Result<Answer, FlowError>> {
        Box::pin(self.dispatch(call, context))
    }

    async fn dispatch(&self, call: &Call, context: &Context) -> Result<Answer, FlowError> {
        let cx = &self.cx(context);
        // Each is boxed so that a call in flight holds its own state only, and not room for the largest.
        let answer = match call {
            Call::Model(call) => Box::pin(model::chat(cx, call)).await.map(|reply| Answer::Model(reply.into())),
            Call::Embed(call) => Box::pin(model::embed(cx, call)).await.map(Answer::Embed),
            Call::Media(call) => Box::pin(model::media::perform(cx, call)).await.map(|it| Answer::Media(it.into())),
            Call::Browser(call) => Box::pin(browser::perform(cx, call)).await.map(|it| Answer::Browser(it.into())),
            Call::Http(call) => Box::pin(http::perform(cx, call)).await.map(Answer::Http),
            Call::Exec(call) => Box::pin(exec::perform(cx, call)).await.map(Answer::Exec),
            Call::ListTools(server) => Box::pin(mcp::list_tools(cx, server)).await.map(Answer::Tools),
            Call::CallTool(call) => Box::pin(mcp::call_tool(cx, call)).await.map(Answer::Tool),
            Call::Store(call) => {
                let reveal = |secret: &_| cx.secrets.reveal(secret);
                Box::pin(self.0.stores.perform(call, &context.call_id, &reveal)).await.map(Answer::Store)
            }
            Call::Mail(call) => Box::pin(mail::perform(cx, call)).await.map(Answer::Mail),
            Call::Sql(call) => Box::pin(sql::perform(cx, call)).await.map(Answer::Sql),
            Call::Split(call) => Box::pin(split::perform(cx, call)).await.map(Answer::Split),
            Call::Document(call) => Box::pin(split::document(cx, call)).await.map(Answer::Document),
            Call::ReadText(call) => {
                let (files, call) = (self.files().clone(), call.clone());
                blocking(move || files.read_text(&call.file, call.encoding.as_deref())).await.map(Answer::Text)
            }
            Call::WriteText(call) => {
                let (files, call) = (self.files().clone(), call.clone());
                blocking(move || files.put(&call.name, call.text.as_bytes())).await.map(Answer::File)
            }
        };
        answer.map_err(|error| cx.secrets.scrub_error(error))
    }

    /// The first request that a call to a hosted model would make, with its secrets by name. Nothing is sent.
    pub async fn preview(&self, call: &ModelCall) -> Result<WireRequest, FlowError> {
        model::preview(&self.cx(&Context::new("")), call).await
    }

    /// Begins a person's sign-in. A login that needs none gets a token instead, and gives `None`.
    #[inline(never)]
    pub fn sign_in<'a>(&'a self, to: &'a SignInTo) -> BoxFuture<'a, Result<Option<SignIn>, FlowError>> {
        Box::pin(async move {
            let context = Context::new("");
            let cx = self.cx(&context);
            oauth::begin(&cx, to).await.map_err(|error| cx.secrets.scrub_error(error))
        })
    }

    /// Removes a login's stored tokens, and says whether there were any.
    #[inline(never)]
    pub fn forget_login<'a>(&'a self, to: &'a SignInTo) -> BoxFuture<'a, Result<bool, FlowError>> {
        Box::pin(async move { oauth::forget(&self.cx(&Context::new("")), to).await })
    }

    /// Stops the MCP servers and the browsers, and whatever they started.
    #[inline(never)]
    pub fn shutdown(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            tokio::join!(
                self.0.servers.stop(),
                self.0.browsers.stop(),
                self.0.stores.finish_cancelling(),
                self.0.logins.settle()
            );
        })
    }

    fn cx<'a>(&'a self, context: &'a Context) -> CallCx<'a> {
        CallCx { shared: &self.0, secrets: self.0.vault.for_call(), context }
    }
}
