//! Where a hosted model is, and one request to it.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use flow_os::locked;
use flow_protocol::{Api, FlowError, Login, Model};
use flow_providers::Provider;
use reqwest::Method;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap};
use serde::Serialize;
use serde_json::Value as Json;
use url::Url;

use super::failure::{self, Failure, TRANSIENT};
use crate::net::{self, Body, Download, Request};
use crate::{CallCx, oauth};

/// The later version refuses `temperature`, `top_p` and `top_k` on every model.
const ANTHROPIC_VERSION: &str = "2023-06-01";

pub(super) struct Endpoint {
    pub provider: Provider,
    pub url: Url,
    pub headers: HeaderMap,
    pub auth: Option<Arc<Login>>,
}

/// The URL that was last worked out, and what from. The next request nearly always goes there too.
#[derive(Default)]
pub(super) struct LastUrl(Mutex<Option<(Api, String, String, Url)>>);

impl LastUrl {
    fn resolve(&self, api: Api, base: &str, path: &str) -> Result<Url, FlowError> {
        if let Some((last_api, last_base, last_path, url)) = &*locked(&self.0)
            && (*last_api, last_base.as_str(), last_path.as_str()) == (api, base, path)
        {
            return Ok(url.clone());
        }
        let mut url = net::parse_url(base)
            .map_err(|problem| FlowError::configuration(format!("Its `baseUrl`, {base:?}, {problem}.")))?;
        // Providers' pages often show the whole endpoint, and people paste that.
        let root = url.path().trim_end_matches('/');
        let pasted = [
            path,
            flow_providers::path(Api::Chat),
            flow_providers::path(Api::Responses),
            flow_providers::path(Api::Messages),
        ];
        let root = pasted.iter().find_map(|end| root.strip_suffix(&format!("/{end}"))).unwrap_or(root);
        // Anthropic's and ElevenLabs' own clients leave the version out of the base, and OpenAI's put it in.
        let lacks_version = matches!(api, Api::Messages | Api::ElevenLabs) && !root.ends_with("/v1");
        let version = if lacks_version { "/v1" } else { "" };
        url.set_path(&format!("{root}{version}/{path}"));
        *locked(&self.0) = Some((api, base.to_owned(), path.to_owned(), url.clone()));
        Ok(url)
    }
}

impl Endpoint {
    pub fn new(cx: &CallCx, model: &Model, path: &str) -> Result<Endpoint, FlowError> {
        let is_anthropic = model.api == Api::Messages;
        let default = match model.api {
            Api::Messages => "https://api.anthropic.com",
            Api::Fal => "https://queue.fal.run",
            Api::ElevenLabs => "https://api.elevenlabs.io",
            _ => "https://api.openai.com/v1",
        };
        let base = model.base_url.as_deref().unwrap_or(default);
        let url = cx.shared.models.last_url.resolve(model.api, base, path)?;
        let provider = Provider::at(url.host_str().unwrap_or_default());
        let has_key = model.api_key.is_some() || model.auth.is_some() || !model.headers.is_empty();
        if (provider != Provider::Other || base == default) && !has_key {
            return Err(FlowError::configuration(format!(
                "{} needs a key. Give the model `apiKey: secret(\"NAME\")`, or the `baseUrl` of your own server.",
                url.host_str().unwrap_or_default()
            )));
        }

        let mut headers = vec![net::header("content-type", "application/json", false)];
        if is_anthropic {
            headers.push(net::header("anthropic-version", ANTHROPIC_VERSION, false));
        }
        if let Some(key) = &model.api_key {
            let key = cx.secrets.reveal(key)?;
            headers.push(match provider {
                _ if is_anthropic => net::header("x-api-key", &key, true),
                _ if model.api == Api::ElevenLabs => net::header("xi-api-key", &key, true),
                _ if model.api == Api::Fal => net::header("authorization", &format!("Key {}", key.trim()), true),
                Provider::Azure => net::header("api-key", &key, true),
                _ => net::header("authorization", &format!("Bearer {}", key.trim()), true),
            });
        }
        for (name, value) in &model.headers {
            headers.push(net::header(name, &cx.secrets.reveal(value)?, true));
        }
        let mut endpoint = Endpoint { provider, url, headers: HeaderMap::new(), auth: model.auth.clone() };
        for header in headers {
            let (name, value) = header.map_err(|error| FlowError::configuration(error.message))?;
            endpoint.headers.insert(name, value);
        }
        Ok(endpoint)
    }

    /// Gives the body of a successful reply, still to be read.
    pub async fn post(&self, cx: &CallCx<'_>, body: &Json) -> Result<Download, Failure> {
        self.post_encoded(cx, encode(body)?).await
    }

    pub async fn post_for_json(&self, cx: &CallCx<'_>, body: &Json) -> Result<Json, Failure> {
        Ok(read_json(cx, &mut self.post(cx, body).await?).await?)
    }

    pub async fn post_encoded(&self, cx: &CallCx<'_>, json: Bytes) -> Result<Download, Failure> {
        send(cx, self.auth.as_deref(), Method::POST, self.url.clone(), self.headers.clone(), Some(json)).await
    }

    pub async fn post_bytes(&self, cx: &CallCx<'_>, media_type: &str, body: Bytes) -> Result<Download, Failure> {
        let (mut headers, (name, value)) = (self.headers.clone(), net::header("content-type", media_type, false)?);
        headers.insert(name, value);
        send(cx, self.auth.as_deref(), Method::POST, self.url.clone(), headers, Some(body)).await
    }

    /// Goes to a URL that a reply named. The key and the model's headers go along only to the model's own server.
    pub async fn follow(&self, cx: &CallCx<'_>, method: Method, url: &str) -> Result<Download, Failure> {
        let url = net::parse_url(url).map_err(|_| failure::malformed_reply(url))?;
        let is_own = net::is_same_server(&self.url, &url);
        let mut headers = if is_own { self.headers.clone() } else { HeaderMap::new() };
        headers.remove(CONTENT_TYPE);
        if method != Method::GET {
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        send(cx, self.auth.as_deref().filter(|_| is_own), method, url, headers, None).await
    }
}

pub(super) fn encode(body: &impl Serialize) -> Result<Bytes, FlowError> {
    serde_json::to_vec(body).map(Bytes::from).map_err(|error| FlowError::internal(error.to_string()))
}

async fn send(
    cx: &CallCx<'_>,
    auth: Option<&Login>,
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Bytes>,
) -> Result<Download, Failure> {
    let request = Request { method, url, headers, body: body.map(Body::Bytes), body_is_secret: false };
    let mut download = Download::new(oauth::send(cx, auth, request, TRANSIENT).await?, TRANSIENT);
    let status = download.response.status();
    if status.is_success() {
        return Ok(download);
    }
    let mut text = download.text().await.unwrap_or_default();
    cx.secrets.scrub(&mut text);
    Err(Failure::of_status(status.as_u16(), download.response.headers(), &text))
}

/// Reads a whole reply as JSON, and fails if it is an error in spite of its status.
pub(super) async fn read_json(cx: &CallCx<'_>, download: &mut Download) -> Result<Json, FlowError> {
    let mut text = download.text().await?;
    cx.secrets.distinctive_only().scrub(&mut text);
    failure::parse(&text)
}
