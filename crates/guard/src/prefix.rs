//! The names that a client gives to its servers' tools, such as `mcp__notes__delete_note`.
//!
//! A server's or a tool's own name may hold `__` too, and clients respell what a model's API would not take.
//! So a name can have several readings. What restricts a call needs one of them, and what permits it needs all.

const MARK: &str = "mcp__";
const SEPARATOR: &str = "__";
/// No API takes a longer name, and the number of readings grows with the length.
const MAX_NAME_BYTES: usize = 512;

/// The gateway's name in rules and in the log.
pub(crate) const GATEWAY: &str = "gateway";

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

pub(crate) fn joined(server: &str, tool: &str) -> String {
    format!("{MARK}{server}{SEPARATOR}{tool}")
}

/// Whether a client has marked it as a tool of an MCP server.
pub(crate) fn is_servers(name: &str) -> bool {
    name.starts_with(MARK)
}

/// The name without what is surely a client's prefix.
pub(crate) fn bare(name: &str) -> &str {
    readings(name).first().filter(|_| is_servers(name)).map_or(name, |(_, tool)| tool)
}

/// Whether `name` is `tool`, or may be a client's name for it.
pub(crate) fn may_mean(name: &str, tool: &str) -> bool {
    name == tool || readings(name).iter().any(|(_, own)| respelled(own) == respelled(tool))
}

/// The name as the strictest client spells it.
pub(crate) fn respelled(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_a_reading_for_each_gap() {
        assert_eq!(readings("mcp__notes__delete_note"), [("notes", "delete_note")]);
        assert_eq!(readings("mcp__a__b__c"), [("a", "b__c"), ("a__b", "c")]);
        assert_eq!(readings("mcp__a___c"), [("a", "_c"), ("a_", "c")]);
        assert_eq!(readings("mcp__a_c"), [("a", "_c")]);
        assert_eq!(readings("crm__find"), [("crm", "find")]);
        for name in ["delete_note", "mcp__", "__init__", ""] {
            assert_eq!(readings(name), [], "{name}");
        }
        assert_eq!([bare("mcp__search__delete"), bare("delete__all")], ["delete", "delete__all"]);
        assert!(may_mean("mcp__a__get_note", "get-note") && !may_mean("get_note", "get-note"));
    }
}
