//! A presentation's slides, in the order in which they are shown.

use super::chart;
use super::package::{Links, Package};
use super::page::{Cell, Item, LEVELS, Page};
use crate::FILE_LIMIT;
use crate::archive::Fault;
use crate::xml::Element;

const SLIDE_LIMIT: usize = 10_000;
/// The placeholders that repeat on each slide.
const FURNITURE: [&str; 5] = ["dt", "ftr", "hdr", "sldNum", "sldImg"];

/// The number and the HTML of each that is not hidden.
pub(super) fn slides(package: &mut Package) -> Result<Vec<(u32, String)>, Fault> {
    let main = package.main_part("ppt/presentation.xml", "presentation")?;
    let listed = Vec::from_iter(main.root.at(&["sldIdLst"]).into_iter().flat_map(|list| list.all("sldId")));
    if listed.len() > SLIDE_LIMIT {
        return Err(Fault::damaged(format!("it lists more than {SLIDE_LIMIT} slides")));
    }
    let (mut slides, mut size) = (Vec::new(), 0);
    for (entry, number) in listed.into_iter().zip(1u32..) {
        let missing = || Fault::damaged(format!("slide {number} is missing"));
        let slide = package.part(main.links.part(entry.prefixed("id")).ok_or_else(missing)?)?;
        if matches!(slide.root.attribute("show"), Some("0" | "false")) {
            continue;
        }
        let (mut page, mut shapes) = (Page::default(), Vec::new());
        collect_shapes(&slide.root, &mut shapes);
        let is_title = |shape: &&Element| matches!(placeholder(shape), Some("title" | "ctrTitle"));
        let title = shapes.iter().position(is_title).map(|index| on_one_line(shapes.remove(index), &slide.links));
        let title = title.transpose()?.filter(|title| !title.trim().is_empty());
        page.block("h1", &title.unwrap_or_else(|| format!("Slide {number}")))?;
        for shape in shapes {
            write_shape(shape, &slide.links, package, &mut page)?;
        }
        if let Some(notes) = package.optional(slide.links.of_kind("notesSlide"))? {
            let mut text = Page::default();
            for shape in notes.root.find_all("sp").into_iter().filter(|shape| placeholder(shape) == Some("body")) {
                write_text(shape, false, &notes.links, &mut text)?;
            }
            let text = text.finish()?;
            if !text.is_empty() {
                page.block("h2", "Notes")?;
                page.push(&text)?;
            }
        }
        let html = page.finish()?;
        size += html.len();
        if size > FILE_LIMIT {
            return Err(Fault::TooLarge);
        }
        slides.push((number, html));
    }
    Ok(slides)
}

/// In the order in which a screen reader takes them.
fn collect_shapes<'a>(parent: &'a Element, shapes: &mut Vec<&'a Element>) {
    let elements = parent.children.iter().filter(|child| !child.name.is_empty());
    // Of content that is there in several forms, only the first.
    for child in elements.take(if parent.is("AlternateContent") { 1 } else { usize::MAX }) {
        let is_hidden = matches!(described(child).and_then(|it| it.attribute("hidden")), Some("1" | "true"));
        match &*child.name {
            _ if is_hidden => {}
            "sp" | "pic" | "graphicFrame" => shapes.push(child),
            _ => collect_shapes(child, shapes),
        }
    }
}

/// A shape's name and description.
fn described(shape: &Element) -> Option<&Element> {
    shape.children.iter().find(|child| child.name.starts_with("nv"))?.at(&["cNvPr"])
}

fn placeholder(shape: &Element) -> Option<&str> {
    Some(shape.at(&["nvSpPr", "nvPr", "ph"])?.attribute("type").unwrap_or("obj"))
}

fn write_shape(shape: &Element, links: &Links, package: &mut Package, page: &mut Page) -> Result<(), Fault> {
    let Some(graphic) = shape.at(&["graphic", "graphicData"]) else {
        return match placeholder(shape) {
            _ if shape.is("pic") => {
                let description = described(shape).and_then(|it| it.attribute("descr")).unwrap_or_default();
                page.block("p", &flow_markup::escape_html(description))
            }
            Some(kind) if FURNITURE.contains(&kind) => Ok(()),
            // The standard layouts give these their bullets.
            kind => write_text(shape, matches!(kind, Some("body" | "obj")), links, page),
        };
    };
    if let Some(table) = graphic.at(&["tbl"]) {
        let row = |row: &Element| {
            // A merged cell is followed by an empty one for each further column.
            let (mut cells, mut size) = (Vec::new(), 0);
            for cell in row.all("tc") {
                let html = on_one_line(cell, links)?;
                size += html.len();
                if size > FILE_LIMIT {
                    return Err(Fault::TooLarge);
                }
                cells.push(Cell { html, columns: 1 });
            }
            Ok(cells)
        };
        return page.table(&mut table.all("tr").map(row));
    }
    let linked = |element: &str, attribute: &str| links.part(graphic.at(&[element])?.prefixed(attribute));
    if let Some(part) = package.optional(linked("chart", "id"))? {
        return chart::write(&part.root, page);
    }
    if let Some(diagram) = package.optional(linked("relIds", "dm"))? {
        for point in diagram.root.find_all("pt") {
            page.item(Item { level: 0, number: None }, &on_one_line(point, &diagram.links)?)?;
        }
    }
    page.close_lists(0)
}

fn write_text(shape: &Element, has_bullets: bool, links: &Links, page: &mut Page) -> Result<(), Fault> {
    let mut counts = [None::<u32>; LEVELS];
    for paragraph in shape.find_all("p") {
        let line = runs(paragraph, links)?;
        if line.trim().is_empty() {
            continue;
        }
        let property = |name: &str| paragraph.at(&["pPr", name]);
        let level = (paragraph.at(&["pPr"]).and_then(|it| it.number("lvl")).unwrap_or(0) as usize).min(LEVELS - 1);
        let start = property("buAutoNum").map(|it| it.number("startAt").unwrap_or(1));
        let number = start.map(|start| counts[level].map_or(start, |last| last.saturating_add(1)));
        counts[level..].fill(None);
        counts[level] = number;
        let is_marked = number.is_some() || property("buChar").is_some() || property("buBlip").is_some();
        if is_marked || has_bullets && property("buNone").is_none() {
            page.item(Item { level, number }, &line)?;
        } else {
            page.block("p", &line)?;
        }
    }
    page.close_lists(0)
}

fn on_one_line(shape: &Element, links: &Links) -> Result<String, Fault> {
    let mut line = Page::default();
    for paragraph in shape.find_all("p") {
        line.push(&runs(paragraph, links)?)?;
        line.push(" ")?;
    }
    line.finish()
}

fn runs(paragraph: &Element, links: &Links) -> Result<String, Fault> {
    let mut line = Page::default();
    for run in &paragraph.children {
        let text = String::from_iter(run.find_all("t").into_iter().map(Element::own_text));
        let url = run.at(&["rPr", "hlinkClick"]).and_then(|link| links.url(link));
        if run.is("br") { line.push("<br>")? } else { line.link(url, &flow_markup::escape_html(&text))? }
    }
    line.finish()
}
