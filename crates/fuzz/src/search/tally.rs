//! Counts what became of one tool's calls, and explains a tool that was not reached.

use std::collections::BTreeMap;

use toolcanary_contract::is_refusal;
use toolcanary_protocol::Reply;
use toolcanary_report::ToolReport;
use toolcanary_text::{pattern, shorten};

use crate::observation::{Fault, Run};

const MOST_ERRORS: usize = 32;

#[derive(Default)]
pub(crate) struct Tally {
    pub calls: u64,
    pub succeeded: u64,
    pub probes_sent: u64,
    /// The errors of benign calls: how often, and which came first.
    errors: BTreeMap<String, (u64, usize)>,
    used_network: bool,
    reached_stand_in: bool,
    pub refuses_loopback: bool,
    stalled: bool,
}

impl Tally {
    /// `None` is a call that got no reply.
    pub fn count(&mut self, reply: Option<&Reply>) {
        self.calls += 1;
        self.succeeded += u64::from(reply.is_some_and(|reply| !is_refusal(reply)));
    }

    pub fn note_failure(&mut self, run: &Run) {
        self.used_network |= run.used_network();
        self.reached_stand_in |= run.reached_outside();
        self.refuses_loopback |= crate::backend::refuses_loopback(run);
        self.stalled |= matches!(run.fault, Some(Fault::Stalled(_)));
        let text =
            run.fault.as_ref().map_or_else(|| run.text().chars().take(1000).collect(), Fault::describe);
        let error = shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), 240);
        let known = self.errors.len();
        if known < MOST_ERRORS || self.errors.contains_key(&error) {
            self.errors.entry(error).or_insert((0, known)).0 += 1;
        }
    }

    pub fn report(&self, name: &str, probes_left: u64) -> ToolReport {
        let mut report = ToolReport::default();
        name.clone_into(&mut report.name);
        (report.calls, report.succeeded) = (self.calls, self.succeeded);
        (report.probes_sent, report.probes_planned) = (self.probes_sent, self.probes_sent + probes_left);
        if self.succeeded == 0 {
            let commonest =
                self.errors.iter().max_by_key(|(_, (count, order))| (count, std::cmp::Reverse(order)));
            report.error = commonest.map(|(error, _)| error.clone());
            report.hint = Some(self.hint(report.error.as_deref().unwrap_or_default()).to_owned());
        }
        report
    }

    fn hint(&self, error: &str) -> &'static str {
        if self.calls == 0 {
            "The budget ran out before its turn. Raise --time or --calls, or name it with --tool."
        } else if self.refuses_loopback {
            "It refuses loopback addresses, as it should. The stand-in for outside hosts is on one, and so out of \
             its reach."
        } else if self.reached_stand_in {
            "It did not accept what the stand-in for its service answered. Give recorded replies with --har."
        } else if pattern!(r"(?i)credential|api.?key|token|unauthori[sz]ed|authenticat|environment variable")
            .is_match(error)
        {
            "It seems to want a credential or a setting. Pass a made-up one with --env NAME=VALUE."
        } else if pattern!(
            r"(?i)no module named|cannot find (module|package)|not installed|pip install|npm install"
        )
        .is_match(error)
        {
            "It seems to lack a package. Install it beside the server, or show it with --mount."
        } else if self.used_network {
            "It needs a service that the sandbox does not have. Start one there with a setup step."
        } else if self.stalled {
            "It did not answer in time. If it is only slow, raise --call-timeout."
        } else if pattern!(r"(?i)not found|no such|does not exist|ENOENT|not a (valid|zip)").is_match(error) {
            "It needs something that exists. Put a sample of what it works on in the --workspace."
        } else {
            "No arguments that it accepts were found. Defaults, examples and descriptions in its schema are used."
        }
    }
}
