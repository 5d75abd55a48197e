//! What the machine asks for: models, MCP, HTTP and files.
