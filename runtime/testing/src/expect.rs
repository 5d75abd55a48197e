//! Judges a finished run by a test's expectations, and finds the values that explain a failed one.

use flow_ir::{BinaryOp, Expr, Probe, Test, UnaryOp, Value};
use flow_machine::{Evaluator, Res};
use flow_protocol::{ErrorType, FlowError};

use crate::failure::{Failure, difference};

/// Two values that are longer than this together are also shown as a diff.
const SHORT_CHARS: usize = 160;

/// `values` has one for each of the test's probes.
pub fn judge(evaluator: &Evaluator, test: &Test, result: &Res<Value>, values: &[Value]) -> Vec<Failure> {
    if let Err(error) = result
        && !test.probes.iter().any(|probe| reads(probe, error))
    {
        let help = match error.error_type {
            ErrorType::ApprovalTimeout => "Decide with `mock NAME.approved: {}` or `mock NAME.rejected: {}`.",
            _ => "If it should fail, say so with `expect error.errorType == \"…\"`.",
        };
        return vec![Failure::of_error("The run failed", error).help(help)];
    }
    let judge = Judge { evaluator, values };
    let failures = test.expectations.iter().filter_map(|expectation| {
        let failure = match judge.value(&expectation.condition) {
            Ok(Value::Bool(true)) => return None,
            Ok(_) => Failure::new("This expectation does not hold."),
            // The checker takes every probe to have a value.
            Err(error) if error.error_type == ErrorType::Internal => {
                Failure::new("This expectation reads a value that is absent.")
            }
            Err(error) => Failure::new(format!("This expectation cannot be computed: {error}")),
        };
        let failure = failure.at(&expectation.span).detail(judge.explain(&expectation.condition));
        Some(match result {
            Err(error) => failure.help(format!("The run failed: {error}")),
            Ok(_) => failure,
        })
    });
    failures.collect()
}

/// Whether a test with this probe reckons with the run's failure.
fn reads(probe: &Probe, error: &FlowError) -> bool {
    let outermost = error.node.as_deref().and_then(|path| path.split(['.', '[']).next());
    match probe {
        Probe::Error => true,
        Probe::ErrorOf(node) => outermost == Some(node),
        _ => false,
    }
}

struct Judge<'a> {
    evaluator: &'a Evaluator,
    values: &'a [Value],
}

impl Judge<'_> {
    fn value(&self, expr: &Expr) -> Res<Value> {
        self.evaluator.evaluate(expr, self.values)
    }

    fn holds(&self, expr: &Expr) -> bool {
        self.value(expr) == Ok(Value::Bool(true))
    }

    /// The operands of the comparisons and calls that decided the condition.
    fn explain(&self, condition: &Expr) -> String {
        flow_ir::with_stack(|| match condition {
            Expr::Binary(BinaryOp::And, left, _) if !self.holds(left) => self.explain(left),
            Expr::Binary(BinaryOp::And, _, right) if !self.holds(right) => self.explain(right),
            Expr::Binary(BinaryOp::And | BinaryOp::Or, left, right) => self.explain(left) + &self.explain(right),
            Expr::Unary(UnaryOp::Not, inner) => self.explain(inner),
            Expr::Binary(op, left, right) => {
                self.line(" left", left) + &self.line("right", right) + &self.diff(*op, left, right)
            }
            Expr::Call(_, arguments) | Expr::Apply(_, arguments) => (1..)
                .zip(arguments)
                .map(|(number, argument)| self.line(&format!("argument {number}"), argument))
                .collect(),
            other => self.line("value", other),
        })
    }

    fn line(&self, label: &str, expr: &Expr) -> String {
        match self.value(expr) {
            Ok(value) => format!("{label}: {}\n", value.to_json()),
            Err(_) => format!("{label}: no value\n"),
        }
    }

    fn diff(&self, op: BinaryOp, left: &Expr, right: &Expr) -> String {
        let (BinaryOp::Equal, Ok(left), Ok(right)) = (op, self.value(left), self.value(right)) else {
            return String::new();
        };
        let [left, right] = [left, right].map(|value| match value.as_str() {
            Some(text) if text.contains('\n') => text.split('\n').collect(),
            _ => value.to_json(),
        });
        let long = left.to_string().len() + right.to_string().len() > SHORT_CHARS;
        if long && left != right { difference(("left", &left), ("right", &right)) } else { String::new() }
    }
}
