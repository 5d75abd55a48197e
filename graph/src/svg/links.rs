//! Draws the lines between the figures of a scope. They run straight down through rows, and curve between them.

use super::figure::DrawnFigure;
use super::{SMALL_CHAR, escape, text, width_of};
use crate::layout::{Extent, Layout, Position};
use crate::{Link, LinkKind, Subgraph};

const LABEL_HEIGHT: f64 = 16.0;
const HEAD_LENGTH: f64 = 7.0;
/// Between two lines that leave or reach the same figure, if there is room.
const SPREAD: f64 = 20.0;

pub(super) fn label_extent(link: &Link) -> Extent {
    let half = width_of(&link.label, SMALL_CHAR) / 2.0;
    Extent { left: half, right: half, height: if link.label.is_empty() { 0.0 } else { LABEL_HEIGHT } }
}

pub(super) fn draw(subgraph: &Subgraph, figures: &[DrawnFigure], layout: &Layout) -> String {
    let routes = || subgraph.links.iter().zip(&layout.lines);
    let starts = routes().map(|(link, route)| (link.from, route.first().unwrap_or(&layout.boxes[link.to]).x));
    let ends = routes().map(|(link, route)| (link.to, route.last().unwrap_or(&layout.boxes[link.from]).x));
    let (starts, ends) =
        (attachment_points(starts.collect(), figures, layout), attachment_points(ends.collect(), figures, layout));

    let mut markup = String::new();
    for (((link, route), start), end) in routes().zip(starts).zip(ends) {
        let (source, target) = (layout.boxes[link.from], layout.boxes[link.to]);
        let (from, to) = (&figures[link.from], &figures[link.to]);
        let shapes = if source.top < target.top {
            let start = Position { x: start, top: source.top + from.height, ..source };
            downward(&link.label, start, route, end, target.top)
        } else {
            let side = |position: Position, figure: &DrawnFigure| {
                (position.x - figure.extent.left, position.top + figure.height / 2.0)
            };
            backward(side(source, from), side(target, to))
        };
        let class = match link.wire {
            LinkKind::Edge => "edge",
            LinkKind::Error => "edge error",
            LinkKind::Read => "read",
        };
        let [from, to] = [link.from, link.to].map(|figure| escape(&subgraph.figures[figure].path));
        markup += &format!("<g class=\"{class}\" data-from=\"{from}\" data-to=\"{to}\">{shapes}</g>\n");
    }
    markup
}

fn arrow(path: &str, head: &str) -> String {
    format!("<path class=\"wire\" d=\"{path}\"/><path class=\"head\" d=\"{head}\"/>")
}

/// From the top of `start` to the point (`end`, `tip`).
fn downward(port: &str, start: Position, route: &[Position], end: f64, tip: f64) -> String {
    let (mut at, mut path, mut label) = (start, format!("M{} {}V{}", start.x, start.top, start.bottom), String::new());
    let last = Position { x: end, top: tip - HEAD_LENGTH, bottom: tip - HEAD_LENGTH };
    // A row with no height has no label to avoid.
    for (index, &position) in route.iter().filter(|position| position.bottom > position.top).chain([&last]).enumerate()
    {
        let (Position { x, top, bottom }, turn) = (position, (at.bottom + position.top) / 2.0);
        if x != at.x {
            path += &format!("C{} {turn} {x} {turn} {x} {top}", at.x);
        }
        if index == 0 && !port.is_empty() {
            label = text("port", x, top + 12.0, port);
            path += &format!("V{top}M{x} {bottom}");
        }
        path += &format!("V{bottom}");
        at = position;
    }
    arrow(&path, &format!("M{end} {tip}l-4 -8h8z")) + &label
}

/// Closes a cycle, in a file with errors, around the left of its figures.
fn backward((x, y): (f64, f64), (end, tip): (f64, f64)) -> String {
    arrow(&format!("M{x} {y}H{}V{tip}H{end}", x.min(end) - 2.0 * HEAD_LENGTH), &format!("M{end} {tip}l-8 -4v8z"))
}

/// Where each line meets its figure, given the figure and where the line heads from there: side by side, in order.
fn attachment_points(lines: Vec<(usize, f64)>, figures: &[DrawnFigure], layout: &Layout) -> Vec<f64> {
    let mut sorted: Vec<usize> = (0..lines.len()).collect();
    sorted.sort_by(|&a, &b| lines[a].0.cmp(&lines[b].0).then(lines[a].1.total_cmp(&lines[b].1)));
    let mut found = vec![0.0; lines.len()];
    for together in sorted.chunk_by(|&a, &b| lines[a].0 == lines[b].0) {
        let (figure, gaps) = (lines[together[0]].0, together.len() as f64 - 1.0);
        let step = SPREAD.min(figures[figure].berth / gaps.max(1.0));
        for (index, &line) in together.iter().enumerate() {
            found[line] = (layout.boxes[figure].x + (index as f64 - gaps / 2.0) * step).round();
        }
    }
    found
}
