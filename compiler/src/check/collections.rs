//! List and record literals, and comprehensions.

use std::sync::Arc;

use flow_grammar::ast::{self, Entry, ExprKind};
use flow_ir::{Expr, Field, ListItem, Name, RecordItem, Type};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::coerce::{Wanted, Why};
use super::{Checker, Typed};
use crate::diagnostic::suggest::{as_key, listed, nearest};
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::types::{self, Class};

/// Each spread of a union multiplies the sets of fields that a record literal may have.
const MAX_VARIANTS: usize = 256;

type Fields = IndexMap<Name, Type>;

/// Each of `variants` with the fields of each record in `cases`.
fn spread(variants: &[Fields], cases: &[&Type]) -> Vec<Fields> {
    let records = cases.iter().filter_map(|case| if let Type::Record(fields) = case { Some(fields) } else { None });
    let with = |more: &[Field], own: &Fields| -> Fields {
        own.clone().into_iter().chain(more.iter().map(|field| (field.name.clone(), field.ty.clone()))).collect()
    };
    records.flat_map(|more| variants.iter().map(move |own| with(more, own))).collect()
}

/// The type of a string, a whole number or a `bool` that is written out.
fn written_literal(expr: &ast::Expr) -> Option<Type> {
    match &expr.kind {
        ExprKind::Bool(truth) => Some(Type::BoolLiteral(*truth)),
        ExprKind::Number(number) => number.text.parse().ok().map(Type::IntLiteral),
        _ => expr.plain_text().map(|text| Type::StringLiteral(text.into())),
    }
}

impl<'a> Checker<'a> {
    /// With `wanted`, each item is checked against that.
    pub(super) fn list(&mut self, items: &'a [ast::ListItem], wanted: Option<Wanted>) -> Typed {
        let (mut lowered, mut each) = (Vec::with_capacity(items.len()), Vec::new());
        for item in items {
            lowered.push(match (item, wanted) {
                (ast::ListItem::One(item), Some(wanted)) => ListItem::One(self.expect(item, wanted)),
                (ast::ListItem::Spread(more), Some(wanted)) => {
                    ListItem::Spread(self.expect(more, wanted.of(&Type::list(wanted.ty.clone()))))
                }
                (ast::ListItem::One(item), None) => {
                    let item = self.infer(item);
                    each.push(self.settled(&item));
                    ListItem::One(item.expr)
                }
                (ast::ListItem::Spread(more), None) => {
                    let (more, item) = self.items_of(more, "`...` in a list takes a list");
                    each.push(item);
                    ListItem::Spread(more)
                }
            });
        }
        let item = wanted.map_or_else(|| types::join(self.db, each), |wanted| wanted.ty.clone());
        Typed::sure(Expr::List(lowered), Type::list(item))
    }

    /// A list, and the type of its items.
    pub(super) fn items_of(&mut self, written: &'a ast::Expr, rule: &str) -> (Expr, Type) {
        let list = self.encoding(false, |this| this.container(written));
        match types::class(self.db, &list.ty) {
            Class::List(item) => (list.expr, item),
            Class::Vague(ty) => (list.expr, ty),
            _ => (self.refuse(written, &list, rule).expr, Type::Any),
        }
    }

    pub(super) fn comprehension(&mut self, expr: &'a ast::Expr, wanted: Option<Wanted>) -> Typed {
        let ExprKind::Comprehension { item, binder, list, filter } = &expr.kind else { return Typed::error() };
        let (list, variables) = self.walked(binder, list);
        self.with_local(variables, |this| {
            let (filter, kept) = filter.as_ref().map(|filter| this.condition(filter)).unzip();
            let (item, ty) = this.assuming(kept.unwrap_or(Condition::ALWAYS), |this| match wanted {
                Some(wanted) => (this.expect(item, wanted), wanted.ty.clone()),
                None => this.annotated(None, item),
            });
            let lowered =
                Expr::Comprehension { list: Box::new(list), filter: filter.map(Box::new), item: Box::new(item) };
            Typed::sure(lowered, Type::list(ty))
        })
    }

    /// Reports each key that is written twice, and gives the entries that are first with theirs.
    pub(super) fn distinct(&mut self, entries: impl Iterator<Item = &'a Entry>) -> Vec<&'a Entry> {
        let mut seen = FxHashMap::default();
        let mut is_first = |entry: &&'a Entry| {
            let first = *seen.entry(&entry.key.text).or_insert(entry.key.span);
            if first != entry.key.span {
                let what = format!("`{}` is given", entry.key.text);
                self.report(Diagnostic::duplicate(Code::DuplicateField, what, first, entry.key.span));
            }
            first == entry.key.span
        };
        entries.filter(|entry| is_first(entry)).collect()
    }

    /// With `wanted`, each value is checked against that, as for a map or JSON.
    pub(super) fn record(&mut self, record: &'a ast::Record, wanted: Option<Wanted>) -> Typed {
        self.record_with(record, &mut |this, entry| match wanted {
            Some(wanted) => (this.expect(&entry.value, wanted), wanted.ty.clone()),
            None if let ExprKind::Bool(truth) = entry.value.kind => {
                (this.infer(&entry.value).expr, Type::BoolLiteral(truth))
            }
            None => this.annotated(None, &entry.value),
        })
    }

    fn record_with(
        &mut self,
        record: &'a ast::Record,
        value: &mut dyn FnMut(&mut Self, &'a Entry) -> (Expr, Type),
    ) -> Typed {
        self.distinct(record.entries());
        let (mut lowered, mut variants) = (Vec::new(), vec![Fields::new()]);
        let (mut map_items, mut vague) = (Vec::new(), record.broken.then_some(Type::Any));
        for item in &record.items {
            match item {
                ast::RecordItem::Entry(entry) => {
                    let (expr, ty) = value(self, entry);
                    if entry.connects && ty.connector_sort().is_none() && ty != Type::Any {
                        self.report(super::bind::wrong_separator(entry));
                    }
                    for fields in &mut variants {
                        fields.insert(entry.key.text.clone(), ty.clone());
                    }
                    lowered.push(RecordItem::Field(entry.key.text.clone(), expr));
                }
                ast::RecordItem::Spread(written) => {
                    let more = self.container(written);
                    let cases = types::cases(self.db, &more.ty);
                    let expr = match types::class(self.db, &more.ty) {
                        Class::Map(item) => {
                            map_items.push(item);
                            more.expr
                        }
                        Class::Other if cases.iter().all(|case| matches!(case, Type::Record(_))) => {
                            if variants.len() * cases.len() <= MAX_VARIANTS {
                                variants = spread(&variants, &cases);
                            } else if vague.replace(Type::Any).is_none() {
                                let message = format!("this record's type would have more than {MAX_VARIANTS} cases");
                                let problem = Code::TooLarge.at(written.span, message);
                                self.report(problem.help("Give what is spread one record type, with optional fields."));
                            }
                            more.expr
                        }
                        _ => {
                            let refused = self.refuse(written, &more, "`...` in a record takes a record or a map");
                            vague = Some(refused.ty);
                            refused.expr
                        }
                    };
                    lowered.push(RecordItem::Spread(expr));
                }
            }
        }
        let record_of = |fields: Fields| Type::record(fields.into_iter().map(|(name, ty)| Field::new(name, ty)));
        let ty = match (vague, map_items.is_empty()) {
            (Some(ty), _) => ty,
            (_, true) => types::join(self.db, [Type::union(&Vec::from_iter(variants.into_iter().map(record_of)))]),
            (_, false) => {
                let items = map_items.into_iter().chain(variants.into_iter().flat_map(Fields::into_values));
                Type::Map(Arc::new(types::join(self.db, items)))
            }
        };
        Typed::sure(Expr::Record(lowered), ty)
    }

    /// A record literal where a record with these `fields` is wanted.
    pub(super) fn record_as(
        &mut self,
        written: &'a ast::Expr,
        record: &'a ast::Record,
        fields: &[Field],
        wanted: Wanted,
    ) -> Expr {
        self.note_record(record, fields, wanted);
        let by_name: FxHashMap<&str, &Field> = fields.iter().map(|field| (&*field.name, field)).collect();
        let names: Vec<&str> = fields.iter().map(|field| &*field.name).collect();
        let mut meant: Vec<&str> = Vec::new();
        let mut any_unknown = false;
        let built = self.record_with(record, &mut |this, Entry { key, value, .. }| match by_name.get(&*key.text) {
            Some(field) => (
                this.expect(value, Wanted::new(&field.ty, Why::Part(&field.name, wanted.ty, &wanted.why))),
                field.ty.clone(),
            ),
            None => {
                let message = format!("{} has no field `{}`", types::shown(wanted.ty.required()), key.text);
                this.report(Code::UnknownField.at(key.span, message).suggest(&key.text, &names, "It has"));
                meant.extend(nearest(&key.text, names.iter().copied()));
                any_unknown = true;
                (this.infer(value).expr, Type::Any)
            }
        });
        let has_spread = record.items.iter().any(|item| matches!(item, ast::RecordItem::Spread(_)));
        let items = match built.expr {
            Expr::Record(items) if !has_spread && !built.is_error() => items,
            _ if any_unknown => return Expr::NULL,
            _ => return self.coerce(built, written, wanted),
        };
        let named = |item| if let RecordItem::Field(name, value) = item { Some((name, value)) } else { None };
        let mut given: FxHashMap<Name, Expr> = items.into_iter().filter_map(named).collect();
        let mut missing = Vec::new();
        let mut value_of = |field: &'_ Field| {
            let value = given.remove(&field.name).or_else(|| self.left_out(&field.ty));
            if value.is_none() && !meant.contains(&&*field.name) {
                missing.push(field.clone());
            }
            RecordItem::Field(field.name.clone(), value.unwrap_or(Expr::NULL))
        };
        let lowered = Expr::Record(fields.iter().map(&mut value_of).collect());
        if !missing.is_empty() {
            let message = format!("this record needs {}", listed(missing.iter().map(|field| &field.name), "and"));
            let entries =
                missing.iter().map(|field| format!("{}: {}", as_key(&field.name), self.placeholder(&field.ty)));
            let problem = super::bind::adding(Code::MissingField.at(record.span, message), record, entries.collect());
            self.report(wanted.explained(problem));
        }
        lowered
    }

    /// Whether a literal's tag is not written out, and several of `cases` have all its other fields. Then only the
    /// type of that tag tells which it is.
    pub(super) fn has_computed_tag(&self, record: &ast::Record, cases: &[&Type]) -> bool {
        let has_all = |fields: &&[Field]| record.entries().all(|entry| types::field(fields, &entry.key.text).is_some());
        let records = cases.iter().filter_map(|case| if let Type::Record(it) = case { Some(&**it) } else { None });
        let records: Vec<&[Field]> = records.filter(has_all).collect();
        let [first, _, ..] = records.as_slice() else { return false };
        let is_tag = |own: &&Field| {
            let differs = |fields: &&[Field]| types::field(fields, &own.name).is_some_and(|other| other.ty != own.ty);
            own.ty.is_literal() && records.iter().any(differs)
        };
        let tags: Vec<&Field> = first.iter().filter(is_tag).collect();
        let is_computed = |tag: &Field| match record.entries().find(|entry| entry.key.text == tag.name) {
            Some(entry) => written_literal(&entry.value).is_none(),
            None => record.entries().count() < record.items.len(),
        };
        !tags.is_empty() && tags.into_iter().all(is_computed)
    }

    /// Of the record types in `cases`, the one that a literal is most likely meant as.
    pub(super) fn likeliest_case<'t>(&self, record: &ast::Record, cases: &[&'t Type]) -> Option<&'t Arc<[Field]>> {
        let mistakes = |fields: &Arc<[Field]>| {
            let wrong = |entry: &Entry| match (types::field(fields, &entry.key.text), written_literal(&entry.value)) {
                (None, _) => 1,
                (Some(field), Some(literal)) if types::fit(self.db, &literal, &field.ty).is_err() => 100,
                _ => 0,
            };
            let is_missing = |field: &&Field| {
                field.ty.required() == &field.ty && !record.entries().any(|e| e.key.text == field.name)
            };
            record.entries().map(wrong).sum::<usize>() + fields.iter().filter(is_missing).count()
        };
        let mut records =
            cases.iter().filter_map(|case| if let Type::Record(fields) = case { Some(fields) } else { None });
        if cases.len() == 1 { records.next() } else { records.min_by_key(|fields| mistakes(fields)) }
    }
}
