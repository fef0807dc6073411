//! What each tool of an MCP server may do: its arguments' roles, its boundary and its capabilities.

mod boundary;
mod refusal;
mod role;
pub mod schema;
mod tool;
mod words;

pub use boundary::Boundary;
pub use refusal::is_refusal;
pub use role::Role;
pub use tool::{Capability, ToolContract};
pub use words::{name_words, pattern};
