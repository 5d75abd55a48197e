//! Flow's grammar, lossless tree and typed AST.
