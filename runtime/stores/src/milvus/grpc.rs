//! Calls to Milvus: each is one message out and one back, on the HTTP/2 client that Flow has already.

use base64::prelude::{BASE64_STANDARD, Engine};
use flow_os::root_cause;
use flow_protocol::FlowError;
use prost::Message;
use url::Url;

use super::messages::{Reply, Status};
use crate::{CONNECT_LIMIT, Res, transient};

pub(super) struct Grpc {
    client: reqwest::Client,
    url: Url,
    /// The path of the URL, if it has one.
    database: Option<String>,
    token: Option<String>,
}

impl Grpc {
    pub fn new(url: &str, token: Option<String>) -> Res<Grpc> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| FlowError::configuration("Its `url` is not like http://host:19530."))?;
        flow_os::crypto_provider();
        let builder = reqwest::Client::builder().http2_prior_knowledge().connect_timeout(CONNECT_LIMIT);
        let builder = if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
        let client = builder.redirect(reqwest::redirect::Policy::none()).build();
        let client = client.map_err(|error| FlowError::configuration(format!("{}.", root_cause(&error))))?;
        let database = Some(url.path().trim_matches('/').to_owned()).filter(|name| !name.is_empty());
        Ok(Grpc { client, url, database, token })
    }

    /// For a method whose whole reply is a status.
    pub async fn command(&self, method: &str, request: impl Message) -> Res<()> {
        check(decode(&self.exchange(method, request).await?)?)
    }

    pub async fn call<T: Message + Default>(&self, method: &str, request: impl Message) -> Res<T> {
        let bytes = self.exchange(method, request).await?;
        check(decode::<Reply>(&bytes)?.status.unwrap_or_default())?;
        decode(&bytes)
    }

    async fn exchange(&self, method: &str, request: impl Message) -> Res<Vec<u8>> {
        let mut url = self.url.clone();
        url.set_path(&format!("milvus.proto.milvus.MilvusService/{method}"));
        let frame = [&[0][..], &(request.encoded_len() as u32).to_be_bytes(), &request.encode_to_vec()].concat();
        let mut request = self.client.post(url).header("content-type", "application/grpc").header("te", "trailers");
        if let Some(token) = &self.token {
            request = request.header("authorization", BASE64_STANDARD.encode(token));
        }
        if let Some(database) = &self.database {
            request = request.header("dbname", database);
        }
        let unreachable =
            |error: reqwest::Error| transient(format!("Cannot reach it: {}.", root_cause(&error.without_url())));
        let response = request.body(frame).send().await.map_err(unreachable)?;
        // A call that fails in gRPC itself has no body, so its status comes with the headers.
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let message = format!("{method} failed: {}", header("grpc-message").replace("%20", " "));
        match header("grpc-status") {
            "" | "0" => {}
            // Invalid, forbidden, unimplemented and unauthenticated.
            "3" | "7" | "12" | "16" => return Err(FlowError::configuration(message)),
            _ => return Err(transient(message)),
        }
        let status = response.status();
        match response.bytes().await.map_err(unreachable)?.split_first_chunk::<5>() {
            Some((_, message)) if status.is_success() => Ok(message.into()),
            _ => Err(transient(format!("It gave no answer to {method}, with the HTTP status {status}."))),
        }
    }
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Res<T> {
    T::decode(bytes).map_err(|error| transient(format!("Its answer makes no sense: {error}.")))
}

fn check(status: Status) -> Res<()> {
    match status {
        Status { code: 0, error_code: 0, .. } => Ok(()),
        Status { retriable: true, reason, .. } => Err(transient(reason)),
        Status { reason, .. } => Err(FlowError::configuration(reason)),
    }
}
