//! Downloads from Hugging Face into the cache that its own tools use, with the same layout and locks.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flow_os::root_cause;
use flow_protocol::{ErrorType, FlowError};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use sha2::{Digest, Sha256};

use crate::{Download, Watch};

const REPORT_INTERVAL: Duration = Duration::from_millis(100);

pub struct Hub {
    pub endpoint: String,
    pub cache: PathBuf,
    pub token: Option<String>,
    /// Takes a file that is not in the cache to be missing.
    pub offline: bool,
    /// The longest silence from the server.
    pub timeout: Duration,
}

/// One file of one model, on its way into the cache.
struct Fetch<'a> {
    hub: &'a Hub,
    model: &'a str,
    file: &'a str,
    watch: &'a Watch<'a>,
}

impl Hub {
    pub fn from_env() -> Hub {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(home.join("token")).ok());
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse::<u32>().ok());
        Hub {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            cache: path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            token: token.map(|token| token.trim().to_owned()),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|on| ["1", "true", "yes", "on"].contains(&&*on.to_lowercase())),
            timeout: Duration::from_secs(seconds.unwrap_or(60).into()),
        }
    }

    /// The file's path in the cache, or `None` if the hub has no such file. Either answer is remembered.
    pub fn file(&self, model: &str, file: &str, watch: &Watch) -> Result<Option<PathBuf>, FlowError> {
        if let Some(name) = [model, file].into_iter().find(|name| !name.split('/').all(is_plain_name)) {
            return Err(FlowError::configuration(format!("{name:?} is not a valid name on Hugging Face.")));
        }
        if let Some(path) = self.cached(model, file) {
            return Ok(Some(path));
        }
        let known_absent = |commit| self.folder(model).join(".no_exist").join(commit).join(file).exists();
        if self.offline || self.commit(model).is_some_and(known_absent) {
            return Ok(None);
        }
        Fetch { hub: self, model, file, watch }.run()
    }

    pub(crate) fn cached(&self, model: &str, file: &str) -> Option<PathBuf> {
        Some(self.folder(model).join("snapshots").join(self.commit(model)?).join(file)).filter(|path| path.exists())
    }

    fn folder(&self, model: &str) -> PathBuf {
        self.cache.join(folder_name(model))
    }

    /// The revision first seen. All later files come from it, so that they fit together.
    fn commit(&self, model: &str) -> Option<String> {
        let text = fs::read_to_string(self.folder(model).join("refs/main")).ok()?;
        Some(text.trim().to_owned()).filter(|commit| is_plain_name(commit))
    }
}

impl Fetch<'_> {
    fn run(&self) -> Result<Option<PathBuf>, FlowError> {
        let Fetch { hub, model, file, .. } = *self;
        let folder = hub.folder(model);
        let pinned = hub.commit(model);
        let head = self.head(pinned.as_deref().unwrap_or("main"))?;
        if head.status() == StatusCode::NOT_FOUND {
            if let Some(commit) = pinned {
                self.store(&folder.join(".no_exist").join(commit).join(file), "")?;
            }
            return Ok(None);
        }
        let header = |names: &[&str]| names.iter().find_map(|name| head.headers().get(*name)?.to_str().ok());
        let name = |names| Some(header(names)?.trim_start_matches("W/").trim_matches('"')).filter(|n| is_plain_name(n));
        let size = header(&["x-linked-size", "content-length"]).and_then(|size| size.parse().ok());
        let (Some(commit), Some(etag), Some(size)) = (name(&["x-repo-commit"]), name(&["x-linked-etag", "etag"]), size)
        else {
            let message = format!("{} does not answer like a Hugging Face hub. Check HF_ENDPOINT.", hub.endpoint);
            return Err(FlowError::configuration(message));
        };

        let blob = folder.join("blobs").join(etag);
        let _lock = self.lock(etag, size, &blob)?;
        if !blob.exists() {
            self.download(commit, etag, size, &blob)?;
        }
        let path = folder.join("snapshots").join(commit).join(file);
        if !path.exists() {
            let up = "../".repeat(2 + file.matches('/').count());
            make_parent(&path).and_then(|()| link(&format!("{up}blobs/{etag}"), &path)).map_err(|e| self.disk(e))?;
        }
        if pinned.is_none() {
            self.store(&folder.join("refs/main"), commit)?;
        }
        Ok(Some(path))
    }

    /// Stops at a redirect to another host: the hub's own answer is the one with the commit and the checksum.
    fn head(&self, revision: &str) -> Result<Response, FlowError> {
        let same_host = Policy::custom(|next| match next.previous() {
            [first, rest @ ..] if rest.len() < 10 && first.origin() == next.url().origin() => next.follow(),
            _ => next.stop(),
        });
        self.send(self.request(Method::HEAD, revision, same_host)?)
    }

    fn request(&self, method: Method, revision: &str, redirects: Policy) -> Result<RequestBuilder, FlowError> {
        let Fetch { hub, model, file, .. } = self;
        flow_os::crypto_provider();
        let client = Client::builder().redirect(redirects).timeout(hub.timeout).no_gzip().user_agent("flow").build();
        let url = format!("{}/{model}/resolve/{revision}/{file}", hub.endpoint.trim_end_matches('/'));
        let request = client.map_err(|error| self.failed(&root_cause(&error)))?.request(method, url);
        Ok(hub.token.iter().fold(request, RequestBuilder::bearer_auth))
    }

    fn send(&self, request: RequestBuilder) -> Result<Response, FlowError> {
        self.watch.check()?;
        let response = request.send().map_err(|error| self.failed(&root_cause(&error.without_url())))?;
        match response.status().as_u16() {
            status @ (401 | 403) => Err(FlowError::configuration(format!(
                "Hugging Face refused the model `{}` (status {status}). Check its name. If it is gated or private, \
                 ask for access and set HF_TOKEN.",
                self.model
            ))),
            200..=399 | 404 => Ok(response),
            status => Err(self.failed(&format!("status {status}"))),
        }
    }

    /// Waits for any other process that is downloading this file, and reports its progress meanwhile.
    fn lock(&self, etag: &str, size: u64, blob: &Path) -> Result<File, FlowError> {
        let path = self.hub.cache.join(".locks").join(folder_name(self.model)).join(format!("{etag}.lock"));
        let lock = append_to(&path).map_err(|error| self.disk(error))?;
        let mut reported = None;
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(self.disk(error)),
                Err(TryLockError::WouldBlock) => self.watch.pause()?,
            }
            self.progress(fs::metadata(partial(blob)).map_or(0, |file| file.len()), size, &mut reported);
        }
        if reported.is_some() && blob.exists() {
            self.report(size, size);
        }
        Ok(lock)
    }

    /// Continues a partial file, which takes the blob's name only once it is whole and checked.
    fn download(&self, commit: &str, etag: &str, size: u64, blob: &Path) -> Result<(), FlowError> {
        let disk = |error| self.disk(error);
        let partial = partial(blob);
        let mut output = append_to(&partial).map_err(disk)?;
        let mut done = output.metadata().map_err(disk)?.len();
        let mut reported = None;
        self.progress(done, size, &mut reported);
        if done < size {
            let mut request = self.request(Method::GET, commit, Policy::default())?;
            if done > 0 {
                request = request.header("range", format!("bytes={done}-"));
            }
            let mut response = self.send(request)?;
            match response.status() {
                StatusCode::PARTIAL_CONTENT => {}
                StatusCode::OK => {
                    File::create(&partial).map_err(disk)?;
                    done = 0;
                }
                status => return Err(self.failed(&format!("status {}", status.as_u16()))),
            }
            let mut buffer = vec![0; 1 << 18];
            while done < size {
                self.watch.check()?;
                let count = response.read(&mut buffer).map_err(|error| self.failed(&root_cause(&error)))?;
                if count == 0 {
                    return Err(self.failed("the connection closed early"));
                }
                output.write_all(&buffer[..count]).map_err(disk)?;
                done += count as u64;
                self.progress(done, size, &mut reported);
            }
        }
        // A large file's tag is its SHA-256.
        if done != size || (etag.len() == 64 && sha256(&partial).map_err(disk)? != etag) {
            fs::remove_file(&partial).map_err(disk)?;
            return Err(self.failed("it does not match its checksum, and was discarded"));
        }
        output.sync_all().and_then(|()| fs::rename(&partial, blob)).map_err(disk)?;
        self.report(done, size);
        Ok(())
    }

    fn progress(&self, done: u64, size: u64, reported: &mut Option<Instant>) {
        if done < size && reported.is_none_or(|last| last.elapsed() >= REPORT_INTERVAL) {
            *reported = Some(Instant::now());
            self.report(done, size);
        }
    }

    fn report(&self, done: u64, total: u64) {
        (self.watch.on_download)(Download { model: self.model.into(), file: self.file.into(), done, total });
    }

    /// By a rename, so that no reader sees half of it.
    fn store(&self, path: &Path, text: &str) -> Result<(), FlowError> {
        let draft = path.with_added_extension(rand::random::<u64>().to_string());
        make_parent(path)
            .and_then(|()| fs::write(&draft, text))
            .and_then(|()| fs::rename(&draft, path))
            .map_err(|error| self.disk(error))
    }

    fn failed(&self, cause: &str) -> FlowError {
        let Fetch { hub, model, file, .. } = self;
        let message = format!(
            "Could not download {file} of `{model}` from {}: {cause}. Another try continues the download.",
            hub.endpoint
        );
        FlowError::new(ErrorType::UpstreamLlmError, message)
    }

    fn disk(&self, error: io::Error) -> FlowError {
        FlowError::configuration(format!(
            "Could not store `{}` in {}: {error}. HF_HOME chooses another folder.",
            self.model,
            self.hub.cache.display()
        ))
    }
}

/// Safe as one part of a path and of a URL.
pub fn is_plain_name(name: &str) -> bool {
    !name.starts_with('.') && !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn folder_name(model: &str) -> String {
    format!("models--{}", model.replace('/', "--"))
}

fn partial(blob: &Path) -> PathBuf {
    blob.with_added_extension("incomplete")
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn append_to(path: &Path) -> io::Result<File> {
    make_parent(path)?;
    File::options().create(true).append(true).open(path)
}

#[cfg(unix)]
fn link(target: &str, path: &Path) -> io::Result<()> {
    // A link whose blob was deleted may still be there.
    let _ = fs::remove_file(path);
    std::os::unix::fs::symlink(target, path)
}

#[cfg(not(unix))]
fn link(target: &str, path: &Path) -> io::Result<()> {
    fs::hard_link(path.with_file_name(target), path)
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(const_hex::encode(hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}
