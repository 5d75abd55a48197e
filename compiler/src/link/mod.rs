//! Collects a file's flows and schedules, and only what they use, into one program.

mod apis;

use flow_ir::{Action, Expr, Graph, Key, Program, Schedule, Signature, Suite, Target, Test, Type, Value};

use crate::check::{Lowered, checked, standard_header};
use crate::db::{Db, File, ItemId};
use crate::resolve::all_items;
use crate::types::written::definition;
use crate::{LangItem, lock, stdlib};

struct Linker<'db> {
    db: &'db dyn Db,
    program: Program,
    pending: Vec<Key>,
}

/// With `everything`, the program also has the file's tests and its unused resources.
pub(crate) fn link(db: &dyn Db, file: File, everything: bool) -> Suite {
    let program = Program { edition: flow_ir::Edition::LATEST, ..Program::default() };
    let mut linker = Linker { db, program, pending: Vec::new() };
    let mut tests = Vec::new();
    for (item, placed) in all_items(db, file) {
        match &checked(db, item).lowered {
            Lowered::Flow(_) => linker.program.entries.push(item.key(db)),
            Lowered::Value(value) if let Some(schedule) = schedule(value) => {
                linker.pending.push(schedule.key.clone());
                linker.program.schedules.push(schedule);
            }
            Lowered::Value(_) if everything => linker.pending.push(item.key(db)),
            Lowered::Test(test) if everything => tests.push(linker.test(test, placed.offset as usize)),
            _ => {}
        }
    }
    linker.pending.extend_from_slice(&linker.program.entries);
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(key) = linker.pending.pop() {
        if seen.insert(key.clone()) {
            linker.item(key);
        }
    }
    linker.program.apis = apis::used(db, &linker.program);
    Suite { program: linker.program, tests }
}

fn schedule(value: &Expr) -> Option<Schedule> {
    let Expr::Resource(resource) = value else { return None };
    let field = |name: &str| resource.arguments.iter().find(|(own, _)| **own == *name).map(|(_, expr)| expr);
    let text =
        |name: &str| if let Expr::Literal(Value::String(text)) = field(name)? { Some(text.clone()) } else { None };
    let (LangItem::Schedule, Expr::Flow(flow)) = (LangItem::of(&resource.kind)?, field("run")?) else { return None };
    let (key, input) = (resource.key.clone(), field("input").cloned().unwrap_or(Expr::Record(Vec::new())));
    Some(Schedule { key, cron: text("cron")?, timezone: text("timezone")?, flow: flow.clone(), input })
}

impl Linker<'_> {
    fn item(&mut self, key: Key) {
        let item = ItemId::from_key(self.db, &key);
        match &checked(self.db, item).lowered {
            Lowered::Flow(flow) => {
                self.signature(&flow.signature);
                self.graph(&flow.graph);
                self.program.flows.insert(key, flow.clone());
            }
            Lowered::Value(value) => {
                value.walk(&mut |part| self.expr(part));
                self.program.constants.insert(key, value.clone());
            }
            Lowered::Function(function) => {
                function.body.walk(&mut |part| self.expr(part));
                self.program.functions.insert(key, function.clone());
            }
            Lowered::Nothing | Lowered::Test(_) => {
                let ty = &definition(self.db, item).ty;
                self.ty(ty);
                self.program.types.insert(key, ty.clone());
            }
        }
    }

    fn test(&mut self, test: &Test, offset: usize) -> Test {
        let mut test = test.clone();
        self.pending.extend(test.flow.iter().cloned().chain([stdlib::key("ModelCall")]));
        for mock in &test.mocks {
            self.ty(&mock.ty);
            if let Target::Item(key) = &mock.target
                && matches!(checked(self.db, ItemId::from_key(self.db, key)).lowered, Lowered::Flow(_))
            {
                self.pending.push(key.clone());
            }
        }
        let values = test.mocks.iter().map(|mock| &mock.value).chain(test.expectations.iter().map(|e| &e.condition));
        values.chain([&test.input, &test.env]).for_each(|value| value.walk(&mut |part| self.expr(part)));
        let spans =
            test.mocks.iter_mut().map(|mock| &mut mock.span).chain(test.expectations.iter_mut().map(|e| &mut e.span));
        spans.chain([&mut test.span]).for_each(|span| *span = span.start + offset..span.end + offset);
        test
    }

    fn graph(&mut self, graph: &Graph) {
        graph.walk_exprs(&mut |part| self.expr(part));
        graph.walk_nodes(&mut |node| match &node.action {
            Action::Builtin { kind, type_argument, .. } => self.kind(kind, type_argument),
            Action::Flow { flow, type_argument, .. } => {
                self.pending.push(flow.clone());
                type_argument.iter().for_each(|ty| self.ty(ty));
            }
            _ => {}
        });
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Constant(key) | Expr::Apply(key, _) | Expr::Flow(key) => self.pending.push(key.clone()),
            Expr::Convert(_, ty) | Expr::Cast(_, ty) | Expr::Is(_, ty) => self.ty(ty),
            Expr::Url(_) => self.program.passes_urls = true,
            Expr::Html(_) => self.program.writes_html = true,
            Expr::Resource(resource) => {
                self.kind(&resource.kind, &resource.type_argument);
                if LangItem::of(&resource.kind) == Some(LangItem::Mcp)
                    && let Ok(Some(tools)) = lock::tools(self.db, &resource.key)
                {
                    self.program.locks.insert(resource.key.clone(), tools.clone());
                }
            }
            _ => {}
        }
    }

    fn kind(&mut self, name: &flow_ir::Name, type_argument: &Option<Type>) {
        type_argument.iter().for_each(|ty| self.ty(ty));
        if !self.program.kinds.contains_key(name) {
            let signature = &standard_header(self.db, name).signature;
            self.program.kinds.insert(name.clone(), signature.clone());
            self.signature(signature);
        }
    }

    fn signature(&mut self, signature: &Signature) {
        signature.params.iter().map(|param| &param.ty).chain([&signature.result]).for_each(|ty| self.ty(ty));
        let defaults = signature.params.iter().flat_map(|param| &param.default);
        defaults
            .chain(signature.rules.iter().map(|rule| &rule.condition))
            .for_each(|value| value.walk(&mut |part| self.expr(part)));
    }

    fn ty(&mut self, ty: &Type) {
        match ty {
            Type::Named(key) => self.pending.push(key.clone()),
            other => other.parts().for_each(|part| flow_ir::with_stack(|| self.ty(part))),
        }
    }
}
