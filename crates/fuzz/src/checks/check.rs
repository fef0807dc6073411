//! One check, and how its findings are told apart.

use toolcanary_contract::{Capability, ToolContract};
use toolcanary_report::{CheckInfo, Evidence, Severity};

use super::{Case, Verdict};
use crate::input::Input;

pub(crate) struct Check {
    pub info: CheckInfo,
    pub scope: Scope,
    /// Whether each showing of it costs a restart.
    pub loses_server: bool,
    /// A check whose finding at the same place leaves this one nothing to add.
    pub implied_by: Option<&'static str>,
    excused_by: &'static [Capability],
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
    pub(super) const fn new(info: CheckInfo, judge: fn(&Case) -> Option<Verdict>) -> Self {
        Self { info, scope: Scope::Argument, loses_server: false, implied_by: None, excused_by: &[], judge }
    }

    /// It does not apply to a tool that has any of these.
    pub(super) const fn excused_by(self, excused_by: &'static [Capability]) -> Self {
        Self { excused_by, ..self }
    }

    pub(super) const fn implied_by(self, check: &'static str) -> Self {
        Self { implied_by: Some(check), ..self }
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

    pub fn is_excused(&self, contract: &ToolContract) -> bool {
        self.excused_by.iter().any(|capability| contract.may(*capability))
    }

    pub fn applies_to(&self, contract: &ToolContract) -> bool {
        contract.skip.as_ref().map_or_else(|| !self.is_excused(contract), |skip| !skip.contains(self.info.id))
    }

    /// What tells a finding from others of the same check and tool.
    pub fn place(&self, input: &Input) -> String {
        if self.scope == Scope::Argument { input.place() } else { String::new() }
    }

    pub fn judge(&self, case: &Case) -> Option<Verdict> {
        let contract = case.contract;
        if self.applies_to(contract) {
            return (self.judge)(case).map(|verdict| verdict.completed(case));
        }
        // The tool's own words excuse it, so that it is a flaw all the same is an opinion.
        let is_asked_for =
            contract.skip.is_none() && contract.look_for.get(&case.input.argument())?.contains(self.info.id);
        let verdict = is_asked_for.then(|| (self.judge)(case))??.resting_on(Evidence::Inferred);
        Some(Verdict { severity: verdict.severity.min(Severity::Low), ..verdict }.completed(case))
    }
}
