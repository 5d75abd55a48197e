//! A document's files, and what a reference in one of them may reach.

use std::cell::OnceCell;
use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;
use url::Url;

use crate::{Loader, MAX_BYTES, MAX_FILES, syntax};

pub(crate) struct File {
    pub url: Url,
    json: Json,
}

/// A value, with the file that its references start from.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub json: &'a Json,
    pub file: &'a File,
}

impl<'a> Node<'a> {
    pub fn at(self, json: &'a Json) -> Node<'a> {
        Node { json, ..self }
    }

    /// A field, which is `null` if it is absent.
    pub fn get(self, key: &str) -> Node<'a> {
        self.at(&self.json[key])
    }

    pub fn has(self, key: &str) -> bool {
        !self.json[key].is_null()
    }

    pub fn text(self, key: &str) -> Option<&'a str> {
        self.json[key].as_str()
    }

    pub fn flag(self, key: &str) -> bool {
        self.json[key] == true || self.json[key] == "true"
    }
}

pub(crate) struct Files<'a> {
    root: &'a Url,
    /// Room for every file, so that one can be added while others are borrowed.
    slots: &'a [OnceCell<File>],
    load: &'a mut Loader<'a>,
    opened: HashMap<Url, Result<&'a File, String>>,
    bytes: usize,
    copies_left: usize,
}

impl<'a> Files<'a> {
    pub fn new(root: &'a Url, slots: &'a [OnceCell<File>], load: &'a mut Loader<'a>) -> Files<'a> {
        Files { root, slots, load, opened: HashMap::new(), bytes: 0, copies_left: syntax::MAX_COPIES }
    }

    pub fn open(&mut self, url: &Url) -> Result<Node<'a>, String> {
        let mut url = url.clone();
        url.set_fragment(None);
        let file = match self.opened.get(&url) {
            Some(known) => known.clone(),
            None => {
                let file = self.load(&url);
                self.opened.insert(url, file.clone());
                file
            }
        };
        file.map(|file| Node { json: &file.json, file })
    }

    fn load(&mut self, url: &Url) -> Result<&'a File, String> {
        let slots = self.slots;
        let slot = slots.get(self.opened.len()).ok_or_else(|| format!("the document has over {MAX_FILES} files"))?;
        let bytes = if self.bytes > MAX_BYTES { Vec::new() } else { (self.load)(url)? };
        self.bytes += bytes.len();
        if self.bytes > MAX_BYTES {
            return Err(format!("the document is larger than {} MiB", MAX_BYTES >> 20));
        }
        let json = syntax::parse(&bytes, &mut self.copies_left)?;
        Ok(slot.get_or_init(|| File { url: url.clone(), json }))
    }

    pub fn find(&mut self, from: Node<'a>, reference: &str) -> Result<Node<'a>, String> {
        let (path, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let top = if path.is_empty() {
            from.at(&from.file.json)
        } else {
            let url = from.file.url.join(path).map_err(|error| format!("it is not a URL: {error}"))?;
            self.admit(&url)?;
            self.open(&url)?
        };
        let decoded = percent_decode_str(pointer).decode_utf8_lossy();
        let found = top.json.pointer(&decoded).or_else(|| top.json.pointer(pointer));
        found.map(|json| top.at(json)).ok_or_else(|| "nothing is there".into())
    }

    fn admit(&self, url: &Url) -> Result<(), &'static str> {
        if self.root.scheme() != "file" {
            let is_within = url.scheme() == self.root.scheme() && url.origin() == self.root.origin();
            return if is_within { Ok(()) } else { Err("it is not on the document's host") };
        }
        // Joining has resolved `..`, but not where an encoded slash hides it.
        let is_plain = |segment: &str| !percent_decode_str(segment).any(|byte| matches!(byte, b'/' | b'\\' | 0));
        let folder = self.root.path().rfind('/').map_or("/", |slash| &self.root.path()[..=slash]);
        let is_within = url.scheme() == "file"
            && url.host() == self.root.host()
            && url.path().strip_prefix(folder).is_some_and(|rest| rest.split('/').all(is_plain));
        if is_within { Ok(()) } else { Err("it is outside the document's folder") }
    }
}
