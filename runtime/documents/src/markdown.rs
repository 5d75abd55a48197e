//! Markdown. Its blocks are kept as they were written, which models read well.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::outline::Outline;
use crate::{Section, TEXT_LIMIT, Unreadable};

/// Far above what the largest ordinary page takes.
const STEP_LIMIT: usize = 500_000_000;

pub(crate) fn from_html(html: &str, options: &crate::Options) -> Result<String, Unreadable> {
    let spent = std::cell::Cell::new(0usize);
    let meter = |steps: usize| {
        spent.set(spent.get().saturating_add(steps));
        let is_cancelled = options.is_cancelled.as_ref().is_some_and(|is_cancelled| is_cancelled());
        if spent.get() > STEP_LIMIT || is_cancelled { Err("it is too complex".to_owned()) } else { Ok(()) }
    };
    match flow_markup::html_to_markdown(html, &meter).map_err(Unreadable::NoMarkdown)? {
        text if text.len() > TEXT_LIMIT => Err(Unreadable::TooMuchText),
        text => Ok(text),
    }
}

pub(crate) fn sections(text: &str) -> Vec<Section> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let (mut outline, mut depth, mut heading) = (Outline::default(), 0, None::<String>);
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                match tag {
                    _ if depth > 0 => {}
                    Tag::Heading { .. } => heading = Some(String::new()),
                    _ => outline.block(&text[range]),
                }
                depth += 1;
            }
            Event::End(tag) => {
                depth -= 1;
                if let (TagEnd::Heading(level), 0) = (tag, depth) {
                    outline.heading(level as u8, &heading.take().unwrap_or_default());
                }
            }
            Event::Text(words) | Event::Code(words) => heading.iter_mut().for_each(|heading| heading.push_str(&words)),
            Event::SoftBreak | Event::HardBreak => heading.iter_mut().for_each(|heading| heading.push(' ')),
            _ => {}
        }
    }
    outline.finish()
}
