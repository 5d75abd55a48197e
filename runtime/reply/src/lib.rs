//! Schemas for models, and the reader of their replies.
