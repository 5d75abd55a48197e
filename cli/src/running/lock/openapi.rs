//! Reads the API document of each `openapi` resource, from a file or a URL.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use flow_compiler::{LangItem, LockedApi, beside, nearest};
use flow_effects::{Context, Effects};
use flow_ir::{Api, Expr, Resource, ResourceExpr, Value};
use flow_kinds::read_login;
use flow_openapi::{Document, MAX_BYTES};
use flow_protocol::HttpCall;
use reqwest::Url;
use reqwest::blocking::Client;
use reqwest::redirect::Policy;

use super::declared::{Declared, needs_a_run, unusable};
use crate::exit::{self, Stop};
use crate::running::{home, runtime};

/// For one file of a document.
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 10;
const MAX_WARNINGS: usize = 10;

/// Fetches a file with the resource's `auth`, if it has one that may go to that URL.
type SignedIn<'a> = &'a dyn Fn(&Url) -> Option<Result<Vec<u8>, String>>;

pub(super) fn describe(programs: &[Declared]) -> Result<BTreeMap<String, LockedApi>, Stop> {
    let mut found = BTreeMap::new();
    for declared in programs {
        for (_, resource) in declared.declarations() {
            if LangItem::of(&resource.kind) == Some(LangItem::Openapi) && !found.contains_key(&*resource.key) {
                found.insert(resource.key.to_string(), lock(declared, resource)?);
            }
        }
    }
    Ok(found)
}

/// It evaluates only `spec` and `allow`, so it needs none of the service's credentials, unless its
/// document is behind its `auth`.
fn lock(declared: &Declared, resource: &ResourceExpr) -> Result<LockedApi, Stop> {
    let key = &resource.key;
    let field = |name: &str| resource.arguments.iter().find(|(own, _)| **own == *name).map(|(_, expr)| expr);
    let evaluate = |expr: &Expr| declared.evaluator.evaluate(expr, &[]).map_err(|error| unusable(key, &error.message));
    let cannot = |reason: String| Stop::Usage(format!("cannot lock `{key}`: {reason}"));
    let written = field("spec").unwrap_or(&Expr::NULL);
    if needs_a_run(written) {
        return Err(cannot("its `spec` depends on its flow's values. Write it in place, or in a `const`.".into()));
    }
    let spec = evaluate(written)?;
    let spec = spec.as_str().ok_or_else(|| unusable(key, "it needs a `spec`"))?;
    let origin = |text: &str| Url::parse(text).ok().map(|url| url.origin());
    let signed_in = |url: &Url| {
        let known = |name: &str| {
            field(name).map_or(Some(Value::Null), |expr| (!needs_a_run(expr)).then(|| evaluate(expr).ok())?)
        };
        let (Value::Resource(login), base) = (known("auth")?, known("baseUrl")?) else { return None };
        // The token is for the service, and its document may be elsewhere. A host that is a secret matches none.
        let base = match base {
            Value::Null => spec.to_owned(),
            Value::Secret(base) => base.to_string(),
            other => other.as_str()?.to_owned(),
        };
        let is_own = [spec, base.as_str()].iter().all(|text| origin(text) == Some(url.origin()));
        is_own.then(|| fetch_as(&login, url))
    };
    let Document { mut api, warnings } = read(key, spec, &signed_in).map_err(cannot)?;
    for warning in warnings.iter().take(MAX_WARNINGS) {
        exit::note(exit::printable(&format!("warning: `{key}`: {warning}")));
    }
    if warnings.len() > MAX_WARNINGS {
        exit::note(format!("warning: `{key}`: and {} more", warnings.len() - MAX_WARNINGS));
    }
    // An `allow` that may differ from run to run needs every operation.
    let allow = field("allow").filter(|allow| !needs_a_run(allow) && !reads_env(declared, allow));
    let allow = allow.map(evaluate).transpose()?;
    let partial = matches!(allow, Some(Value::List(_)));
    if let Some(Value::List(names)) = &allow {
        let names: Vec<&str> = names.iter().filter_map(Value::as_str).collect();
        if let Some(wrong) = names.iter().find(|name| !api.operations.contains_key(**name)) {
            return Err(lacking(key, &api, wrong));
        }
        api = api.only(&|name| names.contains(&name));
    }
    Ok(LockedApi { spec: (!reads_env(declared, written)).then(|| spec.to_owned()), partial, api })
}

/// It is drift if the service has removed the operation, so the status is that of a failed check.
fn lacking(key: &str, api: &Api, name: &str) -> Stop {
    let by_route = api.operations.iter().find(|(_, operation)| operation.route() == name).map(|(own, _)| own.as_str());
    let meant = by_route.or_else(|| nearest(name, api.operations.keys().map(String::as_str)));
    let help = meant.map(|meant| format!(" Did you mean `{meant}`?")).unwrap_or_default();
    exit::note(exit::printable(&format!(
        "error: `{key}` allows `{name}`, but its document has no such operation.{help}"
    )));
    Stop::Reported
}

fn reads_env(declared: &Declared, expr: &Expr) -> bool {
    let mut reads = false;
    expr.walk(&mut |part| match part {
        Expr::Env(_) => reads = true,
        Expr::Constant(key) | Expr::Apply(key, _) => reads |= !declared.program.variables(key).env.is_empty(),
        _ => {}
    });
    reads
}

fn read(key: &str, spec: &str, signed_in: SignedIn) -> Result<Document, String> {
    if let Some(url) = Url::parse(spec).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        return read_url(url, signed_in);
    }
    let path = beside(key.rsplit_once('#').map_or(key, |(file, _)| file), spec);
    let unreadable = |error: std::io::Error| format!("cannot read {path}: {}", flow_project::reason(&error));
    let file = Path::new(&path).canonicalize().map_err(unreadable)?;
    let location = Url::from_file_path(&file).map_err(|()| format!("cannot read {path}"))?;
    let folder = file.parent().unwrap_or(&file);
    flow_openapi::read(&location, &mut |url| {
        let reason = |error: std::io::Error| flow_project::reason(&error);
        let path = url.to_file_path().map_err(|()| "it is not a path")?.canonicalize().map_err(reason)?;
        if !path.starts_with(folder) {
            return Err("it is a link to a file outside the document's folder".into());
        }
        // Opening a pipe or reading a device could take for ever.
        if !path.is_file() {
            return Err("it is not a file".into());
        }
        bounded(&mut std::fs::File::open(path).map_err(reason)?)
    })
}

/// The document's own URL may redirect anywhere, since no credential goes with it. Its references stay where it is.
fn read_url(url: Url, signed_in: SignedIn) -> Result<Document, String> {
    flow_os::crypto_provider();
    let client = |redirects: Policy| {
        let built = Client::builder().redirect(redirects).timeout(TIMEOUT).user_agent("flow").build();
        built.map_err(|error| flow_os::root_cause(&error))
    };
    let get = |client: &Client, url: &Url| {
        let mut reply = client.get(url.clone()).send().map_err(|error| flow_os::root_cause(&error.without_url()))?;
        match reply.status().as_u16() {
            200..=299 => Ok((reply.url().clone(), bounded(&mut reply)?)),
            401 | 403 if let Some(fetched) = signed_in(url) => Ok((url.clone(), fetched?)),
            status @ (401 | 403) => Err(format!(
                "the server answered {status}. Download the document with your credentials, and give its path as `spec`"
            )),
            status => Err(format!("the server answered {status}")),
        }
    };
    let place = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let (location, root) = get(&client(Policy::limited(MAX_REDIRECTS))?, &url)
        .map_err(|reason| format!("cannot fetch {place}: {reason}"))?;
    let origin = location.origin();
    let same_origin = client(Policy::custom(move |attempt| {
        if attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    }))?;
    let mut root = Some(root);
    flow_openapi::read(&location, &mut |url| root.take().map_or_else(|| Ok(get(&same_origin, url)?.1), Ok))
}

fn fetch_as(login: &Resource, url: &Url) -> Result<Vec<u8>, String> {
    let auth = Some(read_login(login).map_err(|error| error.message)?.into());
    let timeout_ms = TIMEOUT.as_millis() as u64;
    let call = HttpCall { method: "GET".into(), url: url.to_string(), timeout_ms, auth, ..HttpCall::default() };
    let effects = Effects::from_env(home::path());
    let fetched = runtime::block_on(async { Ok(effects.call(call, &Context::new("lock")).await?) });
    match fetched {
        Ok(reply) => reply.unreadable.map_or(Ok(reply.text.into_bytes()), |what| Err(format!("it is {what}"))),
        Err(Stop::Error(error)) => Err(error.message),
        Err(other) => Err(format!("{other:?}")),
    }
}

fn bounded(source: &mut dyn Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| flow_os::root_cause(&error))?;
    if bytes.len() > MAX_BYTES { Err(format!("it is larger than {} MiB", MAX_BYTES >> 20)) } else { Ok(bytes) }
}
