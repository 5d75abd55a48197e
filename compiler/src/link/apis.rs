//! Gives a program those operations of its `openapi` resources that it uses.

use std::collections::BTreeMap;
use std::sync::Arc;

use flow_ir::{Action, ApiOperation, Expr, Graph, Key, Name, Program, UsedApi, UsedOperation};
use serde_json::json;

use crate::db::Db;
use crate::{LangItem, lock};

#[derive(Default)]
struct Use {
    mentions: usize,
    /// One for each mention that names an operation. Any other may reach them all.
    names: Vec<Name>,
}

struct Uses<'a> {
    program: &'a Program,
    /// The enclosing graphs, outermost first.
    graphs: Vec<&'a Graph>,
    found: BTreeMap<Key, Use>,
}

pub(crate) fn used(db: &dyn Db, program: &Program) -> BTreeMap<Key, Arc<UsedApi>> {
    if !program.kinds.keys().any(|kind| LangItem::of(kind) == Some(LangItem::Openapi)) {
        return BTreeMap::new();
    }
    let mut uses = Uses { program, graphs: Vec::new(), found: BTreeMap::new() };
    let defaults = program.flows.values().flat_map(|flow| &flow.signature.params).flat_map(|param| &param.default);
    let bodies = program.functions.values().map(|function| &function.body);
    program.constants.values().map(|value| &**value).chain(defaults).chain(bodies).for_each(|expr| uses.expr(expr));
    program.flows.values().for_each(|flow| uses.graph(&flow.graph));

    let api = |(key, Use { mentions, names }): (Key, Use)| {
        let service = lock::service(db, &key).ok()??;
        let names = if mentions > names.len() { service.names().map(Name::from).collect() } else { names };
        let operation = |name: Name| {
            let (operation, (fields, _)) = (service.operation(&name)?, service.types(&name)?.ok()?);
            Some((name, Arc::new(UsedOperation { operation: without_reply_schema(operation), fields: fields.clone() })))
        };
        let operations: BTreeMap<Name, Arc<UsedOperation>> = names.into_iter().filter_map(operation).collect();
        let roots = operations.values().flat_map(|used| used.operation.request_schemas()).collect();
        let schemas = flow_ir::reachable_schemas(roots, &|name| service.schema(name));
        Some((key, Arc::new(UsedApi { server: service.server.clone(), operations, schemas })))
    };
    uses.found.into_iter().filter_map(api).collect()
}

/// Those of its request stay, since only they say which nulls are sent.
fn without_reply_schema(operation: &ApiOperation) -> ApiOperation {
    let mut operation = operation.clone();
    if let Some(result) = &mut operation.result {
        result.schema = json!({});
    }
    operation
}

impl<'a> Uses<'a> {
    fn graph(&mut self, graph: &'a Graph) {
        self.graphs.push(graph);
        graph.lets.iter().chain([&graph.output]).for_each(|expr| self.expr(expr));
        for node in &graph.nodes {
            node.exprs().for_each(|expr| self.expr(expr));
            if let Action::McpCall { server, tool, .. } = &node.action {
                self.use_of(server).into_iter().for_each(|found| found.names.push(tool.clone()));
            }
            node.action.body().into_iter().for_each(|body| self.graph(body));
        }
        self.graphs.pop();
    }

    fn expr(&mut self, expr: &'a Expr) {
        expr.walk(&mut |part| match part {
            Expr::McpTool(server, name) => {
                self.use_of(server).into_iter().for_each(|found| found.names.push(name.clone()))
            }
            other => self.use_of(other).into_iter().for_each(|found| found.mentions += 1),
        });
    }

    /// That of the `openapi` resource which `expr` names.
    fn use_of(&mut self, expr: &Expr) -> Option<&mut Use> {
        let declared: &Expr = match expr {
            Expr::Constant(key) => self.program.constants.get(key)?,
            Expr::Let { up, index } => self.graphs.iter().rev().nth(*up as usize)?.lets.get(*index as usize)?,
            _ => return None,
        };
        let Expr::Resource(resource) = declared else { return None };
        let key = (LangItem::of(&resource.kind) == Some(LangItem::Openapi)).then(|| resource.key.clone())?;
        Some(self.found.entry(key).or_default())
    }
}
