//! The only place where a secret has a value, and the scrubbing of whatever comes back.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use flow_ir::{Secret, SecretPart, Value};
use flow_protocol::FlowError;
use serde_json::Value as Json;

use crate::locked;
use crate::scrub::{Pattern, scrub};

/// A value this long is hidden in everything that the process receives. A shorter one, such as the key `ollama`, is
/// often a plain word too, so it is hidden only in the answer to the call that sent it, and not in a model's text.
const DISTINCTIVE_BYTES: usize = 8;
/// Hiding a value shorter than this would garble any text.
const HIDDEN_BYTES: usize = 3;
/// A word of a URL that is this long is more likely a key than a name.
const KEY_BYTES: usize = 16;
/// How many of one login's tokens stay hidden. A process that runs for months would otherwise search for thousands.
const TOKENS_KEPT: usize = 16;

type Lookup = dyn Fn(&str) -> Option<String> + Send + Sync;

pub(crate) struct SecretSource {
    lookup: Box<Lookup>,
    distinctive: Mutex<Arc<[Arc<Pattern>]>>,
    /// Each login's last tokens, oldest first.
    tokens: Mutex<HashMap<String, VecDeque<String>>>,
}

/// One call's use of the [`SecretSource`].
pub(crate) struct Secrets<'a> {
    vault: &'a SecretSource,
    short: Mutex<Vec<Pattern>>,
}

impl SecretSource {
    pub fn new(lookup: Box<Lookup>) -> SecretSource {
        SecretSource { lookup, distinctive: Mutex::default(), tokens: Mutex::default() }
    }

    pub fn for_call(&self) -> Secrets<'_> {
        Secrets { vault: self, short: Mutex::default() }
    }

    /// An empty variable counts as unset: that is what CI systems give for a secret that they lack.
    pub fn value_of(&self, name: &str) -> Result<String, FlowError> {
        (self.lookup)(name).filter(|value| !value.trim().is_empty()).ok_or_else(|| {
            FlowError::configuration(format!("The secret {name} is not set. Set the environment variable {name}."))
        })
    }
}

impl Secrets<'_> {
    pub fn reveal(&self, secret: &Secret) -> Result<String, FlowError> {
        let mut text = String::new();
        for part in secret.0.iter() {
            match part {
                SecretPart::Text(plain) => text.push_str(plain),
                SecretPart::Variable(name) => {
                    let value = self.vault.value_of(name)?;
                    self.remember(name, value.trim());
                    text.push_str(&value);
                }
            }
        }
        Ok(text)
    }

    /// A secret that is itself a URL is also hidden in pieces from this call's answer, since servers echo only the path.
    pub fn reveal_url(&self, url: &Secret) -> Result<String, FlowError> {
        let mut text = String::new();
        for part in url.0.iter() {
            match part {
                SecretPart::Text(plain) => text.push_str(plain),
                SecretPart::Variable(name) => {
                    let value = self.reveal(&Secret::variable(name.clone()))?;
                    text.push_str(value.trim());
                    let Ok(url) = crate::net::parse_url(value.trim()) else {
                        // A message shows a URL without its query, and with its host in lower case.
                        let start = value.trim().split(['?', '#']).next().unwrap_or_default();
                        let (host, path) = start.split_at(start.find('/').unwrap_or(start.len()));
                        for form in [start.to_owned(), format!("{}{path}", host.to_ascii_lowercase())] {
                            if form.len() >= DISTINCTIVE_BYTES && form != value.trim() {
                                self.hide_in_call(name, &form);
                            }
                        }
                        continue;
                    };
                    let shown = crate::net::shown(&url);
                    let wholes = [shown.trim_end_matches('/'), url.path(), url.query().unwrap_or_default()];
                    let wholes = wholes.into_iter().filter(|whole| whole.len() >= DISTINCTIVE_BYTES);
                    let words = url.path().split('/').chain(url.query().unwrap_or_default().split(['&', '=']));
                    let keys = words.filter(|word| word.len() >= KEY_BYTES);
                    let password = url.password().filter(|password| password.len() >= HIDDEN_BYTES);
                    locked(&self.short).extend(wholes.chain(keys).chain(password).map(|it| Pattern::new(name, it)));
                }
            }
        }
        Ok(text)
    }

    /// Hides from this call's answer another form in which a secret is sent or shown.
    pub fn hide_in_call(&self, name: &str, form: &str) {
        locked(&self.short).push(Pattern::new(name, form));
    }

    pub fn reveal_json(&self, value: &Value) -> Result<Json, FlowError> {
        let mut unset = None;
        let json = value.to_json_with(&mut |part| match part {
            Value::Secret(secret) => self.reveal(secret).map_err(|error| unset = Some(error)).ok().map(Json::String),
            _ => None,
        });
        unset.map_or(Ok(json), Err)
    }

    fn remember(&self, name: &str, value: &str) {
        if value.len() >= DISTINCTIVE_BYTES {
            let mut known = locked(&self.vault.distinctive);
            if known.iter().all(|pattern| pattern.value() != value) {
                *known = known.iter().cloned().chain([Arc::new(Pattern::new(name, value))]).collect();
            }
        } else if value.len() >= HIDDEN_BYTES {
            locked(&self.short).push(Pattern::new(name, value));
        }
    }

    /// Hides an access token as it would a secret's value. `login` is the key of its account.
    pub fn remember_token(&self, login: &str, token: &str) {
        self.remember("access token", token);
        let mut tokens = locked(&self.vault.tokens);
        let kept = tokens.entry(login.to_owned()).or_default();
        if kept.iter().all(|known| known != token) {
            kept.push_back(token.to_owned());
        }
        if kept.len() > TOKENS_KEPT
            && let Some(oldest) = kept.pop_front()
        {
            let mut known = locked(&self.vault.distinctive);
            *known = known.iter().filter(|pattern| pattern.value() != oldest).cloned().collect();
        }
    }

    /// For a model's text: hides only the distinctive values.
    pub fn distinctive_only(&self) -> Secrets<'_> {
        self.vault.for_call()
    }

    fn with_patterns<T>(&self, work: impl FnOnce(&[&Pattern]) -> T) -> T {
        let distinctive = locked(&self.vault.distinctive).clone();
        let short = locked(&self.short);
        work(&distinctive.iter().map(|pattern| &**pattern).chain(short.iter()).collect::<Vec<_>>())
    }

    pub fn scrub(&self, text: &mut String) {
        self.with_patterns(|patterns| scrub(text, patterns, false));
    }

    /// Whether a URL's path and query repeat a secret. A short one counts only as a whole word, since a longer word
    /// may hold it by chance.
    pub fn are_in_url(&self, sent: &str) -> bool {
        let pairs = url::form_urlencoded::parse(sent.as_bytes());
        let decoded: String = pairs.map(|(name, value)| format!("{name}={value}&")).collect();
        let has_word = |text: &str, word: &str| {
            text.match_indices(word).any(|(at, _)| {
                !text[..at].ends_with(char::is_alphanumeric)
                    && !text[at + word.len()..].starts_with(char::is_alphanumeric)
            })
        };
        self.with_patterns(|patterns| {
            let (long, short): (Vec<&Pattern>, Vec<&Pattern>) =
                patterns.iter().copied().partition(|pattern| pattern.value().len() >= DISTINCTIVE_BYTES);
            let mut scrubbed = sent.to_owned();
            scrub(&mut scrubbed, &long, false);
            scrubbed != sent || short.iter().any(|it| has_word(sent, it.value()) || has_word(&decoded, it.value()))
        })
    }

    /// Scrubs a piece of a stream, and returns the ending that must wait for the next piece.
    pub fn scrub_piece(&self, text: &mut String) -> String {
        self.with_patterns(|patterns| scrub(text, patterns, true))
    }

    pub fn scrub_json(&self, json: &mut Json) {
        self.with_patterns(|patterns| {
            if !patterns.is_empty() {
                scrub_json(json, patterns);
            }
        });
    }

    pub fn scrub_error(&self, mut error: FlowError) -> FlowError {
        self.scrub(&mut error.message);
        if let Some(details) = &mut error.details {
            self.scrub_json(details);
        }
        error
    }
}

impl flow_mcp::Scrub for Secrets<'_> {
    fn scrub(&self, text: &mut String) {
        Secrets::scrub(self, text);
    }
}

fn scrub_json(json: &mut Json, patterns: &[&Pattern]) {
    match json {
        Json::String(text) => drop(scrub(text, patterns, false)),
        Json::Array(items) => items.iter_mut().for_each(|item| scrub_json(item, patterns)),
        Json::Object(fields) => {
            for (mut key, mut value) in std::mem::take(fields) {
                scrub(&mut key, patterns, false);
                scrub_json(&mut value, patterns);
                fields.insert(key, value);
            }
        }
        Json::Null | Json::Bool(_) | Json::Number(_) => {}
    }
}

/// Whether any part of `value` names a secret.
pub(crate) fn holds_secret(value: &Value) -> bool {
    match value {
        Value::Secret(_) => true,
        Value::List(items) => items.iter().any(holds_secret),
        Value::Record(fields) => fields.values().any(holds_secret),
        _ => false,
    }
}
