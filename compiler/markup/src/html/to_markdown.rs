//! What each element of HTML is in Markdown.

use scraper::{ElementRef, Node};

use super::markdown::{Gap, Markdown, escape};
use super::text::{is_block, is_unseen, on_one_line, verbatim};
use super::{attribute, is_hidden, table, tree};
use crate::{Meter, Res, is_safe_url, lines, with_deep_stack};

pub fn html_to_markdown(html: &str, meter: Meter) -> Res<String> {
    let page = tree::parse(html, meter)?;
    let mut converter = Converter { out: Markdown::default(), meter, in_item: false };
    with_deep_stack(|| converter.element(page.root_element()))?;
    Ok(converter.out.finish())
}

struct Converter<'a> {
    out: Markdown,
    meter: Meter<'a>,
    /// Of a list.
    in_item: bool,
}

impl Converter<'_> {
    fn children(&mut self, element: ElementRef) -> Res<()> {
        element.children().try_for_each(|child| self.node(child))
    }

    fn node(&mut self, node: ego_tree::NodeRef<Node>) -> Res<()> {
        (self.meter)(4)?;
        match ElementRef::wrap(node) {
            Some(element) => self.element(element),
            None => node.value().as_text().map_or(Ok(()), |text| self.out.words(text)),
        }
    }

    fn element(&mut self, element: ElementRef) -> Res<()> {
        match element.value().name() {
            name if is_unseen(name) || is_hidden(element) => Ok(()),
            "br" => {
                self.out.gap(Gap::Break);
                Ok(())
            }
            "b" | "strong" => self.span(element, "**", "**".into()),
            "i" | "em" => self.span(element, "*", "*".into()),
            "s" | "del" | "strike" => self.span(element, "~~", "~~".into()),
            "a" if let Some(url) = self.url(element, "href")? => self.span(element, "[", format!("]({url})")),
            "img" => self.image(element),
            // One around a block is there for its font.
            "code" | "kbd" | "samp" if !element.child_elements().any(|child| is_block(child.value().name())) => {
                self.code(element)
            }
            name if !is_block(name) => self.children(element),
            "pre" if self.out.is_one_line => self.code(element),
            _ if self.out.is_one_line => self.paragraph(element),
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let level = usize::from(name.as_bytes()[1] - b'0');
                self.out.open_block(Gap::Paragraph, "#".repeat(level) + " ", String::new());
                self.out.is_one_line = true;
                self.children(element)?;
                self.out.is_one_line = false;
                self.out.close_block(Gap::Paragraph);
                Ok(())
            }
            "blockquote" => {
                self.out.open_block(Gap::Paragraph, "> ".into(), "> ".into());
                self.children(element).map(|()| self.out.close_block(Gap::Paragraph))
            }
            "ul" | "menu" => self.list(element, None),
            "ol" => {
                let start = attribute(element, "start").and_then(|start| start.trim().parse::<u32>().ok());
                self.list(element, Some(start.map_or(1, u64::from)))
            }
            "li" => self.item(element, "- ".into()),
            "hr" => self.out.lines(["---"]),
            "pre" => self.code_block(element),
            "table" if table::holds_data(element) => self.table(element),
            _ => self.paragraph(element),
        }
    }

    fn paragraph(&mut self, element: ElementRef) -> Res<()> {
        self.out.gap(Gap::Paragraph);
        self.children(element).map(|()| self.out.gap(Gap::Paragraph))
    }

    fn span(&mut self, element: ElementRef, open: &'static str, close: String) -> Res<()> {
        if self.out.is_in_span(open) {
            return self.children(element);
        }
        self.out.open_span(open, close);
        self.children(element).map(|()| self.out.close_span())
    }

    /// `None` for one that could run something, or that holds a whole image.
    fn url(&self, element: ElementRef, name: &str) -> Res<Option<String>> {
        let written = attribute(element, name).unwrap_or_default().trim_ascii();
        (self.meter)(written.len() / 4)?;
        let mut url = String::new();
        for (at, character) in written.char_indices() {
            let is_entity =
                || written[at + 1..].trim_start_matches(|c: char| c.is_alphanumeric() || c == '#').starts_with(';');
            match character {
                '\t' | '\n' | '\r' => {}
                ' ' => url.push_str("%20"),
                '(' | ')' | '<' | '>' | '\\' => url.extend(['\\', character]),
                '&' if is_entity() => url.push_str("&amp;"),
                other => url.push(other),
            }
        }
        Ok((!url.is_empty() && is_safe_url(written)).then_some(url))
    }

    fn image(&mut self, element: ElementRef) -> Res<()> {
        let description = attribute(element, "alt").unwrap_or_default();
        let Some(url) = self.url(element, "src")? else { return self.out.words(description) };
        let mut marks = "![".to_owned();
        escape(&description.split_whitespace().collect::<Vec<_>>().join(" "), false, &mut marks);
        self.out.marks(&format!("{marks}]({url})"))
    }

    fn code(&mut self, element: ElementRef) -> Res<()> {
        let code = on_one_line(element, self.meter)?;
        let (fence, pad) = (fence(&code, 1), if code.contains('`') { " " } else { "" });
        let written = verbatim(element, self.meter)?;
        self.out.gap(if written.starts_with(char::is_whitespace) { Gap::Space } else { Gap::Nothing });
        if !code.is_empty() {
            self.out.marks(&format!("{fence}{pad}{code}{pad}{fence}"))?;
        }
        self.out.gap(if written.ends_with(char::is_whitespace) { Gap::Space } else { Gap::Nothing });
        Ok(())
    }

    fn code_block(&mut self, element: ElementRef) -> Res<()> {
        let code = verbatim(element, self.meter)?;
        let classes = element.child_elements().take(1).chain([element]).filter_map(|it| attribute(it, "class"));
        let language = classes.flat_map(str::split_whitespace).find_map(|class| class.strip_prefix("language-"));
        let fence = fence(&code, 3);
        let first = format!("{fence}{}", language.filter(|name| !name.contains('`')).unwrap_or_default());
        self.out.lines([&*first].into_iter().chain(lines(&code)).chain([&*fence]))
    }

    /// `number` is that of the first item.
    fn list(&mut self, element: ElementRef, mut number: Option<u64>) -> Res<()> {
        // Only these can begin right under a line of text.
        self.out.gap(if self.in_item && number.is_none_or(|first| first == 1) { Gap::Line } else { Gap::Paragraph });
        for child in element.children() {
            match ElementRef::wrap(child).filter(|child| child.value().name() == "li" && !is_hidden(*child)) {
                Some(item) => {
                    self.item(item, number.map_or("- ".into(), |number| format!("{number}. ")))?;
                    number = number.map(|number| number + 1);
                }
                None => self.node(child)?,
            }
        }
        self.out.gap(Gap::Paragraph);
        Ok(())
    }

    fn item(&mut self, element: ElementRef, marker: String) -> Res<()> {
        let (indent, was_in_item) = (" ".repeat(marker.len()), std::mem::replace(&mut self.in_item, true));
        self.out.open_block(Gap::Line, marker, indent);
        self.children(element)?;
        self.out.close_block(Gap::Line);
        self.in_item = was_in_item;
        Ok(())
    }

    fn table(&mut self, element: ElementRef) -> Res<()> {
        let meter = self.meter;
        let mut captions =
            element.child_elements().filter(|child| child.value().name() == "caption" && !is_hidden(*child));
        captions.try_for_each(|caption| self.paragraph(caption))?;
        let rows = table::rows(element, meter, &|cell| {
            let mut converter = Converter { out: Markdown::default(), meter, in_item: false };
            converter.out.is_one_line = true;
            converter.children(cell).map(|()| converter.out.finish())
        })?;
        self.out.lines(rows.iter().map(String::as_str))
    }
}

/// More backticks than the code has in a row.
fn fence(code: &str, least: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
