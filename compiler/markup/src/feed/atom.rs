//! Atom, as RFC 4287 has it.

use roxmltree::Node;

use super::{Enclosure, Feed, FeedItem, STEPS_AN_ITEM, absolute, base_of, child_text, children, filled, inherited};
use crate::html::{escape_html, html_to_text};
use crate::{Meter, Res, xml};

pub(super) const NAMESPACE: Option<&str> = Some("http://www.w3.org/2005/Atom");
const MEDIA: Option<&str> = Some("http://search.yahoo.com/mrss/");

pub(super) fn feed(root: Node, meter: Meter) -> Res<Feed> {
    let address =
        links(root, "self").chain(links(root, "alternate")).map(|(_, url)| url).find(|url| url.contains("://"));
    let (base, author) = (base_of(root, address, meter)?, author(root));
    let entries = children(root, root.tag_name().namespace(), "entry");
    let items = entries.map(|node| entry(node, base.as_deref(), inherited(author.as_deref()), meter));
    Ok(Feed {
        title: plain(root, "title", meter)?,
        link: page(root, base.as_deref(), meter)?,
        description: plain(root, "subtitle", meter)?,
        items: items.collect::<Res<_>>()?,
    })
}

fn entry(node: Node, base: Option<&str>, feed_author: Option<&str>, meter: Meter) -> Res<FeedItem> {
    meter(STEPS_AN_ITEM)?;
    let (own, base) = (node.tag_name().namespace(), base_of(node, base, meter)?);
    let enclosures = links(node, "enclosure").map(|(link, url)| {
        let url = absolute(url, base.as_deref(), meter)?;
        Ok(Enclosure { url, media_type: link.attribute("type").and_then(filled) })
    });
    // Feeds of videos have no other.
    let described = || children(node, MEDIA, "group").find_map(|group| child_text(group, MEDIA, "description"));
    Ok(FeedItem {
        id: child_text(node, own, "id"),
        title: plain(node, "title", meter)?,
        link: page(node, base.as_deref(), meter)?,
        summary: children(node, own, "summary").find_map(html).or_else(|| described().map(|text| escape_html(&text))),
        content: children(node, own, "content").find_map(html),
        author: author(node).or_else(|| feed_author.map(str::to_owned)),
        published: child_text(node, own, "published"),
        updated: child_text(node, own, "updated"),
        categories: children(node, own, "category").filter_map(|it| it.attribute("term").and_then(filled)).collect(),
        enclosures: enclosures.collect::<Res<_>>()?,
    })
}

fn links<'a, 'i>(node: Node<'a, 'i>, relation: &str) -> impl Iterator<Item = (Node<'a, 'i>, &'a str)> {
    let all = children(node, node.tag_name().namespace(), "link");
    all.filter(move |link| link.attribute("rel").unwrap_or("alternate") == relation)
        .filter_map(|link| Some((link, link.attribute("href")?.trim())))
}

/// Of several alternatives, the one for a browser.
fn page(node: Node, base: Option<&str>, meter: Meter) -> Res<Option<String>> {
    let best =
        links(node, "alternate").min_by_key(|(link, _)| link.attribute("type").is_some_and(|it| it != "text/html"));
    best.map(|(link, url)| absolute(url, base_of(link, base, meter)?.as_deref(), meter)).transpose()
}

fn author(node: Node) -> Option<String> {
    let own = node.tag_name().namespace();
    children(node, own, "author").find_map(|author| child_text(author, own, "name"))
}

fn plain(parent: Node, name: &str, meter: Meter) -> Res<Option<String>> {
    let Some(node) = children(parent, parent.tag_name().namespace(), name).next() else { return Ok(None) };
    let text = xml::text_of(node);
    Ok(filled(&if node.attribute("type") == Some("html") { html_to_text(&text, meter)? } else { text }))
}

fn html(node: Node) -> Option<String> {
    match node.attribute("type") {
        Some("html" | "text/html") => filled(&xml::text_of(node)),
        // The `div` around it is no part of it.
        Some("xhtml") => inner_source(node.children().find(|child| child.tag_name().name() == "div").unwrap_or(node)),
        _ => filled(&escape_html(&xml::text_of(node))),
    }
}

/// What is written between the element's tags.
pub(super) fn inner_source(node: Node) -> Option<String> {
    let source = &node.document().input_text()[node.range()];
    // A `>` may stand in an attribute's value.
    let attributes_end = node.attributes().map(|attribute| attribute.range().end - node.range().start).max();
    let (_, inside) = source.get(attributes_end.unwrap_or(0)..)?.split_once('>')?;
    filled(inside.rsplit_once("</")?.0)
}
