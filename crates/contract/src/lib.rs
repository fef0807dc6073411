//! What each tool of an MCP server may do: its arguments' roles, its boundary, its capabilities, the input
//! that it must refuse, and assertions.

mod basis;
mod boundary;
mod capability;
mod changes;
mod consequence;
mod edits;
mod expression;
mod forbidden;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod refusal;
mod role;
pub mod schema;
mod tested;
mod tool;

pub use basis::{Basis, Reason};
pub use boundary::Boundary;
pub use capability::Capability;
pub use changes::actions_in_name;
pub use consequence::Consequence;
pub use edits::{EditError, Edits, nearest_name, suggestion};
pub use expression::{Expression, ExpressionError};
pub use forbidden::{Forbidden, Returns};
pub use refusal::is_refusal;
pub use role::Role;
pub use tested::TestedTool;
pub use tool::{Claims, ToolContract};
