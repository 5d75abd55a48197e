//! Where memories are kept: SQLite, PostgreSQL, MongoDB, Milvus and Neo4j, behind one narrow interface. Also a user's own SQL.

mod backend;
#[cfg(feature = "milvus")]
mod milvus;
#[cfg(feature = "mongodb")]
mod mongo;
#[cfg(feature = "neo4j")]
mod neo4j;
mod operations;
mod postgres;
mod projects;
mod rows;
mod sql;
mod sqlite;
mod vectors;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_ir::Secret;
use flow_os::locked;
use flow_protocol::{ErrorType, FlowError, Store, StoreCall, StoreReply};
use tokio::sync::{OnceCell, watch};

use crate::backend::Backend;
use crate::postgres::pool::Pool;
use crate::projects::Projects;

/// The embedded store's file, in Flow's home.
pub const EMBEDDED_FILE: &str = "memory.sqlite";
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const CALL_LIMIT: Duration = Duration::from_secs(300);

type Res<T> = Result<T, FlowError>;
type Reveal<'a> = dyn Fn(&Secret) -> Res<String> + Sync + 'a;

#[derive(Default)]
struct SharedStore {
    backend: OnceCell<Box<dyn Backend>>,
    projects: Projects,
    pool: Mutex<Option<Arc<Pool>>>,
}

impl SharedStore {
    /// Memories and statements share their connections to PostgreSQL.
    fn pool(&self, url: &str) -> Res<Arc<Pool>> {
        let mut pool = locked(&self.pool);
        let own = pool.clone().map_or_else(|| Pool::new(url).map(Arc::new), Ok)?;
        *pool = Some(Arc::clone(&own));
        Ok(own)
    }
}

/// Each store is opened at its first use, and then shared.
pub struct Stores {
    home: PathBuf,
    open: Mutex<HashMap<Store, Arc<SharedStore>>>,
    /// Has a receiver for each statement that a server may be running.
    at_work: watch::Sender<()>,
}

impl Stores {
    pub fn new(home: impl Into<PathBuf>) -> Stores {
        Stores { home: home.into(), open: Mutex::default(), at_work: watch::Sender::new(()) }
    }

    /// `reveal` gives the value of a secret. Errors may quote a server, so the caller scrubs them.
    pub async fn perform(&self, call: &StoreCall, call_id: &str, reveal: &Reveal<'_>) -> Res<StoreReply> {
        let shared = self.shared(&call.store);
        let work = async {
            let connect = || within(CONNECT_LIMIT * 3, self.connect(&call.store, reveal));
            let backend = &**shared.backend.get_or_try_init(connect).await?;
            match &call.project {
                Some(project) => shared.projects.perform(backend, call, project, call_id).await,
                None => operations::perform(backend, call, call_id).await,
            }
        };
        let reply = within(CALL_LIMIT, work).await.map_err(|error| self.named(&call.store, error))?;
        Ok(StoreReply { call_id: call_id.to_owned(), ..reply })
    }

    fn shared(&self, store: &Store) -> Arc<SharedStore> {
        Arc::clone(locked(&self.open).entry(store.clone()).or_default())
    }

    fn named(&self, store: &Store, error: FlowError) -> FlowError {
        FlowError { message: format!("{}: {}", self.name_of(store), error.message), ..error }
    }

    async fn connect(&self, store: &Store, reveal: &Reveal<'_>) -> Res<Box<dyn Backend>> {
        // A value from a file or a pipe often ends in a line break.
        let reveal = |secret| reveal(secret).map(|value| value.trim().to_owned());
        Ok(match store {
            Store::Sqlite { path } => Box::new(sqlite::Sqlite::new(self.file(path.as_deref()), path.is_none())),
            Store::Postgres { url } => {
                let pool = self.shared(store).pool(&reveal(url)?)?;
                Box::new(postgres::Postgres::connect(pool).await?)
            }
            #[cfg(feature = "mongodb")]
            Store::Mongodb { url, database } => Box::new(mongo::Mongo::connect(&reveal(url)?, database).await?),
            #[cfg(feature = "milvus")]
            Store::Milvus { url, token } => {
                Box::new(milvus::Milvus::new(&reveal(url)?, token.as_ref().map(reveal).transpose()?)?)
            }
            #[cfg(feature = "neo4j")]
            Store::Neo4j { url, user, password } => {
                Box::new(neo4j::Neo4j::connect(&reveal(url)?, user, &reveal(password)?).await?)
            }
            #[allow(unreachable_patterns, reason = "for builds that lack a feature")]
            _ => {
                let feature = self.name_of(store).to_lowercase();
                return Err(FlowError::configuration(format!(
                    "This build of Flow lacks the driver. Build it with `--features {feature}`."
                )));
            }
        })
    }

    fn file(&self, path: Option<&str>) -> PathBuf {
        path.map_or_else(|| self.home.join(EMBEDDED_FILE), PathBuf::from)
    }

    /// Never a URL, which may hold a password.
    fn name_of(&self, store: &Store) -> String {
        match store {
            Store::Sqlite { path } => self.file(path.as_deref()).display().to_string(),
            Store::Postgres { .. } => "PostgreSQL".into(),
            Store::Mongodb { .. } => "MongoDB".into(),
            Store::Milvus { .. } => "Milvus".into(),
            Store::Neo4j { .. } => "Neo4j".into(),
        }
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Res<T>>) -> Res<T> {
    let late = |_| transient(format!("No answer in {} seconds.", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

fn transient(message: impl Into<String>) -> FlowError {
    FlowError::new(ErrorType::UpstreamToolError, message)
}
