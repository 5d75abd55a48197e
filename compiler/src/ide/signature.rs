//! The parameters of the function call around the cursor. It reads the tree, as such a call is mostly unfinished.

use flow_grammar::{Node, Rule, is_word_char};

use crate::check::header;
use crate::db::{Compiler, Db, ItemId};
use crate::reference;
use crate::resolve::{self, Binding, Role, parse};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignatureHelp {
    pub label: String,
    pub doc: Option<String>,
    /// Each as it stands in `label`, with its doc.
    pub params: Vec<(String, Option<String>)>,
    /// The argument that the cursor is in, from 0.
    pub active: usize,
}

/// The parameters in a built-in function's signature.
fn split_params(signature: &str) -> Vec<(String, Option<String>)> {
    let inside = signature.split_once('(').and_then(|(_, rest)| rest.rsplit_once(") ->")).unwrap_or_default().0;
    let (mut depth, mut is_quoted) = (0, false);
    let ends_one = |c: char| {
        depth += i32::from("[{".contains(c)) - i32::from("]}".contains(c));
        is_quoted ^= c == '"';
        c == ',' && depth == 0 && !is_quoted
    };
    inside.split(ends_one).filter(|param| !param.is_empty()).map(|param| (param.trim().to_owned(), None)).collect()
}

impl Compiler {
    pub fn signature_help(&self, path: &str, offset: u32) -> Option<SignatureHelp> {
        let file = self.file(path);
        let tree = &parse(self, file).tree;
        let is_open = |node: &&Node| {
            node.rule() == Rule::arguments && (offset < node.span().end || node.child(Rule::unclosed).is_some())
        };
        let arguments = *super::nodes_around(tree.root(), offset.checked_sub(1)?).iter().rfind(is_open)?;
        let before = tree.text()[..arguments.span().start as usize].trim_end();
        let name = &before[before.trim_end_matches(is_word_char).len()..];
        let is_passed = |argument: &Node| {
            let since = tree.text().get(argument.span().end as usize..offset as usize);
            argument.rule() == Rule::expr && since.is_some_and(|since| since.contains([',', '\n']))
        };
        let active = arguments.children().filter(is_passed).count();
        if let Some(Binding::Item(Role::Function, key)) = resolve::lookup(self, file, name) {
            let signature = &header(self, ItemId::from_key(self, &key)).signature;
            let (params, result) = self.header_parts(&key);
            let label = format!("{name}({}) -> {result}", params.join(", "));
            let docs = signature.params.iter().map(|param| param.doc.as_deref().map(str::to_owned));
            let doc = signature.doc.as_deref().map(str::to_owned);
            return Some(SignatureHelp { label, doc, params: params.into_iter().zip(docs).collect(), active });
        }
        let (label, doc) = reference::function(name)?;
        Some(SignatureHelp { label: label.to_owned(), doc: Some(doc.to_owned()), params: split_params(label), active })
    }
}
