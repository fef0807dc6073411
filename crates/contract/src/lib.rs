//! What each tool of an MCP server may do.

pub mod schema;
