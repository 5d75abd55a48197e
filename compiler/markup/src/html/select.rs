//! Finding elements by a CSS selector.

use std::io;

use cssparser::ParseErrorKind;
use html5ever::serialize::{SerializeOpts, TraversalScope, serialize};
use scraper::ElementRef;
use scraper::selector::{Parser, Simple};
use selectors::matching::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches,
    matches_selector_list,
};
use selectors::parser::{ParseRelative, SelectorList, SelectorParseErrorKind};

use super::matching::{Metered, Work};
use super::{text, tree};
use crate::{Meter, Res, check_output, with_deep_stack};

const MAX_SELECTOR_BYTES: usize = 2000;

pub struct Selector(SelectorList<Simple>);

pub struct HtmlElement<'a> {
    pub name: &'a str,
    pub text: String,
    /// With the element's own tags.
    pub html: String,
    pub attributes: Vec<(&'a str, &'a str)>,
}

impl Selector {
    pub fn parse(css: &str) -> Res<Selector> {
        if css.len() > MAX_SELECTOR_BYTES {
            return Err(format!("it is longer than {MAX_SELECTOR_BYTES} bytes"));
        }
        let parsed =
            with_deep_stack(|| SelectorList::parse(&Parser, &mut cssparser::Parser::new(css), ParseRelative::No));
        parsed.map(Selector).map_err(|error| {
            use SelectorParseErrorKind::*;
            let reason = match error.kind {
                _ if css.trim_start().starts_with('/') => "it looks like XPath",
                ParseErrorKind::Custom(UnsupportedPseudoClassOrElement) => {
                    "only the pseudo-classes of structure are known, such as `:first-child`, `:nth-child(2)`, `:not(a)` and `:has(a)`"
                }
                ParseErrorKind::Custom(EmptySelector) => "a name, `.class`, `#id` or `[attribute]` is missing or cannot be read",
                ParseErrorKind::Custom(DanglingCombinator) => "nothing that can be read follows a `>`, `+` or `~`",
                ParseErrorKind::Custom(ClassNeedsIdent) => "a `.` needs a class name, which begins with no digit",
                ParseErrorKind::Custom(
                    BadValueInAttr | UnexpectedTokenInAttributeSelector | NoQualifiedNameInAttributeSelector,
                ) => "an attribute is written `[name]` or `[name='value']`",
                _ if css.contains('[') => "a character is out of place; put an attribute's value in quotes",
                _ => "a character is missing or out of place",
            };
            reason.to_owned()
        })
    }

    /// Gives `found` each element that matches, in the order of the page.
    pub fn select(&self, html: &str, meter: Meter, found: &mut dyn FnMut(HtmlElement) -> Res<()>) -> Res<()> {
        let page = tree::parse(html, meter)?;
        let (work, mut caches) = (Work::new(meter), SelectorCaches::default());
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut caches,
            QuirksMode::NoQuirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        with_deep_stack(|| {
            for element in page.tree.root().descendants().filter_map(ElementRef::wrap) {
                let is_match = matches_selector_list(&self.0, &Metered { element, work: &work }, &mut context);
                work.check()?;
                if is_match {
                    found(read(element, meter)?)?;
                }
            }
            Ok(())
        })
    }
}

fn read<'a>(element: ElementRef<'a>, meter: Meter) -> Res<HtmlElement<'a>> {
    let name = element.value().name();
    let text = match name {
        "pre" | "textarea" | "script" | "style" => text::verbatim(element, meter)?,
        _ => text::on_one_line(element, meter)?,
    };
    let mut html = Limited(Vec::new());
    let options =
        SerializeOpts { scripting_enabled: false, traversal_scope: TraversalScope::IncludeNode, ..Default::default() };
    serialize(&mut html, &element, options).map_err(|error| error.to_string())?;
    meter(html.0.len() / 4)?;
    let html = String::from_utf8(html.0).map_err(|error| error.to_string())?;
    Ok(HtmlElement { name, text, html, attributes: element.value().attrs().collect() })
}

/// Elements that the parser has repeated share their attributes, so the HTML can be far longer than the page.
struct Limited(Vec<u8>);

impl io::Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_output(self.0.len() + bytes.len()).map_err(io::Error::other)?;
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
