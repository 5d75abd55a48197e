//! The typed AST. Spans count from the start of their item, so an edit in one item leaves the others equal.

use std::sync::Arc;

use crate::Span;

pub type Name = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlacedItem {
    /// Where the item's spans count from.
    pub offset: u32,
    pub item: Arc<Item>,
}

/// A name or a key. Its text is empty where the name is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ident {
    pub text: Name,
    pub span: Span,
    pub quoted: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Item {
    /// A `use` has its path here, and a `test` its title. An operation's name is dotted.
    pub name: Ident,
    pub doc: Option<Name>,
    pub attributes: Vec<Attribute>,
    pub kind: ItemKind,
    pub span: Span,
    /// In the order of their strings.
    pub placeholders: Vec<Placeholder>,
}

/// Text in a string that another language would fill in: `{user.name}` or `${user.name}`.
#[derive(Debug, PartialEq, Eq)]
pub struct Placeholder {
    /// Where its string starts.
    pub string: u32,
    /// From brace to brace.
    pub braces: Span,
    pub has_dollar: bool,
    /// Names with dots between them.
    pub path: Name,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ItemKind {
    Use(Vec<Import>),
    Type(Type),
    Const { ty: Option<Type>, value: Expr },
    Fn { header: Header, body: FnBody },
    Resource(Call),
    Flow { header: Header, body: Body },
    Kind(Header),
    Fields(Header),
    Test(Test),
}

/// `name` or `name as alias`, in a `use`.
#[derive(Debug, PartialEq, Eq)]
pub struct Import {
    pub name: Ident,
    pub alias: Option<Ident>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum FnBody {
    Expr(Expr),
    /// `let` values and an `output`. Any other statement has a syntax error.
    Block(Body),
}

/// The names after a `for`: `item`, or `key, item`.
#[derive(Debug, PartialEq, Eq)]
pub struct Binder {
    /// A position in a list, or a key of a map or a record.
    pub key: Option<Ident>,
    pub item: Ident,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Attribute {
    pub name: Ident,
    pub arguments: Vec<Expr>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub type_param: Option<Ident>,
    pub params: Vec<ParamEntry>,
    pub result: Option<Type>,
    /// It has a syntax error, so a parameter may be missing from the list.
    pub broken: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ParamEntry {
    Param(Box<Param>),
    /// `...Sampling`
    Group(Ident),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Param {
    pub name: Ident,
    pub doc: Option<Name>,
    pub attributes: Vec<Attribute>,
    pub ty: Type,
    pub default: Option<Expr>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Body {
    pub nodes: Vec<Node>,
    pub lets: Vec<Let>,
    pub edges: Vec<Edge>,
    /// `output`, and the options of a `for` or a `loop`.
    pub entries: Vec<Entry>,
    pub span: Span,
    /// A statement could not be read, or the body is not closed.
    pub broken: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Node {
    pub name: Ident,
    pub doc: Option<Name>,
    pub action: Action,
    pub span: Span,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Call(Call),
    For { binder: Binder, list: Expr, body: Body },
    Loop { state: Ident, ty: Option<Type>, initial: Expr, body: Body },
}

/// A `let`, or a resource inside a flow.
#[derive(Debug, PartialEq, Eq)]
pub struct Let {
    pub name: Ident,
    pub doc: Option<Name>,
    pub value: LetValue,
    pub span: Span,
}

#[derive(Debug, PartialEq, Eq)]
pub enum LetValue {
    Expr { ty: Option<Type>, value: Expr },
    Resource(Call),
}

/// `kind<T> { … }`
#[derive(Debug, PartialEq, Eq)]
pub struct Call {
    /// One name for a kind. With more, the last is an operation of the resource that the others lead to.
    /// Empty where the kind is missing.
    pub path: Vec<Ident>,
    pub type_argument: Option<Type>,
    pub fields: Record,
}

/// `a | b.error -> c -> d`: the stops between the arrows, each with its alternatives.
#[derive(Debug, PartialEq, Eq)]
pub struct Edge {
    pub stops: Vec<Vec<Endpoint>>,
    pub span: Span,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub node: Ident,
    pub port: Option<Ident>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Test {
    /// `None` for a test of functions and constants.
    pub flow: Option<Ident>,
    /// `input` and `env`
    pub entries: Vec<Entry>,
    pub mocks: Vec<Mock>,
    pub expectations: Vec<Expr>,
    pub broken: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Mock {
    pub path: Vec<Ident>,
    pub value: Expr,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub items: Vec<RecordItem>,
    pub span: Span,
    /// It has a syntax error, so a field may be missing from the list.
    pub broken: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum RecordItem {
    Entry(Entry),
    Spread(Expr),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: Ident,
    /// Written with `<-`.
    pub connects: bool,
    /// The `:` or the `<-`.
    pub separator: Span,
    pub value: Expr,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Debug, PartialEq, Eq)]
pub enum TypeKind {
    Error,
    Named(Ident),
    Ranged {
        name: Ident,
        low: Option<Number>,
        high: Option<Number>,
    },
    String(Name),
    Number(Number),
    List(Box<Type>),
    Map(Box<Type>),
    Record(Vec<FieldType>),
    /// A record with a syntax error, and those of its fields that could be read.
    Unfinished(Vec<FieldType>),
    Optional(Box<Type>),
    Union(Vec<Type>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct FieldType {
    pub name: Ident,
    pub doc: Option<Name>,
    pub ty: Type,
}

/// As written, without underscores. It may have a sign and a unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number {
    pub text: Name,
    pub span: Span,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// The levels of expressions in this one, which the builder caps.
    pub(crate) height: u16,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ExprKind {
    /// Its syntax error has been reported.
    Error,
    Null,
    Bool(bool),
    Number(Number),
    String(Vec<Part>),
    Name(Name),
    List(Vec<ListItem>),
    Comprehension {
        item: Box<Expr>,
        binder: Box<Binder>,
        list: Box<Expr>,
        filter: Option<Box<Expr>>,
    },
    Record(Record),
    Field(Box<Expr>, Ident),
    Index(Box<Expr>, Box<Expr>),
    Call(Ident, Vec<Expr>),
    Cast(Box<Expr>, Box<Type>),
    /// `value is T`. `is not` is a `Not` around it.
    Is(Box<Expr>, Box<Type>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum ListItem {
    One(Expr),
    Spread(Expr),
}

/// A piece of a template, with escapes read and the common indent removed.
#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Value(Expr),
    If { condition: Expr, then: Vec<Part>, otherwise: Vec<Part> },
    For { binder: Binder, list: Expr, body: Vec<Part> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Coalesce,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    pub(crate) const SYMBOLS: [(Operator, &'static str); 15] = [
        (Operator::Or, "or"),
        (Operator::And, "and"),
        (Operator::Equal, "=="),
        (Operator::NotEqual, "!="),
        (Operator::Less, "<"),
        (Operator::LessOrEqual, "<="),
        (Operator::Greater, ">"),
        (Operator::GreaterOrEqual, ">="),
        (Operator::In, "in"),
        (Operator::Coalesce, "??"),
        (Operator::Add, "+"),
        (Operator::Subtract, "-"),
        (Operator::Multiply, "*"),
        (Operator::Divide, "/"),
        (Operator::Remainder, "%"),
    ];

    pub fn symbol(self) -> &'static str {
        Operator::SYMBOLS[self as usize].1
    }
}

impl Ident {
    pub fn is_missing(&self) -> bool {
        self.text.is_empty() && !self.quoted
    }
}

impl Import {
    /// The name that the importing file uses.
    pub fn local(&self) -> &Ident {
        self.alias.as_ref().unwrap_or(&self.name)
    }

    pub fn span(&self) -> Span {
        self.name.span.to(self.local().span)
    }
}

impl Binder {
    pub fn names(&self) -> impl Iterator<Item = &Ident> + Clone {
        self.key.iter().chain([&self.item])
    }
}

impl Item {
    /// The statements of a flow, or of a function that has some.
    pub fn body(&self) -> Option<&Body> {
        match &self.kind {
            ItemKind::Flow { body, .. } | ItemKind::Fn { body: FnBody::Block(body), .. } => Some(body),
            _ => None,
        }
    }

    pub fn header(&self) -> Option<&Header> {
        match &self.kind {
            ItemKind::Fn { header, .. }
            | ItemKind::Flow { header, .. }
            | ItemKind::Kind(header)
            | ItemKind::Fields(header) => Some(header),
            _ => None,
        }
    }
}

impl Header {
    /// The parameters written here, without those of groups.
    pub fn own_params(&self) -> impl Iterator<Item = &Param> {
        self.params.iter().filter_map(|entry| match entry {
            ParamEntry::Param(param) => Some(&**param),
            ParamEntry::Group(_) => None,
        })
    }
}

impl Action {
    pub fn body(&self) -> Option<&Body> {
        match self {
            Action::Call(_) => None,
            Action::For { body, .. } | Action::Loop { body, .. } => Some(body),
        }
    }
}

impl Record {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.items.iter().filter_map(|item| match item {
            RecordItem::Entry(entry) => Some(entry),
            RecordItem::Spread(_) => None,
        })
    }

    pub fn values(&self) -> impl Iterator<Item = &Expr> {
        self.items.iter().map(|(RecordItem::Entry(Entry { value, .. }) | RecordItem::Spread(value))| value)
    }
}

impl Expr {
    /// The text of a string with no template in it.
    pub fn plain_text(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::String(parts) => match parts.as_slice() {
                [] => Some(""),
                [Part::Text(text)] => Some(text),
                _ => None,
            },
            _ => None,
        }
    }
}

impl ExprKind {
    /// Calls `visit` with each expression directly inside this one, those of a template's blocks included.
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        match self {
            ExprKind::Error | ExprKind::Null | ExprKind::Bool(_) | ExprKind::Number(_) | ExprKind::Name(_) => {}
            ExprKind::String(parts) => visit_parts(parts, visit),
            ExprKind::List(items) => items.iter().for_each(|(ListItem::One(e) | ListItem::Spread(e))| visit(e)),
            ExprKind::Comprehension { item, list, filter, .. } => {
                [Some(item), Some(list), filter.as_ref()].into_iter().flatten().for_each(|e| visit(e));
            }
            ExprKind::Record(record) => record.values().for_each(visit),
            ExprKind::Field(e, _) | ExprKind::Cast(e, _) | ExprKind::Is(e, _) => visit(e),
            ExprKind::Not(e) | ExprKind::Negate(e) => visit(e),
            ExprKind::Index(a, b) | ExprKind::Binary(_, a, b) => [a, b].into_iter().for_each(|e| visit(e)),
            ExprKind::Call(_, arguments) => arguments.iter().for_each(visit),
            ExprKind::If { condition, then, otherwise } => {
                [condition, then, otherwise].into_iter().for_each(|e| visit(e));
            }
        }
    }
}

fn visit_parts<'a>(parts: &'a [Part], visit: &mut dyn FnMut(&'a Expr)) {
    for part in parts {
        match part {
            Part::Text(_) => {}
            Part::Value(value) => visit(value),
            Part::If { condition, then, otherwise } => {
                visit(condition);
                [then, otherwise].into_iter().for_each(|branch| visit_parts(branch, visit));
            }
            Part::For { list, body, .. } => {
                visit(list);
                visit_parts(body, visit);
            }
        }
    }
}
