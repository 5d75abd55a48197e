//! Flow's type checker and lowering.
