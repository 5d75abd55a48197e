//! Records what strings name: fields, as in `sortBy(ts, "id")`, and files. Also the fields that `as` and `is` look for
//! by name. Most of these would go wrong only in a run, so a rename or a move must find them here.

use flow_grammar::Span;
use flow_grammar::ast::{self, ExprKind, Ident, ListItem, Operator};
use flow_ir::{Field, Key, Type};
use rustc_hash::FxHashSet;

use super::fields::{record_cases, records_among, records_in};
use super::name_span;
use crate::check::access::{field_type, fields_of};
use crate::check::{Checker, Typed};
use crate::ide::facts::Definition;
use crate::resolve::{self, Binding, Role};
use crate::types::written::TypeReader;
use crate::types::{self, Class};

/// How many paths into a record are offered, and how many steps they have at most.
const MAX_PATHS: usize = 200;
const MAX_STEPS: usize = 3;

/// A value's type, and the kind or flow whose result it is.
type Subject = (Type, Option<Key>);

#[derive(Clone, Copy, PartialEq)]
enum Naming {
    /// One field, whose name may hold a dot.
    Key,
    /// A dotted path to a value that has an order.
    SortKey,
    /// A dotted path.
    Path,
    /// A dotted path to a value that becomes JSON.
    Picked,
}

impl<'a> Checker<'a> {
    /// Called with each expression after its parts.
    pub(in crate::check) fn note_checked(&self, expr: &ast::Expr, value: &Typed) {
        let Some(recorder) = self.recorder else { return };
        let subject = (value.ty.clone(), self.item_behind(value));
        recorder.borrow_mut().values.insert(expr.span, subject);
        let subject = |of: &ast::Expr| recorder.borrow().values.get(&of.span).cloned();
        match &expr.kind {
            ExprKind::Index(of, key) => subject(of).iter().for_each(|of| self.note_naming(of, key, Naming::Key)),
            ExprKind::Binary(Operator::In, part, whole) => {
                subject(whole).iter().for_each(|of| self.note_naming(of, part, Naming::Key));
                self.note_search(part, whole, subject(part), subject(whole));
            }
            ExprKind::Cast(of, ty) | ExprKind::Is(of, ty) => {
                let written = records_among(vec![&**ty]);
                let param = self.syntax.header().and_then(|header| header.type_param.as_ref()).map(|it| &*it.text);
                let ty = TypeReader { db: self.db, file: self.file, param, diagnostics: &mut Vec::new() }.read(ty);
                subject(of).iter().for_each(|of| self.note_validation(of, &ty, &written));
                // Fields that are read from the value are declared here.
                let recorder = &mut *recorder.borrow_mut();
                let own = recorder.visited.entry(self.key.clone()).or_default();
                own.get_or_insert_with(|| records_in(self.syntax)).extend(written);
            }
            ExprKind::Call(function, arguments) if self.is_built_in(&function.text) => {
                let items = |of: &ast::Expr| {
                    let (list, likely) = subject(of)?;
                    if let Class::List(item) = types::class(self.db, &list) { Some((item, likely)) } else { None }
                };
                match (&*function.text, arguments.as_slice()) {
                    ("sortBy", [of, path, ..]) => {
                        items(of).iter().for_each(|of| self.note_naming(of, path, Naming::SortKey));
                    }
                    ("groupBy", [of, path, ..]) => {
                        items(of).iter().for_each(|of| self.note_naming(of, path, Naming::Path))
                    }
                    ("pick", [of, paths]) => {
                        subject(of).iter().for_each(|of| self.note_naming(of, paths, Naming::Picked))
                    }
                    ("callsOf", _) => {
                        let recorder = &mut *recorder.borrow_mut();
                        if let (Type::List(item), Some(flow)) = (&value.ty, recorder.called.take())
                            && let Type::Record(fields) = &**item
                        {
                            recorder.inputs.push((fields.clone(), flow));
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn is_built_in(&self, function: &str) -> bool {
        !matches!(resolve::lookup(self.db, self.file, function), Some(Binding::Item(Role::Function, _)))
    }

    /// `written` gives the names of fields of `of`.
    fn note_naming(&self, of: &Subject, written: &ast::Expr, naming: Naming) {
        let records = record_cases(self.db, &of.0);
        match (&written.kind, written.plain_text()) {
            _ if records.is_empty() => {}
            (_, Some(text)) => {
                self.note_named_path(of, written.span, text, naming);
                self.offer_paths(&of.0, written, naming);
            }
            (ExprKind::List(items), _) => {
                items
                    .iter()
                    .for_each(|(ListItem::One(item) | ListItem::Spread(item))| self.note_naming(of, item, naming));
            }
            (ExprKind::If { then, otherwise, .. }, _) => {
                [then, otherwise].into_iter().for_each(|arm| self.note_naming(of, arm, naming));
            }
            _ => {
                self.offer_paths(&of.0, written, naming);
                let own = records.iter().flat_map(|(fields, _)| fields.iter()).map(|field| field.name.to_string());
                let inner = self.paths_into(&of.0, if naming == Naming::Key { 1 } else { MAX_STEPS });
                for path in own.chain(inner.into_iter().map(|(path, _)| path).filter(|path| path.contains('.'))) {
                    let (before, last) =
                        path.rsplit_once('.').filter(|_| naming != Naming::Key).unwrap_or(("", path.as_str()));
                    let mut steps = before.split('.').filter(|step| !step.is_empty());
                    if let Some(record) = steps.try_fold(of.0.clone(), |ty, step| field_type(self.db, &ty, step)) {
                        self.note_unfollowed(&record, last, &of.1, "may be named by a computed string");
                    }
                }
            }
        }
    }

    fn note_named_path(&self, (start, likely): &Subject, literal: Span, text: &str, naming: Naming) {
        // With an escape or other quotes, the text's bytes are not those of the source.
        let is_verbatim = literal.range().len() == text.len() + 2;
        let (mut of, mut likely, mut at) = (start.clone(), likely.clone(), literal.start as usize + 1);
        for step in text.split(|c| c == '.' && naming != Naming::Key) {
            let cases = record_cases(self.db, &of);
            let each: Vec<Type> =
                cases.iter().filter_map(|(fields, _)| Some(types::field(fields, step)?.ty.clone())).collect();
            if each.is_empty() {
                return;
            }
            let (ty, symbol) = (types::join(self.db, each), self.declared_field(&of, step, likely.clone()));
            if naming == Naming::Picked {
                self.update(|facts| facts.picked.extend(symbol.definition.clone()));
            }
            if !is_verbatim {
                self.note_unfollowed(&of, step, &likely, "is named by a string that is not written in plain quotes");
            }
            likely = symbol.definition.as_ref().map(|definition| definition.item.clone());
            if is_verbatim {
                self.note(Span::new(at, at + step.len()), symbol.typed(ty.clone()));
            }
            (of, at) = (ty, at + step.len() + 1);
        }
    }

    /// The dotted paths into a record, the shortest first, each with its value's type.
    fn paths_into(&self, record: &Type, steps: usize) -> Vec<(String, Type)> {
        let inside = |before: &str, ty: &Type| -> Vec<(String, Type)> {
            let fields = fields_of(self.db, ty).into_iter();
            fields.map(|field| (format!("{before}{}", field.name), field.ty)).collect()
        };
        let (mut found, mut next) = (inside("", record), 0);
        while let Some((path, ty)) = found.get(next).filter(|_| found.len() < MAX_PATHS) {
            let more = if path.split('.').count() < steps { inside(&format!("{path}."), ty) } else { Vec::new() };
            found.extend(more);
            next += 1;
        }
        found
    }

    fn offer_paths(&self, record: &Type, written: &ast::Expr, naming: Naming) {
        if !self.is_at_cursor(written.span) {
            return;
        }
        let mut paths = self.paths_into(record, if naming == Naming::Key { 1 } else { MAX_STEPS });
        let has_order = |ty: &Type| !matches!(ty, Type::Optional(_)) && types::class(self.db, ty).is_ordered();
        paths.sort_by_key(|(_, ty)| naming == Naming::SortKey && !has_order(ty));
        let choices: Vec<Type> = paths.into_iter().map(|(path, _)| Type::StringLiteral(path.into())).collect();
        self.note_wanted(written, &Type::union(&choices));
    }

    /// Each side of an `in` says what fits the other. A choice that is listed already is not offered again.
    fn note_search(&self, part: &ast::Expr, whole: &ast::Expr, sought: Option<Subject>, among: Option<Subject>) {
        if let (ExprKind::List(items), Some((ty, _))) = (&whole.kind, sought)
            && self.is_at_cursor(whole.span)
        {
            let items = items.iter().filter_map(|item| if let ListItem::One(item) = item { Some(item) } else { None });
            let listed: FxHashSet<&str> = items.clone().filter_map(ast::Expr::plain_text).collect();
            let is_new = |case: &&Type| !matches!(case, Type::StringLiteral(text) if listed.contains(&**text));
            let left = Type::union(&Vec::from_iter(types::cases(self.db, &ty).into_iter().filter(is_new).cloned()));
            items.for_each(|item| self.note_wanted(item, &left));
        } else if let Some(Class::List(item)) = among.map(|(ty, _)| types::class(self.db, &ty)) {
            self.note_wanted(part, &item);
        }
    }

    /// A value is held to `target` during the run, where fields are matched by their names. `written` has the
    /// records that are written in `target`.
    fn note_validation(&self, (source, likely): &Subject, target: &Type, written: &[Vec<Ident>]) {
        let own = Some(self.key.clone());
        let definitions = |ty: &Type, name: &str, likely: &Option<Key>| -> Vec<Definition> {
            self.declared_in_cases(ty, name, likely).into_iter().filter_map(|symbol| symbol.definition).collect()
        };
        let targets = |ty: &Type, fields: &[Field], name: &str| -> Vec<Definition> {
            let is_alike = |own: &&Vec<Ident>| own.iter().map(|it| &it.text).eq(fields.iter().map(|it| &it.name));
            let here = written.iter().filter(is_alike).flatten().filter(|own| *own.text == *name);
            let here: Vec<_> = here.map(|own| Definition { item: self.key.clone(), span: name_span(own) }).collect();
            if here.is_empty() { definitions(ty, name, &own) } else { here }
        };
        let (mut pending, mut seen) = (vec![(source, target)], FxHashSet::default());
        while let Some((from, to)) = pending.pop().filter(|_| seen.len() < types::MAX_PARTS) {
            if !seen.insert([from, to].map(std::ptr::from_ref)) {
                continue;
            }
            let given = types::cases(self.db, from);
            for (case, wanted) in types::cases(self.db, to).into_iter().flat_map(|b| given.iter().map(move |a| (*a, b)))
            {
                match (case, wanted) {
                    (Type::List(a), Type::List(b)) | (Type::Map(a), Type::Map(b)) => pending.push((a, b)),
                    (Type::Json, Type::List(item) | Type::Map(item)) => pending.push((case, item)),
                    (Type::Json, Type::Record(fields)) => {
                        for field in fields.iter() {
                            let found = targets(to, fields, &field.name).into_iter();
                            self.update(|facts| facts.from_json.extend(found.map(|it| (field.name.clone(), it))));
                            pending.push((case, &field.ty));
                        }
                    }
                    (Type::Record(has), Type::Record(fields)) => {
                        for field in fields.iter() {
                            let Some(same) = types::field(has, &field.name) else { continue };
                            self.link(
                                [definitions(from, &field.name, likely), targets(to, fields, &field.name)].concat(),
                            );
                            pending.push((&same.ty, &field.ty));
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    pub(super) fn note_unfollowed(&self, record: &Type, name: &str, likely: &Option<Key>, how: &'static str) {
        let found = self.declared_in_cases(record, name, likely).into_iter().filter_map(|symbol| symbol.definition);
        self.update(|facts| facts.unfollowed.extend(found.map(|definition| (definition, how))));
    }

    pub(super) fn note_path(&self, written: &ast::Expr) {
        self.update(|facts| facts.paths.extend(written.plain_text().map(|text| (written.span, text.to_owned()))));
    }

    /// A test gives a `file` as its path, and a `[file]` as its folder's.
    pub(super) fn note_file_path(&self, written: &ast::Expr, wanted: &Type) {
        let is_file = |case: &Type| match case {
            Type::List(item) => **item == Type::File,
            other => *other == Type::File,
        };
        if self.recorder.is_some() && self.test.is_some() && types::cases(self.db, wanted).into_iter().any(is_file) {
            self.note_path(written);
        }
    }
}
