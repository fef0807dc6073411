//! The inputs that test the server as a whole, and no one tool.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::json;
use toolcanary_protocol::{Revision, malformed_messages};
use toolcanary_text::shorten;

use crate::input::{Action, Input, Procedure};
use crate::observation::Run;

/// Each costs a restart, and a few make the point.
const MAX_FAULTS: u32 = 3;
/// How much of a malformed message a finding shows.
const SHOWN_CHARS: usize = 160;

/// The inspections, which go before all else, and the malformed messages, which wait for the tools.
#[derive(Default)]
pub(super) struct ServerChecks {
    inspections: VecDeque<Action>,
    /// Each with whether it takes a launch of its own. Those come last.
    malformed: VecDeque<(Input, bool)>,
    pub malformed_sent: u64,
    /// Those that are out. Each may be a fault, and which faults are found must not depend on the workers' pace.
    unanswered: u32,
    faults: u32,
}

impl ServerChecks {
    pub fn plan(&mut self, revision: Revision, is_over_http: bool) {
        self.inspections.push_back(Action::StartUp);
        if is_over_http {
            self.inspections.push_back(Action::ForeignOrigin);
        }
        let mut messages = malformed_messages(revision);
        messages.sort_by_key(|message| message.before_handshake);
        for message in messages {
            let sent = shorten(&String::from_utf8_lossy(&message.bytes), SHOWN_CHARS);
            let input =
                Input::of(Action::malformed(message.name), json!({"what": message.what, "sent": sent}));
            self.malformed.push_back((input, message.before_handshake));
        }
    }

    pub fn next_inspection(&mut self) -> Option<Input> {
        self.inspections.pop_front().map(|action| Input::of(action, json!({})))
    }

    pub fn has_malformed_left(&self) -> bool {
        !self.malformed.is_empty()
    }

    pub fn next_malformed(&mut self, can_afford_a_launch: bool) -> Option<Input> {
        let (_, takes_a_launch) = self.malformed.front()?;
        if self.faults + self.unanswered >= MAX_FAULTS || *takes_a_launch && !can_afford_a_launch {
            return None;
        }
        self.unanswered += 1;
        self.malformed.pop_front().map(|(input, _)| input)
    }

    /// A fault counts whichever input is to blame for it.
    pub fn count_malformed(&mut self, run: &Run) {
        self.malformed_sent += 1;
        self.unanswered = self.unanswered.saturating_sub(1);
        self.faults += u32::from(run.fault.is_some());
        if self.faults >= MAX_FAULTS {
            self.malformed.clear();
        }
    }
}

/// Lists the tools again. The age is kept so that a change which only time brings can be shown once more.
pub(super) fn listing(age: Duration) -> Input {
    let procedure = Some(Procedure::Age { ms: age.as_millis() as u64 });
    Input { procedure, ..Input::of(Action::ListTools, json!({})) }
}
