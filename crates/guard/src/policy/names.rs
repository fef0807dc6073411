//! Which tools a rule is about, under their own names and under a client's.

use globset::{Glob, GlobMatcher};

use crate::prefix;

/// A rule's `server` and `tool`.
#[derive(Debug)]
pub(super) struct Names {
    server: Option<Pattern>,
    tools: Vec<Pattern>,
}

/// A glob, as it is written and as it fits the names that a client has respelled.
#[derive(Debug)]
struct Pattern {
    written: GlobMatcher,
    respelled: GlobMatcher,
}

impl Pattern {
    fn new(text: &str) -> Result<Self, String> {
        let compile = |text: &str| Glob::new(text).map(|it| it.compile_matcher());
        let written = compile(text).map_err(|error| error.to_string())?;
        let mut is_in_class = false;
        let respell = |it: char| {
            is_in_class = it == '[' || is_in_class && it != ']';
            if is_in_class || it.is_ascii_alphanumeric() || "*?]{},".contains(it) { it } else { '_' }
        };
        let respelled = compile(&text.chars().map(respell).collect::<String>());
        Ok(Self { respelled: respelled.unwrap_or_else(|_| written.clone()), written })
    }

    fn fits(&self, name: &str) -> bool {
        self.written.is_match(name) || self.written.glob().glob() == name && !name.contains('\\')
    }

    fn may_fit(&self, name: &str) -> bool {
        self.fits(name) || self.respelled.is_match(prefix::respelled(name))
    }
}

impl Names {
    pub fn new(server: Option<&str>, tools: &[String]) -> Result<Self, String> {
        let tools = tools.iter().map(|it| Pattern::new(it)).collect::<Result<_, _>>()?;
        Ok(Self { server: server.map(Pattern::new).transpose()?, tools })
    }

    fn has_tool(&self, fits: impl Fn(&Pattern) -> bool) -> bool {
        self.tools.is_empty() || self.tools.iter().any(fits)
    }

    fn fit(&self, server: &str, tool: &str) -> bool {
        self.has_tool(|it| it.fits(tool)) && self.server.as_ref().is_none_or(|it| it.fits(server))
    }

    /// Whether the tool may be among them, which is enough to restrict it. `server` is the guard's name.
    pub fn may_include(&self, server: &str, tool: &str) -> bool {
        let may_fit = |(own_server, own): &(&str, &str)| {
            self.has_tool(|it| it.may_fit(own) || it.may_fit(tool))
                && self.server.as_ref().is_none_or(|it| it.may_fit(own_server) || it.fits(server))
        };
        self.fit(server, tool) || prefix::readings(tool).iter().any(may_fit)
    }

    /// Whether it surely is. Any server can have a tool of any name, so a prefix takes a `server`.
    pub fn include(&self, server: &str, tool: &str) -> bool {
        // Behind a proxy, it is the server itself that wrote the prefix. A recording names no server.
        let is_clients = matches!(server, prefix::GATEWAY | "");
        let readings = prefix::readings(tool);
        self.fit(server, tool)
            || is_clients
                && self.server.is_some()
                && !readings.is_empty()
                && readings.iter().all(|(server, tool)| self.fit(server, tool))
    }
}

#[cfg(test)]
mod tests {
    use super::Names;

    #[test]
    fn a_look_alike_may_be_restricted_and_is_never_permitted() {
        for (server, tool, guard, called, expected) in [
            (Some("notes"), "read", "gateway", "mcp__notes__read", (true, true)),
            (Some("notes"), "*", "", "mcp__notes__read", (true, true)),
            (Some("notes"), "read", "gateway", "mcp__other__read", (false, false)),
            (Some("notes"), "*", "gateway", "mcp__notes__other__read", (true, false)),
            (Some("notes"), "read", "other", "mcp__notes__read", (true, false)),
            (Some("my-notes"), "read.*", "gateway", "mcp__my_notes__read_all", (true, false)),
            (Some("gateway"), "read", "gateway", "mcp__notes__read", (true, false)),
            (None, "read", "gateway", "mcp__notes__read", (true, false)),
            (None, "[a-r]ead", "gateway", "notes__read", (true, false)),
            (None, "mcp__my-notes__*", "gateway", "mcp__my_notes__read", (true, false)),
            (None, "mcp__notes__read", "gateway", "mcp__notes__read", (true, true)),
            (None, "read", "gateway", "mcp__notes__unread", (false, false)),
            (None, "read-all", "notes", "read_all", (false, false)),
        ] {
            let names = Names::new(server, &[tool.to_owned()]).unwrap();
            let found = (names.may_include(guard, called), names.include(guard, called));
            assert_eq!(found, expected, "{server:?} {tool} {called}");
        }
    }
}
