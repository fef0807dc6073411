//! The checks. Each is a pure function of a contract, an input and what was observed.

mod argument_injection;
mod crash;
pub(crate) mod escape;
mod failed_chain;
mod hang;
mod path_escape;
mod path_expansion;
mod shell_injection;
mod sql_injection;
mod ssrf;
mod symlink_escape;

use toolcanary_contract::{Capability, Role, ToolContract};
use toolcanary_report::{Call, CheckInfo, Severity};

pub(crate) use self::shell_injection::marker_program_ran;
use crate::input::{Family, Input, Probe};
use crate::observation::Observation;

pub(crate) static CHECKS: &[&Check] = &[
    &path_escape::CHECK,
    &path_expansion::CHECK,
    &symlink_escape::CHECK,
    &shell_injection::CHECK,
    &argument_injection::CHECK,
    &ssrf::CHECK,
    &sql_injection::CHECK,
    &crash::CHECK,
    &hang::CHECK,
    &failed_chain::CHECK,
];

pub(crate) static CRASH: &Check = &crash::CHECK;

pub fn all_checks() -> impl Iterator<Item = &'static CheckInfo> {
    CHECKS.iter().map(|check| &check.info)
}

pub(crate) struct Check {
    pub info: CheckInfo,
    /// Whether a tool that runs anything may do this too.
    pub is_a_power: bool,
    /// Whether each showing of it costs a restart.
    pub loses_server: bool,
    /// A check whose finding at the same argument leaves this one nothing to add.
    pub implied_by: Option<&'static str>,
    judge: fn(&Case) -> Option<Verdict>,
}

pub(crate) struct Case<'a> {
    pub contract: &'a ToolContract,
    pub input: &'a Input,
    pub observation: &'a Observation,
}

#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    pub severity: Severity,
    pub message: String,
    /// The observations that it rests on.
    pub seen: Vec<String>,
    /// The calls as they were made.
    pub calls: Vec<Call>,
    /// The value's path through them.
    pub trail: Vec<String>,
    pub used_outside: bool,
}

impl Check {
    pub fn judge(&self, case: &Case) -> Option<Verdict> {
        if self.is_a_power && case.contract.may(Capability::RunsAnything) {
            return None;
        }
        let (mut verdict, run) = ((self.judge)(case)?, &case.observation.run);
        if case.input.is_probed_from_outside() {
            verdict.message = (verdict.message.replace("this argument", "an outside host's answer"))
                .replace("This argument", "An outside host's answer");
        }
        verdict.calls.clone_from(&run.sent);
        verdict.trail = crate::chains::trail(case.input, run);
        verdict.used_outside = run.reached_outside() || case.input.outside != Default::default();
        Some(verdict)
    }
}

impl Case<'_> {
    pub fn verdicts(&self) -> impl Iterator<Item = (&'static Check, Verdict)> {
        CHECKS.iter().filter_map(|check| Some((*check, check.judge(self)?)))
    }

    fn probe(&self) -> Option<&Probe> {
        self.input.probe.as_ref()
    }

    fn probe_of(&self, family: Family) -> Option<&Probe> {
        self.probe().filter(|probe| probe.family == family)
    }

    fn role(&self) -> Role {
        self.input.position.as_ref().map_or(Role::Text, |position| self.contract.role(position))
    }
}

impl Verdict {
    fn new(
        severity: Severity,
        message: impl Into<String>,
        seen: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        let seen = seen.into_iter().map(|it| it.to_string()).collect();
        Self {
            severity,
            message: message.into(),
            seen,
            calls: Vec::new(),
            trail: Vec::new(),
            used_outside: false,
        }
    }
}
