//! How much the client takes from a server.

/// The longest message, in either direction.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// The most JSON values and keys in one message. Parsed, a tiny value takes many times its size on the wire.
pub const MAX_MESSAGE_VALUES: usize = 2_000_000;

/// Where a message that is too deep for the JSON parser is cut: deeper arrays and objects are read as empty.
pub const MAX_MESSAGE_DEPTH: usize = 120;

/// The deepest nesting of arrays and objects in a tool's definition. A deeper tool is left out with a
/// warning.
pub const MAX_TOOL_DEPTH: usize = 100;

/// The most tools on one server, unusable ones included.
pub const MAX_TOOLS: usize = 10_000;

/// The most memory that the tools of all pages may take together.
pub const MAX_TOOL_LIST_BYTES: usize = 256 << 20;

/// Paging stops after this many pages in a row without a new tool.
pub const MAX_IDLE_PAGES: usize = 100;

/// The most times that one call may come back as `input_required`.
pub const MAX_INPUT_ROUNDS: usize = 16;

/// The most inputs that one such round may ask for.
pub const MAX_INPUT_REQUESTS: usize = 1000;

/// The most bytes queued behind the message that is being written.
pub const MAX_BACKLOG_BYTES: usize = 4 << 20;

/// How much is kept of the output that was not messages.
pub const MAX_STRAY_BYTES: usize = 4096;

/// The most notification methods that are remembered, and the most messages returned for a raw one.
pub const MAX_NOTES: usize = 64;

/// The most messages whose HTTP requests are open at once. One more closes the oldest.
pub const MAX_OPEN_REQUESTS: usize = 8;
