//! The numbers of Word's lists and headings, which the file does not hold: a reader counts them.

use std::collections::HashMap;

use super::page::LEVELS;
use super::styles::is_on;
use crate::xml::Element;

/// A label's pattern, such as `%1.%2`, is cut at this many characters.
const MAX_PATTERN: usize = 100;

#[derive(Clone, Default)]
struct Level {
    start: u32,
    /// Such as `decimal` or `bullet`.
    format: String,
    pattern: String,
    /// Its label has every number in digits, as `Section 1.01` has under `Article I`.
    is_legal: bool,
}

#[derive(Default)]
struct List {
    /// Lists of one definition count on from each other.
    definition: u32,
    own: HashMap<usize, Level>,
    /// Each is taken when its level is first used.
    restarts: HashMap<usize, u32>,
}

#[derive(Default)]
pub(super) struct Numbering {
    definitions: HashMap<u32, HashMap<usize, Level>>,
    lists: HashMap<u32, List>,
    counts: HashMap<u32, [Option<u32>; LEVELS]>,
}

pub(super) enum Marker {
    Bullet,
    /// The label is as Word shows it, such as `2.1` or `(b)`.
    Number {
        number: u32,
        label: String,
    },
}

fn level(element: &Element) -> Option<(usize, Level)> {
    let value = |name: &str| element.at(&[name]).and_then(|it| it.attribute("val"));
    let start = value("start").and_then(|start| start.parse().ok()).unwrap_or(1);
    let pattern = value("lvlText").unwrap_or_default().chars().take(MAX_PATTERN).collect();
    let format = value("numFmt").unwrap_or("decimal").chars().take(MAX_PATTERN).collect();
    Some((element.number("ilvl")? as usize, Level { start, format, pattern, is_legal: is_on(element.at(&["isLgl"])) }))
}

impl Numbering {
    pub fn read(root: &Element) -> Numbering {
        let definition = |it: &Element| Some((it.number("abstractNumId")?, it.all("lvl").filter_map(level).collect()));
        // A definition may only name a list style, whose levels are in another.
        let with_style = |link: &str| -> Vec<(String, u32)> {
            let each = root.all("abstractNum");
            each.filter_map(|it| Some((it.at(&[link])?.attribute("val")?.to_owned(), it.number("abstractNumId")?)))
                .collect()
        };
        let styles: HashMap<String, u32> = with_style("styleLink").into_iter().collect();
        let linked: HashMap<u32, u32> =
            with_style("numStyleLink").into_iter().filter_map(|(style, id)| Some((id, *styles.get(&style)?))).collect();
        let list = |it: &Element| {
            let named = it.at(&["abstractNumId"])?.number("val")?;
            let restart = |it: &Element| Some((it.number("ilvl")? as usize, it.at(&["startOverride"])?.number("val")?));
            let list = List {
                definition: linked.get(&named).copied().unwrap_or(named),
                own: it.all("lvlOverride").filter_map(|it| level(it.at(&["lvl"])?)).collect(),
                restarts: it.all("lvlOverride").filter_map(restart).collect(),
            };
            Some((it.number("numId")?, list))
        };
        Numbering {
            definitions: root.all("abstractNum").filter_map(definition).collect(),
            lists: root.all("num").filter_map(list).collect(),
            counts: HashMap::new(),
        }
    }

    /// Counts one more paragraph. `depth` is below [`LEVELS`].
    pub fn next(&mut self, id: u32, depth: usize) -> Option<Marker> {
        let Some(list) = self.lists.get_mut(&id) else { return (id != 0).then_some(Marker::Bullet) };
        let (restart, shared) = (list.restarts.remove(&depth), self.definitions.get(&list.definition));
        let list = &*list;
        let level = |depth: usize| list.own.get(&depth).or_else(|| shared?.get(&depth));
        let Some(own) = level(depth) else { return Some(Marker::Bullet) };
        let counts = self.counts.entry(list.definition).or_default();
        let number = restart.or(counts[depth].map(|last| last.saturating_add(1))).unwrap_or(own.start);
        counts[depth..].fill(None);
        counts[depth] = Some(number);
        match &*own.format {
            "none" => None,
            "bullet" => Some(Marker::Bullet),
            _ => {
                let mut label = if own.pattern.is_empty() { format!("{number}.") } else { own.pattern.clone() };
                for (outer, level) in (0..=depth).filter_map(|outer| Some((outer, level(outer)?))) {
                    let format =
                        if own.is_legal && level.format != "decimalZero" { "decimal" } else { level.format.as_str() };
                    let shown = written(counts[outer].unwrap_or(level.start), format);
                    label = label.replace(&format!("%{}", outer + 1), &shown);
                }
                Some(Marker::Number { number, label })
            }
        }
    }
}

fn written(number: u32, format: &str) -> String {
    let text = match (format, number) {
        // After `z` comes `aa`, and then `bb`.
        ("lowerLetter" | "upperLetter", 1..=260) => {
            char::from(b'a' + ((number - 1) % 26) as u8).to_string().repeat(number.div_ceil(26) as usize)
        }
        ("lowerRoman" | "upperRoman", 1..=3999) => roman(number),
        ("decimalZero", _) => format!("{number:02}"),
        _ => number.to_string(),
    };
    if format.starts_with("upper") { text.to_uppercase() } else { text }
}

fn roman(mut number: u32) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut text = String::new();
    for (value, letters) in values.into_iter().zip("m cm d cd c xc l xl x ix v iv i".split(' ')) {
        text += &letters.repeat((number / value) as usize);
        number %= value;
    }
    text
}
