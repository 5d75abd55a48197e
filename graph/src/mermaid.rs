//! A Mermaid flowchart.

use flow_ir::with_stack;

use crate::{Diagram, FigureRole, LinkKind, Subgraph};

/// Only strokes, so that the viewer's theme supplies the rest.
const STYLES: &str = "  classDef resource stroke:#8250df,stroke-dasharray:4 3
  classDef branch stroke:#bf8700
  classDef fail stroke:#cf222e
";

#[derive(Default)]
struct Chart {
    text: String,
    /// Mermaid styles a line by its number.
    links: usize,
    error_links: Vec<String>,
    connector_links: Vec<String>,
}

impl Diagram {
    pub fn mermaid(&self) -> String {
        let mut chart = Chart { text: format!("flowchart TD\n  accTitle: {}\n", self.title), ..Chart::default() };
        chart.subgraph(&self.root, "n", 1);
        for (links, color) in [(chart.error_links.join(","), "#cf222e"), (chart.connector_links.join(","), "#8250df")] {
            if !links.is_empty() {
                chart.line(1, format!("linkStyle {links} stroke:{color}"));
            }
        }
        chart.text + STYLES
    }
}

impl Chart {
    fn line(&mut self, depth: usize, line: String) {
        self.text += &format!("{}{line}\n", "  ".repeat(depth));
    }

    /// Ids are made of positions, since a name may be one of Mermaid's keywords.
    fn subgraph(&mut self, subgraph: &Subgraph, prefix: &str, depth: usize) {
        for (index, figure) in subgraph.figures.iter().enumerate() {
            let (id, name, detail) = (format!("{prefix}{index}"), escape(&figure.name), escape(&figure.detail));
            if let Some(body) = &figure.body {
                self.line(depth, format!("subgraph {id} [\"<b>{name}</b> {detail}\"]"));
                self.line(depth + 1, "direction TB".to_owned());
                with_stack(|| self.subgraph(body, &format!("{id}_"), depth + 1));
                self.line(depth, "end".to_owned());
                continue;
            }
            let words = format!("\"<b>{name}</b><br>{detail}\"");
            let shape = match figure.role {
                FigureRole::Step => format!("({words})"),
                FigureRole::Call => format!("[[{words}]]"),
                FigureRole::Branch => format!("{{{{{words}}}}}:::branch"),
                FigureRole::Fail => format!("({words}):::fail"),
                FigureRole::Merge => format!("((\"{name}\"))"),
                FigureRole::Output => format!("([\"{name}\"])"),
            };
            self.line(depth, format!("{id}{shape}"));
            for (number, connector) in figure.connectors.iter().enumerate() {
                let names: Vec<String> = connector.resources.iter().map(|name| escape(name)).collect();
                let (names, field) = (names.join("<br>"), escape(&connector.field));
                self.line(depth, format!("{id}c{number}([\"{names}\"]):::resource -.-o|\"{field}\"| {id}"));
                self.connector_links.push(self.links.to_string());
                self.links += 1;
            }
        }
        for link in &subgraph.links {
            let arrow = if link.wire == LinkKind::Read { "-.->" } else { "-->" };
            let label = if link.label.is_empty() { String::new() } else { format!("|\"{}\"|", escape(&link.label)) };
            self.line(depth, format!("{prefix}{} {arrow}{label} {prefix}{}", link.from, link.to));
            self.error_links.extend((link.wire == LinkKind::Error).then(|| self.links.to_string()));
            self.links += 1;
        }
    }
}

/// A label may hold HTML, Markdown, maths and icons, so all punctuation that could start one becomes an entity.
fn escape(text: &str) -> String {
    let is_plain = |c: char| !c.is_ascii_punctuation() || matches!(c, '.' | ',' | '?');
    text.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
