//! MCP on the wire for toolcanary: messages, revisions, transports and a client.
