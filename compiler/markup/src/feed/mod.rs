//! RSS, Atom and JSON Feed, in one form.

mod ampersands;
mod atom;
mod json;
mod rss;

use roxmltree::Node;
use url::Url;

use crate::{MAX_INPUT_BYTES, Meter, Res, admit, xml};

/// The longest base URL or author that items take over from their feed.
const MAX_INHERITED_BYTES: usize = 2000;
const STEPS_AN_ITEM: usize = 200;

pub struct Feed {
    pub title: Option<String>,
    pub link: Option<String>,
    pub description: Option<String>,
    pub items: Vec<FeedItem>,
}

/// `summary` and `content` are HTML, and the dates are as they are written.
pub struct FeedItem {
    pub id: Option<String>,
    pub title: Option<String>,
    pub link: Option<String>,
    pub summary: Option<String>,
    pub content: Option<String>,
    pub author: Option<String>,
    pub published: Option<String>,
    pub updated: Option<String>,
    pub categories: Vec<String>,
    pub enclosures: Vec<Enclosure>,
}

pub struct Enclosure {
    pub url: String,
    pub media_type: Option<String>,
}

pub fn parse_feed(text: &str, meter: Meter) -> Res<Feed> {
    let text = admit(text, "feed", MAX_INPUT_BYTES, meter)?;
    let start = text.trim_start();
    if start.starts_with('{') {
        return json::feed(text, meter);
    }
    let begins = |with: &str| start.get(..with.len()).is_some_and(|own| own.eq_ignore_ascii_case(with));
    if begins("<!doctype html") || begins("<html") {
        return Err(no_feed("it is a page of HTML"));
    }
    let text = ampersands::as_xml(text, meter)?;
    let document = xml::parse(&text, meter)?;
    let root = document.root_element();
    match root.tag_name().name() {
        "feed" => atom::feed(root, meter),
        "rss" | "RDF" => rss::feed(root, meter),
        other => Err(no_feed(&format!("its root is `{}`", other.chars().take(100).collect::<String>()))),
    }
}

fn no_feed(reason: &str) -> String {
    format!("the text is not RSS, Atom or JSON Feed: {reason}")
}

fn children<'a, 'i>(parent: Node<'a, 'i>, namespace: Option<&str>, name: &str) -> impl Iterator<Item = Node<'a, 'i>> {
    parent.children().filter(move |child| child.tag_name().name() == name && child.tag_name().namespace() == namespace)
}

/// Of the first such child that has any.
fn child_text(parent: Node, namespace: Option<&str>, name: &str) -> Option<String> {
    children(parent, namespace, name).find_map(|child| filled(&xml::text_of(child)))
}

fn filled(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn inherited(text: Option<&str>) -> Option<&str> {
    text.filter(|text| text.len() <= MAX_INHERITED_BYTES)
}

/// A link that is already absolute, or has no base, stays as it is written.
fn absolute(link: &str, base: Option<&str>, meter: Meter) -> Res<String> {
    let Some(base) = inherited(base).filter(|_| Url::parse(link).is_err()) else { return Ok(link.to_owned()) };
    meter(base.len())?;
    Ok(Url::parse(base).and_then(|base| base.join(link)).map_or_else(|_| link.to_owned(), String::from))
}

/// The URL that links in an element are relative to, given that of its parent.
fn base_of(node: Node, outer: Option<&str>, meter: Meter) -> Res<Option<String>> {
    match node.attribute((roxmltree::NS_XML_URI, "base")) {
        Some(own) => absolute(own, outer, meter).map(Some),
        None => Ok(inherited(outer).map(str::to_owned)),
    }
}
