//! The names that a client gives to its servers' tools, such as `mcp__notes__delete_note`.
//!
//! A server's or a tool's own name may hold `__` too, and clients respell what a model's API would not take.
//! So a name can have several readings. What restricts a call needs one of them, and what permits it needs all.

const MARK: &str = "mcp__";
const SEPARATOR: &str = "__";
/// No API takes a longer name, and the number of readings grows with the length.
const MAX_NAME_BYTES: usize = 512;

/// Each server and tool that the name may stand for. A namespace, as in `crm__find`, counts as a server.
pub(crate) fn readings(name: &str) -> Vec<(&str, &str)> {
    let rest = name.strip_prefix(MARK).unwrap_or(name);
    let gaps = rest.match_indices('_').map(|(at, _)| rest.split_at(at)).take(MAX_NAME_BYTES);
    let readings: Vec<_> = if is_servers(name) && !rest.contains(SEPARATOR) {
        // Codex puts nothing before a name that starts with an underscore.
        gaps.collect()
    } else {
        gaps.filter_map(|(server, tool)| Some((server, tool.strip_prefix(SEPARATOR)?))).collect()
    };
    readings.into_iter().filter(|(server, tool)| !server.is_empty() && !tool.is_empty()).collect()
}

/// Whether a client has marked it as a tool of an MCP server.
pub(crate) fn is_servers(name: &str) -> bool {
    name.starts_with(MARK)
}

/// The name as the strictest client spells it.
pub(crate) fn respelled(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}
