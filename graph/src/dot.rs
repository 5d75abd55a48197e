//! A Graphviz digraph. A node's name in it is its path.

use flow_ir::with_stack;

use crate::{Diagram, Figure, FigureRole, LinkKind, Subgraph};

const DEFAULTS: &str = r##"  compound=true; labelloc=t; fontname=Helvetica; nodesep=0.4; ranksep=0.35
  node [shape=box, style=rounded, color="#0969da", fontname=Helvetica, fontsize=12]
  edge [color="#6e7781", arrowsize=0.7, fontname=Helvetica, fontsize=11]
"##;
const RESOURCE: &str = r##"color="#8250df", fontcolor="#8250df", style="dashed,rounded""##;
const CONNECTOR: &str = r##"color="#8250df", fontcolor="#8250df", style=dashed, arrowhead=dot"##;

impl Diagram {
    pub fn dot(&self) -> String {
        let mut text = format!("digraph {{\n  label=\"{}\"\n{DEFAULTS}", escape(&self.title));
        subgraph(&mut text, &self.root, "  ");
        text + "}\n"
    }
}

fn subgraph(text: &mut String, graph: &Subgraph, indent: &str) {
    for figure in &graph.figures {
        let (path, name, detail) = (escape(&figure.path), escape(&figure.name), escape(&figure.detail));
        if let Some(body) = &figure.body {
            *text += &format!("{indent}subgraph \"cluster {path}\" {{\n");
            *text += &format!("{indent}  label=\"{name}: {detail}\"; labeljust=l; style=rounded; color=\"#0969da\"\n");
            with_stack(|| subgraph(text, body, &format!("{indent}  ")));
            *text += &format!("{indent}}}\n");
            continue;
        }
        let label = if detail.is_empty() { name } else { format!("{name}\\n{detail}") };
        let look = match figure.role {
            FigureRole::Step => "",
            FigureRole::Call => ", peripheries=2",
            FigureRole::Branch => ", shape=hexagon, style=solid, margin=0, color=\"#bf8700\"",
            FigureRole::Fail => ", color=\"#cf222e\"",
            FigureRole::Merge => ", shape=circle, margin=0, width=0.4, color=\"#6e7781\"",
            FigureRole::Output => ", shape=oval, color=\"#1a7f37\"",
        };
        *text += &format!("{indent}\"{path}\" [label=\"{label}\"{look}]\n");
        for connector in &figure.connectors {
            let names: Vec<String> = connector.resources.iter().map(|name| escape(name)).collect();
            let (names, field) = (names.join("\\n"), escape(&connector.field));
            *text += &format!("{indent}\"{path}:<-{field}\" [label=\"{names}\", height=0.3, {RESOURCE}]\n");
            *text += &format!("{indent}\"{path}:<-{field}\" -> \"{path}\" [label=\" {field}\", {CONNECTOR}]\n");
        }
    }
    for link in &graph.links {
        let (from, to) = (&graph.figures[link.from], &graph.figures[link.to]);
        let cluster =
            |end, figure: &Figure| figure.body.as_ref().map(|_| format!("{end}=\"cluster {}\"", escape(&figure.path)));
        let look = match link.wire {
            LinkKind::Edge => None,
            LinkKind::Error => Some("color=\"#cf222e\", fontcolor=\"#cf222e\"".to_owned()),
            LinkKind::Read => Some("style=dotted".to_owned()),
        };
        let label = (!link.label.is_empty()).then(|| format!("label=\" {}\"", escape(&link.label)));
        let room = to.body.as_ref().map(|_| "minlen=2".to_owned());
        let attributes = [label, look, cluster("ltail", from), cluster("lhead", to), room];
        let attributes: Vec<String> = attributes.into_iter().flatten().collect();
        let attributes = if attributes.is_empty() { String::new() } else { format!(" [{}]", attributes.join(", ")) };
        let (from, to) = (anchor(from, <[_]>::last), anchor(to, <[_]>::first));
        *text += &format!("{indent}\"{from}\" -> \"{to}\"{attributes}\n");
    }
}

/// A line cannot end at a cluster, only at a node inside it.
fn anchor(mut figure: &Figure, pick: fn(&[Figure]) -> Option<&Figure>) -> String {
    while let Some(inner) = figure.body.as_ref().and_then(|body| pick(&body.figures)) {
        figure = inner;
    }
    escape(&figure.path)
}

/// Graphviz also reads entities in a quoted label.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
