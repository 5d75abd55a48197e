//! What the server knows: the editor's buffers, the project's files, and the compiler over both. Paths are absolute,
//! so that a file has one name however it is reached.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flow_compiler::ide::FileSpan;
use flow_compiler::{Compiler, Contents, beside, is_standard};
use tower_lsp_server::ls_types::{
    DidChangeTextDocumentParams, Location, TextDocumentItem, TextDocumentPositionParams, Uri,
};

use crate::capabilities::ClientFeatures;
use crate::text::Text;
use crate::{Disk, standard};

/// A file changed this recently may change again without a new time stamp.
const SETTLING: Duration = Duration::from_secs(2);

pub struct Buffer {
    pub uri: Uri,
    pub version: i32,
}

pub struct Workspace {
    pub compiler: Compiler,
    pub disk: Disk,
    pub features: ClientFeatures,
    pub roots: Vec<PathBuf>,
    pub buffers: BTreeMap<Arc<str>, Buffer>,
    /// The `.flow` files under the roots, once they have been listed.
    pub listed: Option<Vec<Arc<str>>>,
    /// The buffers that have been edited since their diagnostics were sent.
    pub edited: Vec<Arc<str>>,
    /// Any file's diagnostics may have changed.
    pub is_stale: bool,
    /// Each file's time and size when it was last read.
    stamps: HashMap<Arc<str>, (SystemTime, u64)>,
    texts: RefCell<HashMap<Arc<str>, Rc<Text>>>,
}

fn name_of(file: &Path) -> Arc<str> {
    beside("", &file.to_string_lossy()).into()
}

pub fn file_of(uri: &Uri) -> Option<PathBuf> {
    uri.to_file_path().filter(|_| uri.scheme().as_str().eq_ignore_ascii_case("file")).map(Into::into)
}

/// The compiler's name for a document. One that is no file gets a name that none has.
pub fn path_of(uri: &Uri) -> Arc<str> {
    match file_of(uri) {
        Some(file) => standard::path_of(&file).map_or_else(|| name_of(&file), Arc::from),
        None => format!("/<buffer>/{}", uri.as_str().replace('/', "%2F")).into(),
    }
}

pub fn list(disk: Disk, roots: &[PathBuf]) -> Vec<Arc<str>> {
    roots.iter().flat_map(|root| (disk.list)(root)).map(|file| name_of(&file)).collect()
}

impl Workspace {
    pub fn new(disk: Disk) -> Workspace {
        Workspace {
            compiler: Compiler::new(move |path: &str| (disk.read)(Path::new(path))),
            disk,
            features: ClientFeatures::default(),
            roots: Vec::new(),
            buffers: BTreeMap::new(),
            listed: None,
            edited: Vec::new(),
            is_stale: false,
            stamps: HashMap::new(),
            texts: RefCell::default(),
        }
    }

    fn set(&mut self, path: &str, contents: Contents) {
        if *self.compiler.contents(path) != contents {
            self.compiler.set_contents(path, contents);
            self.texts.get_mut().remove(path);
            self.is_stale = true;
        }
    }

    fn note_edit(&mut self, path: Arc<str>) {
        self.edited.retain(|other| *other != path);
        self.edited.push(path);
        self.is_stale = true;
    }

    pub fn open(&mut self, TextDocumentItem { uri, version, text, .. }: TextDocumentItem) {
        let path = path_of(&uri);
        if !is_standard(&path) {
            self.set(&path, Ok(text.into()));
            self.texts.get_mut().remove(&path);
            self.buffers.insert(path.clone(), Buffer { uri, version });
            self.note_edit(path);
        }
    }

    /// A change to a document that is not open is passed over, since its base is unknown.
    pub fn change(&mut self, params: DidChangeTextDocumentParams) {
        let path = path_of(&params.text_document.uri);
        let Some(buffer) = self.buffers.get_mut(&path) else { return };
        buffer.version = params.text_document.version;
        for change in params.content_changes {
            let mut new = change.text;
            if let Some(range) = change.range {
                let old = self.text(&path);
                let (span, old) = (old.span(range).range(), old.as_str());
                new = [&old[..span.start], &new, &old[span.end..]].concat();
            }
            self.set(&path, Ok(new.into()));
        }
        self.note_edit(path);
    }

    pub fn close(&mut self, uri: &Uri) {
        let path = path_of(uri);
        if self.buffers.remove(&path).is_some() {
            self.set(&path, (self.disk.read)(Path::new(&*path)));
            self.texts.get_mut().remove(&path);
            self.stamps.remove(&path);
            self.is_stale = true;
        }
    }

    /// Reads again each file that the compiler has used and that may have changed: sources, locks and skills.
    pub fn follow_disk(&mut self) {
        for path in self.compiler.paths() {
            let file = Path::new(&*path);
            let stamp = file.metadata().and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok();
            if self.buffers.contains_key(&path) || stamp.is_some() && self.stamps.get(&path) == stamp.as_ref() {
                continue;
            }
            self.set(&path, (self.disk.read)(file));
            match stamp.filter(|(time, _)| !time.elapsed().is_ok_and(|age| age < SETTLING)) {
                Some(stamp) => self.stamps.insert(path, stamp),
                None => self.stamps.remove(&path),
            };
        }
    }

    pub fn set_listed(&mut self, files: Vec<Arc<str>>) {
        self.is_stale |= self.listed.as_ref() != Some(&files);
        self.listed = Some(files);
    }

    /// The open files, then the rest of those listed so far.
    pub fn known_files(&self) -> Vec<Arc<str>> {
        let closed = self.listed.iter().flatten().filter(|path| !self.buffers.contains_key(*path));
        self.buffers.keys().chain(closed).cloned().collect()
    }

    /// As [`Workspace::known_files`], but it lists them now if that has never been done.
    pub fn all_files(&mut self) -> Vec<Arc<str>> {
        if self.listed.is_none() {
            self.set_listed(list(self.disk, &self.roots));
        }
        self.known_files()
    }

    pub fn text(&self, path: &str) -> Rc<Text> {
        let contents = || self.compiler.contents(path).clone().unwrap_or_default();
        let new = || Rc::new(Text::new(contents(), self.buffers.contains_key(path)));
        self.texts.borrow_mut().entry(path.into()).or_insert_with(new).clone()
    }

    /// The file and the byte that a request is about.
    pub fn cursor(&self, params: &TextDocumentPositionParams) -> (Arc<str>, u32) {
        let path = path_of(&params.text_document.uri);
        let offset = self.text(&path).offset(params.position);
        (path, offset)
    }

    /// An open document keeps the spelling that the editor gave it.
    pub fn uri(&self, path: &str) -> Option<Uri> {
        match self.buffers.get(path) {
            Some(buffer) => Some(buffer.uri.clone()),
            None if is_standard(path) => Uri::from_file_path(standard::file_of(path)?),
            None => Uri::from_file_path(path),
        }
    }

    pub fn location(&self, FileSpan { path, span }: &FileSpan) -> Option<Location> {
        Some(Location::new(self.uri(path)?, self.text(path).range(*span)))
    }

    /// With paths as `flow check` shows them when it is run in the root.
    pub fn without_roots(&self, message: &str) -> String {
        let folders = self.roots.iter().map(|root| format!("{}/", name_of(root)));
        folders.fold(message.to_owned(), |message, folder| message.replace(&folder, ""))
    }
}
