//! The resources that a file declares, as far as they are known without a run.

use std::sync::Arc;

use flow_compiler::Compiler;
use flow_ir::{Expr, Program, Resource, ResourceExpr, Value};
use flow_machine::Evaluator;

use crate::exit::{self, Stop};

pub struct Declared {
    /// Of a file that may have errors, with all that it imports.
    pub program: Arc<Program>,
    pub evaluator: Evaluator,
}

/// Whether it reads a value that only a run has.
pub fn needs_a_run(expr: &Expr) -> bool {
    let mut needs = false;
    expr.walk(&mut |part| {
        needs |= matches!(part, Expr::Param(_) | Expr::Let { .. } | Expr::Node(_) | Expr::Item { .. })
    });
    needs
}

impl Declared {
    pub fn of(compiler: &Compiler, path: &str) -> Declared {
        let program = Arc::new(compiler.partial_program(path));
        let names = program.constants.keys().chain(program.flows.keys()).flat_map(|key| program.variables(key).env);
        let env = names.filter_map(|name| Some((name.clone(), std::env::var(&*name).ok()?))).collect();
        Declared { evaluator: Evaluator::new(program.clone(), env), program }
    }

    /// At the top level and inside flows.
    pub fn declarations(&self) -> impl Iterator<Item = (&Expr, &ResourceExpr)> {
        let in_flows = self.program.flows.values().flat_map(|flow| {
            let mut graphs = vec![&flow.graph];
            flow.graph.walk_nodes(&mut |node| graphs.extend(node.action.body()));
            graphs.into_iter().flat_map(|graph| &graph.lets)
        });
        let all = self.program.constants.values().map(|expr| &**expr).chain(in_flows);
        all.filter_map(|expr| if let Expr::Resource(resource) = expr { Some((expr, &**resource)) } else { None })
    }

    /// Those whose kind passes `is_wanted`.
    pub fn resources(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Arc<Resource>>, Stop> {
        let mut found = Vec::new();
        for (expr, resource) in self.declarations().filter(|(_, resource)| is_wanted(&resource.kind)) {
            if needs_a_run(expr) {
                exit::note(format!("`{}` is left out: its fields depend on its flow's values.", resource.key));
                continue;
            }
            let value = self.evaluator.evaluate(expr, &[]).map_err(|error| unusable(&resource.key, &error.message))?;
            if let Value::Resource(resource) = value {
                found.push(resource);
            }
        }
        Ok(found)
    }
}

pub fn unusable(key: &str, reason: &str) -> Stop {
    Stop::Usage(format!("cannot use `{key}`: {reason}. Run `flow check`."))
}
