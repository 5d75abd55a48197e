//! `test` blocks: their input, and what their expectations read.

use flow_grammar::Span;
use flow_grammar::ast::{self, ExprKind, Ident};
use flow_ir::{Expectation, Expr, Flow, Probe, Test, Type};

use super::bind::{Given, record_of};
use super::coerce::{Wanted, Why};
use super::{Checked, Checker, Header, Lowered, Outline, Typed, checked, header};
use crate::diagnostic::Code;
use crate::logic::Condition;
use crate::resolve::{self, Binding, Role};
use crate::{stdlib, types};

pub(super) struct TestScope<'a> {
    /// `None` in a test of functions and constants.
    pub flow: Option<&'a Flow>,
    pub outline: &'a [Outline],
    pub part: Part,
    probes: Vec<Probe>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Input,
    /// Fields that are left out are empty.
    Mock,
    Expectation,
}

impl<'a> Checker<'a> {
    pub(super) fn test_block(&mut self, test: &'a ast::Test) -> Option<Box<Test>> {
        let mut scope = TestScope { flow: None, outline: &[], part: Part::Input, probes: Vec::new() };
        let mut tested = None;
        if let Some(name) = &test.flow {
            let item = self.tested_flow(name)?;
            let Checked { lowered: Lowered::Flow(flow), outline, .. } = checked(self.db, item) else { return None };
            (scope.flow, scope.outline) = (Some(&**flow), &**outline);
            tested = Some((name, header(self.db, item)));
        }
        self.test = Some(scope);
        let (mut input, mut env, mut partial) = (None, Expr::Record(Vec::new()), test.broken);
        for entry in self.distinct(test.entries.iter()) {
            match &*entry.key.text {
                "input" => input = Some(entry),
                "env" => {
                    let variables = Type::Map(Type::String.optional().into());
                    env = self.expect(&entry.value, Wanted::new(&variables, Why::Plain));
                }
                other => {
                    partial = true;
                    let unknown = Code::UnknownField.at(entry.key.span, format!("`{other}` has no meaning in a test"));
                    self.report(
                        unknown.help(
                            "A test holds `input: { … }`, `env: { … }`, `mock name: { … }` and `expect condition`.",
                        ),
                    );
                }
            }
        }
        let input = match tested {
            Some((name, header)) => self.test_input(name, header, input, partial),
            None => {
                let mocked = test.mocks.iter().filter_map(|mock| mock.path.first()).map(|name| ("mock", name.span));
                // Its expectations are about the flow too, and would each repeat the mistake.
                if let Some((word, span)) =
                    input.map(|entry| ("input", entry.key.span)).into_iter().chain(mocked).next()
                {
                    self.needs_flow(word, span);
                    return None;
                }
                Expr::Record(Vec::new())
            }
        };
        self.test.as_mut()?.part = Part::Mock;
        let mocks = test.mocks.iter().filter_map(|mock| self.mock(mock)).collect();
        self.test.as_mut()?.part = Part::Expectation;
        self.context = Condition::NEVER;
        let expectation =
            |written: &'a ast::Expr| Expectation { condition: self.condition(written).0, span: written.span.range() };
        let expectations = test.expectations.iter().map(expectation).collect();
        let Ident { text, span, .. } = &self.syntax.name;
        let probes = self.test.take()?.probes;
        Some(Box::new(Test {
            name: text.to_string(),
            span: span.range(),
            flow: tested.map(|(_, header)| header.key.clone()),
            env,
            input,
            mocks,
            probes,
            expectations,
        }))
    }

    fn tested_flow(&mut self, name: &Ident) -> Option<crate::db::ItemId<'a>> {
        match resolve::lookup(self.db, self.file, &name.text) {
            Some(Binding::Item(Role::Flow, key)) => return Some(self.item_at(&key)),
            Some(Binding::Broken) => {}
            _ if self.may_be_unread(&name.text) => {}
            _ => {
                let unknown = Code::UnknownName.at(name.span, format!("there is no flow named `{}`", name.text));
                let flows = resolve::candidates(self.db, self.file, &[Role::Flow]);
                self.report(unknown.suggest(&name.text, &flows, "The flows are"));
            }
        }
        None
    }

    pub(super) fn needs_flow(&mut self, word: &str, span: Span) -> Typed {
        let problem = Code::UnknownName.at(span, format!("`{word}` needs a flow, and this test names none"));
        self.report(problem.help("Name the flow to run, as in `test \"…\": main { … }`."))
    }

    fn test_input(
        &mut self,
        flow: &'a Ident,
        header: &'a Header,
        input: Option<&'a ast::Entry>,
        partial: bool,
    ) -> Expr {
        let (name, record) = match input.map(|entry| (&entry.key, &entry.value)) {
            Some((key, ast::Expr { kind: ExprKind::Record(record), .. })) => (key, Some(record)),
            Some((_, value)) => {
                let params = header.signature.params.iter();
                let given = self.infer(value);
                let fields = super::access::fields_of(self.db, &given.ty);
                let needed =
                    params.filter(|param| param.default.is_none() || types::field(&fields, &param.name).is_some());
                let wanted = Type::record(
                    needed.map(|param| flow_ir::Field::new(param.name.clone(), param.ty.instantiate_param(None))),
                );
                return self.coerce(given, value, Wanted::new(&wanted, Why::Plain));
            }
            None => (flow, None),
        };
        let entries = self.distinct(record.into_iter().flat_map(ast::Record::entries));
        record_of(self.bind(Given { partial, ..Given::new(header, name, entries, record) }).into_arguments())
    }

    /// In a test, a `file` is given as its path.
    pub(super) fn is_file_path(&self, value: &Typed, wanted: &Type) -> bool {
        self.test.as_ref().is_some_and(|test| test.part != Part::Expectation)
            && types::class(self.db, &value.ty) == types::Class::String
            && types::cases(self.db, wanted).contains(&&Type::File)
    }

    fn expecting(&self) -> Option<&TestScope<'a>> {
        self.test.as_ref().filter(|test| test.part == Part::Expectation)
    }

    fn read_probe(&mut self, probe: Probe, ty: &Type) -> Option<Typed> {
        let probes = &mut self.test.as_mut()?.probes;
        let position = probes.iter().position(|known| *known == probe).unwrap_or(probes.len());
        if position == probes.len() {
            probes.push(probe);
        }
        Some(self.declared(Expr::Param(position as u32), ty, Condition::ALWAYS))
    }

    /// `output`, `error` or a node of the tested flow.
    pub(super) fn probe(&mut self, name: &str) -> Option<Typed> {
        let TestScope { flow: Some(flow), outline, .. } = *self.expecting()? else { return None };
        match (name, flow.graph.nodes.iter().position(|node| *node.name == *name)) {
            ("output", _) => self.read_probe(Probe::Output, &flow.signature.result.instantiate(None)),
            ("error", _) => self.read_probe(Probe::Error, &stdlib::named("Error")),
            (_, node) => self.read_probe(Probe::Node(name.into()), &outline[node?].result),
        }
    }

    pub(super) fn probe_about(&mut self, function: &str, name: &str) -> Option<Typed> {
        let name = self.expecting()?.flow?.graph.nodes.iter().find(|node| *node.name == *name)?.name.clone();
        match function {
            "errorOf" => self.read_probe(Probe::ErrorOf(name), &stdlib::named("Error")),
            _ => self.read_probe(Probe::UsageOf(name), &stdlib::named("Spend")),
        }
    }

    pub(super) fn probe_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let flow = self.expecting().and_then(|test| test.flow);
        flow.into_iter()
            .flat_map(|flow| ["output", "error"].into_iter().chain(flow.graph.nodes.iter().map(|node| &*node.name)))
    }

    pub(super) fn calls_of(&mut self, function: &Ident, target: &'a ast::Expr) -> Typed {
        let Some(test) = self.expecting() else {
            return self.report(Code::UnknownName.at(function.span, "`callsOf` exists only in a test's `expect`"));
        };
        if test.flow.is_none() {
            return self.needs_flow("callsOf", function.span);
        }
        let (mut path, mut rest) = (Vec::new(), target);
        while let ExprKind::Field(of, name) = &rest.kind {
            path.insert(0, name.clone());
            rest = of;
        }
        let ExprKind::Name(first) = &rest.kind else {
            return self
                .report(Code::TypeMismatch.at(target.span, "`callsOf` takes the name of a node, a tool or a model"));
        };
        path.insert(0, Ident { text: first.clone(), span: rest.span, quoted: false });
        match self.target(&path) {
            Some((_, [extra, ..])) => self
                .report(Code::UnknownName.at(extra.span, format!("there is no node named `{}` in there", extra.text))),
            Some((found, [])) => self
                .read_probe(Probe::Calls(found.target), &Type::list(as_shown(self.db, &found.inputs)))
                .unwrap_or_else(Typed::error),
            None => Typed::error(),
        }
    }
}

/// A test sees a secret as `[secret NAME]`, and a resource as its name.
fn as_shown(db: &dyn crate::db::Db, ty: &Type) -> Type {
    match ty {
        Type::Secret | Type::Resource(_) => Type::String,
        Type::SecretJson => Type::Json,
        Type::Named(_)
            if types::holds(db, ty, |part| matches!(part, Type::Secret | Type::SecretJson | Type::Resource(_))) =>
        {
            Type::Json
        }
        Type::List(item) => Type::list(as_shown(db, item)),
        Type::Map(item) => Type::Map(as_shown(db, item).into()),
        Type::Optional(inner) => as_shown(db, inner).optional(),
        Type::Union(cases) => Type::Union(cases.iter().map(|case| as_shown(db, case)).collect()),
        Type::Record(fields) => {
            Type::record(fields.iter().map(|field| flow_ir::Field { ty: as_shown(db, &field.ty), ..field.clone() }))
        }
        other => other.clone(),
    }
}
