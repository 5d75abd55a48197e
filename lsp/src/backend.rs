//! The protocol's handlers. Each only passes its message to the worker.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use futures::channel::oneshot;
use tower_lsp_server::jsonrpc::{Error, ErrorCode, Result};
use tower_lsp_server::ls_types::*;
use tower_lsp_server::{Client, LanguageServer};

use crate::capabilities::{self, ClientFeatures};
use crate::requests::{Graph, GraphParams};
use crate::worker::{Job, Worker};
use crate::workspace::{Workspace, file_of};

/// The protocol's code for a sound request that cannot be met. Editors show its message.
const REQUEST_FAILED: i64 = -32803;

pub struct Backend {
    client: Client,
    jobs: Sender<Job>,
    can_watch: AtomicBool,
    was_shut_down: AtomicBool,
}

fn refusal(message: String) -> Error {
    Error { code: ErrorCode::ServerError(REQUEST_FAILED), message: message.into(), data: None }
}

impl Backend {
    pub fn new(client: Client, jobs: Sender<Job>) -> Backend {
        Backend { client, jobs, can_watch: false.into(), was_shut_down: false.into() }
    }

    pub fn was_shut_down(&self) -> bool {
        self.was_shut_down.load(Ordering::Relaxed)
    }

    fn tell(&self, job: impl FnOnce(&mut Worker) + Send + 'static) {
        drop(self.jobs.send(Box::new(job)));
    }

    /// A request that is cancelled while it waits is never worked on.
    async fn ask<T: Send + 'static>(&self, query: impl FnOnce(&mut Workspace) -> T + Send + 'static) -> Result<T> {
        let (sender, answer) = oneshot::channel();
        self.tell(move |worker| {
            if !sender.is_canceled() {
                drop(sender.send(query(&mut worker.workspace)));
            }
        });
        answer.await.map_err(|_| Error::internal_error())
    }

    pub async fn graph(&self, params: GraphParams) -> Result<Option<Graph>> {
        self.ask(move |workspace| workspace.graph(&params)).await
    }
}

impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let features = ClientFeatures::of(&params);
        self.can_watch.store(features.can_watch, Ordering::Relaxed);
        #[allow(deprecated, reason = "a client without workspace folders sends only this")]
        let root = params.root_uri;
        let folders = params.workspace_folders.map(|folders| folders.into_iter().map(|folder| folder.uri).collect());
        let roots: Vec<Uri> = folders.unwrap_or_else(|| root.into_iter().collect());
        self.tell(move |Worker { workspace, .. }| {
            workspace.features = features;
            workspace.roots = roots.iter().filter_map(file_of).collect();
        });
        Ok(InitializeResult {
            capabilities: capabilities::of_server(features),
            server_info: Some(ServerInfo { name: "flow".into(), version: Some(env!("CARGO_PKG_VERSION").into()) }),
            ..Default::default()
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        self.tell(Worker::refresh);
        if self.can_watch.swap(false, Ordering::Relaxed)
            && self.client.register_capability(vec![capabilities::watchers()]).await.is_ok()
        {
            self.tell(|worker| worker.is_watched = true);
        }
    }

    async fn shutdown(&self) -> Result<()> {
        self.was_shut_down.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.tell(|worker| worker.workspace.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.tell(|worker| worker.workspace.change(params));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.tell(move |worker| worker.workspace.close(&params.text_document.uri));
    }

    async fn did_save(&self, _: DidSaveTextDocumentParams) {
        self.tell(Worker::refresh);
    }

    async fn did_change_watched_files(&self, _: DidChangeWatchedFilesParams) {
        self.tell(Worker::refresh);
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        self.tell(move |worker| {
            let WorkspaceFoldersChangeEvent { added, removed } = params.event;
            let roots = &mut worker.workspace.roots;
            roots.retain(|root| removed.iter().all(|folder| file_of(&folder.uri).as_ref() != Some(root)));
            roots.extend(added.iter().filter_map(|folder| file_of(&folder.uri)));
            worker.refresh();
        });
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.ask(move |workspace| Some(workspace.completion(&params.text_document_position))).await
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        self.ask(move |workspace| workspace.signature_help(&params.text_document_position_params)).await
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.ask(move |workspace| workspace.hover(&params.text_document_position_params)).await
    }

    async fn goto_definition(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        self.ask(move |workspace| workspace.definition(&params.text_document_position_params).map(Into::into)).await
    }

    async fn goto_type_definition(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        let found =
            self.ask(move |workspace| workspace.type_definitions(&params.text_document_position_params)).await?;
        Ok((!found.is_empty()).then_some(GotoDefinitionResponse::Array(found)))
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        self.ask(move |workspace| Some(workspace.references(&params))).await
    }

    async fn document_highlight(&self, params: DocumentHighlightParams) -> Result<Option<Vec<DocumentHighlight>>> {
        self.ask(move |workspace| Some(workspace.uses_in_file(&params.text_document_position_params))).await
    }

    async fn prepare_rename(&self, params: TextDocumentPositionParams) -> Result<Option<PrepareRenameResponse>> {
        let range = self.ask(move |workspace| workspace.prepare_rename(&params)).await?.map_err(refusal)?;
        Ok(Some(PrepareRenameResponse::Range(range)))
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        self.ask(move |workspace| workspace.rename(&params)).await?.map(Some).map_err(refusal)
    }

    /// An editor moves the files whatever the answer is, and shows no error of this request. So it is also told.
    async fn will_rename_files(&self, params: RenameFilesParams) -> Result<Option<WorkspaceEdit>> {
        let (edit, warning) = match self.ask(move |workspace| workspace.follow_moves(&params)).await? {
            Ok((edit, warning)) => (Ok(edit), warning),
            Err(reason) => (Err(refusal(reason.clone())), Some(format!("Flow cannot follow this move. {reason}"))),
        };
        if let Some(warning) = warning {
            self.client.show_message(MessageType::WARNING, warning).await;
        }
        edit
    }

    async fn did_rename_files(&self, _: RenameFilesParams) {
        self.tell(Worker::refresh);
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        self.ask(move |workspace| workspace.code_actions(&params)).await?.map(Some).map_err(refusal)
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        self.ask(move |workspace| workspace.formatting(&params.text_document.uri)).await
    }

    async fn document_symbol(&self, params: DocumentSymbolParams) -> Result<Option<DocumentSymbolResponse>> {
        self.ask(move |workspace| Some(workspace.document_symbols(&params.text_document.uri))).await
    }

    async fn symbol(&self, params: WorkspaceSymbolParams) -> Result<Option<WorkspaceSymbolResponse>> {
        self.ask(move |workspace| Some(WorkspaceSymbolResponse::Flat(workspace.workspace_symbols(&params.query)))).await
    }

    async fn semantic_tokens_full(&self, params: SemanticTokensParams) -> Result<Option<SemanticTokensResult>> {
        self.ask(move |workspace| Some(workspace.semantic_tokens(&params.text_document.uri).into())).await
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.ask(move |workspace| Some(workspace.folding_ranges(&params.text_document.uri))).await
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        self.ask(move |workspace| Some(workspace.inlay_hints(&params))).await
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.ask(move |workspace| Some(workspace.code_lenses(&params.text_document.uri))).await
    }
}
