//! Reads a Swagger 2.0 or OpenAPI 3 document into the operations that `flow lock` saves.
//!
//! It does no I/O: a loader gives it each file. Whatever is odd in a document costs only the part that it is in.

mod content;
mod files;
mod operations;
mod parameters;
mod schemas;
mod syntax;
mod text;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use flow_ir::Api;
use serde_json::Value as Json;
use url::Url;

use files::{Files, Node};

/// Of a document and all the files that it refers to. A loader need not read past it.
pub const MAX_BYTES: usize = 128 << 20;

const MAX_FILES: usize = 10_000;

/// Of what is written out. A shared parameter, body or response counts at each use, so few bytes can mean many parts.
const MAX_PARTS: usize = 2_000_000;

/// Gives the bytes at a URL, or says why it cannot.
pub type Loader<'a> = dyn FnMut(&Url) -> Result<Vec<u8>, String> + 'a;

#[derive(Debug)]
pub struct Document {
    pub api: Api,
    /// What was left out, renamed or read as `json`, and why.
    pub warnings: Vec<String>,
}

/// Reads the document at `location`, a `file:`, `http:` or `https:` URL.
///
/// `load` is asked for `location`, and then only for files in its folder or below, or for URLs of its origin. It must not
/// itself leave those through a symbolic link or a redirect.
pub fn read(location: &Url, load: &mut Loader<'_>) -> Result<Document, String> {
    let slots: Vec<_> = std::iter::repeat_with(OnceCell::new).take(MAX_FILES).collect();
    let mut files = Files::new(location, &slots, load);
    let root = files.open(location)?;
    let mut reader = Reader {
        files,
        root,
        is_swagger: is_swagger(root.json)?,
        shared: schemas::Shared::default(),
        parts_left: MAX_PARTS,
        warnings: BTreeSet::new(),
    };
    let api = reader.api();
    if reader.parts_left == 0 {
        return Err(format!("its operations and schemas have more than {MAX_PARTS} parts"));
    }
    Ok(Document { api, warnings: reader.warnings.into_iter().collect() })
}

fn is_swagger(root: &Json) -> Result<bool, String> {
    let Some(version) = text::scalar(&root["openapi"]).or_else(|| text::scalar(&root["swagger"])) else {
        return Err("it is not an API document: it has no `openapi` or `swagger` version".into());
    };
    match version.split('.').next() {
        Some("2") => Ok(true),
        Some("3") => Ok(false),
        _ => Err(format!("it has version {}, and Flow reads Swagger 2.0 and OpenAPI 3", text::quoted(&version))),
    }
}

struct Reader<'a> {
    files: Files<'a>,
    root: Node<'a>,
    is_swagger: bool,
    shared: schemas::Shared<'a>,
    parts_left: usize,
    warnings: BTreeSet<String>,
}

impl<'a> Reader<'a> {
    fn warn(&mut self, warning: String) {
        self.warnings.insert(warning);
    }

    /// Counts one part that holds this many bytes of text, and says whether there is room for more.
    fn spend(&mut self, bytes: usize) -> bool {
        self.parts_left = self.parts_left.saturating_sub(1 + bytes / 128);
        self.parts_left > 0
    }

    /// The items of a list, each counted as a part.
    fn items(&mut self, list: Node<'a>) -> Vec<Node<'a>> {
        let items = list.json.as_array().into_iter().flatten();
        items.take_while(|item| self.spend(item.as_str().map_or(0, str::len))).map(|item| list.at(item)).collect()
    }

    /// The fields of an object, each counted as a part.
    fn entries(&mut self, object: Node<'a>) -> Vec<(&'a str, Node<'a>)> {
        let fields = object.json.as_object().into_iter().flatten();
        let counted = fields.take_while(|(key, value)| self.spend(key.len() + value.as_str().map_or(0, str::len)));
        counted.map(|(key, value)| (key.as_str(), object.at(value))).collect()
    }

    /// What a `$ref` in the file of `from` names.
    fn target(&mut self, from: Node<'a>, reference: &str) -> Option<Node<'a>> {
        if !self.spend(reference.len()) {
            return None;
        }
        let found = self.files.find(from, reference);
        found.map_err(|why| self.warn(format!("the reference {} is not followed: {why}", text::quoted(reference)))).ok()
    }

    /// The node itself, or what its chain of references ends at.
    fn follow(&mut self, mut node: Node<'a>) -> Option<Node<'a>> {
        const MAX_CHAIN: usize = 32;
        let first = node.text("$ref");
        for _ in 0..MAX_CHAIN {
            let Some(reference) = node.text("$ref") else { return Some(node) };
            node = self.target(node, reference)?;
        }
        self.warn(format!("the reference {} leads only to other references", text::quoted(first?)));
        None
    }
}
