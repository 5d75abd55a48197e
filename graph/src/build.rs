//! From IR to a diagram. The IR may be that of a file with errors.

use flow_ir::{Action, Expr, Flow, Graph, Node, Port, Program, Source, Type, key_name, with_stack};

use crate::connectors::Context;
use crate::{Diagram, Figure, FigureRole, Link, LinkKind, Subgraph, label};

impl Diagram {
    pub fn of(program: &Program, flow: &Flow) -> Diagram {
        let params: Vec<&str> = flow.signature.params.iter().map(|param| &*param.name).collect();
        let title = format!("{}({})", label(&flow.signature.name), label(&params.join(", ")));
        let mut context = Context { program, params: &flow.signature.params, graphs: Vec::new() };
        Diagram { title, root: subgraph(&mut context, &flow.graph, "") }
    }
}

fn plain(path: String, role: FigureRole, name: &str) -> Figure {
    Figure { path, role, name: label(name), detail: String::new(), connectors: Vec::new(), body: None }
}

/// `owner` is the path of the node whose body this is.
fn subgraph<'p>(context: &mut Context<'p>, graph: &'p Graph, owner: &str) -> Subgraph {
    context.graphs.push(graph);
    let mut figures: Vec<Figure> = graph.nodes.iter().map(|node| figure(context, node, owner)).collect();
    context.graphs.pop();

    let mut links = Vec::new();
    for (target, node) in graph.nodes.iter().enumerate() {
        for (number, edge) in node.edges.iter().enumerate() {
            let mut to = target;
            if edge.0.len() > 1 {
                to = figures.len();
                figures.push(plain(format!("{}:any{number}", figures[target].path), FigureRole::Merge, "any"));
                links.push(Link { from: to, to: target, wire: LinkKind::Edge, label: String::new() });
            }
            let known = edge.0.iter().filter(|source| (source.node as usize) < graph.nodes.len());
            links.extend(known.map(|source| link(source, to)));
        }
    }
    let output = (figures.len(), read_by_output(graph));
    figures.push(plain(format!("{owner}:output"), FigureRole::Output, "output"));
    let reads = graph.nodes.iter().map(|node| node.waits_for.clone()).enumerate().chain([output]);
    let reads = reads.flat_map(|(to, sources)| sources.into_iter().map(move |from| (from as usize, to)));
    let reads = reads.filter(|&(from, to)| from < graph.nodes.len() && from != to).collect();
    links.extend(needed_reads(figures.len(), &links, reads));
    Subgraph { figures, links }
}

fn link(source: &Source, to: usize) -> Link {
    let (wire, port) = match &source.port {
        Port::Success => (LinkKind::Edge, String::new()),
        Port::Error => (LinkKind::Error, "error".to_owned()),
        Port::Default => (LinkKind::Edge, "default".to_owned()),
        // Quoted, as in the source, where it could be taken for another port.
        Port::Case(name) if matches!(&**name, "" | "error" | "default") => (LinkKind::Edge, format!("\"{name}\"")),
        Port::Case(name) => (LinkKind::Edge, label(name)),
    };
    Link { from: source.node as usize, to, wire, label: port }
}

fn figure<'p>(context: &mut Context<'p>, node: &'p Node, owner: &str) -> Figure {
    let path = if owner.is_empty() { node.name.to_string() } else { format!("{owner}.{}", node.name) };
    let operation = |resource: &'p Expr, name: &str| match context.resources(resource).first() {
        Some(resource) => format!("{resource}.{name}"),
        None => name.to_owned(),
    };
    let (role, kind, connectors) = match &node.action {
        Action::Builtin { kind, arguments, .. } => {
            let signature = context.program.kinds.get(kind);
            let role = match signature {
                Some(signature) if signature.result == Type::Never => FigureRole::Fail,
                Some(signature) if signature.port_field.is_some() => FigureRole::Branch,
                _ => FigureRole::Step,
            };
            let shown = match (arguments.iter().find(|(name, _)| &**name == "self"), kind.split_once('.')) {
                (Some((_, resource)), Some((_, name))) => operation(resource, name),
                _ => kind.to_string(),
            };
            (role, shown, signature.map(|signature| context.connectors(signature, arguments)))
        }
        Action::Flow { flow, arguments, .. } => {
            let connectors = context.program.flows.get(flow).map(|flow| context.connectors(&flow.signature, arguments));
            (FigureRole::Call, key_name(flow).to_owned(), connectors)
        }
        Action::McpCall { server, tool, .. } => (FigureRole::Step, operation(server, tool), None),
        // What the checker leaves of a node whose kind it does not know.
        Action::Switch { on } if *on == Expr::NULL => (FigureRole::Step, "?".to_owned(), None),
        Action::Switch { .. } => (FigureRole::Branch, "switch".to_owned(), None),
        Action::For { .. } => (FigureRole::Step, "for".to_owned(), None),
        Action::Loop { .. } => (FigureRole::Step, "loop".to_owned(), None),
    };
    let notes = [(&node.when, " · when"), (&node.retry, " · retry")].into_iter().filter(|(option, _)| option.is_some());
    Figure {
        detail: notes.fold(label(&kind), |detail, (_, note)| detail + note),
        connectors: connectors.unwrap_or_default(),
        body: node.action.body().map(|body| with_stack(|| subgraph(context, body, &path))),
        ..plain(path, role, &node.name)
    }
}

/// The nodes that the output reads, also through `let` values.
fn read_by_output(graph: &Graph) -> Vec<u32> {
    let (mut nodes, mut seen, mut pending) = (Vec::new(), vec![false; graph.lets.len()], vec![&graph.output]);
    while let Some(expr) = pending.pop() {
        expr.walk(&mut |part| match *part {
            Expr::Node(node) | Expr::ErrorOf(node) | Expr::UsageOf(node) if node.up == 0 => nodes.push(node.index),
            Expr::Let { up: 0, index } if seen.get(index as usize) == Some(&false) => {
                seen[index as usize] = true;
                pending.push(&graph.lets[index as usize]);
            }
            _ => {}
        });
    }
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

/// The reads that say something new: no edge or longer path leads from the source to the reader.
/// `reads` has each reader's pairs together.
fn needed_reads(count: usize, edges: &[Link], reads: Vec<(usize, usize)>) -> Vec<Link> {
    let mut before = vec![Vec::new(); count];
    edges.iter().for_each(|edge| before[edge.to].push(edge.from));
    let by_edge = before.clone();
    reads.iter().for_each(|&(from, to)| before[to].push(from));

    let mut needed = Vec::new();
    // The last reader that each figure was found to lead to by another way.
    let mut leads_to = vec![usize::MAX; count];
    for group in reads.chunk_by(|a, b| a.1 == b.1) {
        let to = group[0].1;
        if before[to].iter().any(|&from| from != before[to][0]) {
            let mut pending: Vec<usize> = before[to].iter().flat_map(|&from| &before[from]).copied().collect();
            while let Some(figure) = pending.pop() {
                if std::mem::replace(&mut leads_to[figure], to) != to {
                    pending.extend(&before[figure]);
                }
            }
        }
        by_edge[to].iter().for_each(|&from| leads_to[from] = to);
        let new = group.iter().filter(|&&(from, _)| leads_to[from] != to);
        needed.extend(new.map(|&(from, _)| Link { from, to, wire: LinkKind::Read, label: String::new() }));
    }
    needed
}
