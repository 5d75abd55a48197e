//! `flow/graph`: a picture of a flow as it is in the buffer, mistakes and all.

use flow_compiler::ide::Kind;
use flow_graph::Diagram;
use serde::{Deserialize, Serialize};
use tower_lsp_server::ls_types::{Position, TextDocumentIdentifier};

use crate::workspace::{Workspace, path_of};

/// The flow that is named, or else the one at the position, or else the file's first.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GraphParams {
    text_document: TextDocumentIdentifier,
    position: Option<Position>,
    flow: Option<String>,
}

#[derive(Serialize)]
pub struct Graph {
    flow: String,
    /// All those of the file.
    flows: Vec<String>,
    svg: String,
}

impl Workspace {
    pub fn graph(&self, params: &GraphParams) -> Option<Graph> {
        let path = path_of(&params.text_document.uri);
        let mut flows = self.compiler.outline(&path);
        flows.retain(|heading| heading.kind == Kind::Flow);
        let offset = params.position.map(|position| self.text(&path).offset(position));
        let named = flows.iter().find(|flow| Some(&flow.name) == params.flow.as_ref());
        let around = flows.iter().find(|flow| offset.is_some_and(|offset| flow.span.touches(offset)));
        let name = named.or(around).or(flows.first())?.name.clone();
        let program = self.compiler.partial_program(&path);
        let mut own = program.entries.iter().filter_map(|key| program.flows.get(key));
        let svg = Diagram::of(&program, own.find(|flow| *flow.signature.name == name)?).svg();
        Some(Graph { flow: name, flows: flows.into_iter().map(|flow| flow.name).collect(), svg })
    }
}
