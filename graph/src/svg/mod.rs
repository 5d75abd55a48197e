//! SVG that needs no other program, font or script, and follows the reader's light or dark setting.
//!
//! A node is a `<g class="node" id="node-PATH" data-path="PATH">`, and a line has `data-from` and `data-to`.

mod figure;
mod links;

use crate::layout::{Extent, Line, layout};
use crate::{Diagram, Subgraph};

/// The style sheet in each picture, for a page that allows no inline style.
pub const SVG_STYLE: &str = include_str!("style.css");

const MARGIN: f64 = 20.0;
const TITLE_HEIGHT: f64 = 36.0;
/// The width of a character of a monospaced font, at the style sheet's two sizes.
const NAME_CHAR: f64 = 8.5;
const SMALL_CHAR: f64 = 7.3;

struct Picture {
    markup: String,
    width: f64,
    height: f64,
}

impl Diagram {
    pub fn svg(&self) -> String {
        let Picture { markup, width: inner, height } = subgraph(&self.root);
        let width = inner.max(width_of(&self.title, NAME_CHAR)) + 2.0 * MARGIN;
        let height = height + TITLE_HEIGHT + 2.0 * MARGIN;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flow-graph\" role=\"img\" \
             width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
             <title>{}</title>\n<style>\n{}</style>\n\
             <rect class=\"paper\" width=\"{width}\" height=\"{height}\" rx=\"8\"/>\n{}\n{}</svg>\n",
            escape(&self.title),
            SVG_STYLE.replace("\r\n", "\n"),
            text("name start", MARGIN, MARGIN + 10.0, &self.title),
            moved((width - inner) / 2.0, MARGIN + TITLE_HEIGHT, &markup),
        )
    }
}

fn subgraph(subgraph: &Subgraph) -> Picture {
    let drawn: Vec<figure::DrawnFigure> = subgraph.figures.iter().map(figure::draw).collect();
    let boxes: Vec<Extent> = drawn.iter().map(|figure| figure.extent).collect();
    let line = |link: &crate::Link| Line { from: link.from, to: link.to, label: links::label_extent(link) };
    let layout = layout(&boxes, &subgraph.links.iter().map(line).collect::<Vec<_>>());
    let mut markup = links::draw(subgraph, &drawn, &layout);
    markup.extend(
        drawn.iter().zip(&layout.boxes).map(|(figure, position)| moved(position.x, position.top, &figure.markup)),
    );
    Picture { markup, width: layout.width, height: layout.height }
}

fn moved(x: f64, y: f64, markup: &str) -> String {
    format!("<g transform=\"translate({x} {y})\">\n{markup}</g>\n")
}

fn text(class: &str, x: f64, y: f64, content: &str) -> String {
    format!("<text class=\"{class}\" x=\"{x}\" y=\"{y}\">{}</text>", escape(content))
}

/// An even number, so that what is centred stays on whole pixels.
fn width_of(text: &str, char_width: f64) -> f64 {
    // The scripts with wide characters, and emoji, come after this.
    let columns: usize = text.chars().map(|c| if c < '\u{2600}' { 1 } else { 2 }).sum();
    (columns as f64 * char_width / 2.0).ceil() * 2.0
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
