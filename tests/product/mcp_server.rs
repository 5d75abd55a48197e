//! Flows as MCP tools.
