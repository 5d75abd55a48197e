//! Has each database describe the statements that flows send it. None of them is run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_compiler::{LangItem, database_key};
use flow_effects::{Context, Effects};
use flow_ir::sql_tokens::describable;
use flow_ir::{Action, Dialect, Expr, Graph, LockedStatement, Resource, Value};
use flow_kinds::read_store;
use flow_protocol::{FlowError, SqlCall, SqlMode, SqlStatement};

use super::declared::{Declared, needs_a_run, unusable};
use crate::exit::{self, Stop};

const TIME_LIMIT_MS: u64 = 60_000;

/// By the database's key in the lock.
type Wanted = BTreeMap<String, (Arc<Resource>, BTreeSet<String>)>;

pub(super) async fn describe(
    programs: &[Declared],
    effects: &Effects,
) -> Result<BTreeMap<String, BTreeMap<String, LockedStatement>>, Stop> {
    let (mut wanted, mut seen) = (Wanted::new(), BTreeSet::new());
    for declared in programs {
        for (key, flow) in declared.program.flows.iter().filter(|(key, _)| seen.insert(*key)) {
            collect(declared, key, &[&flow.graph], &mut wanted)?;
        }
    }
    let mut described: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
    for (key, (database, texts)) in wanted {
        let store = read_store(Some(&database)).map_err(|error| unusable(&database.key, &error.message))?;
        for sql in texts {
            let statement = SqlStatement { sql: sql.clone(), values: Vec::new() };
            let call = SqlCall::new(store.clone(), SqlMode::Describe, vec![statement], TIME_LIMIT_MS);
            let reply = effects.call(call, &Context::new("lock")).await.map_err(|error| {
                let line = Vec::from_iter(sql.split_whitespace()).join(" ");
                FlowError { message: format!("`{key}`: cannot lock `{line}`: {}", error.message), ..error }
            })?;
            described.entry(key.clone()).or_default().extend(reply.described.map(|statement| (sql, *statement)));
        }
    }
    Ok(described)
}

/// From the last of `graphs`, which is inside those before it.
fn collect(declared: &Declared, flow: &str, graphs: &[&Graph], wanted: &mut Wanted) -> Result<(), Stop> {
    for node in graphs.last().into_iter().flat_map(|graph| &graph.nodes) {
        if let Some(body) = node.action.body() {
            collect(declared, flow, &[graphs, &[body]].concat(), wanted)?;
        }
        let Action::Builtin { kind, arguments, .. } = &node.action else { continue };
        let argument = |name: &str| arguments.iter().find(|(own, _)| **own == *name).map(|(_, expr)| expr);
        let (Some(LangItem::Sql), Some(receiver), Some(Expr::Literal(sql))) =
            (LangItem::of(kind), argument("self"), argument("sql"))
        else {
            continue;
        };
        let receiver = without_lets(receiver, graphs);
        if needs_a_run(receiver) {
            exit::note(format!("`{flow}.{}` is left out: its database depends on its flow's values.", node.name));
            continue;
        }
        let value = declared.evaluator.evaluate(receiver, &[]).map_err(|error| unusable(flow, &error.message))?;
        let Value::Resource(database) = value else { continue };
        let Some(dialect) = Dialect::of(&database.kind) else { continue };
        let texts = if let Value::List(texts) = sql { &texts[..] } else { std::slice::from_ref(sql) };
        let texts = texts.iter().filter_map(Value::as_str);
        for (text, _) in texts.clone().zip(describable(texts, dialect)).filter(|(_, is_described)| *is_described) {
            let entry = wanted.entry(database_key(flow, &database.key));
            let (first, texts) = entry.or_insert_with(|| (database.clone(), BTreeSet::new()));
            if first.key != database.key {
                let (one, other) = (&first.key, &database.key);
                return Err(Stop::Usage(format!("`{one}` and `{other}` have one name in a file. Rename one of them.")));
            }
            texts.insert(text.to_owned());
        }
    }
    Ok(())
}

fn without_lets<'a>(mut expr: &'a Expr, mut graphs: &[&'a Graph]) -> &'a Expr {
    while let Expr::Let { up, index } = expr {
        graphs = &graphs[..graphs.len().saturating_sub(*up as usize)];
        let Some(value) = graphs.last().and_then(|graph| graph.lets.get(*index as usize)) else { break };
        expr = value;
    }
    expr
}
