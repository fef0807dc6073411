//! The other tools of the same server.

use rustc_hash::FxHashSet;
use toolcanary_protocol::Tool;

/// A server's tools, indexed once so that scanning them all is linear.
#[derive(Clone, Debug, Default)]
pub struct Siblings {
    names: FxHashSet<String>,
}

impl Siblings {
    pub fn of(tools: &[Tool]) -> Self {
        Self { names: tools.iter().map(|tool| tool.name.to_lowercase()).collect() }
    }

    pub(super) fn has(&self, lowercase_name: &str) -> bool {
        self.names.contains(lowercase_name)
    }
}
