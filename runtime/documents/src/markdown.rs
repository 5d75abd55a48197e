//! Markdown. Its blocks are kept as they were written, which models read well.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::Section;
use crate::outline::Outline;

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
