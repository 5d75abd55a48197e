//! The parts of an Office file, and the relationships by which they name each other.

use std::collections::BTreeMap;

use crate::archive::{Archive, Fault};
use crate::xml::{self, Element};

pub(super) struct Package<'a>(pub Archive<'a>);

pub(super) struct Part {
    pub root: Element,
    pub links: Links,
}

/// By their ids.
#[derive(Default)]
pub(super) struct Links(BTreeMap<String, Link>);

struct Link {
    /// The end of its type, such as `slide`.
    kind: String,
    /// A part's name, or if it is external a URL, which is never fetched.
    target: String,
    is_external: bool,
}

impl Package<'_> {
    /// The document or the presentation itself.
    pub fn main_part(&mut self, usual_name: &str, root: &str) -> Result<Part, Fault> {
        let links = self.links("")?;
        let part = self.part(links.of_kind("officeDocument").unwrap_or(usual_name))?;
        if part.root.is(root) { Ok(part) } else { Err(Fault::damaged(format!("it holds no {root}"))) }
    }

    pub fn part(&mut self, name: &str) -> Result<Part, Fault> {
        Ok(Part { root: xml::parse(&self.0.text(name)?)?, links: self.links(name)? })
    }

    /// A part that a file can do without.
    pub fn optional(&mut self, name: Option<&str>) -> Result<Option<Part>, Fault> {
        match name {
            Some(name) if self.0.has(name) => self.part(name).map(Some),
            _ => Ok(None),
        }
    }

    fn links(&mut self, part: &str) -> Result<Links, Fault> {
        let (folder, file) = part.rsplit_once('/').unwrap_or(("", part));
        let name = resolve(folder, &format!("_rels/{file}.rels"));
        if !self.0.has(&name) {
            return Ok(Links::default());
        }
        let link = |it: &Element| {
            let (target, is_external) = (it.attribute("Target")?, it.attribute("TargetMode") == Some("External"));
            let target = if is_external { target.to_owned() } else { resolve(folder, target) };
            let kind = it.attribute("Type")?.rsplit('/').next()?.to_owned();
            Some((it.attribute("Id")?.to_owned(), Link { kind, target, is_external }))
        };
        let root = xml::parse(&self.0.text(&name)?)?;
        Ok(Links(root.children.iter().filter_map(link).collect()))
    }
}

impl Links {
    pub fn of_kind(&self, kind: &str) -> Option<&str> {
        self.0.values().find(|link| link.kind == kind && !link.is_external).map(|link| &*link.target)
    }

    pub fn part(&self, id: Option<&str>) -> Option<&str> {
        self.0.get(id?).filter(|link| !link.is_external).map(|link| &*link.target)
    }

    /// Where the `r:id` of an element leads outside the file.
    pub fn url(&self, element: &Element) -> Option<&str> {
        self.0.get(element.prefixed("id")?).filter(|link| link.is_external).map(|link| &*link.target)
    }
}

fn resolve(folder: &str, target: &str) -> String {
    let mut parts = Vec::new();
    for part in (if target.starts_with('/') { "" } else { folder }).split('/').chain(target.split('/')) {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().saturating_sub(1)),
            name => parts.push(name),
        }
    }
    parts.join("/")
}
