//! The XML of Office files, as a tree. Names have no prefixes, and no entity is defined or fetched.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::archive::Fault;

/// The most that are in memory at once.
pub(crate) const ELEMENT_LIMIT: usize = 2_000_000;
/// The readers of a tree recurse.
const DEPTH_LIMIT: usize = 128;
/// Later ones are passed over. The elements that are read have far fewer.
const KEPT_ATTRIBUTES: usize = 16;

/// An element, or with no name a piece of text.
#[derive(Default)]
pub(crate) struct Element {
    pub name: Box<str>,
    pub text: String,
    /// With their prefixes.
    attributes: Vec<(Box<str>, Box<str>)>,
    pub children: Vec<Element>,
}

impl Element {
    pub fn is(&self, name: &str) -> bool {
        *self.name == *name
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own.rsplit(':').next() == Some(name)).map(|(_, value)| &**value)
    }

    /// An attribute such as `r:id`, which an element may have beside `id`.
    pub fn prefixed(&self, name: &str) -> Option<&str> {
        let is_it = |own: &str| own.split_once(':').is_some_and(|(_, own)| own == name);
        self.attributes.iter().find(|(own, _)| is_it(own)).map(|(_, value)| &**value)
    }

    pub fn number(&self, attribute: &str) -> Option<u32> {
        self.attribute(attribute)?.trim().parse().ok()
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.is(name))
    }

    /// The first child of the first name, then its child of the second, and so on.
    pub fn at(&self, path: &[&str]) -> Option<&Element> {
        path.iter().try_fold(self, |element, name| element.children.iter().find(|child| child.is(name)))
    }

    /// The outermost elements of this name inside it.
    pub fn find_all(&self, name: &str) -> Vec<&Element> {
        fn search<'a>(element: &'a Element, name: &str, found: &mut Vec<&'a Element>) {
            for child in &element.children {
                if child.is(name) { found.push(child) } else { search(child, name, found) }
            }
        }
        let mut found = Vec::new();
        search(self, name, &mut found);
        found
    }

    /// The text right inside it.
    pub fn own_text(&self) -> String {
        self.children.iter().map(|child| child.text.as_str()).collect()
    }
}

pub(crate) fn parse(text: &str) -> Result<Element, Fault> {
    stream(text, &mut |_| false)
}

/// Gives the root. Each element is shown to `takes` once it is whole, and is left out of the tree if that says yes.
pub(crate) fn stream(text: &str, takes: &mut dyn FnMut(&Element) -> bool) -> Result<Element, Fault> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    // Each with the number of elements that were kept before it.
    let (mut open, mut kept): (Vec<(Element, usize)>, usize) = (Vec::new(), 0);
    loop {
        let piece = match reader.read_event().map_err(Fault::damaged)? {
            Event::Start(_) if open.len() == DEPTH_LIMIT => {
                return Err(Fault::damaged(format!("its XML is nested more than {DEPTH_LIMIT} deep")));
            }
            Event::Start(_) if kept >= ELEMENT_LIMIT => return Err(Fault::TooLarge),
            Event::Start(start) => {
                let element = element(&start)?;
                let weight = 1 + element.attributes.len() / 4;
                open.push((element, kept));
                kept += weight;
                continue;
            }
            Event::End(_) => {
                let (mut closed, before) = open.pop().ok_or_else(|| Fault::damaged("its XML has a stray end tag"))?;
                closed.children.shrink_to_fit();
                match open.last_mut() {
                    None => return Ok(closed),
                    Some(_) if takes(&closed) => kept = before,
                    Some((parent, _)) => parent.children.push(closed),
                }
                continue;
            }
            Event::Text(text) => text.xml10_content().into_owned(),
            Event::CData(text) => text.xml10_content().into_owned(),
            Event::GeneralRef(name) => match name.resolve_char_ref().map_err(Fault::damaged)? {
                Some(character) => character.to_string(),
                None => quick_xml::escape::resolve_xml_entity(&name)
                    .ok_or_else(|| Fault::damaged("its XML has an entity of its own"))?
                    .to_owned(),
            },
            Event::Eof => return Err(Fault::damaged("its XML is cut off")),
            _ => continue,
        };
        if let Some((parent, _)) = open.last_mut() {
            match parent.children.last_mut() {
                Some(last) if last.name.is_empty() => last.text += &piece,
                _ => parent.children.push(Element { text: piece, ..Element::default() }),
            }
        }
    }
}

fn element(start: &BytesStart) -> Result<Element, Fault> {
    let mut attributes = Vec::new();
    for attribute in start.attributes().with_checks(false) {
        let attribute = attribute.map_err(Fault::damaged)?;
        let name = attribute.key.0;
        // Word marks each run with the session that edited it.
        if attributes.len() < KEPT_ATTRIBUTES && !name.starts_with("xmlns") && !name.starts_with("w:rsid") {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(Fault::damaged)?;
            attributes.push((name.into(), Box::from(&*value)));
        }
    }
    attributes.shrink_to_fit();
    Ok(Element { name: start.name().0.rsplit(':').next().unwrap_or_default().into(), attributes, ..Element::default() })
}
