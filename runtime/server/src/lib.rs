//! Flows over HTTP and MCP, with a page to watch them in.
