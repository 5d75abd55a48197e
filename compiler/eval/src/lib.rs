//! Evaluates expressions and fits values to types. The machine does so in a run, and the compiler for constants.

mod bind;
mod calendar;
mod comprehension;
mod convert;
mod csv;
mod encodings;
mod error_path;
mod escaping;
mod filter;
mod fold;
mod functions;
mod groups;
mod holes;
mod json;
mod lists;
mod locals;
mod markup;
mod mismatch;
mod number_text;
mod operators;
mod patterns;
mod peek;
mod rereading;
mod shapes;
mod size;
mod sort;
mod surroundings;
mod template;
mod text;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use flow_ir::{BinaryOp, Expr, Function, Key, ListItem, Name, NodeRef, Program, Record, RecordItem, Type, Value};
use flow_protocol::FlowError;
use rustc_hash::FxHashMap;

pub use self::bind::pass_type_argument;
pub use self::calendar::{CALENDAR_UNITS, FormatUse, check_time_format};
pub use self::convert::{Definitions, Reader, convert, validate};
use self::convert::{Fitter, unconvertible};
pub use self::fold::{Constants, fold};
pub use self::functions::arity;
pub use self::json::{check_json_size, parse_json};
use self::locals::Locals;
pub use self::mismatch::{Mismatch, Step, describe, write_path};
pub use self::number_text::MAX_DECIMALS;
pub use self::operators::{int, whole};
pub use self::patterns::{NO_NAMED_GROUP, replacement};
pub use self::shapes::Shapes;
pub use self::size::{
    ITEM_BYTES, MAX_FOLDED_BYTES, MAX_STEPS, MAX_VALUE_BYTES, MAX_VALUE_DEPTH, SLICE_STEPS, Size, Sizes,
};
pub use self::surroundings::{Caller, Frame, Reading};
pub use self::template::render;
pub use rereading::Rereading;

pub type Res<T> = Result<T, FlowError>;

/// The most tool calls that one round of an agent runs. The kinds keep to it, and the compiler's worst case counts on it.
pub const MAX_CALLS_IN_ROUND: usize = 64;
/// The `repairs` of a typed reply that no node sets them for: a tool's arguments, or a memory's facts and relationships.
pub const IMPLICIT_REPAIRS: u64 = 2;

/// Far above any chain of `let`s and calls that checks. It stops a damaged program that refers to itself.
const MAX_RECURSION: u32 = 200_000;

/// This many levels of an expression take a small part of the stack that one check makes sure of.
const LEVELS_A_STACK_CHECK: u32 = 4;

/// Evaluates the expressions of one program, and keeps its constants.
pub struct Evaluator {
    program: Arc<Program>,
    env: BTreeMap<Name, String>,
    /// Is absent outside a run.
    run_id: Option<Name>,
    constants: RefCell<FxHashMap<Key, Value>>,
    regexes: RefCell<FxHashMap<Arc<str>, regex::Regex>>,
    pub sizes: Sizes,
    pub shapes: Shapes,
    positions: peek::Positions,
    holes: RefCell<holes::Holes>,
    markup: escaping::Markup,
    steps: Cell<u64>,
    /// The steps of all earlier expressions.
    spent: Cell<u64>,
    max_steps: u64,
    go_on: RefCell<Option<Box<dyn Fn() -> bool>>>,
    recursion: Cell<u32>,
    error_path: error_path::ErrorPath,
}

/// The constants and regexes that an evaluator has worked out.
pub struct Cache(FxHashMap<Key, Value>, FxHashMap<Arc<str>, regex::Regex>, [holes::Holes; 2]);

/// Where an expression stands, which decides what its names mean.
#[derive(Clone, Copy)]
pub struct EvalContext<'a> {
    pub evaluator: &'a Evaluator,
    pub params: Params<'a>,
    pub type_argument: Option<&'a Type>,
    pub frame: Option<&'a dyn Frame>,
    pub caller: Option<&'a dyn Caller>,
    /// Set in place of those two where there is no run.
    pub constants: Option<&'a dyn Constants>,
    pub data: &'a Value,
    pub next_state: &'a Value,
}

#[derive(Clone, Copy)]
pub enum Params<'a> {
    Named(&'a Record),
    Listed(&'a [Value]),
}

impl<'a> Params<'a> {
    #[inline]
    fn get(self, index: u32) -> Option<&'a Value> {
        match self {
            Params::Named(params) => params.values().nth(index as usize),
            Params::Listed(params) => params.get(index as usize),
        }
    }
}

impl Evaluator {
    pub fn new(program: Arc<Program>, env: BTreeMap<Name, String>) -> Evaluator {
        let (constants, regexes, sizes, holes, steps, spent, go_on, recursion, error_path) = Default::default();
        Evaluator {
            program,
            env,
            run_id: None,
            constants,
            regexes,
            sizes,
            shapes: Shapes::default(),
            positions: peek::Positions::default(),
            holes,
            markup: escaping::Markup::default(),
            steps,
            spent,
            max_steps: MAX_STEPS,
            go_on,
            recursion,
            error_path,
        }
    }

    pub fn in_run(self, id: Name) -> Evaluator {
        Evaluator { run_id: Some(id), ..self }
    }

    /// `go_on` is asked each time that one expression has taken another slice of steps. A no fails the expression.
    pub fn ask_after_each_slice(&self, go_on: impl Fn() -> bool + 'static) {
        self.go_on.replace(Some(Box::new(go_on)));
    }

    pub fn cache(&self) -> Cache {
        let holes = [self.holes.borrow().clone(), self.markup.known.borrow().clone()];
        Cache(self.constants.borrow().clone(), self.regexes.borrow().clone(), holes)
    }

    /// Takes over what another evaluator of the same program has worked out.
    pub fn learn(&self, Cache(constants, regexes, [holes, markup]): &Cache) {
        self.holes.borrow_mut().learn(holes);
        self.markup.known.borrow_mut().learn(markup);
        self.constants.borrow_mut().extend(constants.clone());
        self.regexes.borrow_mut().extend(regexes.clone());
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The steps of all expressions so far.
    #[inline]
    pub fn spent(&self) -> u64 {
        self.spent.get().saturating_add(self.steps.get())
    }

    /// Evaluates an expression that stands outside any graph, with a value for each [`Expr::Param`].
    pub fn evaluate(&self, expr: &Expr, params: &[Value]) -> Res<Value> {
        self.context(Params::Listed(params)).evaluate(expr)
    }

    #[inline]
    fn context<'a>(&'a self, params: Params<'a>) -> EvalContext<'a> {
        let null = &Value::Null;
        EvalContext {
            evaluator: self,
            params,
            type_argument: None,
            frame: None,
            caller: None,
            constants: None,
            data: null,
            next_state: null,
        }
    }

    fn constant(&self, key: &Key) -> Res<Value> {
        if let Some(value) = self.constants.borrow().get(key) {
            return Ok(value.clone());
        }
        let value =
            self.evaluate(self.program.constants.get(key).ok_or_else(|| damaged("an unknown constant"))?, &[])?;
        self.constants.borrow_mut().insert(key.clone(), value.clone());
        Ok(value)
    }
}

impl<'a> EvalContext<'a> {
    #[inline]
    pub fn of(caller: &'a dyn Caller, frame: &'a dyn Frame) -> EvalContext<'a> {
        let context = caller.evaluator().context(Params::Named(frame.params()));
        EvalContext { type_argument: frame.type_argument(), frame: Some(frame), caller: Some(caller), ..context }
    }

    pub fn evaluate(&self, expr: &Expr) -> Res<Value> {
        self.evaluate_as(None, expr)
    }

    /// An error's path begins with `name`.
    pub fn field(&self, name: &str, expr: &Expr) -> Res<Value> {
        self.evaluate_as(Some(name), expr)
    }

    fn evaluate_as(&self, name: Option<&str>, expr: &Expr) -> Res<Value> {
        let Evaluator { recursion, steps, error_path, .. } = self.evaluator;
        if recursion.get() > 0 {
            return self.value(expr, Locals::NONE);
        }
        self.evaluator.spent.set(self.evaluator.spent());
        steps.set(0);
        self.value(expr, Locals::NONE).map_err(|error| match name {
            Some(name) => error_path.end(error_path.under(Step::Key(name.into()), error)),
            None => error_path.end(error),
        })
    }

    pub fn truth(&self, name: &str, expr: &Expr) -> Res<bool> {
        truth(&self.field(name, expr)?)
    }

    /// Evaluates one part of a record or a list.
    #[inline(always)]
    fn part(&self, step: impl FnOnce() -> Step, expr: &Expr, locals: &Locals) -> Res<Value> {
        self.value(expr, locals).map_err(|error| self.evaluator.error_path.under(step(), error))
    }

    #[inline]
    fn value(&self, expr: &Expr, locals: &Locals) -> Res<Value> {
        match self.peek(expr, locals) {
            Some(value) => Ok(value.clone()),
            None => self.compute(expr, locals),
        }
    }

    /// Hands `read` the value where it lies. Moving a small value out of its `Res` takes longer than most operators do.
    #[inline(always)]
    fn reading<T>(&self, expr: &Expr, locals: &Locals, read: impl FnOnce(&Value) -> Res<T>) -> Res<T> {
        match self.peek(expr, locals) {
            Some(value) => read(value),
            None => match self.compute(expr, locals) {
                Ok(ref value) => read(value),
                Err(error) => Err(error),
            },
        }
    }

    fn holds(&self, condition: &Expr, locals: &Locals) -> Res<bool> {
        self.reading(condition, locals, truth)
    }

    fn binary(&self, op: BinaryOp, left: &Expr, right: &Expr, locals: &Locals) -> Res<Value> {
        self.reading(left, locals, |left| self.reading(right, locals, |right| self.evaluator.binary(op, left, right)))
    }

    fn compute(&self, expr: &Expr, locals: &Locals) -> Res<Value> {
        self.evaluator.spend(1)?;
        let recursion = &self.evaluator.recursion;
        let depth = recursion.get();
        if depth > MAX_RECURSION {
            return Err(damaged("an expression that needs its own value"));
        }
        recursion.set(depth + 1);
        let mut value = match depth % LEVELS_A_STACK_CHECK {
            0 => flow_ir::with_stack(|| self.step(expr, locals)),
            _ => self.step(expr, locals),
        };
        recursion.set(depth);
        if value.is_err() {
            self.leave(expr, &mut value);
        }
        value
    }

    /// In place, so that a value which is no error is not moved.
    #[cold]
    fn leave(&self, expr: &Expr, failed: &mut Res<Value>) {
        *failed =
            std::mem::replace(failed, Ok(Value::Null)).map_err(|error| self.evaluator.error_path.leave(expr, error));
    }

    fn step(&self, expr: &Expr, locals: &Locals) -> Res<Value> {
        let evaluator = self.evaluator;
        if let Some(constants) = self.constants.filter(|_| fold::is_from_outside(expr)) {
            let value = constants.value(expr).ok_or_else(|| damaged("a value that only a run can give"))?;
            return evaluator.spend_on_parts(&value).map(|()| value);
        }
        match expr {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Template(parts) => self.template(parts, locals),
            Expr::List(items) => self.list(items, locals),
            Expr::Record(items) => self.record(items, locals),
            Expr::Comprehension { list, filter, item } => self.comprehension(list, filter.as_deref(), item, locals),
            Expr::Entries(of) => evaluator.entries(&self.value(of, locals)?),
            Expr::Block { lets, names, output } => {
                EvalContext { frame: Some(&surroundings::Block::new(lets, names)), ..*self }.value(output, locals)
            }

            Expr::Param(index) => self.params.get(*index).cloned().ok_or_else(|| damaged("an unknown parameter")),
            Expr::Local(index) => locals.get(*index).cloned().ok_or_else(|| damaged("an unknown variable")),
            Expr::Item { up } => Ok(self.known_frame(*up)?.item().clone()),
            Expr::NextState => Ok(self.next_state.clone()),
            Expr::Let { up, index } => self.let_value(self.known_frame(*up)?, *index as usize),
            Expr::Constant(key) => evaluator.constant(key),
            Expr::Node(node) => self.read(*node, Reading::Result),
            Expr::ErrorOf(node) => self.read(*node, Reading::Error),
            Expr::UsageOf(node) => self.read(*node, Reading::Usage),
            Expr::Data => Ok(self.data.clone()),
            Expr::CallId => {
                Ok(Value::string(self.caller.ok_or_else(|| damaged("`callId()` outside a node"))?.call_id()))
            }
            Expr::RunId => (evaluator.run_id.clone().map(Value::String))
                .ok_or_else(|| FlowError::validation("`runId()` has no value before a run starts")),
            Expr::Env(name) => Ok(evaluator.env.get(name).map(|text| Value::string(&**text)).unwrap_or_default()),

            Expr::Field(base, name) => self.reading(base, locals, |base| operators::field(base, name)),
            Expr::Index(base, index) => {
                self.reading(base, locals, |base| evaluator.index(base, &self.value(index, locals)?))
            }
            Expr::Unary(op, operand) => operators::unary(*op, &self.value(operand, locals)?),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => match self.holds(left, locals)? {
                left if left == (*op == BinaryOp::Or) => Ok(Value::Bool(left)),
                _ => self.value(right, locals),
            },
            Expr::Binary(BinaryOp::Coalesce, left, right) => match self.value(left, locals)? {
                Value::Null => self.value(right, locals),
                left => Ok(left),
            },
            Expr::Binary(op, left, right) => self.binary(*op, left, right, locals),
            Expr::If { condition, then, otherwise } => {
                let branch = if self.holds(condition, locals)? { then } else { otherwise };
                self.value(branch, locals)
            }
            Expr::Call(Function::ParseJson, arguments) => {
                let parsed = evaluator.call(Function::ParseJson, &self.values(arguments, locals)?)?;
                self.fit(&parsed, &Type::Json, true)
            }
            Expr::Call(function, arguments) if let [only] = &arguments[..] => {
                self.reading(only, locals, |only| evaluator.call(*function, std::slice::from_ref(only)))
            }
            Expr::Call(function, arguments) => evaluator.call(*function, &self.values(arguments, locals)?),
            Expr::Apply(key, arguments) => {
                let function = evaluator.program.functions.get(key).ok_or_else(|| damaged("an unknown function"))?;
                evaluator.evaluate(&function.body, &self.values(arguments, locals)?)
            }

            Expr::Convert(value, ty) => self.fit(&self.value(value, locals)?, ty, false),
            // Read straight as its type, JSON may hold a number that only a `float` takes, or in a field that is dropped.
            Expr::Cast(value, ty) if let Expr::Call(Function::ParseJson, arguments) = &**value => {
                let parsed = self.values(arguments, locals).and_then(|text| evaluator.call(Function::ParseJson, &text));
                self.fit(&parsed.map_err(|error| evaluator.error_path.end(error))?, ty, true)
            }
            Expr::Cast(value, ty) => self.fit(&self.value(value, locals)?, ty, true),
            Expr::Is(value, ty) => self.is(&self.value(value, locals)?, ty),
            Expr::Html(value) => evaluator.html(self.value(value, locals)?),
            Expr::Url(value) => evaluator.url(self.value(value, locals)?),

            Expr::Resource(resource) => self.resource(resource, locals),
            Expr::Flow(key) => evaluator.flow_tool(key),
            Expr::McpTool(server, name) => evaluator.mcp_tool(self.value(server, locals)?, name),
        }
    }

    fn values(&self, exprs: &[Expr], locals: &Locals) -> Res<Vec<Value>> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            values.push(self.value(expr, locals)?);
        }
        Ok(values)
    }

    fn frame(&self, up: u32) -> Option<&'a dyn Frame> {
        (0..up).try_fold(self.frame?, |frame, _| frame.parent())
    }

    fn known_frame(&self, up: u32) -> Res<&'a dyn Frame> {
        self.frame(up).ok_or_else(|| damaged("an unknown graph"))
    }

    fn read(&self, node: NodeRef, reading: Reading) -> Res<Value> {
        let value = self.known_frame(node.up)?.read(node.index as usize, reading);
        value.ok_or_else(|| damaged("a read of a node that has not settled"))
    }

    fn fitter(&self, ty: &Type, from_outside: bool) -> Res<Fitter<'a>> {
        let evaluator = self.evaluator;
        let definitions: &'a dyn Definitions = match self.constants {
            Some(_) if ty.is_generic() => return Err(damaged("a type that only a run can give")),
            Some(constants) => constants,
            None => evaluator.program(),
        };
        Ok(Fitter::new(definitions, self.type_argument, from_outside, evaluator.max_steps, &evaluator.shapes))
    }

    fn is(&self, value: &Value, ty: &Type) -> Res<Value> {
        let (is, steps) = self.fitter(ty, true)?.admits(value, ty)?;
        self.evaluator.spend(steps as usize).map(|()| Value::Bool(is))
    }

    fn fit(&self, value: &Value, ty: &Type, from_outside: bool) -> Res<Value> {
        let (evaluator, fitter) = (self.evaluator, self.fitter(ty, from_outside)?);
        let error = if from_outside { FlowError::from } else { unconvertible };
        let fitted = fitter.run(value, ty).map_err(|mismatch| evaluator.error_path.begin(mismatch, error))?;
        evaluator.spend_on_parts(&fitted).map(|()| fitted)
    }

    fn let_value(&self, frame: &'a dyn Frame, index: usize) -> Res<Value> {
        let (slot, expr) = frame.let_at(index).ok_or_else(|| damaged("an unknown `let`"))?;
        if let Some(value) = slot.get() {
            return Ok(value.clone());
        }
        let value = EvalContext { frame: Some(frame), ..*self }.evaluate(expr);
        let value = value.map_err(|error| self.evaluator.naming_let(frame.let_names().get(index), error))?;
        Ok(slot.get_or_init(|| value).clone())
    }

    fn list(&self, items: &[ListItem], locals: &Locals) -> Res<Value> {
        let mut list = self.evaluator.new_list();
        for item in items {
            match item {
                ListItem::One(expr) => list.push(self.part(|| list.next_step(), expr, locals)?)?,
                ListItem::Spread(expr) => list.extend(&self.value(expr, locals)?)?,
            }
        }
        Ok(list.finish())
    }

    fn record(&self, items: &[RecordItem], locals: &Locals) -> Res<Value> {
        let mut record = self.evaluator.shapes.begin(items, items.len());
        for item in items {
            match item {
                RecordItem::Field(name, expr) => record.set(name, self.part(|| Step::Key(name.clone()), expr, locals)?),
                RecordItem::Spread(expr) => match &self.value(expr, locals)? {
                    Value::Record(fields) => {
                        self.evaluator.spend(fields.len())?;
                        fields.iter().for_each(|(name, value)| record.set(name, value.clone()));
                    }
                    other => return Err(unexpected(other, "a record")),
                },
            }
        }
        self.evaluator.shapes.end(items, &record);
        self.evaluator.sizes.check(Value::Record(Arc::new(record)))
    }

    /// The list that a `for` goes through.
    fn walked<'v>(&'v self, list: &'v Expr, locals: &'v Locals<'v>) -> Res<Cow<'v, Value>> {
        match self.peek(list, locals) {
            Some(value) => Ok(Cow::Borrowed(value)),
            None => self.compute(list, locals).map(Cow::Owned).map_err(|error| self.evaluator.error_path.end(error)),
        }
    }

    /// Runs `body` with one more local, which is each item of `list` in turn.
    fn for_each(&self, list: &Expr, locals: &Locals, mut body: impl FnMut(&Locals) -> Res<()>) -> Res<()> {
        for item in lists::items(&*self.walked(list, locals)?)? {
            self.evaluator.spend(1)?;
            body(&locals.with(item))?;
        }
        Ok(())
    }
}

#[inline]
fn truth(value: &Value) -> Res<bool> {
    match value {
        Value::Bool(truth) => Ok(*truth),
        other => Err(unexpected(other, "a bool")),
    }
}

/// The error for a value that the checker should have kept out.
pub fn unexpected(found: &Value, wanted: &str) -> FlowError {
    FlowError::internal(format!("met {} in place of {wanted}, which the checker should have excluded", describe(found)))
}

pub fn damaged(what: &str) -> FlowError {
    FlowError::internal(format!("the compiled program holds {what}"))
}
