//! JSON Feed 1.0 and 1.1.

use serde_json::Value as Json;

use super::{Enclosure, Feed, FeedItem, STEPS_AN_ITEM, filled, inherited, no_feed};
use crate::html::escape_html;
use crate::{MAX_PARTS, Meter, Res, too_many_parts};

pub(super) fn feed(source: &str, meter: Meter) -> Res<Feed> {
    if source.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() > MAX_PARTS {
        return Err(too_many_parts("feed"));
    }
    let root: Json = serde_json::from_str(source).map_err(|error| format!("the text is not JSON: {error}"))?;
    let is_feed = root["version"].as_str().is_some_and(|version| version.contains("jsonfeed.org"));
    let items = root["items"].as_array().filter(|_| is_feed);
    let items = items.ok_or_else(|| no_feed("it is JSON without the `version` and `items` of a feed"))?;
    meter(items.len() * STEPS_AN_ITEM)?;
    let author = author(&root);
    Ok(Feed {
        title: text(&root["title"]),
        link: text(&root["home_page_url"]),
        description: text(&root["description"]),
        items: items.iter().map(|json| item(json, inherited(author.as_deref()))).collect(),
    })
}

fn item(json: &Json, feed_author: Option<&str>) -> FeedItem {
    let as_html = |name: &str| text(&json[name]).map(|text| escape_html(&text));
    let list = |name: &str| json[name].as_array().into_iter().flatten();
    let enclosure = |it: &Json| Some(Enclosure { url: text(&it["url"])?, media_type: text(&it["mime_type"]) });
    FeedItem {
        id: text(&json["id"]).or_else(|| json["id"].as_number().map(ToString::to_string)),
        title: text(&json["title"]),
        link: text(&json["url"]).or_else(|| text(&json["external_url"])),
        summary: as_html("summary"),
        content: text(&json["content_html"]).or_else(|| as_html("content_text")),
        author: author(json).or_else(|| feed_author.map(str::to_owned)),
        published: text(&json["date_published"]),
        updated: text(&json["date_modified"]),
        categories: list("tags").filter_map(text).collect(),
        enclosures: list("attachments").filter_map(enclosure).collect(),
    }
}

fn author(json: &Json) -> Option<String> {
    text(&json["authors"][0]["name"]).or_else(|| text(&json["author"]["name"]))
}

fn text(json: &Json) -> Option<String> {
    json.as_str().and_then(filled)
}
