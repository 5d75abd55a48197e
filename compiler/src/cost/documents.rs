//! The most model calls that the kinds for documents and tables make.

use flow_ir::Key;

use super::kinds::is_set;
use super::{Bound, Cost, Estimator, or_unbounded, with_defaults};
use crate::check::standard_header;
use crate::known::Known;
use crate::stdlib;

impl Estimator<'_> {
    pub(super) fn documents_kind(&self, node: &str, kind: &str, fields: &Known) -> Option<Cost> {
        (kind == "inquire").then(|| self.kind(node, if is_assisted(fields) { "agent" } else { "llm" }, fields, true))
    }

    /// These flows loop over the parts of a document, and only their own fields bound those.
    pub(super) fn documents_flow(&self, key: &Key, fields: &Known) -> Option<Cost> {
        let (name, limit) = match key.strip_prefix(stdlib::MODULE)? {
            "#extractEntities" => ("extractEntities", "maxCalls"),
            "#classifyDocuments" => ("classifyDocuments", "maxParts"),
            _ => return None,
        };
        let most = match fields.field(limit) {
            most if is_set(&most) => self.count_if_set(&most, name, limit),
            _ => Bound::none(format!("`{name}` has no `{limit}`, and a long document takes more calls")),
        };
        let cap = fields.field("maxOutputTokens");
        let given = ["ai", "tools", "memory"].map(|field| (field.into(), fields.field(field)));
        let given = given.into_iter().chain([("maxTokens".into(), cap.clone())]);
        let part = self.documents_kind(name, "inquire", &with_defaults(standard_header(self.db, "inquire"), given))?;
        if limit == "maxCalls" {
            let each = if is_assisted(fields) { part } else { self.call(name, &fields.field("ai"), &[cap]) };
            return Some(each.times(&most));
        }
        let files =
            or_unbounded(fields.field("files").length(), || format!("the files of `{name}` have no known count"));
        let single = is_set(&fields.field("file")) || is_set(&fields.field("text"));
        Some(part.times(&most).times(&files.plus(&Bound::of(f64::from(single)))))
    }
}

fn is_assisted(fields: &Known) -> bool {
    ["tools", "memory"].iter().any(|name| fields.field(name).items().is_none_or(|items| !items.is_empty()))
}
