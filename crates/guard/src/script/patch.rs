//! The files that a call of Codex's `apply_patch` changes, which only the text of its patch names.

use serde_json::Value;
use toolcanary_model::api::ToolCall;
use toolcanary_text::pattern;

use crate::strict;

pub(super) const PATCH_TOOL: &str = "apply_patch";

/// The call with those files as a further argument, `file_path`. `None` if it is no such call.
pub(crate) fn with_patched_files(call: &ToolCall) -> Option<ToolCall> {
    let mut arguments = (call.name == PATCH_TOOL).then(|| strict::parse_arguments(&call.arguments))??;
    arguments["file_path"] = patched_files(arguments["input"].as_str()?);
    Some(ToolCall { arguments: toolcanary_protocol::exact::to_text(&arguments), ..call.clone() })
}

pub(crate) fn patched_files(patch: &str) -> Value {
    let headings = pattern!(r"(?m)^\s*\*\*\* (?:\w+ File|Move to):(.*)").captures_iter(patch);
    headings.map(|heading| heading[1].trim().to_owned()).collect()
}
