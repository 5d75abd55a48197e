//! MCP's own client against `flow serve`.
