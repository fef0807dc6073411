//! What each tool of an MCP server may do.
