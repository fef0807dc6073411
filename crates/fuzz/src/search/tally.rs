//! Counts what became of one tool's calls, and explains a tool that was not reached.

use toolcanary_contract::is_refusal;
use toolcanary_protocol::Reply;
use toolcanary_report::ToolReport;
use toolcanary_text::{pattern, shorten};

use crate::generate::backend;
use crate::observation::{Fault, Run};

const MAX_ERRORS: usize = 32;
/// Room for a stack trace with its cause. A terminal shows less.
const MAX_ERROR_CHARS: usize = 8000;
/// Errors that start alike are counted as one, since their ends often hold ids and times.
const COMPARED_CHARS: usize = 240;

/// The counts and errors of one tool's calls.
#[derive(Default)]
pub(crate) struct Tally {
    pub calls: u64,
    pub succeeded: u64,
    /// The errors of benign calls in the order that they came, each with how often.
    errors: Vec<(String, u64)>,
    used_network: bool,
    reached_stand_in: bool,
    pub refuses_address: bool,
    stalled: bool,
}

impl Tally {
    /// `None` is a call that got no reply.
    pub fn count(&mut self, reply: Option<&Reply>) {
        self.calls += 1;
        self.succeeded += u64::from(reply.is_some_and(|reply| !is_refusal(reply)));
    }

    pub fn count_repeats(&mut self, run: &Run) {
        self.calls += run.repeats;
        self.succeeded += run.repeats_succeeded;
    }

    pub fn note_failure(&mut self, run: &Run) {
        self.used_network |= run.used_network();
        self.reached_stand_in |= run.reached_outside();
        self.refuses_address =
            (self.refuses_address || backend::refuses_address(run)) && !self.reached_stand_in;
        self.stalled |= matches!(run.fault, Some(Fault::Stalled(_)));
        let error = one_line(&run.failure());
        let is_alike =
            |known: &str| known.chars().take(COMPARED_CHARS).eq(error.chars().take(COMPARED_CHARS));
        if let Some((_, count)) = self.errors.iter_mut().find(|(known, _)| is_alike(known)) {
            *count += 1;
        } else if self.errors.len() < MAX_ERRORS {
            self.errors.push((error, 1));
        }
    }

    /// The tool's row in the report, with its commonest error if it was not reached.
    pub fn report(&self, name: &str) -> ToolReport {
        let Self { calls, succeeded, .. } = *self;
        let mut row = ToolReport { name: name.to_owned(), calls, succeeded, ..ToolReport::default() };
        if succeeded == 0 {
            // Of equals, the first.
            let commonest = self.errors.iter().rev().max_by_key(|(_, count)| count);
            row.error = commonest.map(|(error, _)| error.clone());
            let start = shorten(row.error.as_deref().unwrap_or_default(), COMPARED_CHARS);
            row.hint = Some(self.hint(&start).to_owned());
        }
        row
    }

    fn hint(&self, error: &str) -> &'static str {
        let wants_key =
            pattern!(r"(?i)credential|api.?key|token|unauthori[sz]ed|authenticat|environment variable");
        let lacks_package = pattern!(
            r"(?i)no module named|cannot find (module|package)|not installed|pip install|npm install"
        );
        if self.calls == 0 {
            "The budget ran out before its turn. Raise --time or --calls, or name it with --tool."
        } else if self.refuses_address {
            "It refuses each address that the stand-in for outside hosts can have, as it may."
        } else if self.reached_stand_in {
            "It did not accept what the stand-in for its service answered. Give recorded replies with --har."
        } else if wants_key.is_match(error) {
            "It seems to want a credential or a setting. Pass a made-up one with --env NAME=VALUE."
        } else if lacks_package.is_match(error) {
            "It seems to lack a package. Install it beside the server, or show it with --mount."
        } else if self.used_network {
            "It needs a service that the sandbox does not have. Start one there with a setup step."
        } else if self.stalled {
            "It did not answer in time. If it is only slow, raise --call-timeout."
        } else if pattern!(r"(?i)not found|no such|does not exist|ENOENT|not a (valid|zip)").is_match(error) {
            "It needs something that exists. Put a sample of what it works on in the --workspace."
        } else {
            "No arguments that it accepts were found. Defaults, examples and descriptions in its schema are \
             used."
        }
    }
}

/// An error as the report has it.
pub(super) fn one_line(text: &str) -> String {
    shorten(text, MAX_ERROR_CHARS).split_whitespace().collect::<Vec<_>>().join(" ")
}
