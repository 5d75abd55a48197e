//! Sends diagnostics, one file at a time so that a request never waits for a whole project: first the edited buffers,
//! then every other file whose diagnostics have changed.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flow_compiler::ide::FileSpan;
use flow_compiler::{Code, Location};
use tower_lsp_server::Client;
use tower_lsp_server::ls_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, NumberOrString, Uri,
};

use crate::workspace::Workspace;

/// An editor slows down with more in one file.
const MAX_DIAGNOSTICS: usize = 1000;
/// After an edit, the other files wait this long, so that the requests that follow a keystroke have the processor.
const REST: Duration = Duration::from_millis(20);

pub struct Publisher {
    client: Client,
    /// What the editor shows, for each file that has any.
    shown: HashMap<Arc<str>, (Uri, Vec<Diagnostic>)>,
    pass: Option<Pass>,
    rests_until: Instant,
}

/// One look at every file.
struct Pass {
    files: HashSet<Arc<str>>,
    waiting: VecDeque<Arc<str>>,
}

impl Publisher {
    pub fn new(client: Client) -> Publisher {
        Publisher { client, shown: HashMap::new(), pass: None, rests_until: Instant::now() }
    }

    /// When the next step is due, if there is one.
    pub fn due(&self, workspace: &Workspace) -> Option<Instant> {
        let is_pending = workspace.is_stale || self.pass.is_some();
        is_pending.then(|| if workspace.edited.is_empty() { self.rests_until } else { Instant::now() })
    }

    pub fn step(&mut self, workspace: &mut Workspace) {
        if let Some(path) = workspace.edited.pop() {
            self.publish(workspace, &path, true);
            self.rests_until = Instant::now() + REST;
            return;
        }
        if std::mem::take(&mut workspace.is_stale) {
            let files = workspace.known_files();
            self.pass = Some(Pass { files: files.iter().cloned().collect(), waiting: files.into() });
        }
        let Some(Pass { files, waiting }) = &mut self.pass else { return };
        if let Some(path) = waiting.pop_front() {
            waiting.extend(workspace.compiler.with_imports(&path).into_iter().filter(|new| files.insert(new.clone())));
            return self.publish(workspace, &path, false);
        }
        let gone: Vec<_> = self.shown.extract_if(|path, _| !files.contains(path)).collect();
        gone.into_iter().for_each(|(_, (uri, _))| self.send(uri, Vec::new(), None));
        self.pass = None;
    }

    fn publish(&mut self, workspace: &Workspace, path: &Arc<str>, always: bool) {
        let is_deleted = workspace.compiler.contents(path).is_err() && !Path::new(&**path).exists();
        let found = if is_deleted { &[] } else { workspace.compiler.diagnostics(path) };
        let found: Vec<Diagnostic> =
            found.iter().take(MAX_DIAGNOSTICS).map(|d| workspace.diagnostic(path, d)).collect();
        if !always && self.shown.get(path).map_or(found.is_empty(), |(_, shown)| *shown == found) {
            return;
        }
        let Some(uri) = workspace.uri(path) else { return };
        match found.is_empty() {
            true => self.shown.remove(path),
            false => self.shown.insert(path.clone(), (uri.clone(), found.clone())),
        };
        self.send(uri, found, workspace.buffers.get(path).map(|buffer| buffer.version));
    }

    fn send(&self, uri: Uri, diagnostics: Vec<Diagnostic>, version: Option<i32>) {
        futures::executor::block_on(self.client.publish_diagnostics(uri, diagnostics, version));
    }
}

impl Workspace {
    pub fn diagnostic(&self, path: &str, found: &flow_compiler::Diagnostic) -> Diagnostic {
        let related = |(location, note): &(Location, String)| {
            let Location::File(path, span) = location else { return None };
            let location = self.location(&FileSpan { path: path.clone(), span: *span })?;
            Some(DiagnosticRelatedInformation { location, message: note.clone() })
        };
        let related: Vec<_> = found.related.iter().filter_map(related).collect();
        let message =
            if found.code == Code::Cycle { self.without_roots(&found.message) } else { found.message.clone() };
        Diagnostic {
            range: self.text(path).range(found.span),
            severity: Some(if found.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
            code: Some(NumberOrString::String(found.code.name().to_owned())),
            source: Some("flow".to_owned()),
            message: found.help.iter().fold(message, |message, help| format!("{message}\n{help}")),
            related_information: Some(related).filter(|related| !related.is_empty()),
            tags: (found.code == Code::Unused).then(|| vec![DiagnosticTag::UNNECESSARY]),
            ..Diagnostic::default()
        }
    }
}
