//! The nodes and ports that no test reached.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_ir::{Flow, Graph, Port};

use crate::TestFile;
use crate::trace::Reached;

/// Adds up over files, since one file's tests may reach another's flows.
#[derive(Default)]
pub struct Coverage(BTreeMap<(PathBuf, String), Covered>);

struct Covered {
    /// As the user would write it.
    path: PathBuf,
    flow: Arc<Flow>,
    reached: HashSet<(String, Option<Port>)>,
}

/// What one flow's tests left out.
pub struct Gap {
    pub path: PathBuf,
    pub flow: String,
    pub nodes: Vec<String>,
    /// Wired ports of nodes that did run, such as `route.urgent`.
    pub ports: Vec<String>,
}

impl Coverage {
    /// Counts the file's flows, and those that it imports.
    pub fn include(&mut self, file: &TestFile) {
        for (key, flow) in &file.suite.program.flows {
            if let Some((id, path)) = locate(file, key) {
                self.0.entry(id).or_insert_with(|| Covered { path, flow: flow.clone(), reached: HashSet::new() });
            }
        }
    }

    pub(crate) fn add(&mut self, file: &TestFile, reached: HashSet<Reached>) {
        for Reached { flow, node, port } in reached {
            if let Some(covered) = locate(file, &flow).and_then(|(id, _)| self.0.get_mut(&id)) {
                covered.reached.insert((node, port));
            }
        }
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let gaps = self.0.iter().map(|((_, flow), covered)| {
            let mut gap = Gap { path: covered.path.clone(), flow: flow.clone(), nodes: Vec::new(), ports: Vec::new() };
            covered.search(&covered.flow.graph, "", &mut gap);
            gap
        });
        gaps.filter(|gap| !gap.nodes.is_empty() || !gap.ports.is_empty()).collect()
    }
}

/// A flow's identity across files, and the path of its file. `None` for the standard library.
fn locate(file: &TestFile, key: &str) -> Option<((PathBuf, String), PathBuf)> {
    let (relative, name) = key.rsplit_once('#').filter(|(relative, _)| *relative != "std")?;
    let path = file.path.parent().unwrap_or(Path::new("")).join(relative);
    Some(((path.canonicalize().ok()?, name.to_owned()), path))
}

impl Covered {
    fn search(&self, graph: &Graph, prefix: &str, gap: &mut Gap) {
        let mut wired = vec![Vec::new(); graph.nodes.len()];
        for source in graph.nodes.iter().flat_map(|node| &node.edges).flat_map(|edge| &edge.0) {
            if let Some(ports) = wired.get_mut(source.node as usize).filter(|ports| !ports.contains(&&source.port)) {
                ports.push(&source.port);
            }
        }
        for (node, mut ports) in graph.nodes.iter().zip(wired) {
            let name = format!("{prefix}{}", node.name);
            if !self.reached.contains(&(name.clone(), None)) {
                gap.nodes.push(name);
                continue;
            }
            if node.handled && !ports.contains(&&Port::Error) {
                ports.push(&Port::Error);
            }
            for port in ports.iter().filter(|port| !self.left_by(&name, port, &ports)) {
                let port = match port {
                    Port::Success => continue,
                    Port::Error => "error",
                    Port::Case(case) => case,
                    Port::Default => "default",
                };
                gap.ports.push(format!("{name}.{port}"));
            }
            if let Some(body) = node.action.body() {
                flow_ir::with_stack(|| self.search(body, &format!("{name}."), gap));
            }
        }
    }

    fn left_by(&self, node: &str, port: &Port, wired: &[&Port]) -> bool {
        let unwired_case = |taken: &Port| matches!(taken, Port::Case(_)) && !wired.contains(&taken);
        match port {
            Port::Default => {
                self.reached.iter().any(|(name, taken)| name == node && taken.as_ref().is_some_and(unwired_case))
            }
            port => self.reached.contains(&(node.to_owned(), Some(port.clone()))),
        }
    }
}
