//! A Word document as it reads with all tracked changes accepted.

use std::collections::HashMap;

use flow_markup::escape_html;

use super::numbering::{Marker, Numbering};
use super::package::{Links, Package};
use super::page::{Cell, Item, LEVELS, Page};
use super::styles::{Role, Styles};
use super::symbols::symbol;
use crate::archive::Fault;
use crate::xml::Element;

/// What is deleted, moved away, or no text.
const UNSEEN: [&str; 7] = ["del", "moveFrom", "pPr", "rPr", "sdtPr", "sectPr", "rt"];
const NOTES: [(&str, &str); 2] = [("footnotes", "footnote"), ("endnotes", "endnote")];

#[derive(Default)]
struct Writer {
    styles: Styles,
    numbering: Numbering,
    links: Links,
    /// The number of each note that the text refers to, by its kind and id.
    notes: HashMap<(String, String), usize>,
    /// Markdown has no table inside a table.
    in_table: bool,
    /// Of the paragraph that is being read.
    role: Role,
}

pub(super) fn html(package: &mut Package) -> Result<String, Fault> {
    let main = package.main_part("word/document.xml", "document")?;
    let mut related = |kind: &str| {
        let usual = format!("word/{kind}.xml");
        package.optional(Some(main.links.of_kind(kind).unwrap_or(&usual)))
    };
    let styles = related("styles")?.map(|part| Styles::read(&part.root)).unwrap_or_default();
    let numbering = related("numbering")?.map(|part| Numbering::read(&part.root)).unwrap_or_default();
    let parts = [related(NOTES[0].0)?, related(NOTES[1].0)?];
    let mut writer = Writer { styles, numbering, links: main.links, ..Writer::default() };
    let mut page = Page::default();
    writer.blocks(&main.root, &mut page)?;
    for (part, (_, kind)) in parts.into_iter().zip(NOTES) {
        let Some(part) = part else { continue };
        writer.links = part.links;
        for note in part.root.all(kind) {
            let key = (kind.to_owned(), note.attribute("id").unwrap_or_default().to_owned());
            let Some(number) = writer.notes.get(&key).copied() else { continue };
            let mut line = Page::default();
            for paragraph in note.find_all("p") {
                line.push(" ")?;
                writer.role = writer.styles.role(paragraph);
                writer.inline(paragraph, &mut line, &mut Vec::new())?;
            }
            page.block("p", &format!("[{number}]{}", line.finish()?))?;
        }
    }
    page.finish()
}

impl Writer {
    fn blocks(&mut self, parent: &Element, page: &mut Page) -> Result<(), Fault> {
        shown(parent).try_for_each(|child| match &*child.name {
            "p" => self.paragraph(child, page),
            "tbl" => self.table(child, page),
            _ => self.blocks(child, page),
        })
    }

    fn paragraph(&mut self, paragraph: &Element, page: &mut Page) -> Result<(), Fault> {
        let (mut line, mut boxes) = (Page::default(), Vec::new());
        let role = self.styles.role(paragraph);
        self.role = role;
        self.inline(paragraph, &mut line, &mut boxes)?;
        let line = line.finish()?;
        let level = (role.level.unwrap_or(0) as usize).min(LEVELS - 1);
        let is_deleted = line.is_empty() && paragraph.at(&["pPr", "rPr", "del"]).is_some();
        let marker = role.list.filter(|_| !is_deleted).and_then(|list| self.numbering.next(list, level));
        let level = level.max(role.indent.unwrap_or(0) as usize).min(LEVELS - 1);
        let labelled = |label: &str| format!("{} {line}", escape_html(label));
        match (role.outline.filter(|outline| *outline < 9), marker) {
            _ if line.trim().is_empty() => {}
            (Some(outline), marker) => {
                let text =
                    if let Some(Marker::Number { label, .. }) = marker { labelled(&label) } else { line.clone() };
                page.block(&format!("h{}", outline.min(5) + 1), &text)?;
            }
            (None, None) => page.block("p", &line)?,
            // A cell is one line, where a list has no marks of its own.
            (None, Some(Marker::Bullet)) if self.in_table => page.block("p", &labelled("•"))?,
            (None, Some(Marker::Number { label, .. })) if self.in_table => page.block("p", &labelled(&label))?,
            (None, Some(Marker::Bullet)) => page.item(Item { level, number: None }, &line)?,
            (None, Some(Marker::Number { number, label }))
                if label.trim_end_matches(['.', ')']) == number.to_string() =>
            {
                page.item(Item { level, number: Some(number) }, &line)?;
            }
            // Markdown cannot count as `2.1` or `(b)`, and the text may refer to a clause by that.
            (None, Some(Marker::Number { label, .. })) => page.item(Item { level, number: None }, &labelled(&label))?,
        }
        boxes.into_iter().try_for_each(|text_box| self.blocks(text_box, page))
    }

    /// Text boxes go to `boxes`, to follow their paragraph.
    fn inline<'a>(&mut self, parent: &'a Element, line: &mut Page, boxes: &mut Vec<&'a Element>) -> Result<(), Fault> {
        for child in shown(parent) {
            match &*child.name {
                "t" => line.text(&child.own_text())?,
                "tab" | "ptab" => line.push(" ")?,
                "br" | "cr" => line.push(if child.attribute("type") == Some("page") { " " } else { "<br>" })?,
                "noBreakHyphen" => line.push("-")?,
                "sym" => line.text(&symbol(child).to_string())?,
                "r" if self.styles.hides(child, self.role) => {}
                "txbxContent" => boxes.push(child),
                "docPr" => line.text(&child.attribute("descr").map(|it| format!(" {it} ")).unwrap_or_default())?,
                "footnoteReference" | "endnoteReference" => {
                    let kind = child.name.trim_end_matches("Reference").to_owned();
                    let (id, next) = (child.attribute("id").unwrap_or_default().to_owned(), self.notes.len() + 1);
                    line.push(&format!("[{}]", self.notes.entry((kind, id)).or_insert(next)))?;
                }
                "hyperlink" => {
                    let mut words = Page::default();
                    self.inline(child, &mut words, boxes)?;
                    line.link(self.links.url(child), &words.finish()?)?;
                }
                _ => self.inline(child, line, boxes)?,
            }
        }
        Ok(())
    }

    fn table(&mut self, table: &Element, page: &mut Page) -> Result<(), Fault> {
        let mut rows = table.find_all("tr");
        rows.retain(|row| row.at(&["trPr", "del"]).is_none());
        // A table of one column only frames its paragraphs.
        if self.in_table || rows.iter().all(|row| row.find_all("tc").len() < 2) {
            return rows.into_iter().try_for_each(|row| self.blocks(row, page));
        }
        self.in_table = true;
        let written = page.table(&mut rows.into_iter().map(|row| self.row(row)));
        self.in_table = false;
        written
    }

    fn row(&mut self, row: &Element) -> Result<Vec<Cell>, Fault> {
        let skipped = row.at(&["trPr", "gridBefore"]).and_then(|it| it.number("val")).filter(|columns| *columns > 0);
        let mut cells = Vec::from_iter(skipped.map(|columns| Cell { html: String::new(), columns }));
        let mut size = 0;
        for cell in row.find_all("tc") {
            let mut content = Page::default();
            self.blocks(cell, &mut content)?;
            let (html, span) = (content.finish()?, cell.at(&["tcPr", "gridSpan"]));
            size += html.len();
            if size > crate::FILE_LIMIT {
                return Err(Fault::TooLarge);
            }
            cells.push(Cell { html, columns: span.and_then(|span| span.number("val")).unwrap_or(1) });
        }
        Ok(cells)
    }
}

/// Of content that is there in several forms, only the first.
fn shown(parent: &Element) -> impl Iterator<Item = &Element> {
    let elements = parent.children.iter().filter(|child| !child.name.is_empty() && !UNSEEN.contains(&&*child.name));
    elements.take(if parent.is("AlternateContent") { 1 } else { usize::MAX })
}
