//! HTML, read as a browser reads it.

mod markdown;
mod matching;
mod select;
mod table;
mod text;
mod to_markdown;
mod tokens;
mod tree;

pub use self::select::{HtmlElement, Selector};
pub use self::to_markdown::html_to_markdown;
use crate::{Meter, Res};

/// Safe between tags and in a quoted attribute.
pub fn escape_html(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            other => escaped.push(other),
        }
    }
    escaped
}

/// What a reader sees of the HTML, on one line.
pub(crate) fn html_to_text(html: &str, meter: Meter) -> Res<String> {
    text::on_one_line(tree::parse(html, meter)?.root_element(), meter)
}

fn is_hidden(element: scraper::ElementRef) -> bool {
    attribute(element, "hidden").is_some()
}

fn attribute<'a>(element: scraper::ElementRef<'a>, name: &str) -> Option<&'a str> {
    element.value().attrs().find_map(|(own, value)| (own == name).then_some(value))
}
