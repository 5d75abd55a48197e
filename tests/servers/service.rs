//! `flow serve` under schemathesis.
