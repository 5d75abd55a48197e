//! What the checker's recorder finds in one item. Spans count from the item, so an edit elsewhere changes none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_grammar::Span;
use flow_ir::{Key, Name, Signature, Sort, Type};

use crate::check::{record, summary};
use crate::db::{Db, ItemId};
use crate::reference;
use crate::resolve::{Role, item_ast};

/// What a name or a completion stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Type,
    TypeParameter,
    Constant,
    Function,
    Resource,
    Flow,
    /// A built-in kind of node or resource, an operation, or a group of fields.
    Kind,
    Test,
    Parameter,
    Node,
    /// A `let`, or the variable of a loop.
    Variable,
    Data,
    Field,
    Port,
    /// A tool of an MCP server, or an operation of a web service.
    Tool,
    /// A name in a guardrail that is not in the guardrail's own scope.
    GuardedTool,
    Keyword,
    Literal,
    File,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Definition {
    pub item: Key,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    /// In an [`Offer`], it has the quotes that it needs.
    pub name: Name,
    pub kind: Kind,
    /// For `data`, the node that it comes from.
    pub definition: Option<Definition>,
    pub ty: Option<Type>,
    pub doc: Option<Name>,
    /// `name` is what a `use` calls the item in this file.
    pub is_alias: bool,
}

/// What could be written at the cursor.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Offer {
    /// The start of an expression.
    Values(Vec<Symbol>),
    /// Just one of these.
    Names(Vec<Symbol>),
    /// Each with whether it is required.
    Keys(Vec<(Symbol, bool)>),
    /// With `of_nodes`, a `for`, a `loop` or a resource that has operations can stand here too.
    Kinds { kinds: Vec<(Symbol, Arc<Signature>)>, in_scope: Vec<Symbol>, of_nodes: bool },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Facts {
    /// In source order.
    pub symbols: Vec<(Span, Symbol)>,
    /// Types that the source leaves unsaid, each with the name that it is shown under.
    pub hints: BTreeMap<u32, (&'static str, Type)>,
    /// The optional fields and parameters whose value comes, by name, from a record of another type.
    pub carried: BTreeSet<Name>,
    /// Groups of fields that are renamed together: a union's tag, or the two sides of an `as` or an `is`.
    pub linked: Vec<Vec<Definition>>,
    /// Fields that are reached in a way that a rename cannot follow, each with what happens to it.
    pub unfollowed: Vec<(Definition, &'static str)>,
    /// The fields that `pick` turns into JSON, and those that an `as` or an `is` reads from JSON.
    pub picked: Vec<Definition>,
    pub from_json: Vec<(Name, Definition)>,
    /// The string literals that are paths from the item's file, with their text.
    pub paths: BTreeMap<Span, String>,
    /// The rest is about the cursor.
    pub offer: Option<Offer>,
    pub wanted: Option<Type>,
    /// What can keep the node there from succeeding.
    pub absence: Option<(Span, String)>,
}

#[salsa::tracked]
pub(crate) fn facts<'db>(db: &'db dyn Db, item: ItemId<'db>) -> Facts {
    item_ast(db, item).map(|syntax| record(db, item, syntax, None)).unwrap_or_default()
}

impl Facts {
    pub fn at(&self, offset: u32) -> Option<&(Span, Symbol)> {
        let before = &self.symbols[..self.symbols.partition_point(|(span, _)| span.start <= offset)];
        before.last().filter(|(span, _)| span.touches(offset))
    }
}

impl Offer {
    pub fn symbols(&mut self) -> &mut [Symbol] {
        match self {
            Offer::Values(symbols) | Offer::Names(symbols) | Offer::Kinds { in_scope: symbols, .. } => symbols,
            Offer::Keys(_) => &mut [],
        }
    }
}

impl Symbol {
    pub fn new(name: &str, kind: Kind) -> Symbol {
        Symbol { name: name.into(), kind, definition: None, ty: None, doc: None, is_alias: false }
    }

    pub fn declared(item: &Key, span: Span, name: &str, kind: Kind) -> Symbol {
        Symbol { definition: Some(Definition { item: item.clone(), span }), ..Symbol::new(name, kind) }
    }

    /// The type of what has an error is not shown.
    pub fn typed(self, ty: Type) -> Symbol {
        Symbol { ty: (ty != Type::Any).then_some(ty), ..self }
    }

    pub fn doc(self, doc: &Option<Name>) -> Symbol {
        Symbol { doc: doc.clone(), ..self }
    }

    /// A top-level item, under the name that a file has for it.
    pub fn called(self, name: &str) -> Symbol {
        Symbol { is_alias: *self.name != *name, name: name.into(), ..self }
    }

    /// Whether both are one name for one declaration.
    pub fn is_same(&self, other: &Symbol) -> bool {
        self.identity() == other.identity()
            && self.is_alias == other.is_alias
            && (!self.is_alias || self.name == other.name)
    }

    /// The declaration that this is a use of.
    pub fn identity(&self) -> Option<&Definition> {
        self.definition.as_ref().filter(|_| self.kind != Kind::Data)
    }
}

impl From<Role> for Kind {
    fn from(role: Role) -> Kind {
        match role {
            Role::Type => Kind::Type,
            Role::Constant => Kind::Constant,
            Role::Function => Kind::Function,
            Role::Resource => Kind::Resource,
            Role::Flow => Kind::Flow,
            Role::Kind | Role::Fields => Kind::Kind,
        }
    }
}

pub(crate) fn item_symbol(db: &dyn Db, key: &Key) -> Option<Symbol> {
    let id = ItemId::from_key(db, key);
    let item = item_ast(db, id)?;
    let role = Role::of(item)?;
    let symbol = Symbol::declared(key, item.name.span, &item.name.text, role.into()).doc(&item.doc);
    Some(match role {
        Role::Constant | Role::Resource => symbol.typed(summary(db, id).ty.clone()),
        Role::Flow => symbol.typed(Type::Resource(Sort::Tool)),
        _ => symbol,
    })
}

pub(crate) fn built_in_functions() -> impl Iterator<Item = Symbol> {
    reference::functions().map(|(name, _, doc)| Symbol::new(name, Kind::Function).doc(&Some(doc.into())))
}
