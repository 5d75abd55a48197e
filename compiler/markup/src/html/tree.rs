//! Building the tree of a page, within the limits.

use std::cell::Cell;

use ego_tree::NodeId;
use ego_tree::iter::Edge;
use html5ever::tokenizer::{TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{Tracer, TreeBuilder, TreeBuilderOpts, TreeSink};
use scraper::{Html, HtmlTreeSink};

use super::tokens::tokenize;
use crate::{MAX_DEPTH, MAX_INPUT_BYTES, MAX_PARTS, Meter, Res, admit, too_deep, too_many_parts};

const STEPS_A_PART: usize = 8;

pub(super) fn parse(html: &str, meter: Meter) -> Res<Html> {
    let html = admit(html, "HTML", MAX_INPUT_BYTES, meter)?;
    let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let builder = TreeBuilder::new(HtmlTreeSink::new(Html::new_document()), options);
    let [parts, widest]: [Cell<usize>; 2] = Default::default();
    let open = Count::default();
    let take = |token: Token| -> Res<TokenSinkResult<NodeId>> {
        if let Token::TagToken(tag) = &token {
            // The builder searches the open elements for each tag, and compares the attributes of those that format.
            open.0.set(0);
            builder.trace_handles(&open);
            // One that formats is on two of its lists.
            if open.0.get() > 2 * MAX_DEPTH + 4 {
                return Err(too_deep("HTML", MAX_DEPTH));
            }
            let formats = tag.kind == TagKind::StartTag && is_formatting(&tag.name);
            widest.set(widest.get().max(if formats { tag.attrs.len() } else { 0 }));
            meter(open.0.get() * if formats { 1 + widest.get() } else { 1 } / 2)?;
        }
        // One token can make many elements, as those that format are opened again in each block.
        let before = builder.sink.0.borrow().tree.values().len();
        let next = builder.process_token(token, 1);
        let page = builder.sink.0.borrow();
        let made = page.tree.values().rev().take(page.tree.values().len() - before);
        let made: usize = made.map(|node| 1 + node.as_element().map_or(0, |element| element.attrs.len())).sum();
        parts.set(parts.get() + made);
        if parts.get() > MAX_PARTS {
            return Err(too_many_parts("HTML"));
        }
        meter(1 + open.0.get() / 8 + made * STEPS_A_PART).map(|()| next)
    };
    let is_foreign = || builder.adjusted_current_node_present_but_not_in_html_namespace();
    // Outside a table the tags of a row would be dropped, and a selected row could not be searched again.
    let in_table = begins_inside_table(html).then(|| format!("<table>{html}"));
    tokenize(in_table.as_deref().unwrap_or(html), &take, &is_foreign)?;
    builder.end();
    let page = builder.sink.finish();
    check_depth(&page).map(|()| page)
}

fn check_depth(page: &Html) -> Res<()> {
    let mut depth = 0;
    for edge in page.tree.root().traverse() {
        match edge {
            Edge::Open(node) if node.value().is_element() => depth += 1,
            Edge::Close(node) if node.value().is_element() => depth -= 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(too_deep("HTML", MAX_DEPTH));
        }
    }
    Ok(())
}

fn is_formatting(name: &str) -> bool {
    matches!(
        name,
        "a" | "b" | "big" | "code" | "em" | "font" | "i" | "nobr" | "s" | "small" | "strike" | "strong" | "tt" | "u"
    )
}

fn begins_inside_table(html: &str) -> bool {
    let tag = html.trim_start().strip_prefix('<').unwrap_or_default();
    let name = tag.split(|c: char| c.is_ascii_whitespace() || c == '>' || c == '/').next().unwrap_or_default();
    ["tr", "td", "th", "thead", "tbody", "tfoot", "caption", "colgroup", "col"]
        .iter()
        .any(|part| name.eq_ignore_ascii_case(part))
}

#[derive(Default)]
struct Count(Cell<usize>);

impl Tracer for Count {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.set(self.0.get() + 1);
    }
}
