//! Builds type expressions.

use super::{Builder, is_broken, parts};
use crate::ast::{FieldType, Type, TypeKind};
use crate::{Node, Rule};

impl<'t> Builder<'t> {
    /// The type directly inside `parent`, if one was written or begun.
    pub(super) fn annotation(&mut self, parent: Node<'t>) -> Option<Type> {
        let node = parent.children().find(|child| matches!(child.rule(), Rule::union | Rule::missing_type))?;
        let span = self.span(node);
        let error = Type { kind: TypeKind::Error, span };
        Some(match self.nested(span, |this| this.union(node)) {
            Some(ty) if !self.is_cut_short(node) => ty,
            // With an unreadable case the whole is unreadable, but an editor can still complete from the rest.
            Some(ty) if matches!(ty.kind, TypeKind::Union(_) | TypeKind::Record(_) | TypeKind::Unfinished(_)) => {
                Type { kind: TypeKind::Union(vec![ty, error]), span }
            }
            _ => error,
        })
    }

    pub(super) fn type_in(&mut self, parent: Node<'t>) -> Type {
        self.annotation(parent).unwrap_or(Type { kind: TypeKind::Error, span: self.end_of(parent) })
    }

    fn union(&mut self, node: Node<'t>) -> Type {
        let mut cases: Vec<Type> = Vec::new();
        for part in parts(node) {
            let span = self.span(part);
            let case = match cases.pop_if(|_| part.rule() == Rule::optional) {
                Some(inner) => Type { span: inner.span.to(span), kind: TypeKind::Optional(Box::new(inner)) },
                None => Type { kind: self.type_case(part), span },
            };
            cases.push(case);
        }
        match cases.len() {
            0 => Type { kind: TypeKind::Error, span: self.span(node) },
            1 => cases.remove(0),
            _ => Type { kind: TypeKind::Union(cases), span: self.span(node) },
        }
    }

    fn type_case(&mut self, node: Node<'t>) -> TypeKind {
        match node.rule() {
            Rule::named_type => {
                let name = self.ident_in(node);
                let Some(range) = node.child(Rule::range) else { return TypeKind::Named(name) };
                let bound = |part: Option<Node>| part.filter(|n| n.rule() == Rule::signed).map(|n| self.number(n));
                let high = parts(range).skip_while(|part| part.rule() != Rule::dots).nth(1);
                TypeKind::Ranged { name, low: bound(parts(range).next()), high: bound(high) }
            }
            Rule::quoted => TypeKind::String(self.unquote(node).into()),
            Rule::signed => TypeKind::Number(self.number(node)),
            Rule::list_type => TypeKind::List(Box::new(self.type_in(node))),
            Rule::map_type => TypeKind::Map(Box::new(self.type_in(node))),
            Rule::group_type => self.type_in(node).kind,
            Rule::record_type => {
                let mut fields = Vec::new();
                for (field, prefix) in self.with_prefixes(node) {
                    if field.rule() == Rule::field_type {
                        fields.push(FieldType {
                            name: self.ident_in(field),
                            doc: prefix.doc(),
                            ty: self.type_in(field),
                        });
                    }
                }
                if is_broken(node) { TypeKind::Unfinished(fields) } else { TypeKind::Record(fields) }
            }
            _ => TypeKind::Error,
        }
    }
}
