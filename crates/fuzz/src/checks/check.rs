//! One check, and how its findings are told apart.

use toolcanary_contract::{Basis, Capability, ToolContract};
use toolcanary_report::{CheckInfo, Evidence, Severity};
use toolcanary_sandbox::EffectKind;

use super::case::Case;
use super::verdict::Verdict;
use crate::generate::Family;
use crate::input::Input;

/// A kind of flaw: what users are told of it, the probes that look for it, and the function that knows it.
pub(crate) struct Check {
    pub info: CheckInfo,
    pub families: &'static [&'static Family],
    /// Whether its probes need nothing but a marked text, so that a chain file or a model can write one.
    pub is_scriptable: bool,
    /// Whether one effect proves it, given the probe's marker. An agent can be led to such a flaw.
    pub shown_by: Option<fn(&EffectKind, &str) -> bool>,
    /// What advisories call it, in lower case, where that is not its id.
    pub other_names: &'static [&'static str],
    pub scope: Scope,
    /// Whether each showing of it costs a restart.
    pub loses_server: bool,
    /// A check whose finding at the same place leaves this one nothing to add.
    pub implied_by: Option<&'static str>,
    /// Checks whose finding at the same place is the cause of this one's. None of them may name this one in turn.
    pub follows_from: &'static [&'static str],
    /// It has nothing to find in a tool that is known to have any of these. See [`Self::is_excused`].
    excused_by: &'static [Capability],
    /// Whether it is about text being run, which a tool may be asked to do.
    is_about_running: bool,
    judge: fn(&Case) -> Option<Verdict>,
}

/// What there is one finding for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    Argument,
    /// A tool, with the first argument that shows it.
    FirstArgument,
    /// A tool, whatever it is sent.
    Tool,
}

impl Check {
    /// A check with one finding an argument, no probes of its own, and nothing to find in a tool that runs anything.
    pub(super) const fn new(info: CheckInfo, judge: fn(&Case) -> Option<Verdict>) -> Self {
        Self {
            info,
            families: &[],
            is_scriptable: false,
            shown_by: None,
            other_names: &[],
            scope: Scope::Argument,
            loses_server: false,
            implied_by: None,
            follows_from: &[],
            excused_by: &[Capability::RunsAnything],
            is_about_running: false,
            judge,
        }
    }

    pub(super) const fn with_probes(self, families: &'static [&'static Family]) -> Self {
        Self { families, ..self }
    }

    pub(super) const fn scriptable(self) -> Self {
        Self { is_scriptable: true, ..self }
    }

    pub(super) const fn shown_by(self, is_proof: fn(&EffectKind, &str) -> bool) -> Self {
        Self { shown_by: Some(is_proof), ..self }
    }

    pub(super) const fn also_called(self, other_names: &'static [&'static str]) -> Self {
        Self { other_names, ..self }
    }

    /// It applies even to a tool that runs anything.
    pub(super) const fn never_excused(self) -> Self {
        Self { excused_by: &[], ..self }
    }

    pub(super) const fn about_running(self) -> Self {
        Self { is_about_running: true, ..self }
    }

    pub(super) const fn implied_by(self, check: &'static str) -> Self {
        Self { implied_by: Some(check), ..self }
    }

    pub(super) const fn following_from(self, follows_from: &'static [&'static str]) -> Self {
        Self { follows_from, ..self }
    }

    pub(super) const fn losing_server(self) -> Self {
        Self { loses_server: true, ..self }
    }

    pub(super) const fn once_a_tool(self) -> Self {
        Self { scope: Scope::FirstArgument, ..self }
    }

    pub(super) const fn of_the_tool(self) -> Self {
        Self { scope: Scope::Tool, ..self }
    }

    /// It is about what a tool leaves behind on each call, which one that says it starts something may.
    pub(super) const fn about_a_leak(self) -> Self {
        Self { excused_by: &[Capability::RunsAnything, Capability::KeepsRunning], ..self }
            .of_the_tool()
            .losing_server()
    }

    /// The families to send to an argument in search of this flaw.
    pub fn aimed_families(&self) -> impl Iterator<Item = &'static Family> + use<> {
        self.families.iter().copied().filter(|family| family.aims_at_check)
    }

    /// The user can excuse any check. What was seen excuses those of arguments, since a tool that runs anything
    /// can do all that a probe could make it do, but never those of its own conduct. Wording excuses none.
    pub fn is_excused(&self, contract: &ToolContract) -> bool {
        let enough = if self.scope == Scope::Tool { Basis::User } else { Basis::Observation };
        self.excused_by.iter().any(|capability| contract.basis_of(*capability) >= Some(enough))
    }

    pub fn applies_to(&self, contract: &ToolContract) -> bool {
        match &contract.skip {
            Some(skip) => !skip.contains(self.info.id),
            None => !self.is_excused(contract),
        }
    }

    /// What tells a finding from others of the same check and tool.
    pub fn place(&self, input: &Input) -> String {
        if self.scope == Scope::Argument { input.place() } else { String::new() }
    }

    /// Whether this is what the tool says that it is asked to do.
    fn is_meant(&self, case: &Case) -> bool {
        let is_declared = |capability: &Capability| match capability {
            Capability::RunsAnything => false,
            other => self.excused_by.contains(other),
        };
        self.is_about_running && case.is_asked_to_run() || case.contract.capabilities.keys().any(is_declared)
    }

    pub fn judge(&self, case: &Case) -> Option<Verdict> {
        let contract = case.contract;
        if self.applies_to(contract) {
            // What a command of ours did is no conduct of the tool's own.
            let is_of_conduct =
                self.scope == Scope::Tool && self.excused_by.contains(&Capability::RunsAnything);
            if is_of_conduct && case.ran_our_command() {
                return None;
            }
            let mut verdict = (self.judge)(case)?;
            if self.is_meant(case) {
                verdict = verdict.into_capability();
            }
            return Some(verdict.completed(case));
        }
        // Its capabilities excuse it, so that it is a flaw all the same is an opinion.
        let is_asked_for =
            contract.skip.is_none() && contract.look_for.get(&case.input.argument())?.contains(self.info.id);
        if !is_asked_for {
            return None;
        }
        let verdict = (self.judge)(case)?.resting_on(Evidence::Inferred);
        Some(Verdict { severity: verdict.severity.min(Severity::Low), ..verdict }.completed(case))
    }
}
