//! Which flows a cluster cannot run.

use flow_ir::{Expr, Key, Program, ResourceExpr};
use flow_machine::Res;
use flow_protocol::{Call, FlowError, Store};

/// Refuses a flow that declares a SQLite store, or a memory with no store.
pub fn admit_flow(program: &Program, flow: &Key) -> Res<()> {
    let mut embedded = None;
    program.walk_from(flow, &mut |expr| match expr {
        Expr::Resource(resource) if embedded.is_none() && is_embedded(program, resource) => embedded = Some(resource),
        _ => {}
    });
    embedded.map_or(Ok(()), |resource| Err(refusal(&format!("the {} `{}`", resource.kind, resource.name))))
}

/// For a store that is known only at run time, such as an optional parameter that was left out.
pub fn admit_call(call: &Call) -> Res<()> {
    match call {
        Call::Store(call) if matches!(call.store, Store::Sqlite { .. }) => {
            Err(refusal(&format!("this {}", call.partition.kind)))
        }
        Call::Sql(call) if matches!(call.store, Store::Sqlite { .. }) => Err(refusal("this database")),
        _ => Ok(()),
    }
}

fn is_embedded(program: &Program, resource: &ResourceExpr) -> bool {
    let takes_store =
        program.kinds.get(&resource.kind).is_some_and(|kind| kind.params.iter().any(|param| &*param.name == "store"));
    let has_store = resource.arguments.iter().any(|(name, value)| &**name == "store" && *value != Expr::NULL);
    &*resource.kind == "sqlite" || (takes_store && !has_store)
}

fn refusal(what: &str) -> FlowError {
    FlowError::configuration(format!(
        "{what} keeps its data in a SQLite file on one computer, and on Temporal any worker may make the next call; \
         give each memory a `store` that all workers reach: postgres, mongodb, milvus or neo4j; \
         for `query` and `execute`, use postgres"
    ))
}
