//! The functions on HTML, Markdown, XML and feeds. Their results have the types in `compiler/std/markup.flow`.

use std::cell::RefCell;

use flow_ir::{Name, Value};
use flow_markup::{FeedItem, Meter, Selector, XmlElement};
use flow_protocol::FlowError;
use indexmap::IndexMap;
use jiff::tz::TimeZone;

use super::calendar::parse_time;
use super::encodings::digest;
use super::{Evaluator, Res};

static HTML_ELEMENT: [&str; 4] = ["name", "text", "html", "attributes"];
static XML_ELEMENT: [&str; 6] = ["name", "namespace", "index", "attributes", "text", "children"];
static FEED: [&str; 4] = ["title", "link", "description", "items"];
static FEED_ITEM: [&str; 10] =
    ["id", "title", "link", "summary", "content", "author", "time", "updated", "categories", "enclosures"];
static ENCLOSURE: [&str; 2] = ["url", "mediaType"];

/// Carries the evaluator's own error through a library whose errors are text.
#[derive(Default)]
struct Stop(RefCell<Option<FlowError>>);

impl Stop {
    fn on(&self, result: Res<()>) -> flow_markup::Res<()> {
        result.map_err(|error| {
            self.0.replace(Some(error));
            String::new()
        })
    }

    fn error(&self, message: String) -> FlowError {
        self.0.take().unwrap_or_else(|| FlowError::validation(message))
    }
}

impl Evaluator {
    fn metered<T>(&self, text: &str, read: fn(&str, Meter) -> flow_markup::Res<T>) -> Res<T> {
        let stop = Stop::default();
        read(text, &|steps| stop.on(self.spend(steps))).map_err(|message| stop.error(message))
    }

    pub(super) fn convert_markup(
        &self,
        text: &str,
        convert: fn(&str, Meter) -> flow_markup::Res<String>,
    ) -> Res<Value> {
        let converted = self.metered(text, convert)?;
        self.pay_for_encoding(converted.len()).map(|()| Value::string(converted))
    }

    pub(super) fn select_html(&self, html: &str, css: &str) -> Res<Value> {
        self.spend(100 + css.len())?;
        let selector =
            Selector::parse(css).map_err(|why| FlowError::validation(format!("a bad CSS selector: {why}")))?;
        let (stop, mut list) = (Stop::default(), self.new_list());
        let selected = selector.select(html, &|steps| stop.on(self.spend(steps)), &mut |found| {
            let attributes =
                Value::record(found.attributes.into_iter().map(|(name, text)| (name, Value::string(text))));
            let fields = [Value::string(found.name), Value::string(found.text), Value::string(found.html), attributes];
            stop.on(list.push(self.shapes.record(&HTML_ELEMENT, fields)))
        });
        selected.map_err(|message| stop.error(message)).map(|()| list.finish())
    }

    pub(super) fn parse_xml(&self, text: &str) -> Res<Value> {
        self.sizes.check(self.xml_element(self.metered(text, flow_markup::parse_xml)?, 0))
    }

    fn xml_element(&self, element: XmlElement, index: i64) -> Value {
        let mut children: IndexMap<Name, Vec<Value>> = IndexMap::new();
        for (child, index) in element.children.into_iter().zip(0..) {
            children.entry(child.name.as_str().into()).or_default().push(self.xml_element(child, index));
        }
        let fields = [
            Value::string(element.name),
            optional(element.namespace),
            Value::Int(index),
            Value::record(element.attributes.into_iter().map(|(name, text)| (name, Value::string(text)))),
            Value::string(element.text),
            Value::record(children.into_iter().map(|(name, all)| (name, Value::List(all.into())))),
        ];
        self.shapes.record(&XML_ELEMENT, fields)
    }

    pub(super) fn parse_feed(&self, text: &str) -> Res<Value> {
        let (feed, mut items) = (self.metered(text, flow_markup::parse_feed)?, self.new_list());
        feed.items.into_iter().try_for_each(|item| items.push(self.feed_item(item)))?;
        let title = Value::string(feed.title.unwrap_or_default());
        self.sizes
            .check(self.shapes.record(&FEED, [title, optional(feed.link), optional(feed.description), items.finish()]))
    }

    fn feed_item(&self, item: FeedItem) -> Value {
        let time = |text: &Option<String>| parse_time(text.as_deref()?, None, &TimeZone::UTC).map(Value::Time);
        // So that an item is known again when the feed is read again.
        let id = item.id.or_else(|| item.link.clone()).unwrap_or_else(|| {
            let enclosure = item.enclosures.first().map(|enclosure| &enclosure.url);
            let parts = [item.title.as_ref(), item.summary.as_ref(), item.content.as_ref(), enclosure];
            digest(&parts.map(|part| part.map_or("", String::as_str)).join("\0"))
        });
        let enclosures = item.enclosures.into_iter();
        let fields = [
            Value::string(id),
            Value::string(item.title.unwrap_or_default()),
            optional(item.link),
            optional(item.summary),
            optional(item.content),
            optional(item.author),
            time(&item.published).or_else(|| time(&item.updated)).unwrap_or_default(),
            time(&item.updated).unwrap_or_default(),
            Value::list(item.categories.into_iter().map(Value::string)),
            Value::list(
                enclosures.map(|it| self.shapes.record(&ENCLOSURE, [Value::string(it.url), optional(it.media_type)])),
            ),
        ];
        self.shapes.record(&FEED_ITEM, fields)
    }
}

fn optional(text: Option<String>) -> Value {
    text.map(Value::string).unwrap_or_default()
}
