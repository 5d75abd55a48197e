//! Markdown as HTML that holds no script.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};

use crate::{MAX_DEPTH, MAX_PARTS, Meter, Res, admit, is_safe_url, lines, too_deep, too_many_parts};

/// Nearly every byte of Markdown can be an element.
const MAX_MARKDOWN_BYTES: usize = 16 << 20;
const STEPS_AN_EVENT: usize = 4;

/// CommonMark, with GitHub's tables, task lists and strikethrough. Raw HTML is shown as text, and a link or an image
/// whose URL could run something is left as its text.
pub fn markdown_to_html(markdown: &str, meter: Meter) -> Res<String> {
    let markdown = admit(markdown, "Markdown", MAX_MARKDOWN_BYTES, meter)?;
    if most_cells(markdown) > MAX_PARTS {
        return Err(too_many_parts("Markdown"));
    }
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let mut events = Vec::new();
    // For each open element, whether it is written.
    let mut open: Vec<bool> = Vec::new();
    for event in Parser::new_ext(markdown, options) {
        meter(STEPS_AN_EVENT)?;
        let event = match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            other => other,
        };
        let is_written = match &event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => is_safe_url(dest_url),
            Event::End(_) => open.pop().unwrap_or_default(),
            _ => true,
        };
        if matches!(event, Event::Start(_)) {
            open.push(is_written);
        }
        if open.len() > MAX_DEPTH {
            return Err(too_deep("Markdown", MAX_DEPTH));
        }
        if events.len() > MAX_PARTS {
            return Err(too_many_parts("Markdown"));
        }
        events.extend(is_written.then_some(event));
    }
    let mut page = String::new();
    html::push_html(&mut page, events.into_iter());
    Ok(page)
}

/// The parser fills each short row of a table with cells, so a little text can make very many.
fn most_cells(markdown: &str) -> usize {
    let (mut columns, mut cells) = (0_usize, 0);
    for line in lines(markdown) {
        if line.bytes().all(|byte| matches!(byte, b' ' | b'\t')) {
            columns = 0;
        } else if line.contains('-') && line.chars().all(|c| c.is_whitespace() || "|-:>".contains(c)) {
            columns = columns.max(line.matches('|').count());
        }
        cells += columns;
    }
    cells
}
