//! XML. Nothing outside the text is ever read.

use std::collections::HashSet;

use roxmltree::{Document, Error, Node, ParsingOptions};

use crate::{
    MAX_ATTRIBUTES, MAX_INPUT_BYTES, MAX_PARTS, Meter, Res, admit, check_output, too_deep, too_many_attributes,
    too_many_parts,
};

/// Each level is three of a value, which may have 100.
const MAX_XML_DEPTH: usize = 32;
const MAX_ENTITIES: usize = 1000;
/// The least that one counts for as a value.
const BYTES_AN_ELEMENT: usize = 256;
const STEPS_A_PART: usize = 8;

/// Names are as they are written, with any prefix.
pub struct XmlElement {
    pub name: String,
    pub namespace: Option<String>,
    pub attributes: Vec<(String, String)>,
    /// All the text inside it, trimmed.
    pub text: String,
    pub children: Vec<XmlElement>,
}

pub fn parse_xml(text: &str, meter: Meter) -> Res<XmlElement> {
    let document = parse(admit(text, "XML", MAX_INPUT_BYTES, meter)?, meter)?;
    element(document.root_element(), 1, &mut 0, meter)
}

/// `bytes` counts what is repeated: each element has the text of those inside it, and the URI of its namespace.
fn element(node: Node, depth: usize, bytes: &mut usize, meter: Meter) -> Res<XmlElement> {
    let source = node.document().input_text();
    if depth > MAX_XML_DEPTH {
        return Err(format!(
            "{}, at {}",
            too_deep("XML", MAX_XML_DEPTH),
            node.document().text_pos_at(node.range().start)
        ));
    }
    let children = node.children().filter(Node::is_element).map(|child| element(child, depth + 1, bytes, meter));
    let children = children.collect::<Res<_>>()?;
    let (text, namespace) = (text_of(node), node.tag_name().namespace().filter(|uri| !uri.is_empty()));
    let own = text.len() + namespace.map_or(0, str::len);
    *bytes += BYTES_AN_ELEMENT + own;
    check_output(*bytes)?;
    meter(STEPS_A_PART + node.descendants().len() / 2 + own / 16)?;
    let name = source[node.range().start + 1..].split([' ', '\t', '\r', '\n', '/', '>']).next().unwrap_or_default();
    let attributes = node.attributes().map(|it| (source[it.range_qname()].to_owned(), it.value().to_owned()));
    let namespace = namespace.map(str::to_owned);
    Ok(XmlElement { name: name.to_owned(), namespace, attributes: attributes.collect(), text, children })
}

pub(crate) fn text_of(node: Node) -> String {
    let text: String = node.descendants().filter(Node::is_text).filter_map(|text| text.text()).collect();
    text.trim_ascii().to_owned()
}

pub(crate) fn parse<'t>(text: &'t str, meter: Meter) -> Res<Document<'t>> {
    // Servers often send a blank line first, where XML allows none.
    let text = Some(text.trim_start()).filter(|rest| rest.starts_with("<?xml")).unwrap_or(text);
    check_tags(text, meter)?;
    let read = |allow_dtd| {
        let options = ParsingOptions { allow_dtd, nodes_limit: MAX_PARTS as u32, entity_resolver: None };
        Document::parse_with_options(text, options)
    };
    let document = match read(false) {
        Err(Error::DtdDetected) => check_entities(text, meter).map(|()| read(true))?,
        other => other,
    };
    document.map_err(|error| match error {
        Error::NodesLimitReached => too_many_parts("XML"),
        other => format!("the text is not XML: {}", other.to_string().chars().take(300).collect::<String>()),
    })
}

/// Pays for what the parser searches one by one: a tag's attributes, and the prefixes in scope.
fn check_tags(text: &str, meter: Meter) -> Res<()> {
    let (mut prefixes, mut parts) = (HashSet::new(), 0);
    // No attribute has a `<` in its value.
    for tag in text.split('<').skip(1).filter(|tag| !tag.starts_with(['/', '!', '?'])) {
        let (mut rest, mut attributes, mut declared) = (tag, 0, 0);
        while let Some(at) = rest.find(['"', '\'', '>']).filter(|at| !rest[*at..].starts_with('>')) {
            let name =
                rest[..at].trim_end().trim_end_matches('=').split_ascii_whitespace().next_back().unwrap_or_default();
            if name.contains("xmlns") {
                prefixes.insert(name);
                declared += 1;
            }
            attributes += 1;
            rest = rest[at + 1..].split_once(char::from(rest.as_bytes()[at])).map_or("", |(_, after)| after);
        }
        parts += 1 + attributes;
        if attributes > MAX_ATTRIBUTES {
            return Err(too_many_attributes());
        }
        if parts > MAX_PARTS {
            return Err(too_many_parts("XML"));
        }
        meter((1 + attributes) * (STEPS_A_PART + (attributes + prefixes.len()) / 8) + declared * prefixes.len())?;
    }
    Ok(())
}

/// Lets through only entities that stand for plain text, and not too much of it.
fn check_entities(text: &str, meter: Meter) -> Res<()> {
    let (mut count, mut longest) = (0, 0_usize);
    for declaration in text.split("<!ENTITY").skip(1) {
        let (head, quoted) = declaration.split_at(declaration.find(['"', '\'']).unwrap_or(declaration.len()));
        let mut words = head.split_whitespace().filter(|word| *word != "%");
        let name: String = words.next().unwrap_or_default().chars().take(100).collect();
        if words.next().is_some() {
            return Err(format!("the XML has the outside entity `{name}`, which is never read"));
        }
        let mut characters = quoted.chars();
        let value = characters.next().and_then(|quote| characters.as_str().split_once(quote)).map(|(value, _)| value);
        match value.filter(|value| !value.contains('<') && references(value) == 0) {
            Some(value) => longest = longest.max(value.len()),
            None => {
                return Err(format!("the XML's entity `{name}` holds tags or other entities, which are not expanded"));
            }
        }
        count += 1;
    }
    let uses = references(text);
    if count > MAX_ENTITIES || uses.saturating_mul(longest) > MAX_INPUT_BYTES {
        let most = MAX_INPUT_BYTES >> 20;
        return Err(format!(
            "the XML has more than {MAX_ENTITIES} entities, or they could expand to more than {most} MiB"
        ));
    }
    meter(uses * (1 + (count + longest) / 4))
}

/// How many times the text names an entity that XML does not define itself.
fn references(text: &str) -> usize {
    let is_defined = |rest: &str| ["#", "amp;", "lt;", "gt;", "quot;", "apos;"].iter().any(|it| rest.starts_with(it));
    text.split('&').skip(1).filter(|rest| !is_defined(rest)).count()
}
