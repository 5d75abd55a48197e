//! The flows that are served, and the names that they go by.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use flow_engine::Loaded;
use flow_ir::{Expr, Flow, Key, Param, Program, Type, key_name};
use flow_machine::Res;
use flow_protocol::{ErrorType, FlowError};

use crate::note;

pub struct Catalog {
    pub(crate) files: Vec<Loaded>,
    pub(crate) flows: Vec<Served>,
}

#[derive(Clone)]
pub(crate) struct Served {
    /// Its own name, unless another file has a flow of that name too.
    pub name: String,
    /// `FILE-NAME`, which stays the same when other files come and go.
    pub long_name: String,
    pub key: Key,
    pub flow: Arc<Flow>,
    /// Those that a request can give.
    pub params: Arc<[Param]>,
    pub program: Arc<Program>,
    pub source: String,
}

impl Catalog {
    /// With names in `only`, serves just those flows. Otherwise it leaves out those that a guardrail may stand before.
    pub fn new(files: Vec<Loaded>, only: &[String]) -> Result<Catalog, String> {
        let mut flows: Vec<Served> = files.iter().flat_map(flows_of).collect();
        if let Some(unknown) = only.iter().find(|name| !flows.iter().any(|flow| flow.answers_to(name))) {
            return Err(format!("there is no flow `{unknown}`; these files have {}", listed(&flows)));
        }
        match only {
            [] => withhold_guarded(&mut flows, &files),
            _ => flows.retain(|flow| only.iter().any(|name| flow.answers_to(name))),
        }
        flows.retain(|flow| {
            let Some(Param { name, ty, .. }) = flow.impossible_param() else { return true };
            note(format!(
                "`{}` in {} is not served, since no request can give `{name}: {ty}`.",
                flow.name, flow.source
            ));
            false
        });
        for (index, flow) in flows.iter().enumerate() {
            if let Some(twin) = flows[..index].iter().find(|other| other.long_name == flow.long_name) {
                let (name, one, other) = (&flow.long_name, &twin.source, &flow.source);
                return Err(format!("{one} and {other} would both be served as `{name}`; rename a file or a flow"));
            }
        }
        let shared: Vec<bool> =
            flows.iter().map(|flow| flows.iter().filter(|it| it.name == flow.name).count() > 1).collect();
        for (flow, _) in flows.iter_mut().zip(shared).filter(|(_, shared)| *shared) {
            flow.name.clone_from(&flow.long_name);
        }
        Ok(Catalog { files, flows })
    }

    pub fn is_empty(&self) -> bool {
        self.flows.is_empty() && self.files.iter().all(|file| file.program.schedules.is_empty())
    }

    /// The flows' names, for people to read.
    pub fn names(&self) -> String {
        listed(&self.flows)
    }

    pub(crate) fn find(&self, name: &str) -> Res<&Served> {
        self.flows.iter().find(|flow| flow.answers_to(name)).ok_or_else(|| {
            let shown: String = name.chars().take(80).collect();
            FlowError::new(ErrorType::NotFound, format!("there is no flow {shown:?}; this server has {}", self.names()))
        })
    }

    /// A run's flow may no longer be served.
    pub(crate) fn name_of<'a>(&'a self, key: &'a Key) -> &'a str {
        self.flows.iter().find(|flow| flow.key == *key).map_or_else(|| key_name(key), |flow| &flow.name)
    }
}

fn listed(flows: &[Served]) -> String {
    let names: Vec<&str> = flows.iter().map(|flow| &*flow.name).collect();
    if names.is_empty() { "no flows".to_owned() } else { names.join(", ") }
}

fn withhold_guarded(flows: &mut Vec<Served>, files: &[Loaded]) {
    // A key counts from the file that was compiled, so two programs know one flow by different keys.
    let tools: HashSet<String> = files.iter().flat_map(|file| tools_in(&file.program)).filter_map(long_name).collect();
    flows.retain(|flow| {
        let reason = match flow.flow.signature.destructive {
            true => "@destructive",
            false if tools.contains(&flow.long_name) => "an agent's tool",
            false => return true,
        };
        note(format!("`{}` in {} is {reason}, so it is served only if --flow names it.", flow.name, flow.source));
        false
    });
}

/// The flows that are used as values, but for a schedule's own.
fn tools_in<'a>(program: &'a Program) -> Vec<&'a Key> {
    let mut tools = Vec::new();
    let mut visit = |expr: &'a Expr| {
        if let Expr::Flow(key) = expr {
            tools.push(key);
        }
    };
    program.flows.values().for_each(|flow| flow.graph.walk_exprs(&mut visit));
    let defaults = program.flows.values().flat_map(|flow| &flow.signature.params).flat_map(|param| &param.default);
    let constants = program.constants.iter().filter(|(key, _)| program.schedules.iter().all(|it| it.key != **key));
    let others = (constants.map(|(_, expr)| &**expr))
        .chain(program.functions.values().map(|function| &function.body))
        .chain(program.schedules.iter().map(|schedule| &schedule.input));
    defaults.chain(others).for_each(|expr| expr.walk(&mut visit));
    tools
}

fn long_name(key: &Key) -> Option<String> {
    let stem = Path::new(key.rsplit_once('#')?.0).file_stem()?.to_string_lossy();
    Some(format!("{}-{}", stem.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"), key_name(key)))
}

fn flows_of(file: &Loaded) -> impl Iterator<Item = Served> {
    file.program.entries.iter().filter_map(|key| {
        let flow = file.program.flows.get(key)?;
        let params = flow.signature.params.iter().filter(|param| !is_private(&file.program, param.ty.required(), 0));
        Some(Served {
            name: key_name(key).to_owned(),
            long_name: long_name(key)?,
            key: key.clone(),
            flow: flow.clone(),
            params: params.cloned().collect(),
            program: file.program.clone(),
            source: file.source.clone(),
        })
    })
}

impl Served {
    fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.long_name == name
    }

    fn impossible_param(&self) -> Option<&Param> {
        let mut required = self.flow.signature.params.iter().filter(|param| param.default.is_none());
        required.find(|param| is_private(&self.program, &param.ty, 0))
    }
}

/// Whether it takes a secret or a connector to make a useful value of this type.
fn is_private(program: &Program, ty: &Type, depth: usize) -> bool {
    // This ends a type that holds itself. A secret that lies deeper is still refused when it is given.
    const MAX_DEPTH: usize = 4;
    let ty = program.resolve(ty);
    let mut parts = ty.parts().map(|part| depth < MAX_DEPTH && is_private(program, part, depth + 1));
    match ty {
        Type::Secret | Type::Resource(_) => true,
        Type::Optional(_) => false,
        Type::Union(_) => parts.all(|private| private),
        _ => parts.any(|private| private),
    }
}
