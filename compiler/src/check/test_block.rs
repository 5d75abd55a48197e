//! `test` blocks: their input, and what their expectations read.

use flow_grammar::ast::{self, ExprKind, Ident};
use flow_ir::{Expectation, Expr, Flow, Probe, Test, Type};

use super::bind::{Given, record_of};
use super::{Checker, Header, Lowered, Outline, Typed, checked, header};
use crate::diagnostic::Code;
use crate::logic::Condition;
use crate::resolve::{self, Binding, Role};
use crate::{stdlib, types};

pub(super) struct TestScope<'a> {
    pub flow: &'a Flow,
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
        let item = self.tested_flow(&test.flow)?;
        let (header, tested) = (header(self.db, item), checked(self.db, item));
        let Lowered::Flow(flow) = &tested.lowered else { return None };
        self.test = Some(TestScope { flow, outline: &tested.outline, part: Part::Input, probes: Vec::new() });
        let input = self.test_input(test, header);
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
            flow: header.key.clone(),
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

    fn test_input(&mut self, test: &'a ast::Test, header: &'a Header) -> Expr {
        let (inputs, others): (Vec<_>, Vec<_>) =
            self.distinct(test.entries.iter()).into_iter().partition(|entry| &*entry.key.text == "input");
        for ast::Entry { key, .. } in &others {
            let unknown = Code::UnknownField.at(key.span, format!("`{}` has no meaning in a test", key.text));
            self.report(unknown.help("A test holds `input: { … }`, `mock name: { … }` and `expect condition`."));
        }
        let (name, record) = match inputs.first().map(|entry| (&entry.key, &entry.value)) {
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
                return self.coerce(given, value, super::coerce::Wanted::new(&wanted, super::coerce::Why::Plain));
            }
            None => (&test.flow, None),
        };
        let entries = self.distinct(record.into_iter().flat_map(ast::Record::entries));
        let partial = test.broken || !others.is_empty();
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
        let TestScope { flow, outline, .. } = *self.expecting()?;
        match (name, flow.graph.nodes.iter().position(|node| *node.name == *name)) {
            ("output", _) => self.read_probe(Probe::Output, &flow.signature.result.instantiate(None)),
            ("error", _) => self.read_probe(Probe::Error, &stdlib::named("Error")),
            (_, node) => self.read_probe(Probe::Node(name.into()), &outline[node?].result),
        }
    }

    pub(super) fn probe_about(&mut self, function: &str, name: &str) -> Option<Typed> {
        let name = self.expecting()?.flow.graph.nodes.iter().find(|node| *node.name == *name)?.name.clone();
        match function {
            "errorOf" => self.read_probe(Probe::ErrorOf(name), &stdlib::named("Error")),
            _ => self.read_probe(Probe::UsageOf(name), &stdlib::named("Spend")),
        }
    }

    pub(super) fn probe_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let flow = self.expecting().map(|test| test.flow);
        flow.into_iter()
            .flat_map(|flow| ["output", "error"].into_iter().chain(flow.graph.nodes.iter().map(|node| &*node.name)))
    }

    pub(super) fn calls_of(&mut self, function: &Ident, target: &'a ast::Expr) -> Typed {
        if self.expecting().is_none() {
            return self.report(Code::UnknownName.at(function.span, "`callsOf` exists only in a test's `expect`"));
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
