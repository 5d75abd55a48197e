//! The most model calls that the kinds for documents and tables make.

use super::{Bound, Cost, Estimator, count, is_set, or_unbounded, with_defaults};
use crate::LangItem;
use crate::check::standard_header;
use crate::known::Known;

impl Estimator<'_> {
    pub(super) fn inquiry(&self, node: &str, fields: &Known) -> Cost {
        let repairs = count(&fields.field("repairs"), node, "repairs");
        match is_assisted(fields) {
            true => self.agent(node, fields, &fields.field("ai"), &[], repairs),
            false => self.repaired_reply(node, fields, &repairs),
        }
    }

    /// The flow `name` loops over the parts of a document, and only its field `limit` bounds those.
    pub(super) fn questions(&self, name: &str, fields: &Known, limit: &str, per_document: bool) -> Cost {
        let most = match fields.field(limit) {
            most if is_set(&most) => self.count_if_set(&most, name, limit),
            _ => Bound::none(format!("`{name}` has no `{limit}`, and a long document takes more calls")),
        };
        let cap = fields.field("maxOutputTokens");
        let given = ["ai", "tools", "memory"].map(|field| (field.into(), fields.field(field)));
        let given = given.into_iter().chain([("maxTokens".into(), cap.clone())]);
        let part = self.inquiry(name, &with_defaults(standard_header(self.db, LangItem::Inquire.kind()), given));
        if !per_document {
            let each = if is_assisted(fields) { part } else { self.call(name, &fields.field("ai"), &[cap]) };
            return each.times(&most);
        }
        let files =
            or_unbounded(fields.field("files").length(), || format!("the files of `{name}` have no known count"));
        let single = is_set(&fields.field("file")) || is_set(&fields.field("text"));
        part.times(&most).times(&files.plus(&Bound::of(f64::from(single))))
    }
}

fn is_assisted(fields: &Known) -> bool {
    ["tools", "memory"].iter().any(|name| fields.field(name).items().is_none_or(|items| !items.is_empty()))
}
