//! The folder or bucket that workers and clients share, and the payloads that go there by reference.

use std::sync::Arc;
use std::time::Duration;

use flow_machine::Res;
use flow_protocol::{ErrorType, FlowError};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use temporalio_common::data_converters::{PayloadCodec, PayloadConversionError, SerializationContextData};
use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::wire::{self, INLINE_BYTES};
use crate::{explain, random_id};

/// In the metadata of a payload that holds a [`Reference`].
const REFERENCE: &str = "flowReference";
/// An older object is written again when it is used again, so that objects can be deleted by age.
const FRESH_MS: i64 = 24 * 3600 * 1000;
const TRANSFERS_AT_ONCE: usize = 8;

/// A clone is the same one.
#[derive(Clone)]
pub struct Store(Option<Arc<Backend>>);

pub struct Backend {
    pub objects: Arc<dyn ObjectStore>,
    /// As the user gave it.
    location: String,
}

#[derive(Serialize, Deserialize)]
struct Reference {
    sha256: String,
    bytes: usize,
    /// Only for the message to someone who has no store, or another.
    store: String,
}

impl Store {
    pub fn open(location: Option<String>) -> Res<Store> {
        let Some(location) = location else { return Ok(Store(None)) };
        let objects = objects_at(&location).map_err(|error| {
            FlowError::configuration(format!("the store {location} cannot be used: {}", explain(&*error)))
        })?;
        Ok(Store(Some(Arc::new(Backend { objects, location }))))
    }

    pub fn backend(&self) -> Option<&Backend> {
        self.0.as_deref()
    }

    /// Fails unless it can be written.
    pub async fn probe(&self) -> Res<()> {
        let Some(backend) = self.backend() else { return Ok(()) };
        let path = Path::from_iter(["v1", "probes", &random_id()]);
        backend.objects.put(&path, "probe".into()).await.map_err(|error| backend.error(&error))?;
        // Deleting may be forbidden, and Flow has no other need of it.
        drop(backend.objects.delete(&path).await);
        Ok(())
    }

    /// Gives a reference in place of a large payload.
    pub async fn deposit(&self, payload: Payload) -> Res<Payload> {
        let Some(backend) = self.backend().filter(|_| payload.data.len() > INLINE_BYTES) else { return Ok(payload) };
        let reference =
            Reference { sha256: sha256(&payload.data), bytes: payload.data.len(), store: backend.location.clone() };
        let path = value_path(&reference);
        if !backend.has_fresh(&path).await {
            backend.objects.put(&path, payload.data.into()).await.map_err(|error| backend.error(&error))?;
        }
        let mut payload = wire::encode(&reference);
        payload.metadata.insert(REFERENCE.to_owned(), b"1".to_vec());
        Ok(payload)
    }

    /// Gives the payload that a reference stands for.
    pub async fn withdraw(&self, payload: Payload) -> Res<Payload> {
        if !payload.metadata.contains_key(REFERENCE) {
            return Ok(payload);
        }
        let reference: Reference = wire::decode(&payload)?;
        let what = format!("a value that was put in {}", reference.store);
        let backend = self.backend().ok_or_else(|| wire::needs_store(&format!("reading {what}")))?;
        let read = async { backend.objects.get(&value_path(&reference)).await?.bytes().await };
        let data = read.await.map_err(|error| backend.read_error(&what, &error))?;
        if sha256(&data) != reference.sha256 {
            return Err(backend.damaged(&what));
        }
        Ok(wire::json_payload(data.into()))
    }

    pub async fn deposit_all(&self, payloads: Vec<Payload>) -> Res<Vec<Payload>> {
        futures::stream::iter(payloads).map(|it| self.deposit(it)).buffered(TRANSFERS_AT_ONCE).try_collect().await
    }

    pub async fn withdraw_all(&self, payloads: Vec<Payload>) -> Res<Vec<Payload>> {
        futures::stream::iter(payloads).map(|it| self.withdraw(it)).buffered(TRANSFERS_AT_ONCE).try_collect().await
    }
}

impl Backend {
    pub async fn has_fresh(&self, path: &Path) -> bool {
        let found = self.objects.head(path).await;
        found.is_ok_and(|object| flow_engine::unix_ms() - object.last_modified.timestamp_millis() < FRESH_MS)
    }

    pub fn error(&self, error: &(dyn std::error::Error + 'static)) -> FlowError {
        FlowError::configuration(format!("the store {} failed: {}", self.location, explain(error)))
    }

    pub fn read_error(&self, what: &str, error: &object_store::Error) -> FlowError {
        let object_store::Error::NotFound { .. } = error else { return self.error(error) };
        let advice = "every worker and client needs the same --temporal-store";
        FlowError::new(ErrorType::NotFound, format!("the store {} lacks {what}; {advice}", self.location))
    }

    pub fn damaged(&self, what: &str) -> FlowError {
        FlowError::configuration(format!("in the store {}, {what} does not match its checksum", self.location))
    }
}

type Coded = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

/// The workflow sees whole values, and so does no I/O.
impl PayloadCodec for Store {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Coded {
        let store = self.clone();
        Box::pin(async move { store.deposit_all(payloads).await.map_err(coding_error) })
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Coded {
        let store = self.clone();
        Box::pin(async move { store.withdraw_all(payloads).await.map_err(coding_error) })
    }
}

fn coding_error(error: FlowError) -> PayloadConversionError {
    PayloadConversionError::EncodingError(error.into())
}

fn objects_at(location: &str) -> Result<Arc<dyn ObjectStore>, Box<dyn std::error::Error>> {
    match location.split_once("://") {
        Some(("s3", rest)) => {
            flow_os::crypto_provider();
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            let retry = RetryConfig { max_retries: 6, retry_timeout: Duration::from_secs(30), ..Default::default() };
            let bucket = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry).build()?;
            Ok(Arc::new(PrefixStore::new(bucket, Path::parse(prefix)?)))
        }
        Some(_) => Err("give a folder, or s3://BUCKET/PREFIX".into()),
        // A folder is not made here: a volume that failed to mount must not pass for an empty store.
        None if !std::path::Path::new(location).is_dir() => Err("there is no such folder".into()),
        None => {
            let (shared, own) = (std::path::Path::new(location), std::path::Path::new(location).join("v1"));
            // A client may only be able to read the store.
            drop(std::fs::create_dir(&own));
            flow_os::private::restrict_to_writers(&own, shared);
            Ok(Arc::new(LocalFileSystem::new_with_prefix(location)?.with_fsync(true)))
        }
    }
}

fn value_path(reference: &Reference) -> Path {
    Path::from_iter(["v1", "values", &reference.sha256])
}

fn sha256(bytes: &[u8]) -> String {
    const_hex::encode(Sha256::digest(bytes))
}
