//! The text of an element.

use ego_tree::iter::Edge;
use scraper::{ElementRef, Node};

use crate::{Meter, Res};

/// Whether a browser shows nothing of what the element holds.
pub(super) fn is_unseen(name: &str) -> bool {
    matches!(name, "head" | "script" | "style" | "template" | "noscript" | "iframe" | "noframes" | "noembed" | "svg")
}

pub(super) fn is_block(name: &str) -> bool {
    const BLOCKS: [&str; 42] = [
        "address",
        "article",
        "aside",
        "blockquote",
        "caption",
        "center",
        "dd",
        "details",
        "dialog",
        "div",
        "dl",
        "dt",
        "fieldset",
        "figcaption",
        "figure",
        "footer",
        "form",
        "h1",
        "h2",
        "h3",
        "h4",
        "h5",
        "h6",
        "header",
        "hr",
        "legend",
        "li",
        "main",
        "menu",
        "nav",
        "ol",
        "option",
        "p",
        "pre",
        "section",
        "summary",
        "table",
        "td",
        "textarea",
        "th",
        "tr",
        "ul",
    ];
    BLOCKS.binary_search(&name).is_ok()
}

/// With its white space as it is, and a new line for each `<br>`.
pub(super) fn verbatim(element: ElementRef, meter: Meter) -> Res<String> {
    gather(element, meter, |name, opens| (name == "br" && opens).then_some('\n'))
}

/// With one space for each run of white space, and between blocks.
pub(super) fn on_one_line(element: ElementRef, meter: Meter) -> Res<String> {
    let text = gather(element, meter, |name, _| (name == "br" || is_block(name)).then_some(' '))?;
    let mut line = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        line.push_str(if line.is_empty() { "" } else { " " });
        line.push_str(word);
    }
    Ok(line)
}

/// `between` gives what stands for the start or the end of an element.
fn gather(element: ElementRef, meter: Meter, between: fn(&str, bool) -> Option<char>) -> Res<String> {
    let (mut text, mut unseen, mut edges) = (String::new(), 0, 0);
    for edge in element.children().flat_map(|child| child.traverse()) {
        let (Edge::Open(node) | Edge::Close(node)) = edge;
        let opens = matches!(edge, Edge::Open(_));
        match node.value() {
            Node::Element(inner) if is_unseen(inner.name()) => unseen += if opens { 1 } else { -1 },
            Node::Element(inner) if unseen == 0 => text.extend(between(inner.name(), opens)),
            Node::Text(own) if opens && unseen == 0 => text.push_str(own),
            _ => {}
        }
        edges += 1;
    }
    meter(2 * edges + text.len() / 8).map(|()| text)
}
