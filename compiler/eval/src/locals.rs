//! The variables around an expression.

use flow_ir::Value;

/// The value of each [`flow_ir::Expr::Local`]. Each link is on the stack of what binds it, and borrows its value.
pub(super) struct Locals<'a> {
    count: usize,
    last: &'a Value,
    outer: Option<&'a Locals<'a>>,
}

impl<'a> Locals<'a> {
    pub const NONE: &'static Locals<'static> = &Locals { count: 0, last: &Value::Null, outer: None };

    /// These and one more.
    #[inline]
    pub fn with(&'a self, value: &'a Value) -> Locals<'a> {
        Locals { count: self.count + 1, last: value, outer: Some(self) }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&'a Value> {
        let mut locals = self;
        while locals.count != index as usize + 1 {
            locals = locals.outer?;
        }
        Some(locals.last)
    }
}
