//! What the server and the client tell each other that they can do.

use serde_json::json;
use tower_lsp_server::ls_types::*;

use crate::requests::{TOKEN_MODIFIERS, TOKEN_TYPES};

#[derive(Clone, Copy, Default)]
pub struct ClientFeatures {
    pub snippets: bool,
    pub nested_symbols: bool,
    pub can_watch: bool,
    /// An edit may create and rename files.
    pub file_operations: bool,
    /// A code action may be sent with the reason why it cannot be taken.
    pub disabled_actions: bool,
    /// The client has the commands `flow.run`, `flow.graph` and `flow.test`, which code lenses call.
    pub commands: bool,
}

impl ClientFeatures {
    pub fn of(params: &InitializeParams) -> ClientFeatures {
        let (document, workspace) =
            (params.capabilities.text_document.as_ref(), params.capabilities.workspace.as_ref());
        let snippets = || document?.completion.as_ref()?.completion_item.as_ref()?.snippet_support;
        let nested_symbols = || document?.document_symbol.as_ref()?.hierarchical_document_symbol_support;
        let can_watch = || workspace?.did_change_watched_files.as_ref()?.dynamic_registration;
        let operations = || workspace?.workspace_edit.as_ref()?.resource_operations.as_ref();
        let needed = [ResourceOperationKind::Create, ResourceOperationKind::Rename];
        let disabled_actions = || document?.code_action.as_ref()?.disabled_support;
        ClientFeatures {
            file_operations: operations().is_some_and(|has| needed.iter().all(|kind| has.contains(kind))),
            disabled_actions: disabled_actions() == Some(true),
            snippets: snippets() == Some(true),
            nested_symbols: nested_symbols() == Some(true),
            can_watch: can_watch() == Some(true),
            commands: params.initialization_options.as_ref().is_some_and(|options| options["commands"] == true),
        }
    }
}

pub fn watchers() -> Registration {
    let watchers = ["**/*.flow", "**/flow.lock", "**/.gitignore"].map(|pattern| json!({ "globPattern": pattern }));
    Registration {
        id: "files".to_owned(),
        method: "workspace/didChangeWatchedFiles".to_owned(),
        register_options: Some(json!({ "watchers": watchers })),
    }
}

pub fn of_server(features: ClientFeatures) -> ServerCapabilities {
    let characters = |all: &str| Some(all.chars().map(String::from).collect());
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(true.into()),
        ..Default::default()
    };
    let tokens = SemanticTokensOptions {
        legend: SemanticTokensLegend { token_types: TOKEN_TYPES.into(), token_modifiers: TOKEN_MODIFIERS.into() },
        full: Some(SemanticTokensFullOptions::Bool(true)),
        ..Default::default()
    };
    let actions = CodeActionOptions {
        code_action_kinds: Some(vec![
            CodeActionKind::QUICKFIX,
            CodeActionKind::REFACTOR_EXTRACT,
            CodeActionKind::SOURCE_FIX_ALL,
        ]),
        ..Default::default()
    };
    let rename = RenameOptions { prepare_provider: Some(true), work_done_progress_options: Default::default() };
    let folders =
        WorkspaceFoldersServerCapabilities { supported: Some(true), change_notifications: Some(OneOf::Left(true)) };
    // Any file, since a skill's or a test's can be of any kind.
    let pattern = FileOperationPattern { glob: "**/*".to_owned(), matches: None, options: None };
    let moves = FileOperationRegistrationOptions {
        filters: vec![FileOperationFilter { scheme: Some("file".to_owned()), pattern }],
    };
    let operations = WorkspaceFileOperationsServerCapabilities {
        will_rename: Some(moves.clone()),
        did_rename: Some(moves),
        ..Default::default()
    };
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        completion_provider: Some(CompletionOptions { trigger_characters: characters(".\"@"), ..Default::default() }),
        signature_help_provider: Some(SignatureHelpOptions {
            trigger_characters: characters("(,"),
            ..Default::default()
        }),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        type_definition_provider: Some(true.into()),
        references_provider: Some(OneOf::Left(true)),
        document_highlight_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Right(rename)),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        semantic_tokens_provider: Some(tokens.into()),
        folding_range_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        document_formatting_provider: Some(OneOf::Left(true)),
        code_action_provider: Some(actions.into()),
        code_lens_provider: features.commands.then_some(CodeLensOptions { resolve_provider: None }),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            file_operations: Some(operations),
        }),
        ..Default::default()
    }
}
