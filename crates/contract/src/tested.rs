//! What a fuzz run learnt of a tool, for the guard to hold it to.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tool::ToolContract;

/// A tool as a fuzz run left it. It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TestedTool {
    pub name: String,
    /// The digest of its definition.
    pub digest: String,
    pub contract: ToolContract,
    /// The benign arguments that got furthest.
    pub sample: Value,
    /// Whether it was seen to use files or programs.
    pub uses_files: bool,
    /// The tools that it succeeded right after.
    pub after: Vec<String>,
}
