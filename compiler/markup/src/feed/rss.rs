//! RSS 0.9 to 2.0. In 1.0, which is RDF, the items stand beside the channel.

use roxmltree::Node;

use super::{Enclosure, Feed, FeedItem, STEPS_AN_ITEM, absolute, atom, base_of, child_text, children, filled, no_feed};
use crate::{Meter, Res, xml};

const DUBLIN_CORE: Option<&str> = Some("http://purl.org/dc/elements/1.1/");
const CONTENT: Option<&str> = Some("http://purl.org/rss/1.0/modules/content/");
const ITUNES: Option<&str> = Some("http://www.itunes.com/dtds/podcast-1.0.dtd");
const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";

pub(super) fn feed(root: Node, meter: Meter) -> Res<Feed> {
    let channel = root.children().find(|child| child.tag_name().name() == "channel");
    let channel = channel.ok_or_else(|| no_feed("it has no `channel`"))?;
    let own = channel.tag_name().namespace();
    let link = child_text(channel, own, "link");
    let base = base_of(channel, base_of(root, link.as_deref(), meter)?.as_deref(), meter)?;
    let items = children(channel, own, "item").chain(children(root, own, "item"));
    Ok(Feed {
        title: child_text(channel, own, "title"),
        link,
        description: child_text(channel, own, "description"),
        items: items.map(|node| item(node, base.as_deref(), meter)).collect::<Res<_>>()?,
    })
}

fn item(node: Node, base: Option<&str>, meter: Meter) -> Res<FeedItem> {
    meter(STEPS_AN_ITEM)?;
    let (own, base) = (node.tag_name().namespace(), base_of(node, base, meter)?);
    let text = |namespace, name| child_text(node, namespace, name);
    let html = |namespace, name| children(node, namespace, name).find_map(markup);
    let permalink = children(node, own, "guid")
        .filter(|guid| guid.attribute("isPermaLink") != Some("false"))
        .map(xml::text_of)
        .find(|guid| guid.starts_with("http://") || guid.starts_with("https://"));
    let link = text(own, "link").or(permalink);
    let categories = children(node, own, "category").chain(children(node, DUBLIN_CORE, "subject"));
    let enclosures = children(node, own, "enclosure").filter_map(|enclosure| {
        let media_type = enclosure.attribute("type").and_then(filled);
        Some(absolute(enclosure.attribute("url")?, base.as_deref(), meter).map(|url| Enclosure { url, media_type }))
    });
    Ok(FeedItem {
        id: text(own, "guid").or_else(|| node.attribute((RDF, "about")).and_then(filled)),
        title: text(own, "title").or_else(|| text(DUBLIN_CORE, "title")),
        link: link.map(|link| absolute(&link, base.as_deref(), meter)).transpose()?,
        summary: html(own, "description").or_else(|| html(ITUNES, "summary")),
        content: html(CONTENT, "encoded"),
        author: text(DUBLIN_CORE, "creator").or_else(|| text(own, "author")).or_else(|| text(ITUNES, "author")),
        published: text(own, "pubDate").or_else(|| text(DUBLIN_CORE, "date")),
        updated: text(atom::NAMESPACE, "updated"),
        categories: categories.filter_map(|category| filled(&xml::text_of(category))).collect(),
        enclosures: enclosures.collect::<Res<_>>()?,
    })
}

/// HTML is mostly escaped, but some feeds write its tags as XML.
fn markup(node: Node) -> Option<String> {
    if node.first_element_child().is_some() { atom::inner_source(node) } else { filled(&xml::text_of(node)) }
}
