//! Reads a model's reply in tags. Such replies are seldom well-formed XML, so an HTML tokenizer reads them.

use std::collections::BTreeMap;

use html5gum::{Token, Tokenizer};

use crate::Claim;

const MAX_DEPTH: usize = 32;
/// These hold findings or their parts, so they are not the names of types.
const FRAMES: [&str; 10] =
    ["entities", "entity", "pii", "detections", "result", "results", "response", "answer", "text", "output"];
const PARTS: [&str; 5] = ["type", "label", "value", "confidence", "id"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub id: i64,
    pub is_pii: bool,
}

#[derive(Default)]
struct Element {
    name: String,
    /// Its attributes, and its children that are `PARTS`.
    parts: BTreeMap<String, String>,
    /// Also that of its children.
    text: String,
    has_children: bool,
    has_own_text: bool,
}

impl Element {
    fn part(&self, name: &str) -> Option<&str> {
        self.parts.get(name).map(|part| part.trim())
    }
}

/// In the order in which they end. No problem quotes the reply, which holds personal data.
fn elements(reply: &str) -> Result<Vec<Element>, String> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut open, mut closed) = (Vec::<Element>::new(), Vec::new());
    let reply = reply.replace("<![CDATA[", "").replace("]]>", "");
    for Ok(token) in Tokenizer::new(reply.as_str()) {
        let ended = match token {
            Token::StartTag(_) if open.len() == MAX_DEPTH => return Err("Its tags are not closed.".to_owned()),
            Token::StartTag(tag) => {
                let parts = tag.attributes.iter().map(|(name, value)| (text(name), text(value))).collect();
                open.push(Element { name: text(&tag.name), parts, ..Element::default() });
                open.pop_if(|_| tag.self_closing)
            }
            Token::EndTag(tag) => Some(
                open.pop_if(|last| last.name == text(&tag.name))
                    .ok_or("A closing tag does not match its opening tag.")?,
            ),
            Token::String(piece) => {
                if let Some(last) = open.last_mut() {
                    last.text += &text(&piece);
                    last.has_own_text |= !piece.iter().all(u8::is_ascii_whitespace);
                }
                None
            }
            _ => None,
        };
        let Some(element) = ended else { continue };
        if let Some(parent) = open.last_mut() {
            parent.has_children = true;
            if PARTS.contains(&element.name.as_str()) && element.parts.is_empty() {
                if parent.parts.insert(element.name, element.text).is_some() {
                    return Err("Each value needs an element of its own.".to_owned());
                }
                continue;
            }
            parent.text += &element.text;
        }
        closed.push(element);
    }
    if open.is_empty() { Ok(closed) } else { Err("Its tags are not closed.".to_owned()) }
}

/// Reads `<entity type="person">Ada</entity>`, the same with `<type>` and `<value>` inside, and `<person>Ada</person>`.
/// A model that tags a text in place gives it back `untagged` if there is nothing to tag.
pub fn read_claims(reply: &str, untagged: Option<&str>) -> Result<Vec<Claim>, String> {
    if untagged.is_some_and(|text| text.trim() == reply.trim()) {
        return Ok(Vec::new());
    }
    let elements = elements(reply)?;
    if elements.is_empty() {
        return Err("It has no tags.".to_owned());
    }
    let mut claims = Vec::new();
    for element in &elements {
        let is_frame = FRAMES.iter().chain(&PARTS).any(|name| *name == element.name);
        let label = match element.part("type").or(element.part("label")) {
            Some(label) => label,
            None if is_frame && (element.part("value").is_some() || element.has_own_text && !element.has_children) => {
                return Err("A value has no type.".to_owned());
            }
            None if is_frame || !element.has_own_text && element.part("value").is_none() => continue,
            None => &element.name,
        };
        let confidence = element.part("confidence").and_then(|number| number.parse().ok());
        claims.push(Claim {
            label: label.to_owned(),
            value: element.part("value").unwrap_or(element.text.trim()).to_owned(),
            confidence: confidence.filter(|number| (0.0..=1.0).contains(number)),
        });
    }
    Ok(claims)
}

/// Reads `<verdict id="1">yes</verdict>`. Verdicts with no id are taken in order if there is one for each of `count`.
pub fn read_verdicts(reply: &str, count: usize) -> Result<Vec<Verdict>, String> {
    let elements: Vec<_> = elements(reply)?.into_iter().filter(|element| element.name == "verdict").collect();
    if elements.is_empty() {
        return Err("It has no <verdict> tag.".to_owned());
    }
    let is_in_order = elements.len() == count && elements.iter().all(|element| element.part("id").is_none());
    let read = |(place, element): (i64, &Element)| {
        let id = if is_in_order { Some(place) } else { element.part("id").and_then(|id| id.parse().ok()) };
        let id = id.ok_or("A verdict has no id.")?;
        match element.text.trim().trim_end_matches('.').to_lowercase().as_str() {
            "yes" | "true" | "keep" | "valid" | "pii" => Ok(Verdict { id, is_pii: true }),
            "no" | "false" | "drop" | "reject" | "invalid" => Ok(Verdict { id, is_pii: false }),
            _ => Err(format!("The verdict on {id} is neither yes nor no.")),
        }
    };
    (1..).zip(&elements).map(read).collect()
}
