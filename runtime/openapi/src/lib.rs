//! Reads an API document into operations.
