//! The store that `flow memory` works on.

use std::collections::HashMap;
use std::path::Path;

use flow_effects::{Context, Effects};
use flow_ir::Secret;
use flow_protocol::{FlowError, Found, Partition, Read, Store, StoreCall, StoreOperation, StoreReply};
use percent_encoding::percent_decode_str;

use crate::exit::Stop;
use crate::running::home;

#[derive(clap::Args)]
pub struct Location {
    /// A SQLite file, or a URL: postgres://, mongodb://, bolt:// or neo4j:// with USER:PASSWORD@, or Milvus's http(s)://
    /// with any TOKEN@ [default: the embedded store]
    #[arg(long, global = true, env = "FLOW_STORE", hide_env_values = true, value_name = "FILE|URL")]
    store: Option<String>,

    /// MongoDB's database
    #[arg(long, global = true, value_name = "NAME")]
    database: Option<String>,
}

pub struct OpenStore {
    /// Never a URL, which may hold a password.
    pub name: String,
    store: Store,
    effects: Effects,
}

impl Location {
    pub fn open(self) -> Result<OpenStore, Stop> {
        // They are passed as secrets, which keeps their values out of errors.
        let mut secrets = HashMap::new();
        let mut secret = |name: &'static str, value: &str| {
            secrets.insert(name, value.to_owned());
            Secret::variable(name)
        };
        let given = self.store.as_deref().filter(|given| !given.is_empty());
        let (name, store) = match given.map(|given| (given, given.split_once("://"))) {
            None => (home::path().display().to_string(), Store::Sqlite { path: None }),
            Some((path, None)) if Path::new(path).is_file() => (path.into(), Store::Sqlite { path: Some(path.into()) }),
            Some((_, None)) => return Err(Stop::Usage("--store is neither a file that exists nor a URL".into())),
            Some((url, Some((scheme, rest)))) => {
                let (login, address) = rest.rsplit_once('@').unwrap_or(("", rest));
                let (bare, decode) =
                    (format!("{scheme}://{address}"), |text| percent_decode_str(text).decode_utf8_lossy());
                let store = match scheme.split('+').next().unwrap_or(scheme) {
                    "postgres" | "postgresql" => Store::Postgres { url: secret("URL", url) },
                    "mongodb" => {
                        let database = self.database.ok_or_else(|| Stop::Usage("MongoDB needs --database".into()))?;
                        Store::Mongodb { url: secret("URL", url), database }
                    }
                    "http" | "https" => {
                        let token = (!login.is_empty()).then(|| secret("TOKEN", &decode(login)));
                        Store::Milvus { url: secret("URL", &bare), token }
                    }
                    "bolt" | "neo4j" => {
                        let missing = || Stop::Usage(format!("write the store as {scheme}://USER:PASSWORD@HOST"));
                        let (user, password) = login.split_once(':').ok_or_else(missing)?;
                        let password = secret("PASSWORD", &decode(password));
                        Store::Neo4j { url: secret("URL", &bare), user: decode(user).into(), password }
                    }
                    _ => return Err(Stop::Usage(format!("no store has {scheme}:// URLs; see `flow memory --help`"))),
                };
                ("that store".into(), store)
            }
        };
        Ok(OpenStore { name, store, effects: Effects::new(home::path(), move |name| secrets.get(name).cloned()) })
    }
}

impl OpenStore {
    pub async fn perform(&self, partition: &Partition, operation: StoreOperation) -> Result<StoreReply, FlowError> {
        let call = StoreCall::new(self.store.clone(), partition.clone(), operation);
        self.effects.call(call, &Context::new("flow memory")).await
    }

    pub async fn read(&self, partition: &Partition, read: Read) -> Result<Vec<Found>, FlowError> {
        Ok(self.perform(partition, StoreOperation::Read(read)).await?.found)
    }
}
