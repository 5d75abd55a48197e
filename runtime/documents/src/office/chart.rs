//! A chart as its title, and a table of the values that the file holds for it.

use std::collections::{BTreeMap, BTreeSet};

use flow_markup::escape_html;

use super::page::{Cell, Page};
use crate::archive::Fault;
use crate::xml::Element;

/// By their positions.
type Points = BTreeMap<u32, String>;

const CATEGORIES: [&str; 2] = ["cat", "xVal"];

pub(super) fn write(root: &Element, page: &mut Page) -> Result<(), Fault> {
    let title = root.at(&["chart", "title"]).map(text).unwrap_or_default();
    page.block("p", &escape_html(&title))?;
    let series = root.find_all("ser");
    // Each series of a scatter chart may have x values of its own.
    let own = series.iter().map(|series| points(series, CATEGORIES)).filter(|points| !points.is_empty());
    if BTreeSet::from_iter(own).len() > 1 {
        return series.chunks(1).try_for_each(|one| table(one, page));
    }
    table(&series, page)
}

fn table(series: &[&Element], page: &mut Page) -> Result<(), Fault> {
    let categories = series.first().map(|first| points(first, CATEGORIES)).unwrap_or_default();
    let values = Vec::from_iter(series.iter().map(|series| points(series, ["val", "yVal"])));
    let positions = BTreeSet::from_iter(values.iter().flat_map(|points| points.keys().copied()));
    if positions.is_empty() {
        return Ok(());
    }
    let cell = |text: &str| Cell { html: escape_html(text), columns: 1 };
    let names = series.iter().map(|series| series.at(&["tx"]).map(text).unwrap_or_default());
    let header = Vec::from_iter([String::new()].into_iter().chain(names).map(|name| cell(&name)));
    let rows = positions.into_iter().map(|position| {
        let columns = [&categories].into_iter().chain(&values);
        Vec::from_iter(columns.map(|points| cell(points.get(&position).map_or("", String::as_str))))
    });
    page.table(&mut [header].into_iter().chain(rows).map(Ok))
}

/// It is written out, or comes from a cell.
fn text(element: &Element) -> String {
    element.find_all("t").into_iter().chain(element.find_all("v")).map(Element::own_text).collect()
}

fn points(series: &Element, names: [&str; 2]) -> Points {
    let all = names.into_iter().find_map(|name| series.at(&[name])).map(|it| it.find_all("pt")).unwrap_or_default();
    // Of categories in several levels, the first are the innermost.
    all.into_iter().rev().filter_map(|point| Some((point.number("idx")?, text(point)))).collect()
}
