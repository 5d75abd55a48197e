//! Chat models that run in process.
