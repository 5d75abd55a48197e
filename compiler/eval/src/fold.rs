//! Evaluating an expression before any run, for the compiler.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use flow_ir::{Edition, Expr, Program, Value};

use crate::convert::Definitions;
use crate::size::{MAX_FOLDED_BYTES, MAX_FOLDED_STEPS};
use crate::{EvalContext, Evaluator, Params};

/// What the compiler knows of the names around an expression.
pub trait Constants: Definitions {
    /// The value of a name, or of a path of fields from one.
    fn value(&self, path: &Expr) -> Option<Value>;
}

/// The value that a run would give. `None` if that depends on the run, is a failure, or is too much work for a check.
pub fn fold(expr: &Expr, constants: &dyn Constants) -> Option<Value> {
    static EMPTY: LazyLock<Arc<Program>> =
        LazyLock::new(|| Arc::new(Program { edition: Edition::LATEST, ..Program::default() }));
    let evaluator = Evaluator { max_steps: MAX_FOLDED_STEPS, ..Evaluator::new(EMPTY.clone(), BTreeMap::new()) };
    let value =
        EvalContext { constants: Some(constants), ..evaluator.context(Params::Listed(&[])) }.evaluate(expr).ok()?;
    (evaluator.sizes.of(&value).bytes() <= MAX_FOLDED_BYTES).then_some(value)
}

/// Whether the value comes from the program around the expression, so that only [`Constants`] can give it.
pub(crate) fn is_from_outside(mut expr: &Expr) -> bool {
    while let Expr::Field(base, _) = expr {
        expr = base;
    }
    !matches!(
        expr,
        Expr::Literal(_)
            | Expr::Template(_)
            | Expr::List(_)
            | Expr::Record(_)
            | Expr::Comprehension { .. }
            | Expr::Entries(_)
            | Expr::Local(_)
            | Expr::Index(..)
            | Expr::Unary(..)
            | Expr::Binary(..)
            | Expr::If { .. }
            | Expr::Call(..)
            | Expr::Convert(..)
            | Expr::Cast(..)
            | Expr::Is(..)
    )
}
