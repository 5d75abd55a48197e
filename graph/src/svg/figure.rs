//! Draws one figure, with its top centre at the origin and its connectors on its right.

use flow_ir::with_stack;

use super::{NAME_CHAR, SMALL_CHAR, escape, moved, subgraph, text, width_of};
use crate::layout::Extent;
use crate::{Connector, Figure, FigureRole, Subgraph};

const BOX_HEIGHT: f64 = 48.0;
const BODY_HEADER: f64 = 42.0;
const PADDING: f64 = 18.0;
const RESOURCE_HEIGHT: f64 = 18.0;
const CONNECTOR_GAP: f64 = 8.0;

pub(super) struct DrawnFigure {
    pub markup: String,
    /// With the connectors.
    pub extent: Extent,
    /// Of the shape alone.
    pub height: f64,
    /// How much of its top and bottom lines may use.
    pub berth: f64,
}

pub(super) fn draw(figure: &Figure) -> DrawnFigure {
    let (class, (mut inside, width, height)) = match (&figure.body, figure.role) {
        (Some(inner), _) => ("node body", body(figure, inner)),
        (_, FigureRole::Merge) => ("merge", pill(figure, "detail", 44.0, 22.0)),
        (_, FigureRole::Output) => ("output", pill(figure, "name", 88.0, 30.0)),
        (_, FigureRole::Step) => ("node step", node(figure)),
        (_, FigureRole::Call) => ("node call", node(figure)),
        (_, FigureRole::Branch) => ("node branch", node(figure)),
        (_, FigureRole::Fail) => ("node fail", node(figure)),
    };
    let mut extent = Extent { left: width / 2.0, right: width / 2.0, height };
    let fields = figure.connectors.iter().map(|connector| width_of(&connector.field, SMALL_CHAR));
    let start = width / 2.0 + fields.fold(0.0, f64::max) + 26.0;
    let mut top = (height - connectors_height(figure)) / 2.0;
    for connector in &figure.connectors {
        let (markup, right) = attachment(connector, width / 2.0, start, top);
        inside += &markup;
        extent.right = extent.right.max(right);
        top += connector_height(connector) + CONNECTOR_GAP;
    }
    let path = escape(&figure.path);
    let markup = format!("<g class=\"{class}\" id=\"node-{path}\" data-path=\"{path}\">{inside}</g>\n");
    DrawnFigure { markup, extent, height, berth: width - height.min(BOX_HEIGHT) }
}

fn rect(x: f64, y: f64, width: f64, height: f64, radius: f64) -> String {
    format!("<rect class=\"shape\" x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"{radius}\"/>")
}

fn pill(figure: &Figure, class: &str, width: f64, height: f64) -> (String, f64, f64) {
    let shape = rect(-width / 2.0, 0.0, width, height, height / 2.0);
    (shape + &text(class, 0.0, height / 2.0 + 4.0, &figure.name), width, height)
}

fn node(figure: &Figure) -> (String, f64, f64) {
    let words = width_of(&figure.name, NAME_CHAR).max(width_of(&figure.detail, SMALL_CHAR));
    let (width, height) = ((words + 2.0 * PADDING).max(112.0), BOX_HEIGHT.max(connectors_height(figure)));
    let (half, middle) = (width / 2.0, height / 2.0);
    let shape = match figure.role {
        FigureRole::Branch => {
            let top = half - 14.0;
            format!(
                "<path class=\"shape\" d=\"M-{half} {middle}L-{top} 0H{top}L{half} {middle}L{top} {height}H-{top}Z\"/>"
            )
        }
        FigureRole::Call => {
            rect(-half, 0.0, width, height, 8.0) + &rect(3.0 - half, 3.0, width - 6.0, height - 6.0, 5.0)
        }
        _ => rect(-half, 0.0, width, height, 8.0),
    };
    let words = text("name", 0.0, middle - 3.0, &figure.name) + &text("detail", 0.0, middle + 14.0, &figure.detail);
    (shape + &words, width, height)
}

fn body(figure: &Figure, inner: &Subgraph) -> (String, f64, f64) {
    let picture = with_stack(|| subgraph(inner));
    let name = width_of(&figure.name, NAME_CHAR) + 8.0;
    let width = picture.width.max(name + width_of(&figure.detail, SMALL_CHAR)) + 2.0 * PADDING;
    let (left, height) = (-width / 2.0, BODY_HEADER + picture.height + PADDING);
    let markup = rect(left, 0.0, width, height, 10.0)
        + &text("name start", left + PADDING, 24.0, &figure.name)
        + &text("detail start", left + PADDING + name, 24.0, &figure.detail)
        + &moved(-picture.width / 2.0, BODY_HEADER, &picture.markup);
    (markup, width, height)
}

fn connector_height(connector: &Connector) -> f64 {
    connector.resources.len() as f64 * RESOURCE_HEIGHT + 4.0
}

fn connectors_height(figure: &Figure) -> f64 {
    figure.connectors.iter().map(|connector| connector_height(connector) + CONNECTOR_GAP).sum::<f64>() - CONNECTOR_GAP
}

/// The resources at `start`, and their line to the shape's `edge`. Also gives where they end.
fn attachment(connector: &Connector, edge: f64, start: f64, top: f64) -> (String, f64) {
    let width = connector.resources.iter().map(|name| width_of(name, SMALL_CHAR)).fold(0.0, f64::max) + 22.0;
    let (height, middle) = (connector_height(connector), top + connector_height(connector) / 2.0);
    let line = |(index, name): (usize, &String)| {
        text("resource", start + width / 2.0, top + 15.0 + index as f64 * RESOURCE_HEIGHT, name)
    };
    let markup = format!(
        "<g class=\"connector\"><path class=\"wire\" d=\"M{start} {middle}H{edge}\"/>\
         <circle class=\"head\" cx=\"{edge}\" cy=\"{middle}\" r=\"3.5\"/>{}{}{}</g>",
        text("detail", (edge + start) / 2.0, middle - 5.0, &connector.field),
        rect(start, top, width, height, 11.0),
        connector.resources.iter().enumerate().map(line).collect::<String>(),
    );
    (markup, start + width)
}
