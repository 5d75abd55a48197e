//! Local models, tested with real ones from Hugging Face.

mod chat;
mod constrained;
mod embed;
mod folders;
mod hub;
mod network;
mod support;
