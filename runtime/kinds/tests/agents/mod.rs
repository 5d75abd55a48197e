//! Models, agents and tools.

mod approvals;
mod editions;
mod guardrails;
mod images;
mod llm;
mod mcp;
mod methods;
mod privacy;
mod rounds;
pub mod script;
mod skills;
mod tools;
mod web;
