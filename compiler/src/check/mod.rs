//! Checks one item and lowers it to IR, in a single pass. An item sees others only through their headers and
//! summaries, so an edit in one flow's body re-checks no other flow.

mod absence;
mod access;
mod attributes;
mod bind;
mod builtins;
mod coerce;
mod collections;
mod compare;
mod credentials;
mod data;
mod downloads;
mod edges;
mod evidence;
mod expr;
mod functions;
mod generics;
mod graph;
mod headers;
mod items;
mod kinds;
mod lets;
mod locked;
mod loop_state;
mod mismatch;
mod mocks;
mod names;
mod narrowing;
mod node;
mod operators;
mod output;
mod patterns;
mod placeholders;
mod recorder;
mod replies;
mod resources;
mod schedule;
mod settings;
mod skill;
mod sql;
mod sql_times;
mod template;
mod test_block;
pub(crate) mod times;
mod tools;
mod type_tests;
mod value_ids;
mod variables;
mod wiring;

use std::sync::Arc;

use flow_grammar::{Span, ast};
use flow_ir::{Expr, Flow, Key, Name, PureFunction, Test, Type};

use crate::db::{Db, File, ItemId};
use crate::diagnostic::Diagnostic;
use crate::known::{self, Known};
use crate::logic::{Condition, Logic};
use crate::resolve::item_ast;
use crate::types::written::TypeReader;
pub(crate) use credentials::names_credential;
use data::Data;
pub(crate) use functions::SPECIAL;
use graph::Frame;
pub(crate) use headers::{GROUPS, Header, ParamDetail, header, standard_header};
pub(crate) use kinds::sort_of;
pub(crate) use locked::Locked;
pub(crate) use recorder::{key_symbols, record};
use value_ids::ValueIds;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Checked {
    pub diagnostics: Vec<Diagnostic>,
    pub lowered: Lowered,
    pub summary: Summary,
    /// A flow's nodes, for its tests.
    pub outline: Vec<Outline>,
    pub tools: tools::ToolFacts,
    /// The positions of the parameters that become credentials.
    pub credentials: Vec<u32>,
    /// The first place that has the error type.
    pub unchecked: Option<Span>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Lowered {
    #[default]
    Nothing,
    /// A constant or a resource.
    Value(Arc<Expr>),
    Function(Arc<PureFunction>),
    Flow(Arc<Flow>),
    Test(Box<Test>),
}

/// What other items may know of a constant, a resource or a function's result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    pub ty: Type,
    pub known: Known,
    /// The type without narrowing, if that differs.
    pub wider: Option<Type>,
}

/// What the IR does not say of a node. Outlines are in the order of the graph's nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Outline {
    pub result: Type,
    /// Its named ports.
    pub ports: Vec<Name>,
    pub body: Vec<Outline>,
}

#[salsa::tracked]
pub(crate) fn checked<'db>(db: &'db dyn Db, item: ItemId<'db>) -> Checked {
    let Some(syntax) = item_ast(db, item) else { return Checked::default() };
    flow_ir::with_stack(|| Checker::new(db, item, syntax).item())
}

#[salsa::tracked]
pub(crate) fn summary<'db>(db: &'db dyn Db, item: ItemId<'db>) -> Summary {
    checked(db, item).summary.clone()
}

/// A checked expression.
#[derive(Clone, Debug)]
struct Typed {
    expr: Expr,
    /// Never optional: `present` says when there is a value.
    ty: Type,
    present: Condition,
    /// The node that the value comes from, by the level of its graph and its index there.
    origin: Option<(usize, usize)>,
    /// When a `bool` is true, if that follows from other conditions.
    truth: Option<Condition>,
    /// If narrowing has put a cast around the value, the type of what is inside.
    view: Option<Type>,
}

impl Typed {
    fn sure(expr: Expr, ty: Type) -> Typed {
        Typed { expr, ty, present: Condition::ALWAYS, origin: None, truth: None, view: None }
    }

    /// Stands for something whose error has been reported. It fits anywhere, so that no other error follows.
    fn error() -> Typed {
        Typed::sure(Expr::NULL, Type::Any)
    }

    fn is_error(&self) -> bool {
        self.ty == Type::Any
    }
}

/// What an expression can see beside the names of its graphs. A `let` sees none of its user's.
#[derive(Default)]
struct Site<'a> {
    /// The variables of comprehensions and of templates' loops, outermost first.
    locals: Vec<variables::Local<'a>>,
    /// Set in the fields of a node.
    data: Option<Data>,
    /// In a loop's `until`, the level of the loop's body.
    until: Option<usize>,
    /// The replacement of the `replaceMatches` that is being checked, where `${name}` is a group.
    replacement: Option<flow_grammar::Span>,
    /// A template here is a URL.
    encoding: bool,
    /// The next expression is read only for one of its fields.
    is_holder: bool,
    /// The next `is` is written `is not`: no `not` has room before it.
    is_negated: bool,
    /// Literals that did not fit the value beside them. Trying them again would double the work at each level.
    misfits: rustc_hash::FxHashSet<Span>,
    /// Each `a - b` of two times.
    time_differences: rustc_hash::FxHashSet<Span>,
}

struct Checker<'a> {
    db: &'a dyn Db,
    file: File,
    id: ItemId<'a>,
    key: Key,
    syntax: &'a ast::Item,
    diagnostics: Vec<Diagnostic>,
    /// Those that leave the value sound. They are kept apart, since a new diagnostic makes the checker doubt its place.
    remarks: Vec<Diagnostic>,
    credentials: Vec<u32>,
    /// Found at the first `http` node.
    read_from: rustc_hash::FxHashMap<&'static str, rustc_hash::FxHashSet<&'a str>>,
    /// The results of the nodes that call an operation of an `openapi`.
    replies: Vec<Type>,
    logic: Logic,
    value_ids: ValueIds,
    narrowing: narrowing::Narrowing,
    /// What holds wherever the current expression is evaluated.
    context: Condition,
    /// The enclosing graphs, outermost first.
    frames: Vec<Frame<'a>>,
    site: Site<'a>,
    lets: lets::Progress,
    test: Option<test_block::TestScope<'a>>,
    /// Set only for an editor.
    recorder: Option<&'a std::cell::RefCell<recorder::Recorder>>,
    tools: tools::ToolFacts,
    unchecked: Option<Span>,
    /// See [`Flow::needs_type`].
    needs_type: bool,
}

impl<'a> Checker<'a> {
    fn new(db: &'a dyn Db, id: ItemId<'a>, syntax: &'a ast::Item) -> Checker<'a> {
        Checker {
            db,
            file: id.file(db),
            id,
            key: id.key(db),
            syntax,
            diagnostics: Vec::new(),
            remarks: Vec::new(),
            credentials: Vec::new(),
            read_from: Default::default(),
            replies: Vec::new(),
            logic: Logic::new(),
            value_ids: ValueIds::default(),
            narrowing: narrowing::Narrowing::new(),
            context: Condition::ALWAYS,
            frames: Vec::new(),
            site: Site::default(),
            lets: lets::Progress::default(),
            test: None,
            recorder: None,
            tools: tools::ToolFacts::default(),
            unchecked: None,
            needs_type: false,
        }
    }

    fn report(&mut self, diagnostic: Diagnostic) -> Typed {
        self.diagnostics.push(diagnostic);
        Typed::error()
    }

    /// Notes a place that goes unchecked because of a mistake. If none is reported, this place is: see [`crate::report`].
    fn note_unchecked(&mut self, span: Span) {
        self.unchecked.get_or_insert(span);
    }

    fn has_error_since(&self, reported: usize) -> bool {
        self.diagnostics[reported..].iter().any(Diagnostic::is_error)
    }

    /// Checks `expr` without reporting its mistakes, and says whether it has none. Those of a `let` that it reads are
    /// reported, since that may not be checked again.
    fn quietly<T>(&mut self, expr: &ast::Expr, check: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let (reported, unchecked) = (self.diagnostics.len(), self.unchecked);
        let checked = check(self);
        let own = self.diagnostics.extract_if(reported.., |found| expr.span.touches(found.span.start));
        let is_clean = own.count() == 0;
        if !is_clean {
            self.unchecked = unchecked;
        }
        (checked, is_clean)
    }

    fn read_type(&mut self, written: &ast::Type) -> Type {
        self.note_type(written);
        let param = self.syntax.header().and_then(|header| header.type_param.as_ref()).map(|param| &*param.text);
        let ty = TypeReader { db: self.db, file: self.file, param, diagnostics: &mut self.diagnostics }.read(written);
        if !self.is_standard() && ty.any(|part| *part == Type::Any) {
            self.note_unchecked(written.span);
        }
        ty
    }

    fn item_at(&self, key: &str) -> ItemId<'a> {
        ItemId::from_key(self.db, key)
    }

    /// Of a constant, a resource or a function's result.
    fn type_of_item(&mut self, key: &str) -> &'a Type {
        let (db, item) = (self.db, self.item_at(key));
        let Summary { ty, wider, .. } = flow_ir::with_stack(|| summary(db, item));
        wider.iter().for_each(|wider| self.narrowing.remember(ty, wider));
        ty
    }

    fn known(&self, expr: &Expr) -> Known {
        // Variables are numbered from the outermost `for`, so a part of one cannot be evaluated alone.
        let mut reads_variable = false;
        if !self.site.locals.is_empty() {
            expr.walk(&mut |part| reads_variable |= matches!(part, Expr::Local(_)));
        }
        if reads_variable {
            return Known::Nothing;
        }
        known::evaluate(self.db, expr, &|leaf| match leaf {
            Expr::Constant(key) => summary(self.db, self.item_at(key)).known.clone(),
            Expr::Let { up, index } => self.frames[self.level_of(*up)].values[*index as usize].known.clone(),
            _ => Known::Nothing,
        })
    }

    fn level_of(&self, up: u32) -> usize {
        self.frames.len() - 1 - up as usize
    }

    fn up_to(&self, level: usize) -> u32 {
        (self.frames.len() - 1 - level) as u32
    }

    /// How many names a suggestion may be sought among. It shrinks so that an item full of mistakes stays linear.
    fn comparisons(&self) -> usize {
        if self.diagnostics.len() < 100 { 2000 } else { 20 }
    }

    /// Whether an unknown name may be declared in text that a syntax error hides.
    fn may_be_unread(&self, name: &str) -> bool {
        name.is_empty() || crate::resolve::unread_words(self.db, self.file).contains(name)
    }
}
