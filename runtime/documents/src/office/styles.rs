//! What a Word paragraph is, by its own properties and its style's.

use std::collections::HashMap;

use crate::xml::Element;

/// Styles can be based on each other in a circle.
const MAX_ANCESTORS: usize = 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Role {
    /// From 0. Level 9 is body text.
    pub outline: Option<u32>,
    /// 0 is no list.
    pub list: Option<u32>,
    pub level: Option<u32>,
    /// "List Bullet 2" is a list of its own, at its first level, that looks nested.
    pub indent: Option<u32>,
    /// Only a style sets this.
    pub hides: Option<bool>,
}

impl Role {
    fn of(properties: Option<&Element>) -> Role {
        let number = |path: &[&str]| properties?.at(path)?.number("val");
        Role {
            outline: number(&["outlineLvl"]),
            list: number(&["numPr", "numId"]),
            level: number(&["numPr", "ilvl"]),
            indent: None,
            hides: None,
        }
    }

    fn or(self, other: Role) -> Role {
        let (outline, list) = (self.outline.or(other.outline), self.list.or(other.list));
        Role {
            outline,
            list,
            level: self.level.or(other.level),
            indent: self.indent.or(other.indent),
            hides: self.hides.or(other.hides),
        }
    }
}

/// By its id, each style's own role and the style that it is based on.
#[derive(Default)]
pub(super) struct Styles(HashMap<String, (Role, Option<String>)>);

impl Styles {
    pub fn read(root: &Element) -> Styles {
        let style = |style: &Element| {
            let value = |name: &str| style.at(&[name])?.attribute("val");
            let role = by_name(value("name").unwrap_or_default()).or(Role::of(style.at(&["pPr"])));
            let role = Role { hides: vanish(style), ..role };
            Some((style.attribute("styleId")?.to_owned(), (role, value("basedOn").map(str::to_owned))))
        };
        Styles(root.all("style").filter_map(style).collect())
    }

    pub fn role(&self, paragraph: &Element) -> Role {
        let id = paragraph.at(&["pPr", "pStyle"]).and_then(|style| style.attribute("val")).unwrap_or_default();
        let role = Role::of(paragraph.at(&["pPr"])).or(self.inherited(id));
        // Programs that write documents may name a standard style and not define it.
        if self.0.contains_key(id) { role } else { role.or(by_name(id)) }
    }

    /// A run's own setting decides. Otherwise its style toggles what its paragraph's style says.
    pub fn hides(&self, run: &Element, paragraph: Role) -> bool {
        let id = run.at(&["rPr", "rStyle"]).and_then(|style| style.attribute("val"));
        let toggles = id.is_some_and(|id| self.inherited(id).hides == Some(true));
        vanish(run).unwrap_or(toggles != paragraph.hides.unwrap_or(false))
    }

    fn inherited(&self, id: &str) -> Role {
        let styles = std::iter::successors(self.0.get(id), |(_, parent)| self.0.get(parent.as_deref()?));
        styles.take(MAX_ANCESTORS).fold(Role::default(), |role, (own, _)| role.or(*own))
    }
}

/// A standard style's name is in English in every language of Word. Its id is not.
fn by_name(name: &str) -> Role {
    let name = name.to_ascii_lowercase();
    let level = |start: &str| name.strip_prefix(start)?.trim().parse::<u32>().ok()?.checked_sub(1);
    let outline = if name == "title" { Some(0) } else { level("heading") };
    Role { outline, indent: level("list bullet").or(level("list number")), ..Role::default() }
}

fn vanish(holder: &Element) -> Option<bool> {
    holder.at(&["rPr", "vanish"]).map(|property| is_on(Some(property)))
}

pub(super) fn is_on(property: Option<&Element>) -> bool {
    property.is_some_and(|property| !matches!(property.attribute("val"), Some("0" | "false" | "off")))
}
