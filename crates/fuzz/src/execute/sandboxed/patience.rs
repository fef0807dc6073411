//! What one server's copies have shown about which waits are worth their time.

use std::collections::HashSet;
use std::time::Duration;

use crate::execute::executor::Waits;

/// A tool's first call may load a model or build an index, and so gets this many times the timeout.
const FIRST_CALL_EXTENSION: u32 = 3;
/// After so many long waits in vain, this is a server that hangs and not one that warms up.
const MAX_VAIN_WAITS: usize = 2;

/// The lessons that all copies of a server share.
#[derive(Default)]
pub(super) struct Patience {
    pub children: Children,
    pub waits: Waits,
    /// The tools that have ever answered, and those whose first call got no reply even in the longer time.
    answered: HashSet<String>,
    awaited_in_vain: HashSet<String>,
    /// The longest that a first call took, if that was over its timeout.
    pub warm_up: Option<Duration>,
}

/// What the slow programs that a server starts are to it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Children {
    /// The first is waited for, to find out.
    #[default]
    Unknown,
    /// They belong to one call, and may be cut short.
    Jobs,
    /// One has outlived its call, as a browser does, or the server has not survived the end of one.
    Needed,
}

impl Patience {
    /// How long to wait for a tool's first call to one copy of the server.
    pub fn for_first_call(&self, tool: &str, timeout: Duration) -> Duration {
        let is_untried = !self.answered.contains(tool) && !self.awaited_in_vain.contains(tool);
        if is_untried && self.awaited_in_vain.len() < MAX_VAIN_WAITS {
            timeout.saturating_mul(FIRST_CALL_EXTENSION)
        } else {
            self.warm_up.map_or(timeout, |warm_up| timeout.max(warm_up * 2))
        }
    }

    /// `overtime` is what the call took, if that was over its timeout.
    pub fn note_first_call(&mut self, tool: &str, is_answered: bool, overtime: Option<Duration>) {
        if is_answered {
            self.answered.insert(tool.to_owned());
            self.warm_up = self.warm_up.max(overtime);
        } else if overtime.is_some() && !self.answered.contains(tool) {
            self.awaited_in_vain.insert(tool.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_slow_first_call_is_allowed_for_on_every_copy() {
        let mut patience = Patience::default();
        assert_eq!(patience.for_first_call("embed", SECOND), SECOND * 3);
        patience.note_first_call("ping", true, None);
        assert_eq!(patience.for_first_call("ping", SECOND), SECOND);
        patience.note_first_call("embed", true, Some(SECOND * 2));
        assert_eq!(patience.for_first_call("embed", SECOND), SECOND * 4);
    }

    #[test]
    fn a_server_that_hangs_is_not_waited_for_again_and_again() {
        let mut patience = Patience::default();
        for tool in ["one", "two"] {
            patience.note_first_call(tool, false, Some(SECOND * 3));
            assert_eq!(patience.for_first_call(tool, SECOND), SECOND);
        }
        assert_eq!(patience.for_first_call("three", SECOND), SECOND);
    }
}
